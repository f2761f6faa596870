package strategies

import (
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/compress/history/render"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// WithDefaults returns a copy of c with its kind, tokenizer, compressor and
// target fraction filled in. c may be nil.
func WithDefaults(c *pb.ContextStrategy) *pb.ContextStrategy { return compact.WithDefaults(c) }

// History is one run's outputs and feedback, and how its prompts show them.
// With a budget, it holds only the items that are still shown. It is not safe
// for concurrent use.
type History struct {
	strategy  *pb.ContextStrategy
	compactor *compact.Compactor
	// eval and feedback build the prompts of the two roles.
	eval, feedback *promptBuilder
	hasFeedback    bool

	layout layout.Layout
	newest *layout.Item
	// evalPrompt is the eval's last prompt, and shown the layout of the last of either role.
	evalPrompt *render.Prompt
	shown      layout.Layout

	current stepState
}

// stepState is what has been recorded of the step under way.
type stepState struct {
	answers        compact.Answers
	eval, feedback *record
	// pending is the last Need, and unreported the answers' warnings that no prompt has carried yet.
	pending    *compact.Request
	unreported []string
}

// record is how a prompt was fitted.
type record struct {
	// layout is set where the feedback's differs from the eval's.
	layout    *layout.Layout
	cuts      [notes.Slots]*layout.Form
	compacted bool
}

func newRecord(cuts [notes.Slots]*layout.Form, newLayout bool) *record {
	return &record{cuts: cuts, compacted: newLayout || cuts != [notes.Slots]*layout.Form{}}
}

// setEval replaces the eval's record. The layout of an earlier one still holds.
func (s *stepState) setEval(r *record) {
	r.compacted = r.compacted || s.eval != nil && s.eval.compacted
	s.eval = r
}

// NewHistory starts the history of a run whose spec has its input. It checks
// the context strategy and the templates of the eval and the feedback, and
// refuses a budget with too little room, stating the minimum.
func NewHistory(spec *pb.RunSpec) (*History, error) {
	h := &History{strategy: WithDefaults(spec.GetContext()), hasFeedback: spec.GetFeedback() != nil}
	var err error
	if h.compactor, err = compact.New(h.strategy, spec.GetInput(), spec.GetVars()); err != nil {
		return nil, fault.Under("context", err)
	}
	if h.eval, err = h.evalBuilder(spec); err != nil {
		return nil, err
	}
	if h.feedback, err = h.feedbackBuilder(spec); err != nil {
		return nil, err
	}
	if budget := int(h.strategy.GetTokenBudget()); budget > 0 {
		least := h.eval.minimum()
		if feedback := spec.GetFeedback(); feedback.GetModel() != nil || feedback.GetClient() != nil {
			least = max(least, h.feedback.minimum())
		}
		if budget < least {
			return nil, compact.TooSmall(budget, least)
		}
	}
	return h, nil
}

// Append adds an item. Call it when a step ends: with its output, and then with
// its feedback if it has any.
func (h *History) Append(step int32, role pb.Role, text string) {
	h.append(h.newItem(step, role, text))
}

func (h *History) newItem(step int32, role pb.Role, text string) *layout.Item {
	pinned := slices.Contains(h.strategy.GetDistance().GetPinnedSteps(), step)
	return &layout.Item{Place: layout.PlaceOf(step, role), Raw: text, Pinned: pinned}
}

func (h *History) append(item *layout.Item) {
	if h.strategy.GetLinear() != nil && h.newest != nil && h.newest.Step != item.Step {
		h.setLayout(layout.Layout{})
	}
	h.newest = item
	h.layout.Entries = append(h.layout.Entries, item.Whole())
}

func (h *History) setLayout(l layout.Layout) {
	h.layout, h.eval.live, h.feedback.live = l, nil, nil
}

// moveTo forgets what was recorded of any other step.
func (h *History) moveTo(step int32) {
	if h.current.answers.Step != step {
		h.current = stepState{answers: compact.Answers{Step: step}}
	}
}

// Transcript returns the context of the eval's last prompt, with each item's
// step and role named above it.
func (h *History) Transcript() string {
	if h.evalPrompt == nil {
		return h.eval.prompt(h.layout).Transcript()
	}
	return h.evalPrompt.Transcript()
}

// Describe says how the last prompt showed an earlier item, folded or not,
// given its raw text. It fills in everything but the handle.
func (h *History) Describe(step int32, role pb.Role, raw string) *pb.ContextItem {
	return h.compactor.Describe(h.shown, h.newItem(step, role, raw))
}

// Shown lists the items that the last prompt hadn't folded, oldest first, with
// their tiers and sizes but no texts.
func (h *History) Shown() []*pb.ContextItem {
	var items []*pb.ContextItem
	for _, e := range h.shown.Shown() {
		if !e.IsFold() && e.Tier != pb.Tier_TIER_FOLDED {
			items = append(items, h.compactor.Outline(e))
		}
	}
	return items
}
