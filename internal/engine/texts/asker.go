package texts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/compress/distill/asks"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// leastAskChars is the size below which "too long" isn't about the rows.
	leastAskChars = 500
	// deadAfter is how many asks may fail, with none answered, before the rest
	// are given up: a large text would otherwise wait out hundreds of retries.
	deadAfter = 12
	// The model's warnings and errors quote the provider, so they are bounded.
	maxWarnings, maxWarningBytes = 6, 400
)

// asker puts one distillation's asks to a model, and keeps its accounts.
type asker struct {
	models model.Client
	gate   chan struct{}
	model  *pb.ModelEval
	// chars is the most that an ask holds. It falls when one proves too long.
	chars int

	asks, unanswered int
	cutShort         bool
	failure          error
	usage            *pb.Usage
	warnings         []string
}

// answer is an ask and what came of it.
type answer struct {
	asks.Ask
	chosen []asks.Row
	reply  model.Reply
	err    error
}

func (s *Service) newAsker(req *pb.DistillRequest) (*asker, error) {
	const most = asks.MaxChars / 2
	if chars := utf8.RuneCountInString(req.GetQuestion()) + utf8.RuneCountInString(req.GetModel().GetSystem()); chars > most {
		return nil, fault.Field("question", "has %d characters with model.system, and the most that leaves room for the text is %d", chars, most)
	}
	return &asker{models: s.models, gate: s.gate, model: req.GetModel(), chars: asks.MaxChars}, nil
}

// round asks about every row of whole. Where the provider refuses an ask as too
// long, that counts as a retry: its rows are asked again in smaller asks.
func (a *asker) round(ctx context.Context, prompt asks.Prompt, whole asks.Ask) ([]answer, error) {
	var answers []answer
	pending := whole.Cut(a.room(prompt, whole.Share))
	for probing := false; len(pending) > 0; {
		// After a refusal, one ask finds a size that fits before the rest follow.
		batch := pending
		if probing {
			batch = pending[:1]
		}
		pending, probing = pending[len(batch):], false
		sent := a.sendAll(ctx, prompt, batch)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var refused []asks.Ask
		for _, got := range sent {
			if fault.Is(got.err, model.ReasonContextTooLong) && len(got.Rows) > 1 && got.Chars() > leastAskChars {
				a.usage = usage.Add(a.usage, got.reply.Usage)
				refused = append(refused, got.Ask)
				continue
			}
			a.count(got)
			answers = append(answers, got)
		}
		if len(refused) > 0 {
			a.halve(refused)
			pending, probing = asks.Recut(slices.Concat(refused, pending), a.room(prompt, whole.Share)), true
		}
	}
	slices.SortFunc(answers, func(x, y answer) int { return cmp.Compare(x.Rows[0].Number, y.Rows[0].Number) })
	return answers, nil
}

// halve lowers the size of an ask to about half of the largest refused one.
func (a *asker) halve(refused []asks.Ask) {
	largest := 0
	for _, ask := range refused {
		largest = max(largest, ask.Chars())
	}
	// With a row to spare, an ask falls into two rather than two and a bit.
	a.chars = min(largest/2+asks.MaxRowChars, largest*2/3)
}

// room returns what the question, the reply and the window leave for rows.
func (a *asker) room(prompt asks.Prompt, share int) asks.Room {
	frame := a.model.GetSystem() + prompt.Text(asks.Ask{Share: share})
	if prompt.Under != nil {
		frame += strings.Repeat("word ", asks.MaxRowChars/4) // Room for the first row's parents.
	}
	room := asks.Room{Chars: min(a.chars, asks.MaxChars-utf8.RuneCountInString(frame))}
	window := a.models.Describe(a.model).Window
	counter, err := tokens.Get(tokens.Default)
	if window == 0 || err != nil {
		return room
	}
	// Other vendors' tokenizers need up to half as many tokens again for a log.
	const leastTokens = 64
	reply := cmp.Or(int(a.model.GetMaxOutputTokens()), window/8)
	room.Tokens, room.Count = max(leastTokens, (window-reply)*2/3-counter.Count(frame)), counter.Count
	return room
}

// sendAll sends asks together. It queues no more of them than the gate holds,
// so that one large text doesn't starve every other caller.
func (a *asker) sendAll(ctx context.Context, prompt asks.Prompt, batch []asks.Ask) []answer {
	answers := make([]answer, len(batch))
	var taken, failed, answered atomic.Int64
	var lastFailure atomic.Pointer[error]
	var workers sync.WaitGroup
	for range min(cap(a.gate), len(batch)) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(batch)); i = taken.Add(1) - 1 {
				if failed.Load() >= deadAfter && answered.Load() == 0 {
					answers[i] = answer{Ask: batch[i], err: *lastFailure.Load()}
				} else if answers[i] = a.send(ctx, prompt, batch[i]); answers[i].err == nil {
					answered.Add(1)
				} else {
					lastFailure.Store(&answers[i].err)
					failed.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return answers
}

func (a *asker) send(ctx context.Context, prompt asks.Prompt, ask asks.Ask) answer {
	select {
	case a.gate <- struct{}{}:
		defer func() { <-a.gate }()
	case <-ctx.Done():
		return answer{Ask: ask, err: ctx.Err()}
	}
	var messages []*pb.ChatMessage
	if system := a.model.GetSystem(); system != "" {
		messages = append(messages, &pb.ChatMessage{Role: "system", Content: system})
	}
	messages = append(messages, &pb.ChatMessage{Role: "user", Content: prompt.Text(ask)})

	identity := model.IdentityOf(ctx)
	identity.Purpose = cmp.Or(identity.Purpose, "distill")
	reply, err := a.models.Complete(model.WithIdentity(ctx, identity), model.TextRequest(a.model, messages))
	// A refusal is no reply, but saying nothing is a way to choose nothing.
	if err == nil && reply.NoAnswer != "" && reply.NoAnswer != model.EmptyReply {
		err = errors.New(reply.NoAnswer)
	}
	if err != nil {
		return answer{Ask: ask, reply: reply, err: err}
	}
	text := reply.Text
	if reply.FinishReason == "length" {
		// Small models count on until they are cut off, often inside a number.
		text = strings.TrimRight(text, "0123456789")
	}
	return answer{Ask: ask, reply: reply, chosen: ask.Chosen(text)}
}

func (a *asker) count(got answer) {
	a.asks++
	a.usage = usage.Add(a.usage, got.reply.Usage)
	if got.err != nil {
		a.unanswered++
		a.failure = cmp.Or(a.failure, got.err)
	}
	for _, warning := range got.reply.Warnings {
		a.cutShort = true
		a.warn(warning)
	}
}

// complete reports whether every ask had a whole reply.
func (a *asker) complete() bool { return a.unanswered == 0 && !a.cutShort }

func (a *asker) warn(warning string) {
	if warning = limit.Clip(warning, maxWarningBytes); len(a.warnings) < maxWarnings && !slices.Contains(a.warnings, warning) {
		a.warnings = append(a.warnings, warning)
	}
}

// report puts the accounts into a reply.
func (a *asker) report(reply *pb.DistillResponse) {
	var failed []string
	if a.unanswered > 0 {
		failed = append(failed, limit.Clip(fmt.Sprintf("%d of %d asks got no reply, and the offline selector covered their rows: %v", a.unanswered, a.asks, a.failure), maxWarningBytes))
	}
	reply.Asks, reply.Unanswered, reply.Usage = int32(a.asks), int32(a.unanswered), a.usage
	reply.Warnings = slices.Concat(failed, a.warnings, reply.GetWarnings())
}
