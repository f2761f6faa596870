package texts

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/api/handle"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// cacheVersion changes when old answers would mean something else: when units
// are cut or numbered differently, or the asks are reworded.
const cacheVersion = "distill/1/"

// cacheKey covers the text and every field but `keep`, those added later too.
func cacheKey(source string, req *pb.DistillRequest) string {
	settings := &pb.DistillRequest{}
	req.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		settings.ProtoReflect().Set(field, value)
		return true
	})
	settings.Source, settings.Keep = nil, ""
	// Only invalid UTF-8 fails here, and the bytes are still all written.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(settings)
	return cacheVersion + handle.Of(source) + "/" + handle.Of(string(encoded))
}

// cachedChoice takes an answer that can't be read for a miss.
func (s *Service) cachedChoice(ctx context.Context, key string) (chosen []int, found bool) {
	if s.noCache {
		return nil, false
	}
	data, err := s.texts.CachedAnswer(ctx, key)
	var answer pb.DistillResponse
	if err != nil || proto.Unmarshal(data, &answer) != nil || !answer.GetCached() {
		return nil, false
	}
	for _, span := range answer.GetKept() {
		for n := span.GetFirst(); n <= span.GetLast(); n++ {
			chosen = append(chosen, int(n))
		}
	}
	return chosen, true
}

// cacheChoice stores the numbers alone: a view is rendered again for each `keep`.
func (s *Service) cacheChoice(ctx context.Context, key string, chosen []int) error {
	if s.noCache {
		return nil
	}
	answer := &pb.DistillResponse{Cached: true}
	for _, n := range chosen {
		answer.Kept = withUnit(answer.Kept, int32(n))
	}
	data, err := proto.Marshal(answer)
	if err != nil {
		return err
	}
	return s.texts.CacheAnswer(ctx, key, data)
}
