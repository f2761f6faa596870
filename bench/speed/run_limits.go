//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// runLimits has a script make some calls, and then answer from a prompt of 200,000 tokens at most.
func (b *bench) runLimits() error {
	const (
		line = `file_#.go:12: checked item_# against rule 7\n`
		echo = `"tools":[{"name":"t","command":{"argv":["cat"]},"parameters":{"type":"object"}}]`
		call = `{"name":"t"}`
	)
	turns := func(count int, text string) string {
		return `"messages":[` + repeated(count, `{"role":"user","content":"`+text+`"},{"role":"assistant","content":"Noted #."}`) + `],` + echo
	}
	withText := func(arguments string) string { return `{"name":"t","arguments":"{\"a\":` + arguments + `}"}` }
	flood := `"workspace":{"files":{"log":"` + repeated(79_000, line) + `"}},"tools":[{"name":"t","command":{"argv":["cat","log"]}}]`
	for _, limit := range []struct{ name, fields, calls string }{
		{"a spec of 60 MiB, in 20,000 messages", turns(10_000, strings.Repeat(line, 121)), call},
		{"100,000 messages", turns(50_000, line), call},
		{"1,024 tools", `"tools":[` + repeated(1024, `{"name":"t#","expression":"args.n + #","parameters":{"properties":{"n":{"type":"integer"}}}}`) + `]`, `{"name":"t0"}`},
		{"8 results of 4 MiB", flood, repeated(8, call)},
		{"256 calls that each print 4 MiB", flood, repeated(256, call)},
		{"arguments of 15 MiB", echo, withText(`\"` + repeated(280_000, strings.ReplaceAll(line, `\n`, `\\n`)) + `\"`)},
		{"arguments 10,000 deep", echo, withText(strings.Repeat("[", 9_999) + strings.Repeat("]", 9_999))},
		{"a workspace of 30 MiB, in 10,000 files", `"workspace":{"files":{` + repeated(10_000, `"f#":"`+strings.Repeat(line, 62)+`"`) + `}},` + echo, call},
	} {
		spec := &pb.RunSpec{}
		err := protojson.Unmarshal([]byte(`{"input":"Go.","context":{"token_budget":200000},`+limit.fields+
			`,"eval":{"script":{"replies":[{"tool_calls":[`+limit.calls+`]},{"text":"Done."}]}}}`), spec)
		if err == nil {
			err = b.tryRun(limit.name, spec)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", limit.name, err)
		}
	}
	return nil
}

func (b *bench) tryRun(name string, spec *pb.RunSpec) error {
	database, err := b.newDatabase()
	if err != nil {
		return err
	}
	u, err := b.withServer(database, b.mock.url, func(ctx context.Context, s *server) error {
		if err := s.applyCaps(); err != nil {
			return err
		}
		reply, err := s.Evaluate(ctx, &pb.EvaluateRequest{Spec: spec})
		if err != nil {
			return err
		}
		return finishedAt(reply.GetRun(), 2)
	})
	if err == nil {
		b.report.add("A run with "+name, "finished in %.1f s of CPU and %s", u.cpu.Seconds(), mebibytes(float64(u.peakBytes)))
	}
	return err
}
