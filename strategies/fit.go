package strategies

import (
	"cmp"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
	"github.com/lineval/lineval/internal/compress/history/render"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ErrContextFull means that a simple context has outgrown its budget.
var ErrContextFull = compact.ErrFull

// Ask says which prompt is wanted.
type Ask struct {
	// Step is the step under way, counted from 1.
	Step int32
	// Role is what the prompt asks for. Default: the output.
	Role pb.Role
	// Output and Answer are the step's own, for a feedback prompt.
	Output, Answer string
	// Budget, if set, lowers this role's budget from now on, as after a provider
	// has refused a prompt as too long. A restored History must be told again.
	Budget int
}

// Fitted is a prompt, or else what is needed to make one.
type Fitted struct {
	// Need, if set, is all that is set. Supply it, and call Fit again.
	Need *Need
	// Prompt shares memory with the History, so the caller doesn't change it.
	Prompt *pb.Prompt
	// Note, unless it is empty, is to be stored with the step.
	Note []byte
	// Compacted says that the prompt is more than the last with new items added.
	Compacted bool
	// Warnings say what gave way or fell back.
	Warnings []string
}

// Need is a call for the caller to make: Distill, or else Model with Messages.
type Need struct {
	Distill  *pb.DistillRequest
	Model    *pb.ModelEval
	Messages []*pb.ChatMessage
}

func needOf(r *compact.Request) *Need {
	return &Need{Distill: r.Distill, Model: r.Model, Messages: r.Messages}
}

// Result is what a Need's call gave: Distilled, Text or Err.
type Result struct {
	Distilled *pb.DistillResponse
	Text      string
	Err       error
}

// Fit returns a prompt within the budget. If the notes already record it, and
// ask.Budget isn't below its token count, Fit only renders it again, and returns
// no note or warnings.
//
// It fails with ErrContextFull, or where ask.Budget is below the minimum.
func (h *History) Fit(ask Ask) (Fitted, error) {
	h.moveTo(ask.Step)
	b, recorded := h.eval, &h.current.eval
	if ask.Role == pb.Role_ROLE_FEEDBACK {
		b, recorded = h.feedback, &h.current.feedback
	}
	if err := b.lower(ask.Budget); err != nil {
		return Fitted{}, err
	}
	items := h.valueItems(ask)
	if *recorded != nil {
		prompt, err := h.prompt(ask, b, *recorded, items)
		if err != nil || ask.Budget <= 0 || int(prompt.TokenCount) <= ask.Budget {
			return Fitted{Prompt: prompt, Compacted: (*recorded).compacted}, err
		}
	}
	c, err := h.choose(ask, b, items)
	if err != nil {
		return Fitted{}, err
	}
	if h.current.pending = c.request; c.request != nil {
		return Fitted{Need: needOf(c.request)}, nil
	}
	note := h.adopt(b, c)
	prompt, err := h.prompt(ask, b, *recorded, items)
	warnings := append(h.current.unreported, c.warnings...)
	h.current.unreported = nil
	return Fitted{Prompt: prompt, Note: note, Compacted: (*recorded).compacted, Warnings: warnings}, err
}

// Supply answers the last Need, and returns a note to store with the step. A
// result that is of no use makes Fit fall back, with a warning.
func (h *History) Supply(r Result) (note []byte) {
	if h.current.pending == nil {
		return nil
	}
	answer := h.current.pending.Answer(compact.Result(r))
	h.current.pending = nil
	h.current.addAnswer(answer)
	return answer.Encode()
}

func (s *stepState) addAnswer(answer *notes.Answer) {
	s.answers.List = append(s.answers.List, answer)
	if answer.Warning != "" {
		s.unreported = append(s.unreported, answer.Warning)
	}
}

func (b *promptBuilder) lower(budget int) error {
	if budget <= 0 || b.lowered > 0 && budget >= b.lowered {
		return nil
	}
	if least := b.minimum(); budget < least {
		return compact.TooSmall(budget, least)
	}
	b.lowered = budget
	return nil
}

// slotItems are the whole texts of a prompt's values.
type slotItems [notes.Slots]*layout.Item

func (h *History) valueItems(ask Ask) slotItems {
	items := slotItems{notes.SlotPrevious: cmp.Or(h.newest, h.eval.renderer.InputEntry().Item)}
	if ask.Role == pb.Role_ROLE_FEEDBACK {
		items[notes.SlotOutput] = &layout.Item{Place: layout.PlaceOf(ask.Step, pb.Role_ROLE_OUTPUT), Raw: ask.Output}
		items[notes.SlotAnswer] = items[notes.SlotOutput]
		if ask.Answer != ask.Output {
			// No item has key 1, and with no step its markers claim no lines of the output.
			items[notes.SlotAnswer] = &layout.Item{Place: layout.Place{Key: 1}, Raw: ask.Answer}
		}
	}
	return items
}

func (items slotItems) values(step int32) render.Values {
	v := render.Values{Step: step}
	for slot, item := range items {
		if item != nil {
			v.Slots[slot] = item.Whole()
		}
	}
	return v
}

// adopt records a choice, and returns its note.
func (h *History) adopt(b *promptBuilder, c choice) []byte {
	r := newRecord(c.cuts, c.layout != nil)
	note := notes.Prompt{Role: pb.Role_ROLE_OUTPUT, Cuts: c.cuts}
	if c.layout != nil {
		note.Layout = notes.Of(*c.layout)
	}
	if b == h.feedback {
		note.Role, r.layout, h.current.feedback = pb.Role_ROLE_FEEDBACK, c.layout, r
		return note.Encode()
	}
	if c.layout != nil {
		h.setLayout(*c.layout)
	}
	h.current.setEval(r)
	return note.Encode()
}

func (h *History) prompt(ask Ask, b *promptBuilder, r *record, items slotItems) (*pb.Prompt, error) {
	values := items.values(ask.Step)
	for slot, form := range r.cuts {
		if form == nil || items[slot] == nil {
			continue
		}
		var err error
		if values.Slots[slot], err = notes.Show(items[slot], *form); err != nil {
			return nil, err
		}
	}
	var rendered *render.Prompt
	prompt := &pb.Prompt{Step: ask.Step, Role: pb.Role_ROLE_OUTPUT, Previous: values.Slots[notes.SlotPrevious].Text}
	switch h.shown = h.layout; {
	case b == h.eval:
		rendered = b.prompt(h.layout)
		prompt.Context, h.evalPrompt = rendered.Context(), rendered
	case b.renderer.Copies == 0:
		rendered = b.renderer.Prompt(layout.Layout{})
		prompt.Context = h.eval.prompt(h.layout).Context()
	default:
		h.shown = *cmp.Or(r.layout, &h.layout)
		rendered = b.renderer.Prompt(h.shown)
		prompt.Context = rendered.Context()
	}
	if b == h.feedback {
		prompt.Role, prompt.Output = pb.Role_ROLE_FEEDBACK, ask.Output
	}
	if shown := h.shown.Shown(); h.strategy.GetLinear() != nil && len(shown) > 0 && b.renderer.Slots[notes.SlotPrevious] == 0 {
		prompt.Previous = shown[len(shown)-1].Text
	}
	prompt.Messages, prompt.TokenCount = slices.Clip(rendered.Messages(values)), int32(rendered.Count(values))
	return prompt, nil
}
