package runs

import (
	"sync"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// previews hold the reply that each run's model is writing, for watchers in this process.
// A watcher reads on from where it was, so nothing is queued for it.
type previews struct {
	mu   sync.Mutex
	runs map[int64]*preview
}

type preview struct {
	// holders is guarded by the lock of previews.
	holders int

	mu       sync.Mutex
	reply    *partialReply
	watchers map[chan struct{}]struct{}
}

// partialReply is one attempt at one call.
type partialReply struct {
	step            int32
	role            pb.Role
	attempt         int
	text, reasoning []byte
}

// hold returns a run's preview. If changed is set, it is signalled when the reply grows.
func (all *previews) hold(run int64, changed chan struct{}) (p *preview, release func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.runs == nil {
		all.runs = map[int64]*preview{}
	}
	if p = all.runs[run]; p == nil {
		p = &preview{}
		all.runs[run] = p
	}
	if p.holders++; changed != nil {
		p.mu.Lock()
		if p.watchers == nil {
			p.watchers = map[chan struct{}]struct{}{}
		}
		p.watchers[changed] = struct{}{}
		p.mu.Unlock()
	}
	return p, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if p.holders--; p.holders == 0 {
			delete(all.runs, run)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watchers, changed)
	}
}

// writer returns the OnDelta of one call.
func (p *preview) writer(step int32, role pb.Role) func(model.Delta) {
	var reply *partialReply
	return func(delta model.Delta) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if reply == nil || reply.attempt != delta.Attempt {
			reply = &partialReply{step: step, role: role, attempt: delta.Attempt}
			p.reply = reply
		}
		reply.text, reply.reasoning = append(reply.text, delta.Text...), append(reply.reasoning, delta.Reasoning...)
		for changed := range p.watchers {
			signal(changed, struct{}{})
		}
	}
}

// previewReader is one watcher's place in a preview.
type previewReader struct {
	*preview
	reading         *partialReply
	text, reasoning int
}

// next returns what has been added to a step's reply, or nil. It finishes one reply before it begins another.
func (r *previewReader) next(step int32) *pb.Delta {
	r.mu.Lock()
	defer r.mu.Unlock()
	delta := r.read(step)
	if delta == nil && r.reply != r.reading && r.reply.step == step {
		again := r.reading != nil && r.reading.step == step && r.reading.role == r.reply.role
		r.reading, r.text, r.reasoning = r.reply, 0, 0
		if delta = r.read(step); delta != nil {
			delta.Restart = again
		}
	}
	return delta
}

func (r *previewReader) read(step int32) *pb.Delta {
	if r.reading == nil || r.reading.step != step || r.text == len(r.reading.text) && r.reasoning == len(r.reading.reasoning) {
		return nil
	}
	const mostBytes = 1 << 20
	piece := func(all []byte, from *int) string {
		text := limit.Prefix(string(all[*from:min(len(all), *from+mostBytes+1)]), mostBytes)
		*from += len(text)
		return text
	}
	return &pb.Delta{Step: step, Role: r.reading.role, Text: piece(r.reading.text, &r.text), Reasoning: piece(r.reading.reasoning, &r.reasoning)}
}
