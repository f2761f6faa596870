package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/specfile"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ParseSpec reads a spec in YAML or JSON. An error names the line and the field.
func ParseSpec(data []byte) (*pb.RunSpec, error) {
	parsed := &pb.RunSpec{}
	if _, err := specfile.Decode(data, "spec", parsed); err != nil {
		return nil, err
	}
	return parsed, nil
}

// NewRunID returns a random id, as Run makes when it is given none.
func NewRunID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Func is a local eval or feedback. It sets the answer's Text, and may set Stop,
// Usage, ExitCode, Reasoning and ToolCalls; Run fills in the rest.
type Func func(ctx context.Context, prompt *pb.Prompt) (*pb.AdvanceRequest, error)

// TextFunc makes a Func of a function that gives only text.
func TextFunc(answer func(ctx context.Context, prompt *pb.Prompt) (string, error)) Func {
	return func(ctx context.Context, prompt *pb.Prompt) (*pb.AdvanceRequest, error) {
		text, err := answer(ctx, prompt)
		return &pb.AdvanceRequest{Text: text}, err
	}
}

// RunOptions are optional.
type RunOptions struct {
	// ID names the run. Running the same spec under it again goes on where that
	// run stopped. Default: a new id.
	ID string
	// Eval and Feedback answer for a `client` eval or feedback, which Run puts
	// in a spec that has none.
	Eval, Feedback Func
	// Tools answer the calls of `client` tools. Run adds those that the spec lacks.
	Tools []Tool
}

// Run runs a spec until it ends, or waits for an answer that no Func gives, and
// returns it with its texts whole. If a Func fails, Run returns its error and
// the run, which still waits.
func (c *Client) Run(ctx context.Context, s *pb.RunSpec, options *RunOptions) (*pb.Run, error) {
	if options == nil {
		options = &RunOptions{}
	}
	req := &pb.EvaluateRequest{Spec: &pb.RunSpec{}, RunId: options.ID}
	proto.Merge(req.GetSpec(), s)
	if req.GetRunId() == "" {
		req.RunId = NewRunID()
	}
	if err := useLocal(&req.Spec.Eval, options.Eval, "eval"); err != nil {
		return nil, err
	}
	if err := useLocal(&req.Spec.Feedback, options.Feedback, "feedback"); err != nil {
		return nil, err
	}
	if err := cmp.Or(useTools(req.GetSpec(), options.Tools), CopyFiles(req.GetSpec().GetWorkspace(), ".")); err != nil {
		return nil, err
	}
	resp, err := withReconnect(ctx, c, c.Evaluate, req)
	if err != nil {
		return nil, err
	}
	return c.Continue(ctx, resp.GetRun(), options)
}

func useLocal(eval **pb.Eval, local Func, field string) error {
	switch {
	case local == nil || (*eval).GetClient() != nil:
	case *eval == nil:
		*eval = &pb.Eval{Kind: &pb.Eval_Client{Client: &pb.ClientEval{}}}
	default:
		return &Error{Code: codes.InvalidArgument, Reason: "INVALID_FIELD", Field: "spec." + field,
			Message: fmt.Sprintf("spec.%s: must be `client` or unset, since a local function is given", field)}
	}
	return nil
}

// Continue does the rest of what Run does, for a run that an RPC such as
// ResumeRun or ForkRun has returned.
func (c *Client) Continue(ctx context.Context, run *pb.Run, options *RunOptions) (*pb.Run, error) {
	for {
		var err error
		if run.Pending, err = c.wholePrompt(ctx, run.GetPending()); err != nil {
			return run, err
		}
		if options != nil && run.GetPending().GetRole() == pb.Role_ROLE_TOOL {
			var answered bool
			if run, answered, err = c.answerCalls(ctx, run, options.Tools); err != nil {
				return run, err
			} else if answered {
				continue
			}
		}
		answer := options.funcFor(run)
		if answer == nil {
			return run, c.fillRun(ctx, run)
		}
		pending := run.GetPending()
		given, err := answer(ctx, pending)
		if err != nil {
			return run, fmt.Errorf("step %d of run %s: %w", pending.GetStep(), run.GetId(), err)
		}
		req := &pb.AdvanceRequest{}
		proto.Merge(req, given)
		req.RunId, req.Step, req.Role = run.GetId(), pending.GetStep(), pending.GetRole()
		resp, err := withReconnect(ctx, c, c.Advance, req)
		if err != nil {
			return run, err
		}
		run = resp.GetRun()
	}
}

func (o *RunOptions) funcFor(run *pb.Run) Func {
	switch {
	case o == nil || run.GetState() != pb.RunState_RUN_STATE_WAITING || run.GetPending().GetRole() == pb.Role_ROLE_TOOL:
		return nil
	case run.GetPending().GetRole() == pb.Role_ROLE_FEEDBACK:
		return o.Feedback
	default:
		return o.Eval
	}
}
