package loop

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/expr"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// maxMessageBytes caps an error or a warning, to keep replies small.
const maxMessageBytes = 4000

// Loop is a run in memory.
type Loop struct {
	program *Program
	head    *record.Head
	// A run of plain texts has a history, and a conversation, once it is set up, a chat.
	history *strategies.History
	chat    *transcript.History

	// step is under way, and last is the one before it that made no call.
	step, last Step
	// prompt is the eval's for this step, once it is fitted.
	prompt *pb.Prompt
	// In a conversation, messages are that prompt's, and calls the step's.
	messages []chat.Message
	calls    []transcript.Call
	// seen holds every earlier output and feedback, only if `stop` tests for a cycle.
	seen map[seenText]struct{}
	// tooLongRetries counts how often the current call was refused as too long.
	tooLongRetries int

	effect  *Effect
	changes Changes
	// stepChanged says that step holds a result which isn't stored yet.
	stepChanged bool
}

// Step is a step with its texts.
type Step = transcript.Step

// Changes are what must be stored with the head.
type Changes struct {
	Steps []*record.Step
	Texts []Text
}

// Text is an output or feedback under its handle.
type Text struct {
	Handle string
	Data   string
}

type seenText struct {
	role   pb.Role
	handle string
}

// Head returns the run's state, which the loop goes on changing.
func (l *Loop) Head() *record.Head { return l.head }

// Running reports whether there is another turn to take.
func (l *Loop) Running() bool { return l.head.GetRun().GetState() == pb.RunState_RUN_STATE_RUNNING }

// Next does all that needs nothing from outside, and returns the effect that is
// needed then, or nil if the run has ended or waits. It returns the same effect
// until that is applied.
func (l *Loop) Next() *Effect {
	for l.effect == nil && l.Running() {
		var err error
		if l.effect, err = l.nextEffect(); err != nil {
			l.stopWithError(err)
		}
	}
	if !l.Running() {
		l.effect = nil
	}
	return l.effect
}

// nextEffect returns the next effect, or moves the run on and returns none.
func (l *Loop) nextEffect() (*Effect, error) {
	if l.program.spec.GetCheckInput() && l.program.stop != nil && !l.head.GetInputChecked() {
		return l.checkInput()
	}
	switch {
	case l.program.IsAgent():
		return l.agentEffect(), nil
	case !l.hasOutput() && l.endBeforeStep():
		return nil, nil
	case l.program.spec.GetWorkspace() != nil && !l.head.GetWorkspaceMade(), l.history == nil && l.chat == nil:
		return l.setupEffect(), nil
	case l.chat != nil:
		return l.nextInConversation()
	case l.prompt == nil:
		return l.fitPrompt()
	case !l.hasOutput():
		return l.evalEffect(l.program.eval, l.prompt), nil
	case l.step.Record.GetPeek() && !l.hasFeedback():
		return l.peek(), nil
	case l.program.feedback != nil && !l.hasFeedback():
		return l.feedbackEffect()
	}
	return l.endStep()
}

func (l *Loop) hasOutput() bool { return l.step.Record.GetStep().GetOutputHandle() != "" }

// hasFeedback also holds if feedback was asked for, and there was none to give.
func (l *Loop) hasFeedback() bool {
	return l.step.Record.GetStep().GetFeedbackHandle() != "" || l.step.Record.GetNoFeedback()
}

// Apply takes the result of the effect that Next returned.
func (l *Loop) Apply(result Result) {
	effect := l.effect
	l.effect = nil
	l.addUsage(effect.Step, result.Usage)
	l.warn(effect.Step, result.Warnings...)
	if err := effect.apply(result); err != nil {
		cause := fault.Of(err)
		l.stopWithError(fault.New(cause.Kind, cause.Reason, "%s: %w", describeEffect(effect), err))
	}
}

func describeEffect(effect *Effect) string {
	if effect.Agent != nil {
		return "the agent"
	}
	if effect.Step == 0 {
		return "checking the input, " + effect.Purpose
	}
	return fmt.Sprintf("step %d, %s", effect.Step, effect.Purpose)
}

// AddElapsed counts time toward the run's timeout.
func (l *Loop) AddElapsed(elapsed time.Duration) {
	elapsed = max(elapsed, 0)
	if l.head.ElapsedNanos += int64(elapsed); l.chat != nil {
		step := l.step.Record.GetStep()
		step.Duration = durationpb.New(step.GetDuration().AsDuration() + elapsed)
	}
}

// Program returns what the loop runs.
func (l *Loop) Program() *Program { return l.program }

// History returns a conversation's, which the loop goes on changing. It is nil before setup.
func (l *Loop) History() *transcript.History { return l.chat }

// Changes returns what isn't stored yet.
func (l *Loop) Changes() Changes {
	changes := l.changes
	// While a run goes on, notes alone aren't worth a write: a restored loop
	// would make the same ones.
	if l.stepChanged || !l.Running() && len(l.step.Record.GetNotes()) > 0 {
		changes.Steps = append(slices.Clip(changes.Steps), l.step.Record)
	}
	return changes
}

// MarkStored records that the Changes are on disk.
func (l *Loop) MarkStored() { l.changes, l.stepChanged = Changes{}, false }

func (l *Loop) stepNumber() int32 { return l.head.GetRun().GetStepCount() + 1 }

func (l *Loop) addUsage(step int32, more *pb.Usage) {
	l.head.Run.Usage = usage.Add(l.head.GetRun().GetUsage(), more)
	if step > 0 {
		l.step.Record.Step.Usage = usage.Add(l.step.Record.GetStep().GetUsage(), more)
		l.stepChanged = true
	}
}

func (l *Loop) warn(step int32, warnings ...string) {
	into := &l.step.Record.Step.Warnings
	if step == 0 {
		into = &l.head.Run.Warnings
	}
	for _, warning := range warnings {
		if warning = limit.Clip(warning, maxMessageBytes); !slices.Contains(*into, warning) {
			*into = append(*into, warning)
		}
	}
}

// setText records the step's output or feedback, and in a conversation its message.
func (l *Loop) setText(role pb.Role, text string) error {
	switch {
	case l.chat == nil:
		return l.keepText(role, text)
	case role == pb.Role_ROLE_OUTPUT:
		return l.setReply(text, nil)
	}
	return l.setFeedbackTurn(text)
}

func (l *Loop) keepText(role pb.Role, text string) error {
	if len(text) > limit.MaxOutputBytes {
		return errTooLarge()
	}
	name := handle.Of(text)
	l.changes.Texts = append(l.changes.Texts, Text{Handle: name, Data: text})
	l.stepChanged, l.tooLongRetries = true, 0
	if role == pb.Role_ROLE_FEEDBACK {
		l.step.Feedback, l.step.Record.Step.FeedbackHandle = text, name
		return nil
	}
	l.step.Output, l.step.Record.Step.OutputHandle = text, name
	l.step.Record.Peek = l.history != nil && l.history.Lookup(text) != nil
	return nil
}

func errTooLarge() error {
	return fault.New(fault.Exhausted, "OUTPUT_TOO_LARGE", "the text passed the limit of 16 MiB for one output")
}

func (l *Loop) values() *expr.Values {
	values := &expr.Values{
		Input:      l.program.input,
		Previous:   l.prompt.GetPrevious(),
		Context:    l.prompt.GetContext(),
		Transcript: l.history.Transcript,
		Step:       l.stepNumber(),
		Vars:       l.program.spec.GetVars(),
		Output:     l.step.Output,
		Feedback:   l.step.Feedback,
		ExitCode:   l.step.Record.GetStep().ExitCode,
	}
	if l.chat != nil {
		values.MakeContext = func() string { return transcript.Context(l.chat.Prompt().Messages) }
		values.Previous, values.Transcript, values.ToolCalls = l.chat.Previous(), values.MakeContext, transcript.ShowCalls(l.calls)
	}
	// Feedback that opens a step answers the step before.
	opens := l.chat != nil && l.prompt == nil && !l.hasOutput()
	if opens {
		values.Output = l.chat.Last.Output
	}
	if opens || l.hasOutput() {
		values.Answer = l.program.Answer(values.Output)
	}
	return values
}

func (l *Loop) finish(reason pb.StopReason, detail string) {
	run := l.head.GetRun()
	run.State, run.StopReason, run.StopDetail = pb.RunState_RUN_STATE_FINISHED, reason, limit.Clip(detail, maxMessageBytes)
}

func (l *Loop) stopWithError(err error) {
	if errors.Is(err, strategies.ErrContextFull) {
		budget := l.budget(pb.Role_ROLE_OUTPUT)
		if budget == 0 {
			budget = int(l.program.spec.GetContext().GetTokenBudget())
		}
		l.finish(pb.StopReason_STOP_REASON_CONTEXT_FULL, fmt.Sprintf(
			"the prompt for step %d passes the budget of %d tokens; the distance strategy would compress it", l.stepNumber(), budget))
		return
	}
	Fail(l.head, err)
}

// Fail ends a run with an error.
func Fail(head *record.Head, err error) {
	run := head.GetRun()
	run.State, run.Error, run.ErrorReason = pb.RunState_RUN_STATE_FAILED, limit.Clip(err.Error(), maxMessageBytes), fault.Of(err).Reason
}
