package strategies

import (
	"cmp"
	"slices"

	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/frame"
	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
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
	h.turnTo(ask.Step)
	s, recorded := h.eval, &h.current.eval
	if ask.Role == pb.Role_ROLE_FEEDBACK {
		s, recorded = h.feedback, &h.current.feedback
	}
	if err := s.lower(ask.Budget); err != nil {
		return Fitted{}, err
	}
	items := h.valueItems(ask)
	if *recorded != nil {
		prompt, err := h.render(ask, s, *recorded, items)
		if err != nil || ask.Budget <= 0 || int(prompt.TokenCount) <= ask.Budget {
			return Fitted{Prompt: prompt, Compacted: (*recorded).compacted}, err
		}
	}
	c, err := h.choose(ask, s, items)
	if err != nil {
		return Fitted{}, err
	}
	if h.current.pending = c.request; c.request != nil {
		return Fitted{Need: new(Need(c.request.Need))}, nil
	}
	note := h.adopt(s, c)
	prompt, err := h.render(ask, s, *recorded, items)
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

func (s *side) lower(budget int) error {
	if budget <= 0 || s.lowered > 0 && budget >= s.lowered {
		return nil
	}
	if least := s.minimum(); budget < least {
		return compact.TooSmall(budget, least)
	}
	s.lowered = budget
	return nil
}

// slotItems are the whole texts of a prompt's values.
type slotItems [notes.Slots]*layout.Item

func (h *History) valueItems(ask Ask) slotItems {
	items := slotItems{notes.SlotPrevious: cmp.Or(h.newest, h.eval.frame.InputEntry().Item)}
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

func (items slotItems) values(step int32) frame.Values {
	v := frame.Values{Step: step}
	for slot, item := range items {
		if item != nil {
			v.Slots[slot] = item.Whole()
		}
	}
	return v
}

// adopt records a choice, and returns its note.
func (h *History) adopt(s *side, c choice) []byte {
	r := newRecord(c.cuts, c.layout != nil)
	note := notes.Prompt{Role: pb.Role_ROLE_OUTPUT, Cuts: c.cuts}
	if c.layout != nil {
		note.Layout = notes.Of(*c.layout)
	}
	if s == h.feedback {
		note.Role, r.layout, h.current.feedback = pb.Role_ROLE_FEEDBACK, c.layout, r
		return note.Encode()
	}
	if c.layout != nil {
		h.setLayout(*c.layout)
	}
	h.current.setEval(r)
	return note.Encode()
}

func (h *History) render(ask Ask, s *side, r *record, items slotItems) (*pb.Prompt, error) {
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
	var page *frame.Page
	var tally *frame.Tally
	prompt := &pb.Prompt{Step: ask.Step, Role: pb.Role_ROLE_OUTPUT, Previous: values.Slots[notes.SlotPrevious].Text}
	switch h.shown = h.layout; {
	case s == h.eval:
		page, tally = h.livePage(), s.tally(h.layout).prompt
		prompt.Context, h.evalPage = page.Context(), page
	case s.frame.Copies == 0:
		page, tally = s.frame.Page(layout.Layout{}), s.frame.Tally(layout.Layout{})
		prompt.Context = h.livePage().Context()
	default:
		h.shown = *cmp.Or(r.layout, &h.layout)
		page, tally = s.frame.Page(h.shown), s.frame.Tally(h.shown)
		prompt.Context = page.Context()
	}
	if s == h.feedback {
		prompt.Role, prompt.Output = pb.Role_ROLE_FEEDBACK, ask.Output
	}
	if shown := h.shown.Shown(); h.strategy.GetLinear() != nil && len(shown) > 0 && s.frame.Slots[notes.SlotPrevious] == 0 {
		prompt.Previous = shown[len(shown)-1].Text
	}
	prompt.Messages, prompt.TokenCount = slices.Clip(page.Messages(values)), int32(tally.Count(values))
	return prompt, nil
}

// livePage brings the eval's text up to date with the layout.
func (h *History) livePage() *frame.Page {
	if h.page == nil {
		h.page, h.paged = h.eval.frame.Page(h.layout), len(h.layout.Entries)
	}
	for ; h.paged < len(h.layout.Entries); h.paged++ {
		h.page.Add(h.layout.Entries[h.paged])
	}
	return h.page
}
