package proxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/store"
)

// The labels that the proxy adds to its runs.
const (
	// FamilyLabel is the same for conversations that begin alike. They are found by it after a restart.
	FamilyLabel = "lineval.conversation"
	ModelLabel  = "lineval.model"
)

// relation is how a request stands to a conversation, the closest last.
type relation int

const (
	unrelated relation = iota
	// departs shares its start, but not its last request.
	departs
	// extends goes on from its last request, but not just with the reply that was given.
	extends
	// repeats is its last request again.
	repeats
	// continues adds to its last request the reply that was given, and what answers that.
	continues
)

type match struct {
	relation relation
	// length counts the shared messages, and step is the last that answers them.
	length, step int32
	sameSystem   bool
}

// compare prefers a certain relation, and else the longest shared start.
func (m match) compare(other match) int {
	flag := func(on bool) int {
		if on {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(max(m.relation, extends), max(other.relation, extends)), cmp.Compare(m.length, other.length),
		cmp.Compare(m.relation, other.relation), flag(m.sameSystem)-flag(other.sameSystem))
}

func (r *request) isFirst() bool { return r.head == len(r.elements) }

// match takes a conversation's last request, and those of its steps if they are known.
func (r *request) match(last *record.Exchange, steps []*record.Exchange) match {
	m := match{length: last.GetLength(), sameSystem: bytes.Equal(last.GetSystemKey(), r.systemKey[:])}
	isRepeat := r.extends(last) && int(m.length) == len(r.elements)
	if r.isFirst() && (!isRepeat || !m.sameSystem) {
		// The same task again, or for another agent, is a conversation of its own.
		return match{}
	}
	for i, asked := range slices.Backward(steps) {
		if r.extends(asked) {
			m.relation, m.length, m.step = departs, asked.GetLength(), int32(i+1)
			break
		}
	}
	switch {
	case isRepeat:
		m.relation = repeats
	case r.extends(last):
		m.relation = extends
		if replyEnd, end := r.stepAt(int(m.length)); end == len(r.elements) && bytes.Equal(last.GetReplyKey(), r.replyKey(int(m.length), replyEnd)) {
			m.relation = continues
		}
	case m.relation == unrelated:
		return match{}
	}
	return m
}

// found is the conversation in memory that is closest to a request.
type found struct {
	*session
	match
	// claimed says that the request now has it. If another has, released is closed when that ends.
	claimed          bool
	released, hungUp <-chan struct{}
}

// await gives the request that has the conversation time to end. A client that hangs up
// and sends again may be here before that, and is owed the same conversation.
func (f found) await(ctx context.Context, r *request) {
	const toHangUp, toEnd = 250 * time.Millisecond, 10 * time.Second
	// Agents that are given the same task at once shouldn't wait for each other.
	if !r.isFirst() {
		select {
		case <-f.released:
		case <-f.hungUp:
		case <-time.After(toHangUp):
		}
	}
	select {
	case <-f.hungUp:
	default:
		return
	}
	select {
	case <-f.released:
	case <-ctx.Done():
	case <-time.After(toEnd):
	}
}

// closest claims what it finds, if that is free and at least so closely related.
func (all *sessions) closest(r *request, least relation) (best found) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.families[r.family] {
		m := r.match(s.last, s.steps)
		if order := m.compare(best.match); m.relation != unrelated && (order > 0 || order == 0 && s.released == nil) {
			best = found{session: s, match: m, released: s.released, hungUp: s.hungUp}
		}
	}
	if best.relation >= least && best.released == nil {
		best.claimed, best.session.released, best.session.hungUp = true, make(chan struct{}), r.hungUp
	}
	return best
}

// claim returns the conversation that a request belongs to, which may be a fork or a new one.
func (p *Proxy) claim(ctx context.Context, r *request) (*session, error) {
	least, waited := repeats, false
	for {
		switch best := p.sessions.closest(r, least); {
		case best.claimed && p.isCurrent(ctx, best.session):
			return best.session, nil
		case best.claimed:
			p.sessions.drop(best.session)
		case best.relation >= extends && best.released != nil && !waited:
			best.await(ctx, r)
			waited = true
		case least == repeats:
			if err := p.loadCloser(ctx, r, best.match); err != nil {
				p.Logger.Warn("the stored conversations can't be read, so this one goes on from memory", "error", err.Error())
			}
			least = extends
		case best.step > 0 && !r.isFirst():
			return p.fork(r, best)
		default:
			return p.start(r)
		}
	}
}

// isCurrent reports whether the store has nothing newer. If it can't say, memory is all there is.
func (p *Proxy) isCurrent(ctx context.Context, s *session) bool {
	if s.run.Seq() == 0 {
		return true
	}
	ctx, cancel := storeContext(ctx)
	defer cancel()
	stored, err := p.Recorder.Store.GetRun(ctx, s.run.ID())
	if err != nil {
		return !fault.Is(err, store.ReasonRunNotFound)
	}
	return stored.Seq == s.run.Seq()
}

// loadCloser reads into memory the stored conversation that is closest to a request, if that is closer than best.
func (p *Proxy) loadCloser(ctx context.Context, r *request, best match) error {
	// Only the newest runs of a family have their steps read, to find where a history departs.
	const page, mostListed, mostRead = 256, 16 << 10, 8
	if p.Recorder.Store == nil {
		return nil
	}
	ctx, cancel := storeContext(ctx)
	defer cancel()
	var closest *store.Run
	filter, read := store.RunFilter{Labels: map[string]string{FamilyLabel: hex.EncodeToString(r.family[:])}, Limit: page}, 0
	for listed := 0; listed < mostListed && best.relation != continues; listed += page {
		runs, err := p.Recorder.Store.ListRuns(ctx, filter)
		if err != nil {
			return err
		}
		for _, run := range runs {
			if !run.Head.GetRun().GetRecorded() || p.sessions.hasCurrent(r.family, run.Head.GetRun().GetId(), run.Seq) {
				continue
			}
			m := r.match(run.Head.GetExchange(), nil)
			if m.relation == unrelated && best.relation < repeats && !r.isFirst() && read < mostRead {
				steps, err := p.storedExchanges(ctx, run)
				if read++; err != nil {
					return err
				}
				m = r.match(run.Head.GetExchange(), steps)
			}
			if m.relation != unrelated && m.compare(best) > 0 {
				closest, best = &run, m
			}
		}
		if len(runs) < page || r.isFirst() {
			break
		}
		filter.BeforeKey = runs[page-1].Key
	}
	if closest == nil {
		return nil
	}
	run, err := p.Recorder.Load(ctx, *closest)
	if err == nil {
		p.sessions.add(r.family, run, nil)
	}
	return err
}

func (p *Proxy) storedExchanges(ctx context.Context, run store.Run) ([]*record.Exchange, error) {
	steps, err := p.Recorder.Store.Steps(ctx, run, store.StepSpan{First: 1, Last: math.MaxInt32, NoTexts: true})
	exchanges := make([]*record.Exchange, len(steps))
	for i, s := range steps {
		exchanges[i] = s.Record.GetExchange()
	}
	return exchanges, err
}

func (p *Proxy) fork(r *request, from found) (*session, error) {
	from.mu.Lock()
	defer from.mu.Unlock()
	// Whoever has the session may have taken it further since it was matched.
	steps, _ := from.run.Exchanges()
	m := r.match(from.run.Head().GetExchange(), steps)
	if m.step == 0 {
		return p.start(r)
	}
	answered := int(steps[m.step-1].GetLength()) < len(r.elements)
	// The same request again starts before the peeks that it led to.
	for !answered && m.step > 1 && steps[m.step-2].GetLength() == steps[m.step-1].GetLength() {
		m.step--
	}
	run, err := from.run.Fork(m.step, answered)
	if err != nil {
		return nil, err
	}
	return p.sessions.add(r.family, run, r), nil
}

func (p *Proxy) start(r *request) (*session, error) {
	labels := map[string]string{FamilyLabel: hex.EncodeToString(r.family[:])}
	if model := r.get("model").Str; model != "" {
		labels[ModelLabel] = limit.Clip(model, 200)
	}
	maps.Copy(labels, p.Labels)
	run, err := p.Recorder.New(recorded.Options{Format: r.format, Context: p.Context, Labels: labels, Observed: p.Observe})
	if err != nil {
		return nil, err
	}
	return p.sessions.add(r.family, run, r), nil
}
