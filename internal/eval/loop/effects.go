package loop

import (
	"time"

	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Effect is the one thing that a loop needs next. One of its kinds is set.
type Effect struct {
	// Step is the step that it belongs to, or 0 for the check of the input.
	Step int32
	// Purpose is "eval", "feedback", "judge", "compress" or "peek".
	Purpose string

	Model    *ModelCall
	Command  *CommandCall
	Compress *strategies.Need
	Peek     *strategies.Lookup
	// Compute gives an expression's or a script's text. It needs nothing from
	// outside, but is an effect so that its result is stored like any other.
	Compute func() (string, error)

	apply func(Result) error
}

// ModelCall asks a model.
type ModelCall struct {
	Model    *pb.ModelEval
	Messages []*pb.ChatMessage
}

// CommandCall runs a program.
type CommandCall struct {
	Argv    []string
	Stdin   string
	Timeout time.Duration
	// AsFeedback asks for standard error in the text too.
	AsFeedback bool
}

// Result is what came of an effect.
type Result struct {
	Text      string
	Reasoning string
	Usage     *pb.Usage
	Warnings  []string
	// Err fails the run, unless the loop can recover from it.
	Err error

	// NoAnswer says why a model gave no text.
	NoAnswer string
	// TooLong says that Err is a provider's refusal of the prompt's length.
	TooLong bool

	ExitCode int32
	Stderr   string
	TimedOut bool
	// Overflowed says that a command printed more than Text holds.
	Overflowed bool

	Compressed strategies.Result
}
