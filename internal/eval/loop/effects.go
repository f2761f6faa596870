package loop

import (
	"time"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Effect is the one thing that a loop needs next. One of its kinds is set.
type Effect struct {
	// Step is the step that it belongs to, or 0 for the check of the input.
	Step int32
	// Purpose is "setup", "eval", "feedback", "tools", "judge", "compress", "peek" or "agent".
	Purpose string

	// Setup asks for the run's workspace if that isn't made yet, and else for a conversation's History.
	Setup   bool
	Model   *ModelCall
	Command *CommandCall
	// Agent is a program to run behind a proxy. Whoever runs it keeps the head's steps and usage.
	Agent    *CommandCall
	Compress *strategies.Need
	Peek     *strategies.Lookup
	// Calls are to run together. The Result holds those that have ended, and the
	// others go on running: the next effect lists them again.
	Calls []ToolCall
	// Compute gives an expression's or a script's text. It needs nothing from
	// outside, but is an effect so that its result is stored like any other.
	Compute func() (string, error)

	apply func(Result) error
}

// ModelCall asks a model.
type ModelCall struct {
	Model      *pb.ModelEval
	Messages   []chat.Message
	Tools      []chat.Tool
	ToolChoice string
}

func plainCall(model *pb.ModelEval, messages []*pb.ChatMessage) *ModelCall {
	call := &ModelCall{Model: model, Messages: make([]chat.Message, len(messages))}
	for i, m := range messages {
		call.Messages[i] = chat.NewText(chat.Role(m.GetRole()), m.GetContent())
	}
	return call
}

// CommandCall runs a program.
type CommandCall struct {
	Argv    []string
	Stdin   string
	Timeout time.Duration
	// Env holds further variables, each as NAME=value.
	Env []string
	// AsFeedback asks for standard error in the text too.
	AsFeedback bool
}

// ToolCall runs a Command, or else calls the MCP tool of that Name.
type ToolCall struct {
	ID, Name, Arguments string
	Command             *CommandCall
}

// Result is what came of an effect.
type Result struct {
	Text      string
	Reasoning string
	Usage     *pb.Usage
	Warnings  []string
	// Err fails the run, unless the loop can recover from it.
	Err error

	// Messages are a model's reply in its provider's format.
	Messages []chat.Message
	// NoAnswer says why a model gave no text.
	NoAnswer string
	// TooLong says that Err is a provider's refusal of the prompt's length, and
	// SignatureVoided that it is one of signed reasoning.
	TooLong, SignatureVoided bool

	ExitCode int32
	Stderr   string
	TimedOut bool
	// Overflowed says that a command printed more than Text holds.
	Overflowed bool

	// Ends is set if a limit stopped an agent.
	Ends       pb.StopReason
	EndsDetail string

	Compressed strategies.Result
	Calls      []CallResult
	Setup      Setup
}

// CallResult is what came of a tool's call: a command's Result, or else Parts.
type CallResult struct {
	Result
	ID       string
	Parts    []chat.Part
	IsError  bool
	Duration time.Duration
}

// Setup is what a run starts with.
type Setup struct {
	// Workspace is the path of the folder that was made.
	Workspace string
	// History has a fork's inherited steps, of which ForeignSteps were laid out otherwise.
	History      *transcript.History
	ForeignSteps int32
	// DropReasoning says that the model is known to refuse signed reasoning after a compaction.
	DropReasoning bool
}
