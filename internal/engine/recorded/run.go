// Package recorded keeps runs whose client makes the model calls: a conversation
// behind the proxy, or a caller's own loop. They are stored in the same form as a
// run with tools, so everything that reads runs reads these.
//
// A [Run] changes in memory, and [Run.Commit] stores what has changed. A commit that
// fails loses nothing: the next one stores the same and more.
package recorded

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Recorder is what all recorded runs share.
type Recorder struct {
	Store store.Store
	// Supplier makes the calls of a strategy that has a model.
	Supplier fit.Supplier
	// Cost, if set, gives the price of a call, or nil for a model that has none.
	Cost func(model string, used *pb.Usage) *float64
	// OnSpend, if set, is told once of each call's usage, which forks count again.
	OnSpend func(used *pb.Usage)
}

// Options are what a run keeps for all its life.
type Options struct {
	// ID defaults to a random one.
	ID      string
	Format  chat.Format
	Context *pb.ContextStrategy
	Labels  map[string]string
	// Observed says that the client sends its history whole, whatever Fit gives.
	Observed bool
}

// Run is one conversation. It is not safe for concurrent use.
type Run struct {
	recorder *Recorder
	// stored has no key until the first commit.
	stored  store.Run
	context *pb.ContextStrategy

	preamble transcript.Preamble
	// preambleText is empty when the preamble has changed since it was made.
	preambleText store.Text
	// storedPreamble is the handle that the stored head has for it.
	storedPreamble string
	// history is nil after Shrink, and shrunkSteps then counts its steps.
	history     *conversation.Conversation
	shrunkSteps int32
	// steps are those of the history, and then any that hold a prompt's notes or a provisional reply.
	steps []*step
	// clean counts the steps that are stored as they stand.
	clean int

	account *record.Account
	// prompt is the last that was fitted.
	prompt   prompt
	finished bool
}

type step struct {
	record   *record.Step
	messages []chat.Message
	preamble store.Text
	// handles name the texts that are stored for it.
	handles []string
}

// New starts a run in memory. An error names a field of the options.
func (r *Recorder) New(options Options) (*Run, error) {
	if err := limit.CheckLabels(options.Labels); err != nil {
		return nil, err
	}
	if options.ID == "" {
		options.ID = store.NewRunID()
	}
	run := &Run{
		recorder: r, context: conversation.WithDefaults(options.Context), preamble: transcript.Preamble{Format: options.Format},
		account: &record.Account{Savings: &pb.Savings{Observed: options.Observed}},
		stored: store.Run{Head: &record.Head{Run: &pb.Run{
			Id: options.ID, Labels: options.Labels, CreateTime: timestamppb.Now(), Usage: &pb.Usage{}, Recorded: true,
		}}},
	}
	return run, run.rebuild()
}

// rebuild makes the history again from the preamble, the steps and their notes.
func (r *Run) rebuild() error {
	history, err := conversation.New(conversation.Options{Strategy: r.context, Format: r.preamble.Format})
	if err != nil {
		return err
	}
	history.SetFixed(r.preamble.System, r.preamble.Tools)
	history.Append(r.preamble.Messages...)
	var notes [][]byte
	for _, s := range r.steps {
		if notes = append(notes, s.record.GetNotes()...); !s.record.GetProvisional() {
			history.Append(s.messages...)
		}
	}
	history.SetBudget(int(r.account.GetBudget()))
	r.history = history
	return history.Restore(notes)
}

// ID returns the run's id.
func (r *Run) ID() string { return r.stored.Head.GetRun().GetId() }

// Head returns the run's state as of the last call of Commit. The caller doesn't change it.
func (r *Run) Head() *record.Head { return r.stored.Head }

// History returns the messages and how they are shown. The caller may read and peek, but adds nothing.
func (r *Run) History() *conversation.Conversation {
	if r.history == nil {
		// The same steps and notes have been read before, so this can't fail.
		_ = r.rebuild()
	}
	return r.history
}

// Shrink frees all that can be made again from the steps, which is most of a run's memory.
// That changes no prompt, and costs the next Append or Fit time.
func (r *Run) Shrink() { r.shrunkSteps, r.history = r.stepCount(), nil }

// stepCount is all that recording a reply needs of the history, so that leaves a run shrunk.
func (r *Run) stepCount() int32 {
	if r.history == nil {
		return r.shrunkSteps
	}
	return r.history.Steps()
}

// Messages returns the whole history.
func (r *Run) Messages() []chat.Message {
	messages := make([]chat.Message, r.History().Len())
	for i := range messages {
		messages[i] = r.History().Message(i)
	}
	return messages
}

// Preamble returns what the prompts begin with. The caller doesn't change it.
func (r *Run) Preamble() transcript.Preamble { return r.preamble }

// SetFixed says what requests hold beside the list, as [conversation.Conversation.SetFixed] does.
func (r *Run) SetFixed(system string, tools []string) {
	if system == r.preamble.System && slices.Equal(tools, r.preamble.Tools) {
		return
	}
	// Copies let go of the request that these are parts of.
	r.preamble.System, r.preamble.Tools, r.preambleText = strings.Clone(system), nil, store.Text{}
	for _, tool := range tools {
		r.preamble.Tools = append(r.preamble.Tools, strings.Clone(tool))
	}
	r.History().SetFixed(r.preamble.System, r.preamble.Tools)
}

// SetSystemMessages replaces as many of the first messages, which must be system messages too.
func (r *Run) SetSystemMessages(messages []chat.Message) error {
	if slices.EqualFunc(messages, r.preamble.Messages[:len(messages)], func(a, b chat.Message) bool { return a.Raw == b.Raw }) {
		return nil
	}
	r.preamble.Messages, r.preambleText = slices.Concat(messages, r.preamble.Messages[len(messages):]), store.Text{}
	return r.rebuild()
}

// Append adds messages to the history. A reply among them takes the place of a
// provisional one, and any other message withdraws that.
func (r *Run) Append(messages ...chat.Message) {
	for _, m := range r.preamble.Format.Convert(messages) {
		history := r.History()
		r.withdrawReply()
		before := r.stepCount()
		history.Append(m)
		if r.stepCount() == 0 {
			r.preamble.Messages, r.preambleText = append(slices.Clip(r.preamble.Messages), m), store.Text{}
			continue
		}
		s := r.edit(r.stepCount())
		if r.stepCount() > before && s.preamble.Handle == "" {
			s.preamble = r.currentPreamble()
		}
		s.messages, r.finished = append(s.messages, m), false
	}
}

// Provisional returns the reply that [Run.Answer] was given, until the history goes on.
func (r *Run) Provisional() []chat.Message {
	if n := int(r.stepCount()); n < len(r.steps) {
		return r.steps[n].messages
	}
	return nil
}

func (r *Run) withdrawReply() {
	if r.Provisional() != nil {
		s := r.next()
		s.messages, s.record.Provisional = nil, false
	}
}

// Finish marks the run as ended by its client, until more is appended.
func (r *Run) Finish() { r.finished = true }

// Warn adds a warning to the next step.
func (r *Run) Warn(warnings ...string) {
	const mostWarnings = 20
	for _, warning := range warnings {
		if s := r.next().record.GetStep(); len(s.GetWarnings()) < mostWarnings && !slices.Contains(s.GetWarnings(), warning) {
			s.Warnings = append(s.Warnings, limit.Clip(warning, 1<<10))
		}
	}
}

// SetExchange notes the client's request that the next step answers.
func (r *Run) SetExchange(exchange *record.Exchange) {
	r.next().record.Exchange, r.stored.Head.Exchange = exchange, exchange
}

// Exchanges returns what SetExchange noted for each step, with the number of the step's messages.
func (r *Run) Exchanges() (exchanges []*record.Exchange, sizes []int) {
	exchanges, sizes = make([]*record.Exchange, len(r.steps)), make([]int, len(r.steps))
	for i, s := range r.steps {
		exchanges[i], sizes[i] = s.record.GetExchange(), len(s.messages)
	}
	return exchanges, sizes
}

// next returns the step that the next reply starts, to be changed.
func (r *Run) next() *step { return r.edit(r.stepCount() + 1) }

// edit returns a step to be changed, and adds it if it is new.
func (r *Run) edit(number int32) *step {
	for n := int32(len(r.steps)) + 1; n <= number; n++ {
		r.steps = append(r.steps, &step{record: &record.Step{Step: &pb.Step{Number: n}, Format: string(r.preamble.Format)}})
	}
	r.clean = min(r.clean, int(number)-1)
	return r.steps[number-1]
}

func (r *Run) currentPreamble() store.Text {
	if r.preambleText.Handle == "" {
		// Encoding fails only on invalid UTF-8, which no message that was read holds.
		encoded, _ := r.preamble.Encode()
		r.preambleText = store.NewText(encoded)
	}
	return r.preambleText
}

// prompt is what a call's accounts need to know of the prompt that was fitted for it.
type prompt struct {
	// fitted and whole count it within the budget and without, and kept is the part that outlasts a compaction.
	fitted, whole, kept int
	compacted           bool
	at                  time.Time
}
