// Package judge writes the question that a model judge is asked, and reads its verdict or grade.
package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Judge is a compiled judge, for a predicate or a scorer.
type Judge struct {
	model                    *pb.ModelEval
	question, system, prompt *template.Template
	// scale is nil for a judge that says yes or no.
	scale    *scale
	eachTurn bool
	// Detail says, in words, that the judge agreed.
	Detail string
}

// Compile checks a judge. Its errors' paths are relative to the judge.
func Compile(j *pb.Judge, scope template.Scope, vars map[string]string) (*Judge, error) {
	if j.GetModel() == nil {
		return nil, fault.Field("model", "a judge needs a model")
	}
	if strings.TrimSpace(j.GetQuestion()) == "" && j.GetModel().GetPrompt() == "" {
		return nil, fault.Field("question", "a judge needs a question")
	}
	if scope != template.Scorer && (len(j.GetRange()) > 0 || j.GetEachTurn() || j.GetScorePattern() != "") {
		return nil, fault.Field("", "only a suite's scorer takes range, score_pattern or each_turn; this judge says yes or no")
	}
	grades, err := newScale(j)
	if err != nil {
		return nil, err
	}
	compiled := &Judge{model: j.GetModel(), scale: grades, eachTurn: j.GetEachTurn(), Detail: fmt.Sprintf("the judge said yes to %.200q", j.GetQuestion())}
	for _, t := range []struct {
		path, text string
		into       **template.Template
	}{
		{"question", j.GetQuestion(), &compiled.question},
		{"model.system", j.GetModel().GetSystem(), &compiled.system},
		{"model.prompt", j.GetModel().GetPrompt(), &compiled.prompt},
	} {
		if *t.into, err = template.Parse(t.text, scope, vars); err != nil {
			return nil, fault.Under(t.path, err)
		}
	}
	return compiled, nil
}

// Score reads a reply as a scorer does: its grade, or 1 for yes and 0 for no.
func (j *Judge) Score(reply string) (float64, error) {
	if j.scale != nil {
		return j.scale.read(reply)
	}
	switch verdict := ReadVerdict(reply).Verdict; {
	case verdict == nil:
		return 0, errors.New("the judge said neither yes nor no")
	case *verdict:
		return 1, nil
	}
	return 0, nil
}

// Question is what to ask a judge about one step.
type Question struct {
	Model        *pb.ModelEval
	judge        *Judge
	values       *expr.Values
	withFeedback bool
}

// Question asks about these values, showing the feedback too if told to.
func (j *Judge) Question(values *expr.Values, withFeedback bool) *Question {
	return &Question{Model: j.model, judge: j, values: values, withFeedback: withFeedback}
}

// Messages returns the chat to send. If maxBytes is set, a longer variable
// loses its middle, for a judge that can't read it whole.
func (q *Question) Messages(maxBytes int) []*pb.ChatMessage {
	value := func(name string) string { return withoutMiddle(q.values.Text(name), maxBytes) }
	var parts []string
	switch exchange := expr.ThroughLastReply(q.values.History); {
	case q.Model.GetPrompt() != "":
		parts = append(parts, q.judge.prompt.Fill(value))
	case isConversation(exchange):
		parts = append(parts, "<conversation>\n"+withoutMiddle(expr.Transcript(exchange), maxBytes)+"\n</conversation>",
			"The outputs are the assistant's. The input and the feedback are what it was told.")
		if q.judge.eachTurn {
			parts = append(parts, "Judge the assistant's last turn alone.")
		}
	default:
		shown := []string{"input", "output"}
		if q.withFeedback {
			shown = append(shown, "feedback")
		}
		for _, name := range shown {
			parts = append(parts, "<"+name+">\n"+value(name)+"\n</"+name+">")
		}
	}
	if question := q.judge.question.Fill(value); question != "" {
		parts = append(parts, "Question: "+question)
	}
	if q.judge.scale == nil {
		parts = append(parts, `Begin your reply with "yes" or "no".`)
	} else if q.Model.GetPrompt() == "" { // A benchmark's own prompt goes out as it is.
		parts = append(parts, q.judge.scale.instruction())
	}

	var messages []*pb.ChatMessage
	if system := q.judge.system.Fill(value); system != "" {
		messages = append(messages, &pb.ChatMessage{Role: "system", Content: system})
	}
	return append(messages, &pb.ChatMessage{Role: "user", Content: strings.Join(parts, "\n\n")})
}

// isConversation reports whether the last output answers more than the input.
func isConversation(history []chat.Message) bool {
	return len(history) > 1 && slices.ContainsFunc(history[1:], func(m chat.Message) bool { return m.Role != chat.Assistant })
}

func withoutMiddle(text string, maxBytes int) string {
	if maxBytes <= 0 || len(text) <= maxBytes {
		return text
	}
	half := maxBytes / 2
	return strings.ToValidUTF8(text[:half], "") + "\n[… the middle is left out]\n" +
		strings.ToValidUTF8(text[len(text)-half:], "")
}
