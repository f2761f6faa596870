package agent

import (
	"context"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Label is on each of an agent's other conversations, with the id of the agent's run.
const Label = "lineval.agent"

// Conversations returns those that are stored beside an agent's run, oldest first.
func Conversations(ctx context.Context, st store.Store, runID string) (all []store.Run, err error) {
	for filter := (store.RunFilter{Labels: map[string]string{Label: runID}, Limit: 1000}); ; {
		page, err := st.ListRuns(ctx, filter)
		if all = append(all, page...); err != nil || len(page) < filter.Limit {
			slices.Reverse(all)
			// Someone's fork of one has its labels too.
			return slices.DeleteFunc(all, func(run store.Run) bool { return !run.Head.GetRun().GetRecorded() }), err
		}
		filter.BeforeKey = page[len(page)-1].Key
	}
}

// DeleteConversations deletes those that are stored beside an agent's run.
func DeleteConversations(ctx context.Context, st store.Store, runID string) error {
	all, err := Conversations(ctx, st, runID)
	for _, run := range all {
		if err == nil {
			err = st.DeleteRun(ctx, run)
		}
	}
	return err
}

// mirror keeps a run's steps the same as a conversation's. They share their texts.
type mirror struct {
	Job
	// source is the conversation that the run's steps now come from.
	source string
}

func (m *mirror) update(ctx context.Context, id string, used *pb.Usage) error {
	run := m.Head.GetRun()
	run.Usage = used
	source, err := m.Store.GetRun(ctx, id)
	if fault.Is(err, store.ReasonRunNotFound) {
		return fault.New(fault.Precondition, "AGENT_NOT_RECORDED", "its conversation couldn't be stored, or was deleted")
	} else if err != nil {
		return err
	}
	// The client's next request can still change the two newest steps.
	span := store.StepSpan{First: max(run.GetStepCount()-1, 1), Last: source.Head.GetRun().GetStepCount(), NoTexts: true}
	if id != m.source {
		m.source, span.First = id, 1
	}
	steps, err := m.Store.Steps(ctx, source, span)
	if err != nil {
		return err
	}
	records := make([]*record.Step, len(steps))
	for i, step := range steps {
		records[i] = step.Record
	}
	m.Head.PreambleHandle, m.Head.DropReasoning = source.Head.GetPreambleHandle(), source.Head.GetDropReasoning()
	run.StepCount, run.OutputHandle = span.Last, source.Head.GetRun().GetOutputHandle()
	return m.Commit(records)
}

// finish copies the longest conversation a last time and deletes it, and ends the others.
func (m *mirror) finish(ctx context.Context, used *pb.Usage) error {
	m.Head.Run.Usage = used
	all, err := Conversations(ctx, m.Store, m.Head.GetRun().GetId())
	if err != nil || len(all) == 0 {
		return err
	}
	longest := all[0]
	for _, conversation := range all {
		if conversation.Head.GetRun().GetStepCount() >= longest.Head.GetRun().GetStepCount() {
			longest = conversation
		}
	}
	for _, other := range all {
		if err == nil && other.Key != longest.Key {
			_, err = m.Store.UpdateRun(ctx, other.Head.GetRun().GetId(), end)
		}
	}
	if err == nil {
		err = m.update(ctx, longest.Head.GetRun().GetId(), used)
	}
	if fault.Is(err, store.ReasonStale) { // The run was cancelled. It keeps the steps that it has.
		_ = m.Store.DeleteRun(ctx, longest)
	} else if err == nil {
		err = m.Store.DeleteRun(ctx, longest)
	}
	return err
}

func end(head *record.Head) (changed bool) {
	run := head.GetRun()
	if changed = run.GetState() == pb.RunState_RUN_STATE_WAITING; changed {
		run.State, run.StopReason, run.StopDetail = pb.RunState_RUN_STATE_FINISHED, pb.StopReason_STOP_REASON_CLIENT, "its agent has ended"
	}
	return changed
}
