package score

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/judge"
	"github.com/lineval/lineval/internal/eval/stats"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxTurnValues keeps a result small.
const maxTurnValues = 100

// Reply is what a judge's model said.
type Reply struct {
	Text string
	// NoAnswer says why, if the model refused or gave no content.
	NoAnswer string
	Usage    *pb.Usage
}

// judged asks a judge about a run, or about each of its turns, and writes the
// replies into score. The judge is shown every text whole: a score given for a
// part of one would pass for a score of all of it.
func judged(spec *pb.Judge, run Run, calls Calls, score *pb.SampleScore) (mean float64, used *pb.Usage, err error) {
	compiled, err := judge.Compile(spec, template.Scorer, run.Vars)
	if err != nil {
		return 0, nil, err
	}
	parts := []*expr.Values{run.Values}
	if spec.GetEachTurn() {
		parts = turns(run)
	}
	var grades []float64
	var replies []string
	defer func() { score.Detail = strings.Join(replies, "\n\n") }()
	for i, values := range parts {
		var turn string
		if spec.GetEachTurn() {
			turn = fmt.Sprintf("turn %d: ", i+1)
		}
		reply, err := calls.Complete(spec.GetModel(), compiled.Question(values, false).Messages(0))
		if used = usage.Add(used, reply.Usage); err != nil {
			return 0, used, fmt.Errorf("%s%w", turn, err)
		}
		replies = append(replies, turn+reply.Text)
		grade, err := compiled.Score(reply.Text)
		if err != nil {
			return 0, used, fault.New(fault.Precondition, ReasonUnreadable, "%s%w: %.200q", turn, err, reply.Text+reply.NoAnswer)
		}
		grades = append(grades, grade)
	}
	if spec.GetEachTurn() {
		score.TurnValues = grades[:min(len(grades), maxTurnValues)]
	}
	return stats.Mean(grades), used, nil
}

// turns returns the run as it stood at each reply that the user answered, and at its last.
func turns(run Run) []*expr.Values {
	var all []*expr.Values
	history, step := expr.ThroughLastReply(run.History), int32(0)
	for i, m := range history {
		if m.Role != chat.Assistant || i < run.GivenMessages {
			continue
		}
		if chat.StartsReply(history, i) {
			step++
		}
		// Anthropic puts the results of calls in a user's message.
		if i+1 < len(history) && history[i+1].Role == chat.User && len(chat.PartsOf(chat.ToolResult, history[i+1])) == 0 {
			turn := *run.Values
			turn.SetHistory(history[:i+1])
			turn.Step, turn.Output, turn.Answer = step, m.Text(), run.Extractor.Answer(m.Text())
			turn.Feedback, turn.ExitCode = history[i+1].Text(), nil
			all = append(all, &turn)
		}
	}
	last := *run.Values
	last.SetHistory(history)
	return append(all, &last)
}
