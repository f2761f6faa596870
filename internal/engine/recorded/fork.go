package recorded

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Fork returns a new run that stands where this one did when a step's prompt had been
// fitted, or, if answered is set, when that step's reply was still provisional.
func (r *Run) Fork(number int32, answered bool) (*Run, error) {
	fork := &Run{recorder: r.recorder, context: r.context, preamble: r.preamble, preambleText: r.preambleText}
	for _, s := range r.steps[:number] {
		copied := *s
		copied.record, copied.messages = proto.CloneOf(s.record), slices.Clip(s.messages)
		fork.steps = append(fork.steps, &copied)
	}
	last, observed := fork.steps[number-1], r.account.GetSavings().GetObserved()
	following := slices.IndexFunc(last.messages, func(m chat.Message) bool { return m.Role != chat.Assistant })
	if following >= 0 {
		last.messages = slices.Clip(last.messages[:following])
	}
	if !answered {
		last.forgetCall(lastAccount(fork.steps[:number-1], observed))
	}
	last.record.Provisional, fork.account = len(last.messages) > 0, lastAccount(fork.steps, observed)

	head := &record.Head{
		Run:           &pb.Run{Labels: r.Head().GetRun().GetLabels(), Usage: &pb.Usage{}, Recorded: true},
		DropReasoning: r.Head().GetDropReasoning(), Exchange: last.record.GetExchange(),
	}
	for _, s := range fork.steps {
		usage.Add(head.GetRun().GetUsage(), s.record.GetStep().GetUsage())
	}
	fork.descend(r, head, int(number))
	if answered && number == r.stepCount() {
		// The last compaction was made for a list that differs only in this step, so it still applies.
		if note := r.History().NoteBeforeLastStep(); note != nil {
			fork.edit(number + 1).record.Notes = [][]byte{note}
		}
	}
	return fork, fork.rebuild()
}

// forgetCall leaves of a step only its prompt. before is the account of the step before it.
func (s *step) forgetCall(before *record.Account) {
	shown := s.record.GetStep()
	s.messages, shown.Usage, shown.Reasoning, shown.Duration = nil, nil, "", nil
	if account := s.record.GetAccount(); account != nil {
		before.Budget, before.MostBudget = account.GetBudget(), account.GetMostBudget()
	}
	s.record.Account = before
	if exchange := s.record.GetExchange(); exchange != nil {
		exchange.ReplyKey, exchange.Peeked = nil, false
	}
}

// Branch makes the run a fork of its stored self, after someone else has changed that.
func (r *Run) Branch() {
	parent := *r
	r.descend(&parent, proto.CloneOf(r.Head()), r.clean+1)
}

// descend makes this a run that isn't stored yet, and differs from its parent from a step on.
func (r *Run) descend(parent *Run, head *record.Head, from int) {
	head.Run.Id, head.Run.CreateTime, head.Run.ParentRunId, head.Ancestors = store.NewRunID(), timestamppb.Now(), "", nil
	// The step before that one is copied too, since either run may still add messages to it.
	r.stored, r.clean = store.Run{Head: head}, max(min(from-2, parent.clean), 0)
	if parent.stored.Key != 0 {
		head.Run.ParentRunId = parent.ID()
	}
	if parent.stored.Key == 0 {
		r.unshare()
	} else if r.clean > 0 {
		head.Ancestors = parent.stored.Lineage(int32(r.clean))
	}
}

// unshare has the next commit store every step as the run's own.
func (r *Run) unshare() {
	r.stored.Head.Ancestors, r.clean, r.storedPreamble = nil, 0, ""
	for _, s := range r.steps {
		s.handles = nil
	}
}
