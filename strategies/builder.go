package strategies

import (
	"cmp"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/compress/history/render"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// lastStep is the most that max_steps can be, and so has the longest markers.
const lastStep = 1_000_000

// promptBuilder builds the prompts of one role.
type promptBuilder struct {
	compactor *compact.Compactor
	renderer  *render.Renderer
	// alone is set where the eval's prompt doesn't show the history. The context
	// is then kept within the budget on its own, for judges and for memory's sake.
	alone *render.Renderer
	// lastPlace is that of the last item that a prompt can show.
	lastPlace layout.Place
	// lowered is the budget since a provider refused a prompt as too long, or 0.
	lowered int
	// live shows the history's first `shown` entries, and liveAlone the same on their own.
	live, liveAlone *render.Prompt
	shown           int
}

func (h *History) evalBuilder(spec *pb.RunSpec) (*promptBuilder, error) {
	config, err := h.rendererConfig(spec, "eval", spec.GetEval(), template.Eval, "")
	if err != nil {
		return nil, err
	}
	config.PeekHint = h.strategy.GetDistance().GetAllowPeek()
	linear := h.strategy.GetLinear() != nil
	switch {
	case config.Shape == render.Templated:
	case spec.GetFeedback() != nil || config.PeekHint:
		config.Shape = render.Chat
	case linear:
		config.Shape = render.Newest
	}
	b := h.newBuilder(spec, config)
	if b.renderer.Copies == 0 && !linear && h.strategy.GetTokenBudget() > 0 {
		b.alone = render.New(render.Config{Counter: config.Counter, Shape: render.Templated, Prompt: []template.Part{{Name: "context"}}})
	}
	return b, nil
}

func (h *History) feedbackBuilder(spec *pb.RunSpec) (*promptBuilder, error) {
	config, err := h.rendererConfig(spec, "feedback", spec.GetFeedback(), template.Feedback, template.DefaultFeedback)
	if err != nil {
		return nil, err
	}
	return h.newBuilder(spec, config), nil
}

func (h *History) newBuilder(spec *pb.RunSpec, config render.Config) *promptBuilder {
	last := layout.PlaceOf(lastStep, pb.Role_ROLE_OUTPUT)
	if spec.GetFeedback() != nil || config.PeekHint {
		last = layout.PlaceOf(lastStep, pb.Role_ROLE_FEEDBACK)
	}
	return &promptBuilder{compactor: h.compactor, renderer: render.New(config), lastPlace: last}
}

func (h *History) rendererConfig(spec *pb.RunSpec, path string, eval *pb.Eval, scope template.Scope, defaultPrompt string) (render.Config, error) {
	kind, systemText, promptText := ".model", eval.GetModel().GetSystem(), eval.GetModel().GetPrompt()
	if client := eval.GetClient(); client != nil {
		kind, systemText, promptText = ".client", client.GetSystem(), client.GetPrompt()
	}
	promptText = cmp.Or(promptText, defaultPrompt)
	system, err := template.Parse(systemText, scope, spec.GetVars())
	if err != nil {
		return render.Config{}, fault.Under(path+kind+".system", err)
	}
	prompt, err := template.Parse(promptText, scope, spec.GetVars())
	if err != nil {
		return render.Config{}, fault.Under(path+kind+".prompt", err)
	}
	config := render.Config{Counter: h.compactor.Counter, Input: spec.GetInput(), System: system.Parts(), Prompt: prompt.Parts()}
	if promptText != "" {
		config.Shape = render.Templated
	}
	return config, nil
}

// prompt returns the prompt of the live layout, reading only the entries added since last time.
func (b *promptBuilder) prompt(l layout.Layout) *render.Prompt {
	if b.live == nil {
		b.live, b.shown = b.renderer.Prompt(l), len(l.Entries)
		if b.alone != nil {
			b.liveAlone = b.alone.Prompt(l)
		}
	}
	if b.live.Add(l.Entries[b.shown:]...); b.alone != nil {
		b.liveAlone.Add(l.Entries[b.shown:]...)
	}
	b.shown = len(l.Entries)
	return b.live
}

// minimum returns the least budget in which every prompt fits.
func (b *promptBuilder) minimum() int {
	last := shortestValues()
	least := b.leastCount(b.renderer, last)
	if b.alone != nil {
		least = max(least, b.leastCount(b.alone, last))
	}
	first := last
	if first.Step = 1; !b.renderer.ShowsInput() {
		first.Slots[notes.SlotPrevious] = b.renderer.InputEntry()
	}
	return max(least, b.renderer.Prompt(layout.Layout{}).Count(first))
}

// shortestValues are markers alone, at the step where they are longest.
func shortestValues() render.Values {
	v := render.Values{Step: lastStep}
	for slot := range v.Slots {
		v.Slots[slot] = longestMarker()
	}
	return v
}

func longestMarker() *layout.Entry {
	return layout.Fold(layout.Place{Step: lastStep}, layout.Place{Step: lastStep})
}

func (b *promptBuilder) leastCount(r *render.Renderer, v render.Values) int {
	return r.Fixed(v) + r.Copies*b.leastRoom(r, v)
}

func (b *promptBuilder) leastRoom(r *render.Renderer, v render.Values) int {
	if r.Copies == 0 {
		return 0
	}
	return b.compactor.LeastRoom(b.lastPlace, r.Cost(v))
}
