package recording

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// ReasonMiss is the reason of the fault for a call that a recording lacks.
const ReasonMiss = "REPLAY_MISS"

// Player is a model.Client that answers from a recording, and calls nothing.
type Player struct {
	path      string
	calls     map[key]*entry
	byPlace   map[place][]*request
	models    map[modelName]model.Info
	repeats   repeats
	firstMiss atomic.Pointer[fault.Error]
}

// Replay reads the recording at path.
func Replay(path string) (*Player, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unusable(err)
	}
	defer file.Close()
	p := &Player{path: path, calls: map[key]*entry{}, byPlace: map[place][]*request{}, models: map[modelName]model.Info{}}
	texts := map[string]string{}
	end, err := scan(file, path, func(e *entry, _ line) {
		if info := e.ModelInfo; info != nil {
			p.models[info.modelName] = model.Info{Window: info.Window, Priced: info.Priced, Format: cmp.Or(info.Format, chat.OpenAI)}
			return
		}
		share(e.Request.Messages, texts)
		p.calls[e.key()] = e
		p.byPlace[e.place] = append(p.byPlace[e.place], e.Request)
	})
	if err != nil {
		return nil, err
	}
	if end == 0 {
		return nil, invalid("%s is empty: make a recording with --record", path)
	}
	return p, nil
}

// share keeps one copy of each text, since a chat repeats its history at every step.
func share(messages []message, texts map[string]string) {
	for i, m := range messages {
		if kept, ok := texts[m.Content]; ok {
			messages[i].Content = kept
		} else {
			texts[m.Content] = m.Content
		}
	}
}

// Complete implements model.Client.
func (p *Player) Complete(ctx context.Context, call model.Request) (model.Reply, error) {
	if err := ctx.Err(); err != nil {
		return model.Reply{}, err
	}
	if err := p.Check(call.Model); err != nil {
		return model.Reply{}, err
	}
	id := model.IdentityOf(ctx)
	wanted := newEntry(id, call)
	k := wanted.key()
	k.repeat = p.repeats.next(id.Run, k, func(repeat int) bool {
		found := p.calls[key{k.place, k.digest, repeat}]
		return found != nil && found.Error == nil
	})
	// A recording that was resumed between two same calls holds only one of them.
	for ; k.repeat >= 0; k.repeat-- {
		if found := p.calls[k]; found != nil {
			reply, err := found.result()
			if call.OnDelta != nil && reply.Text+reply.Reasoning != "" {
				call.OnDelta(model.Delta{Text: reply.Text, Reasoning: reply.Reasoning, Attempt: 1})
			}
			return reply, err
		}
	}
	miss := fault.New(fault.Precondition, ReasonMiss, "replay: %s doesn't have %s: %s. Record it with --record",
		p.path, wanted.describe(), p.explain(wanted))
	p.firstMiss.CompareAndSwap(nil, miss)
	return model.Reply{}, miss
}

// Missed returns the first miss, or nil. A caller with a fallback, such as a
// compressor, carries on after one, so ask when the work is done.
func (p *Player) Missed() error {
	if miss := p.firstMiss.Load(); miss != nil {
		return miss
	}
	return nil
}

// Check implements model.Client. Any provider's name will do.
func (p *Player) Check(m *pb.ModelEval) error { return model.CheckSettings(m) }

// Describe implements model.Client. A model that wasn't recorded counts as
// priced, so that a cost limit doesn't hide the miss that says what changed.
func (p *Player) Describe(m *pb.ModelEval) model.Info {
	if info, ok := p.models[nameOf(m)]; ok {
		return info
	}
	return model.Info{Priced: true, Format: chat.OpenAI}
}

// Endpoint implements model.Client.
func (p *Player) Endpoint(string) (model.Endpoint, error) { return model.Endpoint{}, errAgent() }
