package recorded

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Commit stores what has changed. It fails with [store.ReasonStale] if someone else
// has changed the run: load it again, or [Run.Branch] to keep what is in memory.
func (r *Run) Commit(ctx context.Context) error {
	turn, handles := r.changes()
	if r.stored.Key == 0 {
		if err := r.create(ctx); err != nil {
			return err
		}
	}
	if err := r.recorder.Store.Commit(ctx, r.stored, turn); err != nil {
		return err
	}
	for i, s := range r.steps[r.clean:] {
		s.handles = handles[i]
	}
	r.stored.Seq, r.clean, r.storedPreamble = r.stored.Seq+1, len(r.steps), r.preambleText.Handle
	return nil
}

// Seq returns the run's sequence number in the store, which is zero until it is there.
func (r *Run) Seq() int64 { return r.stored.Seq }

// create stores the run with none of its own steps, so that it is whole if the process dies next.
func (r *Run) create(ctx context.Context) error {
	rest, input, err := store.SplitSpec(r.spec())
	if err != nil {
		return err
	}
	r.stored.Head.SpecHandle, r.stored.Head.InputHandle = rest.Handle, input.Handle
	head, preamble := proto.CloneOf(r.stored.Head), r.currentPreamble()
	head.Run.State, head.Run.StopReason, head.Run.StopDetail = pb.RunState_RUN_STATE_WAITING, 0, ""
	head.Run.StepCount, head.Run.OutputHandle, head.Exchange = int32(r.clean), input.Handle, nil
	created, err := r.recorder.Store.CreateRun(ctx, head, []store.Text{rest, input, preamble})
	if fault.Is(err, store.ReasonRunNotFound) {
		r.unshare()
	}
	if err == nil {
		r.stored.Key, r.stored.Seq = created.Key, created.Seq
	}
	return err
}

// spec says what a fork would start from.
func (r *Run) spec() *pb.RunSpec {
	spec := &pb.RunSpec{Eval: &pb.Eval{Kind: &pb.Eval_Client{Client: &pb.ClientEval{}}}, Context: r.context}
	for _, m := range r.preamble.Messages {
		var fields map[string]any
		if json.Unmarshal([]byte(m.Raw), &fields) == nil {
			// What was decoded from JSON always makes a Struct.
			message, _ := structpb.NewStruct(fields)
			spec.Messages = append(spec.Messages, message)
		}
	}
	return spec
}

// changes brings the head and the changed steps' records up to date. handles has those that each of the steps names.
func (r *Run) changes() (turn store.Turn, handles [][]string) {
	for i := r.clean; i < len(r.steps); i++ {
		s, named := r.steps[i], []string(nil)
		keep := func(handle, data string) {
			isNew := !slices.Contains(s.handles, handle) && !slices.ContainsFunc(turn.Texts, func(t store.Text) bool { return t.Handle == handle })
			if named = append(named, handle); isNew {
				turn.Texts = append(turn.Texts, store.Text{Handle: handle, Data: data})
			}
		}
		before := &record.Step{}
		if i > 0 {
			before = r.steps[i-1].record
		}
		if s.preamble.Data != "" && s.preamble.Handle != before.GetPreambleHandle() && s.preamble.Handle != r.storedPreamble {
			keep(s.preamble.Handle, s.preamble.Data)
		}
		s.pack(before, keep)
		turn.Steps, handles = append(turn.Steps, s.record), append(handles, named)
	}
	if preamble := r.currentPreamble(); preamble.Handle != r.storedPreamble && !slices.Contains(turn.Texts, preamble) {
		turn.Texts = append(turn.Texts, preamble)
	}
	r.updateHead()
	return turn, handles
}

// pack fills in a step's record from its messages.
func (s *step) pack(before *record.Step, keep func(handle, data string)) {
	shown := s.record.GetStep()
	s.record.PreambleHandle, s.record.Messages, s.record.UserTurns = s.preamble.Handle, transcript.Pack(s.messages, keep), before.GetUserTurns()
	shown.OutputHandle, shown.FeedbackHandle = "", ""
	if len(s.messages) == 0 {
		return
	}
	handleOf := func(role chat.Role) (handle string, isEmpty bool) {
		var parts []chat.Part
		for _, m := range s.messages {
			if m.Role == role {
				parts = append(parts, m.Parts...)
			}
		}
		text := store.NewText(strings.ToValidUTF8(chat.JoinText(parts), "\uFFFD"))
		if text.Data != "" || role == chat.Assistant {
			keep(text.Handle, text.Data)
		}
		return text.Handle, text.Data == ""
	}
	shown.OutputHandle, _ = handleOf(chat.Assistant)
	if handle, isEmpty := handleOf(chat.User); !isEmpty {
		shown.FeedbackHandle, s.record.UserTurns = handle, before.GetUserTurns()+1
	}
	// What came with the call stays, though its client may send the reply back without it.
	if shown.GetReasoning() == "" {
		for _, part := range chat.PartsOf(chat.Reasoning, s.messages...) {
			shown.Reasoning += strings.ToValidUTF8(part.Text, "\uFFFD")
		}
	}
}

func (r *Run) updateHead() {
	head := r.stored.Head
	run := head.GetRun()
	run.StepCount, run.Savings = r.stepCount(), r.account.GetSavings()
	if r.Provisional() != nil {
		run.StepCount++
	}
	if run.GetSavings().GetFitted() == nil && run.GetSavings().GetWhole() == nil {
		run.Savings = nil
	}
	head.PreambleHandle, head.WaitingFor = r.currentPreamble().Handle, pb.Role_ROLE_OUTPUT
	run.State, run.StopReason, run.StopDetail, run.OutputHandle = pb.RunState_RUN_STATE_WAITING, 0, "", store.NewText("").Handle
	if run.GetStepCount() > 0 {
		last := r.steps[run.GetStepCount()-1]
		run.OutputHandle = last.record.GetStep().GetOutputHandle()
		if last.messages[len(last.messages)-1].Role == chat.Assistant && len(chat.PartsOf(chat.ToolCall, last.messages...)) == 0 {
			run.State, run.StopReason, run.StopDetail = pb.RunState_RUN_STATE_FINISHED, pb.StopReason_STOP_REASON_ANSWERED, "the last reply made no call"
			return
		}
	}
	if r.finished {
		run.State, run.StopReason, run.StopDetail = pb.RunState_RUN_STATE_FINISHED, pb.StopReason_STOP_REASON_CLIENT, "its client ended it"
	}
}

// Load reads a recorded run whole.
func (r *Recorder) Load(ctx context.Context, stored store.Run) (*Run, error) {
	head := stored.Head
	if !head.GetRun().GetRecorded() {
		return nil, fault.New(fault.AlreadyExists, store.ReasonRunExists, "the run %q exists, and isn't a recorded one; choose another id", head.GetRun().GetId())
	}
	spec, err := store.ReadSpec(ctx, r.Store, head.GetSpecHandle(), head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	run := &Run{
		recorder: r, stored: stored, context: spec.GetContext(), preambleText: store.Text{Handle: head.GetPreambleHandle()},
		storedPreamble: head.GetPreambleHandle(), finished: head.GetRun().GetStopReason() == pb.StopReason_STOP_REASON_CLIENT,
	}
	if run.preambleText.Data, _, err = r.Store.ReadText(ctx, head.GetPreambleHandle(), 0, -1); err != nil {
		return nil, err
	}
	if run.preamble, err = transcript.DecodePreamble(run.preambleText.Data); err != nil {
		return nil, err
	}
	steps, err := r.Store.Steps(ctx, stored, store.StepSpan{First: 1, Last: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	for _, s := range steps {
		messages, err := s.Messages()
		if err != nil {
			return nil, err
		}
		loaded := &step{record: s.Record, messages: messages, preamble: store.Text{Handle: s.Record.GetPreambleHandle()}}
		loaded.handles = []string{s.Record.GetStep().GetOutputHandle(), s.Record.GetStep().GetFeedbackHandle()}
		for handle := range s.Texts {
			loaded.handles = append(loaded.handles, handle)
		}
		run.steps = append(run.steps, loaded)
	}
	run.clean, run.account = len(run.steps), lastAccount(run.steps, false)
	return run, run.rebuild()
}

func lastAccount(steps []*step, observed bool) *record.Account {
	for _, s := range slices.Backward(steps) {
		if account := s.record.GetAccount(); account != nil {
			return proto.CloneOf(account)
		}
	}
	return &record.Account{Savings: &pb.Savings{Observed: observed}}
}
