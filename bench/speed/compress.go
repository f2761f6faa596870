//go:build linux

package main

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// compressWith measures Compress, with the list in the field that set fills.
func compressWith(field string, set func(*pb.CompressRequest, []chat.Message) error) func(*bench) error {
	return withCodingLogs(func(b *bench, all []agentLog) error {
		database, err := b.newDatabase()
		if err != nil {
			return err
		}
		steps := stepsOf(all)
		var first, later []time.Duration
		_, err = b.withServer(database, b.mock.url, func(ctx context.Context, s *server) error {
			for i := range b.repeats + 1 {
				const turns = 10
				l, tail := longLog(strconv.Itoa(i), steps, i*len(steps)/(b.repeats+1), shortHistory, turns)
				req := &pb.CompressRequest{Context: &pb.ContextStrategy{TokenBudget: agentBudget}}
				for _, at := range l.replies(tail) {
					if err := set(req, l.Messages[:at]); err != nil {
						return err
					}
					before := s.cpuSoFar()
					res, err := s.Compress(ctx, req)
					if err != nil {
						return err
					}
					// The first history loads the vocabulary.
					switch took := s.cpuSoFar() - before; {
					case i > 0 && at == tail:
						first = append(first, took)
					case i > 0 && !res.GetCompacted():
						later = append(later, took)
					}
					req.State = res.GetState()
				}
			}
			return nil
		})
		if err == nil {
			b.report.add("`Compress` of 100,000 tokens in `"+field+"`: the server's CPU",
				"%.1f ms with its state, and %.0f ms to read, count, compact and store a new history", medianOf(later, millis), medianOf(first, millis))
		}
		return err
	})
}

func asJSON(req *pb.CompressRequest, messages []chat.Message) error {
	req.MessagesJson = chat.OpenAI.Write(messages)
	return nil
}

func asStructs(req *pb.CompressRequest, messages []chat.Message) error {
	for _, m := range messages[len(req.GetMessages()):] {
		message := &structpb.Struct{}
		if err := message.UnmarshalJSON([]byte(m.Raw)); err != nil {
			return err
		}
		req.Messages = append(req.Messages, message)
	}
	return nil
}
