package model

import (
	"strings"

	"github.com/lineval/lineval/internal/provider/model/wire"
)

// deltaSender passes one attempt's deltas to Request.OnDelta, without the provider's keys.
type deltaSender struct {
	send    func(Delta)
	secrets secrets
	attempt int
	// held is what might be the start of a key that the next delta completes.
	held wire.Delta
}

func (s *deltaSender) add(delta wire.Delta) {
	if s.send == nil {
		return
	}
	delta.Text, s.held.Text = s.secrets.hideSoFar(s.held.Text + delta.Text)
	delta.Reasoning, s.held.Reasoning = s.secrets.hideSoFar(s.held.Reasoning + delta.Reasoning)
	s.emit(delta)
}

// flush sends what was held, once the reply is whole.
func (s *deltaSender) flush() { s.emit(s.held) }

func (s *deltaSender) emit(delta wire.Delta) {
	if delta != (wire.Delta{}) {
		s.send(Delta{Text: strings.ToValidUTF8(delta.Text, "\ufffd"), Reasoning: strings.ToValidUTF8(delta.Reasoning, "\ufffd"), Attempt: s.attempt})
	}
}
