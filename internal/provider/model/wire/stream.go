// Package wire reads what providers send back, in each of the three formats: streams,
// replies, usage and errors. It does no I/O of its own, so the model client and the proxy share it.
package wire

import (
	"errors"
	"io"
	"iter"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/chat"
)

// MaxBodyBytes has room for the largest output with every byte escaped as \u00XX.
const MaxBodyBytes = 6*limit.MaxOutputBytes + 1<<20

// ChatEnd is the data of a Chat stream's last event.
const ChatEnd = "[DONE]"

// ErrUnfinished says that a stream ended before its reply did.
var ErrUnfinished = errors.New("the stream ended before the reply did")

// Events yields the server-sent events of a body, each as soon as it is whole.
func Events(body io.Reader) iter.Seq2[sse.Event, error] {
	return sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxBodyBytes})
}

// Delta is what an event adds to a reply's text and to its reasoning.
type Delta struct{ Text, Reasoning string }

// Assembler joins a stream's events into the reply that an unstreamed request would have got.
// Fields and blocks that it doesn't know are kept.
type Assembler struct {
	stream  stream
	ended   bool
	failure string
}

// stream is the state of one format's reply.
type stream interface {
	// add reports whether the event is the last.
	add(event gjson.Result) (delta Delta, last bool)
	// finished reports whether the reply is whole, though the last event hasn't come.
	finished() bool
	body() string
}

// NewAssembler starts one reply.
func NewAssembler(format chat.Format) *Assembler {
	switch format {
	case chat.Responses:
		return &Assembler{stream: &responsesStream{}}
	case chat.Anthropic:
		return &Assembler{stream: &anthropicStream{}}
	}
	return &Assembler{stream: &chatStream{}}
}

// Add takes the data of the next event.
func (a *Assembler) Add(data string) (delta Delta) {
	switch {
	case a.ended || data == "":
	case data == ChatEnd:
		_, a.ended = a.stream.(*chatStream)
	case !valid(data):
		// Skipping it would lose a piece of the reply unseen.
		a.failure, a.ended = `"an event of the stream isn't JSON"`, true
	default:
		if a.failure = ErrorIn(data); a.failure != "" {
			a.ended = true
		} else {
			delta, a.ended = a.stream.add(gjson.Parse(data))
		}
	}
	return delta
}

// Ended reports whether the last event, or an error event, has come.
func (a *Assembler) Ended() bool { return a.ended }

// Body returns the reply's JSON, or ErrUnfinished. After an error event it is an
// object that holds only that error, for ErrorIn.
func (a *Assembler) Body() (string, error) {
	switch {
	case a.failure != "":
		return `{"error":` + a.failure + `}`, nil
	case !a.ended && !a.stream.finished():
		return "", ErrUnfinished
	}
	return a.stream.body(), nil
}
