package strategies

import (
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// StoredStep is what the caller has kept of one step.
type StoredStep struct {
	// Number counts from 1.
	Number           int32
	Output, Feedback string
	// HasFeedback tells empty feedback from none.
	HasFeedback bool
	// Notes are those that Fit and Supply returned, in order.
	Notes [][]byte
}

// Archive returns the stored steps from first to last, both included, in order.
type Archive func(first, last int32) ([]StoredStep, error)

// Restore rebuilds a history as it stood during a step: with the items of the
// steps before it, and with whatever notes that step has. The archive need not
// have that step, and its texts are ignored. From then on the History behaves
// exactly as the live one would have.
//
// With a budget, Restore reads a bounded number of steps however long the run.
// Steps with no notes, as from another strategy, are plain items for the next
// Fit to lay out.
func Restore(spec *pb.RunSpec, step int32, archive Archive) (*History, error) {
	h, err := NewHistory(spec)
	if err != nil {
		return nil, err
	}
	h.moveTo(step)
	r := &restorer{history: h, archive: archive, step: step, steps: map[int32]StoredStep{}, items: map[int]*layout.Item{}}
	if err := r.restoreLayout(); err != nil {
		return nil, err
	}
	if err := r.restoreStep(); err != nil {
		return nil, err
	}
	return h, nil
}

// restorer reads each step once. It is the source of a stored layout's texts.
type restorer struct {
	history *History
	archive Archive
	step    int32
	steps   map[int32]StoredStep
	items   map[int]*layout.Item
}

func (r *restorer) restoreLayout() error {
	h := r.history
	oldest := int32(1)
	if h.strategy.GetLinear() != nil {
		oldest = max(r.step-1, 1)
	}
	stored, at, err := r.lastLayout(oldest)
	if err != nil {
		return err
	}
	if stored != nil && (h.strategy.GetLinear() == nil || at == r.step) {
		if h.layout, err = r.build(stored); err != nil {
			return err
		}
		oldest = at
	}
	last := layout.PlaceOf(r.step-1, pb.Role_ROLE_FEEDBACK).Key
	added, err := r.Items(layout.PlaceOf(oldest, pb.Role_ROLE_OUTPUT).Key, last)
	if err != nil {
		return err
	}
	for _, item := range added {
		h.append(item)
	}
	newest, err := r.Items(last-1, last)
	if len(newest) > 0 {
		h.newest = newest[len(newest)-1]
	}
	return err
}

// lastLayout walks back to the eval's last note with a layout, and returns it
// with its step. Between two such notes the prompt only grew, so the budget
// bounds the walk.
func (r *restorer) lastLayout(oldest int32) (*notes.Layout, int32, error) {
	for last, batch := r.step, int32(8); last >= oldest; last, batch = last-batch, min(2*batch, 1024) {
		first := max(last-batch+1, oldest)
		if err := r.load(first, last); err != nil {
			return nil, 0, err
		}
		for at := last; at >= first; at-- {
			for _, note := range slices.Backward(r.steps[at].Notes) {
				prompt, _, err := notes.Decode(note)
				if err != nil {
					return nil, 0, err
				}
				if prompt != nil && prompt.Role == pb.Role_ROLE_OUTPUT && prompt.Layout != nil {
					return prompt.Layout, at, nil
				}
			}
		}
	}
	return nil, 0, nil
}

// restoreStep replays the notes of the step under way.
func (r *restorer) restoreStep() error {
	current := &r.history.current
	for _, note := range r.steps[r.step].Notes {
		prompt, answer, err := notes.Decode(note)
		if err != nil {
			return err
		}
		if answer != nil {
			current.addAnswer(answer)
			continue
		}
		current.unreported = nil
		rec := newRecord(prompt.Cuts, prompt.Layout != nil)
		if prompt.Role == pb.Role_ROLE_OUTPUT {
			current.setEval(rec)
			continue
		}
		if current.feedback = rec; prompt.Layout != nil {
			built, err := r.build(prompt.Layout)
			if err != nil {
				return err
			}
			rec.layout = &built
		}
	}
	return nil
}

// build reads neighbouring steps together, and then renders the layout.
func (r *restorer) build(stored *notes.Layout) (layout.Layout, error) {
	const nearby = 3
	var ranges [][2]int32
	stored.KeysShown(func(first, last int) {
		from, to := layout.PlaceAt(first).Step, layout.PlaceAt(last).Step
		if n := len(ranges); n > 0 && from <= ranges[n-1][1]+nearby {
			ranges[n-1][1] = to
		} else {
			ranges = append(ranges, [2]int32{from, to})
		}
	})
	for _, steps := range ranges {
		if err := r.load(steps[0], steps[1]); err != nil {
			return layout.Layout{}, err
		}
	}
	return stored.Build(r)
}

func (r *restorer) load(first, last int32) error {
	have := func(n int32) bool { _, ok := r.steps[n]; return ok }
	first, last = max(first, 1), min(last, r.step)
	for first <= last && have(first) {
		first++
	}
	for first <= last && have(last) {
		last--
	}
	if first > last {
		return nil
	}
	steps, err := r.archive(first, last)
	if err != nil {
		return err
	}
	for _, s := range steps {
		r.steps[s.Number] = s
	}
	for n := first; n <= min(last, r.step-1); n++ {
		if !have(n) {
			return fault.New(fault.DataLoss, "STEP_MISSING", "step %d is missing from the store", n)
		}
	}
	return nil
}

func (r *restorer) Items(first, last int) ([]*layout.Item, error) {
	last = min(last, layout.PlaceOf(r.step-1, pb.Role_ROLE_FEEDBACK).Key)
	if err := r.load(layout.PlaceAt(first).Step, layout.PlaceAt(last).Step); err != nil {
		return nil, err
	}
	var items []*layout.Item
	for key := max(first, 2); key <= last; key++ {
		place := layout.PlaceAt(key)
		stored := r.steps[place.Step]
		text := stored.Output
		if place.IsFeedback() {
			if text = stored.Feedback; !stored.HasFeedback {
				continue
			}
		}
		if r.items[key] == nil {
			r.items[key] = r.history.newItem(place.Step, place.Role, text)
		}
		items = append(items, r.items[key])
	}
	return items, nil
}

func (r *restorer) Place(key int) (layout.Place, bool) { return layout.PlaceAt(key), key >= 2 }

func (r *restorer) Answer(step int32, index int) (*notes.Answer, error) {
	if err := r.load(step, step); err != nil {
		return nil, err
	}
	for _, note := range r.steps[step].Notes {
		_, answer, err := notes.Decode(note)
		if err != nil || answer != nil && index == 0 {
			return answer, err
		}
		if answer != nil {
			index--
		}
	}
	return nil, nil
}
