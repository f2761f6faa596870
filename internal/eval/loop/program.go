package loop

import (
	"errors"
	"math"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/predicate"
	specs "github.com/lineval/lineval/internal/eval/spec"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// MaxSteps is the most steps that a run may have.
const MaxSteps = 1_000_000

// Program is a checked spec. It is safe to share among loops.
type Program struct {
	spec           *pb.RunSpec
	input          string
	eval, feedback *evaluator
	stop           *predicate.Predicate
	answer         specs.Extractor

	// files and env are the workspace's.
	files []*pb.WorkspaceFile
	env   []string

	// The rest is a conversation's. messages come before step 1, and format is the one that they were given in.
	format   chat.Format
	messages []chat.Message
	tools    []*tool
	servers  []McpServer
}

// evaluator is a compiled `eval` or `feedback`.
type evaluator struct {
	*pb.Eval
	role       pb.Role
	name       string
	expression *expr.Expression
	// script is nil unless the eval, or its user, has one.
	script  []scriptReply
	command CommandCall
	stdin   *template.Template

	// In a conversation, feedback has these templates, or a simulated user's system message.
	system, prompt *template.Template
	userSystem     string
}

// model returns the model that the eval, or its user, asks.
func (e *evaluator) model() *pb.ModelEval {
	if user := e.GetUser(); user != nil {
		return user.GetModel()
	}
	return e.GetModel()
}

// Compile checks a spec that has its defaults, but for its context strategy,
// which CheckContext and Restore check. An error names the field.
func Compile(spec *pb.RunSpec) (*Program, error) {
	p := &Program{spec: spec, input: spec.GetInput()}
	if specs.IsConversation(spec) {
		if err := p.readMessages(); err != nil {
			return nil, err
		}
	}
	if err := p.compileWorkspace(spec.GetWorkspace()); err != nil {
		return nil, fault.Under("workspace", err)
	}
	for _, compile := range []func() error{p.checkAgentAlone, p.compileEvals, p.compileTools, p.compileStop} {
		if err := compile(); err != nil {
			return nil, err
		}
	}
	var err error
	if p.answer, err = specs.NewExtractor(spec); err != nil {
		return nil, err
	}
	return p, fault.Under("limits", CheckLimits(spec.GetLimits()))
}

func (p *Program) compileEvals() (err error) {
	if p.eval, err = p.compileEval(p.spec.GetEval(), pb.Role_ROLE_OUTPUT); err != nil {
		return fault.Under("eval", err)
	}
	if p.spec.GetFeedback() != nil {
		if p.feedback, err = p.compileEval(p.spec.GetFeedback(), pb.Role_ROLE_FEEDBACK); err != nil {
			return fault.Under("feedback", err)
		}
	}
	if !p.IsConversation() {
		return nil
	}
	if err := p.addSystemAndInput(); err != nil || p.feedback == nil {
		return err
	}
	return p.compileFeedbackPrompt()
}

func (p *Program) compileStop() (err error) {
	if p.spec.GetStop() == nil {
		return nil
	}
	switch p.stop, err = predicate.Compile(p.spec.GetStop(), "stop", p.spec.GetVars()); {
	case err != nil:
		return err
	case p.stop.UsesFeedback != "" && p.feedback == nil && len(p.spec.GetTurns()) == 0:
		return fault.Field(p.stop.UsesFeedback, "the spec has no feedback to test")
	case p.stop.UsesCalls != "" && !p.IsConversation():
		return fault.Field(p.stop.UsesCalls, "the spec has no tools to call")
	}
	return nil
}

// Input returns what templates and expressions see as `input`.
func (p *Program) Input() string { return p.input }

// Answer returns the part of an output that answer_pattern picks.
func (p *Program) Answer(output string) string { return p.answer.Answer(output) }

// CheckLimits refuses limits that are out of range.
func CheckLimits(limits *pb.Limits) error {
	switch cost := limits.GetMaxCostUsd(); {
	case limits.GetMaxSteps() < 0 || limits.GetMaxSteps() > MaxSteps:
		return fault.Field("max_steps", "must be from 1 to 1,000,000, not %d", limits.GetMaxSteps())
	case limits.GetMaxTokens() < 0:
		return fault.Field("max_tokens", "can't be negative")
	case cost < 0 || math.IsNaN(cost):
		return fault.Field("max_cost_usd", "must be a number, and not negative")
	case limits.GetTimeout().AsDuration() < 0:
		return fault.Field("timeout", "can't be negative")
	}
	return nil
}

func (p *Program) compileEval(eval *pb.Eval, role pb.Role) (*evaluator, error) {
	e := &evaluator{Eval: eval, role: role, name: "eval"}
	scope, vars := template.Eval, p.spec.GetVars()
	if role == pb.Role_ROLE_FEEDBACK {
		e.name, scope = "feedback", template.Feedback
	}
	var err error
	switch kind := eval.GetKind().(type) {
	case nil:
		return nil, fault.New(fault.Invalid, "INVALID_FIELD", "set one of model, expression, script, command, agent or client")
	case *pb.Eval_Expression:
		e.expression, err = expr.Compile(kind.Expression, scope)
		err = fault.Under("expression", err)
	case *pb.Eval_Script:
		e.script, err = compileScript(kind.Script, role, vars)
		err = fault.Under("script", err)
	case *pb.Eval_Command:
		if e.command, err = p.compileCommand(kind.Command); err == nil {
			e.stdin, err = template.Parse(kind.Command.GetStdin(), scope, vars)
			err = fault.Under("stdin", err)
		}
		e.command.AsFeedback, err = role == pb.Role_ROLE_FEEDBACK, fault.Under("command", err)
	case *pb.Eval_Agent:
		if role == pb.Role_ROLE_FEEDBACK {
			return nil, fault.Field("agent", "only the eval can be an agent")
		}
		e.command, err = p.compileAgent(kind.Agent)
		err = fault.Under("agent", err)
	case *pb.Eval_User:
		if role == pb.Role_ROLE_OUTPUT {
			return nil, fault.Under("user", errors.New("only feedback can be a simulated user"))
		}
		if e.userSystem, err = p.compileUser(kind.User); kind.User.GetModel() == nil {
			e.script = textReplies(kind.User.GetScript())
		}
		err = fault.Under("user", err)
	}
	return e, err
}
