package report

import (
	"bytes"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// A long run's tier map has about this many columns. Each costs a pass over the history.
const maxMappedSteps = 200

// A text is pairs of numbers: the first of some neighbouring lines in a
// runDetail's Lines, and how many. A run's prompts are mostly the same lines.
type text []int

// runDetail is what the page unpacks when a run is opened.
type runDetail struct {
	Lines []string     `json:"lines"`
	Steps []stepDetail `json:"steps"`
	// lineIndex finds a line in Lines.
	lineIndex map[string]int
}

type stepDetail struct {
	Number int32 `json:"number"`
	// Unfinished marks the step at which the run stopped or failed. It has only a prompt.
	Unfinished     bool          `json:"unfinished,omitempty"`
	Prompt         *promptDetail `json:"prompt,omitempty"`
	FeedbackPrompt *promptDetail `json:"feedbackPrompt,omitempty"`
	// Tiers has a digit, the Tier, for the output and then the feedback of each
	// earlier step. It is empty where the step isn't mapped.
	Tiers     string   `json:"tiers,omitempty"`
	Output    text     `json:"output,omitempty"`
	Feedback  text     `json:"feedback,omitempty"`
	Reasoning text     `json:"reasoning,omitempty"`
	Compacted bool     `json:"compacted,omitempty"`
	ExitCode  *int32   `json:"exitCode,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	Verdicts  []string `json:"verdicts,omitempty"`
}

type promptDetail struct {
	Tokens   int32           `json:"tokens"`
	Messages []messageDetail `json:"messages"`
}

type messageDetail struct {
	Role    string `json:"role"`
	Content text   `json:"content"`
}

func (d *runDetail) intern(s string) text {
	var t text
	for line := range strings.SplitSeq(s, "\n") {
		index, known := d.lineIndex[line]
		if !known {
			index = len(d.Lines)
			d.Lines = append(d.Lines, strings.Clone(line))
			d.lineIndex[d.Lines[index]] = index
		}
		if n := len(t); n > 0 && t[n-2]+t[n-1] == index {
			t[n-1]++
		} else {
			t = append(t, index, 1)
		}
	}
	return t
}

// A runReader reads one run through the API.
type runReader struct {
	client *client.Client
	id     string
}

// detail reads the steps of a run that has count of them, from first on, and
// the prompt of the step after them if there is one.
func (r runReader) detail(ctx context.Context, spec *pb.RunSpec, first, count int32) (*runDetail, error) {
	d := &runDetail{lineIndex: map[string]int{}}
	asksForFeedback := spec.GetFeedback().GetModel() != nil || spec.GetFeedback().GetClient() != nil
	stride := (count-first)/maxMappedSteps + 1
	for step, err := range r.client.Steps(ctx, r.id, first-1) {
		if step.GetNumber() > count {
			break
		}
		s := d.describe(step)
		if err == nil {
			s.Prompt, s.Tiers, err = r.prompt(ctx, d, s.Number, pb.Role_ROLE_OUTPUT, (count-s.Number)%stride == 0)
		}
		if err == nil && asksForFeedback {
			s.FeedbackPrompt, _, err = r.prompt(ctx, d, s.Number, pb.Role_ROLE_FEEDBACK, false)
		}
		if err != nil {
			return nil, err
		}
		d.Steps = append(d.Steps, s)
	}
	prompt, tiers, err := r.prompt(ctx, d, count+1, pb.Role_ROLE_OUTPUT, true)
	if prompt != nil {
		d.Steps = append(d.Steps, stepDetail{Number: count + 1, Unfinished: true, Prompt: prompt, Tiers: tiers})
	}
	return d, err
}

func (d *runDetail) describe(step *pb.Step) stepDetail {
	s := stepDetail{
		Number: step.GetNumber(), Output: d.intern(step.GetOutput()),
		Compacted: step.GetCompacted(), ExitCode: step.ExitCode, Warnings: step.GetWarnings(),
	}
	if step.GetFeedbackHandle() != "" {
		s.Feedback = d.intern(step.GetFeedback())
	}
	if step.GetReasoning() != "" {
		s.Reasoning = d.intern(step.GetReasoning())
	}
	for _, judgement := range step.GetJudgements() {
		s.Verdicts = append(s.Verdicts, judgement.GetReply())
	}
	return s
}

// prompt returns nil if the step had no such prompt.
func (r runReader) prompt(ctx context.Context, d *runDetail, step int32, role pb.Role, mapped bool) (*promptDetail, string, error) {
	req := &pb.GetPromptRequest{RunId: r.id, Step: step, Role: role}
	shown, err := r.client.GetPrompt(ctx, req)
	if shown.GetPrompt().GetTruncated() || mapped && shown.GetNextPageToken() != "" {
		shown, err = r.client.Prompt(ctx, req)
	}
	if status.Code(err) == codes.NotFound {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	p := &promptDetail{Tokens: shown.GetPrompt().GetTokenCount()}
	for _, message := range shown.GetPrompt().GetMessages() {
		p.Messages = append(p.Messages, messageDetail{message.GetRole(), d.intern(message.GetContent())})
	}
	if !mapped {
		return p, "", nil
	}
	tiers := bytes.Repeat([]byte{'0'}, 2*int(step-1))
	for _, item := range shown.GetItems() {
		if at := 2*int(item.GetStep()-1) + int(item.GetRole()-pb.Role_ROLE_OUTPUT); at >= 0 && at < len(tiers) {
			tiers[at] = '0' + byte(item.GetTier())
		}
	}
	return p, string(tiers), nil
}
