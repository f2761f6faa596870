package corpus

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Transcript is a recorded run of an agent.
type Transcript struct {
	ID, Input         string
	Outputs, Feedback []string
}

// Repository is the part of the id before "__".
func (t *Transcript) Repository() string {
	name, _, _ := strings.Cut(t.ID, "__")
	return name
}

// Spec replays the transcript as a script eval with script feedback.
func (t *Transcript) Spec(context *pb.ContextStrategy) *pb.RunSpec {
	script := func(texts []string) *pb.Eval {
		return &pb.Eval{Kind: &pb.Eval_Script{Script: &pb.ScriptEval{Outputs: texts}}}
	}
	return &pb.RunSpec{
		Input: &t.Input, Eval: script(t.Outputs), Feedback: script(t.Feedback), Context: context,
		Limits: &pb.Limits{MaxSteps: int32(len(t.Outputs))},
	}
}

// Transcripts returns those among name's Files whose id has a prefix, by id.
func Transcripts(name, prefix string) ([]*Transcript, error) {
	files, err := Files(name)
	if err != nil {
		return nil, err
	}
	var all []*Transcript
	for file, text := range files {
		if !strings.HasSuffix(file, ".json") {
			continue
		}
		t := &Transcript{}
		if err := json.Unmarshal([]byte(text), t); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if len(t.Outputs) != len(t.Feedback) {
			return nil, fmt.Errorf("%s: %d outputs, but %d feedback", file, len(t.Outputs), len(t.Feedback))
		}
		if strings.HasPrefix(t.ID, prefix) {
			all = append(all, t)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no such transcripts", name)
	}
	slices.SortFunc(all, func(a, b *Transcript) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}
