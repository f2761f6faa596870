// Package judge writes the question that a model judge is asked, and reads its verdict.
package judge

import (
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Judge is a compiled judge, for a predicate or a scorer.
type Judge struct {
	model                    *pb.ModelEval
	question, system, prompt *template.Template
	// Detail says, in words, that the judge agreed.
	Detail string
}

// Compile checks a judge. Its errors' paths are relative to the judge.
func Compile(j *pb.Judge, scope template.Scope, vars map[string]string) (*Judge, error) {
	if j.GetModel() == nil {
		return nil, fault.Field("model", "a judge needs a model")
	}
	if strings.TrimSpace(j.GetQuestion()) == "" && j.GetModel().GetPrompt() == "" {
		return nil, fault.Field("question", "a judge needs a yes-or-no question")
	}
	compiled := &Judge{model: j.GetModel(), Detail: fmt.Sprintf("the judge said yes to %.200q", j.GetQuestion())}
	for _, t := range []struct {
		path, text string
		into       **template.Template
	}{
		{"question", j.GetQuestion(), &compiled.question},
		{"model.system", j.GetModel().GetSystem(), &compiled.system},
		{"model.prompt", j.GetModel().GetPrompt(), &compiled.prompt},
	} {
		var err error
		if *t.into, err = template.Parse(t.text, scope, vars); err != nil {
			return nil, fault.Under(t.path, err)
		}
	}
	return compiled, nil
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
	if q.Model.GetPrompt() != "" {
		parts = append(parts, q.judge.prompt.Fill(value))
	} else {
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
	parts = append(parts, `Begin your reply with "yes" or "no".`)

	var messages []*pb.ChatMessage
	if system := q.judge.system.Fill(value); system != "" {
		messages = append(messages, &pb.ChatMessage{Role: "system", Content: system})
	}
	return append(messages, &pb.ChatMessage{Role: "user", Content: strings.Join(parts, "\n\n")})
}

func withoutMiddle(text string, maxBytes int) string {
	if maxBytes <= 0 || len(text) <= maxBytes {
		return text
	}
	half := maxBytes / 2
	return strings.ToValidUTF8(text[:half], "") + "\n[… the middle is left out]\n" +
		strings.ToValidUTF8(text[len(text)-half:], "")
}
