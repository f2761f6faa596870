package messagelist

import (
	"encoding/json"
	"fmt"
	"hash/maphash"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
)

// structJSON turns a request's Structs into JSON. It remembers those of the last
// request by their hashes, since hashing is quicker than encoding.
type structJSON map[uint64]string

func (last structJSON) encode(field string, objects []*structpb.Struct) (elements []string, next structJSON, err error) {
	elements, next = make([]string, len(objects)), make(structJSON, len(objects))
	for i, object := range objects {
		hash := hashFields(object)
		if elements[i] = last[hash]; elements[i] == "" {
			elements[i] = chat.CompactJSON(object.AsMap())
		}
		if next[hash] = elements[i]; elements[i] == "" {
			return nil, nil, fault.Field(fmt.Sprintf("%s[%d]", field, i), "can't be written as JSON")
		}
	}
	return elements, next, nil
}

var seed = maphash.MakeSeed()

// hashFields adds up the fields' hashes, since they have no order.
func hashFields(object *structpb.Struct) (sum uint64) {
	for name, value := range object.GetFields() {
		sum += maphash.Comparable(seed, [2]uint64{maphash.String(seed, name), hashValue(value)})
	}
	return sum
}

func hashValue(value *structpb.Value) uint64 {
	type tagged struct {
		kind byte
		hash uint64
	}
	switch kind := value.GetKind().(type) {
	case *structpb.Value_StringValue:
		return maphash.Comparable(seed, tagged{'"', maphash.String(seed, kind.StringValue)})
	case *structpb.Value_StructValue:
		return maphash.Comparable(seed, tagged{'{', hashFields(kind.StructValue)})
	case *structpb.Value_ListValue:
		var hash uint64
		for _, element := range kind.ListValue.GetValues() {
			hash = maphash.Comparable(seed, [2]uint64{hash, hashValue(element)})
		}
		return maphash.Comparable(seed, tagged{'[', hash})
	}
	return maphash.Comparable(seed, value.AsInterface())
}

func toStruct(raw string) (*structpb.Struct, error) {
	var fields map[string]any
	if err := json.Unmarshal([]byte(raw), &fields); err != nil {
		return nil, err
	}
	return structpb.NewStruct(fields)
}
