package strategies

import (
	"cmp"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/frame"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// lastStep is the most that max_steps can be, and so has the longest markers.
const lastStep = 1_000_000

// Stored prompts are rendered from this text, so it can never change.
const defaultFeedbackPrompt = "Input:\n{{input}}\n\nOutput:\n{{output}}"

// side builds the prompts of one role.
type side struct {
	compactor *compact.Compactor
	frame     *frame.Frame
	// alone is set where the eval's prompt doesn't show the history. The context
	// is then kept within the budget on its own, for judges and for memory's sake.
	alone *frame.Frame
	// lastPlace is that of the last item that a prompt can show.
	lastPlace layout.Place
	// lowered is the budget since a provider refused a prompt as too long, or 0.
	lowered int
	tallies tallies
}

// tallies count the history's first entries, in each of a side's frames.
type tallies struct {
	prompt, alone *frame.Tally
	entries       int
}

func (h *History) evalSide(spec *pb.RunSpec) (*side, error) {
	config, err := h.frameConfig(spec, "eval", spec.GetEval(), template.Eval, "")
	if err != nil {
		return nil, err
	}
	config.PeekHint = h.strategy.GetDistance().GetAllowPeek()
	linear := h.strategy.GetLinear() != nil
	switch {
	case config.Shape == frame.Templated:
	case spec.GetFeedback() != nil || config.PeekHint:
		config.Shape = frame.Chat
	case linear:
		config.Shape = frame.Newest
	}
	s := h.newSide(spec, config)
	if s.frame.Copies == 0 && !linear && h.strategy.GetTokenBudget() > 0 {
		s.alone = frame.New(frame.Config{Meter: config.Meter, Shape: frame.Templated, Prompt: []template.Part{{Name: "context"}}})
	}
	return s, nil
}

func (h *History) feedbackSide(spec *pb.RunSpec) (*side, error) {
	config, err := h.frameConfig(spec, "feedback", spec.GetFeedback(), template.Feedback, defaultFeedbackPrompt)
	if err != nil {
		return nil, err
	}
	return h.newSide(spec, config), nil
}

func (h *History) newSide(spec *pb.RunSpec, config frame.Config) *side {
	last := layout.PlaceOf(lastStep, pb.Role_ROLE_OUTPUT)
	if spec.GetFeedback() != nil || config.PeekHint {
		last = layout.PlaceOf(lastStep, pb.Role_ROLE_FEEDBACK)
	}
	return &side{compactor: h.compactor, frame: frame.New(config), lastPlace: last}
}

func (h *History) frameConfig(spec *pb.RunSpec, path string, eval *pb.Eval, scope template.Scope, defaultPrompt string) (frame.Config, error) {
	kind, systemText, promptText := ".model", eval.GetModel().GetSystem(), eval.GetModel().GetPrompt()
	if client := eval.GetClient(); client != nil {
		kind, systemText, promptText = ".client", client.GetSystem(), client.GetPrompt()
	}
	promptText = cmp.Or(promptText, defaultPrompt)
	system, err := template.Parse(systemText, scope, spec.GetVars())
	if err != nil {
		return frame.Config{}, fault.Under(path+kind+".system", err)
	}
	prompt, err := template.Parse(promptText, scope, spec.GetVars())
	if err != nil {
		return frame.Config{}, fault.Under(path+kind+".prompt", err)
	}
	config := frame.Config{Meter: h.compactor.Meter, Input: spec.GetInput(), System: system.Parts(), Prompt: prompt.Parts()}
	if promptText != "" {
		config.Shape = frame.Templated
	}
	return config, nil
}

// tally counts the live layout, reading only the entries added since last time.
func (s *side) tally(l layout.Layout) tallies {
	t := &s.tallies
	if t.prompt == nil {
		t.prompt, t.entries = s.frame.Tally(l), len(l.Entries)
		if s.alone != nil {
			t.alone = s.alone.Tally(l)
		}
	}
	for ; t.entries < len(l.Entries); t.entries++ {
		t.prompt.Add(l.Entries[t.entries])
		if t.alone != nil {
			t.alone.Add(l.Entries[t.entries])
		}
	}
	return *t
}

// minimum returns the least budget in which every prompt fits.
func (s *side) minimum() int {
	last := shortestValues()
	least := s.leastCount(s.frame, last)
	if s.alone != nil {
		least = max(least, s.leastCount(s.alone, last))
	}
	first := last
	if first.Step = 1; !s.frame.ShowsInput() {
		first.Slots[notes.SlotPrevious] = s.frame.InputEntry()
	}
	return max(least, s.frame.Tally(layout.Layout{}).Count(first))
}

// shortestValues are markers alone, at the step where they are longest.
func shortestValues() frame.Values {
	v := frame.Values{Step: lastStep}
	for slot := range v.Slots {
		v.Slots[slot] = longestStub()
	}
	return v
}

func longestStub() *layout.Entry {
	return layout.Fold(layout.Place{Step: lastStep}, layout.Place{Step: lastStep})
}

func (s *side) leastCount(f *frame.Frame, v frame.Values) int {
	gauge := f.Gauge(v)
	return gauge.Fixed + f.Copies*s.leastRoom(f, gauge)
}

func (s *side) leastRoom(f *frame.Frame, gauge frame.Gauge) int {
	if f.Copies == 0 {
		return 0
	}
	return s.compactor.LeastRoom(s.lastPlace, gauge.Cost)
}
