package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/lineval/lineval/internal/provider/model/wire"
)

// relay writes the streams of a turn's calls to the client, as one.
type relay struct {
	*turn
	splicer
	// client keeps the error of a write for the next Flush.
	client *bufio.Writer
}

// startRelay returns the reply with a body that is written as upstream's events come.
func (t *turn) startRelay(res *http.Response) *http.Response {
	reader, writer := io.Pipe()
	r, upstream := &relay{t, t.newSplicer(), bufio.NewWriter(writer)}, res.Body
	res.Body, res.ContentLength = reader, -1
	res.Header.Del("Content-Length")
	t.relay.Go(func() {
		defer writer.Close()
		r.run(upstream)
	})
	return res
}

func (r *relay) run(upstream io.ReadCloser) {
	var failure *wire.Error
	err := r.guard(func() error {
		for more := true; more; {
			if more, failure = r.relayOne(upstream); more {
				upstream, failure = r.nextStream()
				more = failure == nil
			}
		}
		return nil
	})
	if err != nil {
		failure = &wire.Error{Message: "lineval: " + err.Error()}
	}
	if r.end(); failure != nil && r.ctx.Err() == nil {
		name, data := errorEvent(r.format, *failure)
		r.writeEvent(name, r.numbered(data))
	}
	r.client.Flush()
}

func (r *relay) nextStream() (io.ReadCloser, *wire.Error) {
	res, err := r.send() //nolint:bodyclose // relayOne closes it.
	if err != nil {
		return nil, &wire.Error{Message: "lineval: " + r.upstreamFailed(err)}
	}
	if res.StatusCode == http.StatusOK && isStream(res) {
		return res.Body, nil
	}
	defer res.Body.Close()
	body, _ := readAtMost(res.Body, -1, wire.MaxBodyBytes)
	failure := wire.ReadError(body)
	failure.Message = cmp.Or(failure.Message, "lineval: upstream answered "+res.Status+", with no stream")
	return nil, &failure
}

// event is one that waits until it is known whether its reply is the last.
type event struct{ name, data string }

// relayOne relays one call's stream, and reports whether another call follows.
func (r *relay) relayOne(upstream io.ReadCloser) (more bool, failure *wire.Error) {
	defer upstream.Close()
	frames, assembler := &frames{upstream: bufio.NewReader(upstream), client: r.client}, wire.NewAssembler(r.format)
	var held []event
	var last event
	var readErr error
	hasContent := false
	for e, err := range wire.Events(frames) {
		if readErr = err; err != nil {
			break
		}
		if assembler.Add(e.Data); assembler.Ended() {
			last = event{e.Type, e.Data}
			break
		}
		hasContent = hasContent || !r.opens(e.Data)
		now, later := r.event(e.Data)
		if later != "" {
			held = append(held, event{e.Type, later})
		}
		r.pass(frames, event{e.Type, e.Data}, now)
	}
	body, unfinished := assembler.Body()
	switch {
	case unfinished != nil:
		return false, &wire.Error{Message: "lineval: " + r.upstreamFailed(cmp.Or(readErr, unfinished))}
	case wire.ErrorIn(body) != "" && !hasContent && r.mend(http.StatusOK, body):
		r.restart()
		return true, nil
	case wire.ErrorIn(body) != "":
		r.end()
		r.pass(frames, last, r.numbered(last.data))
		r.passRest(frames)
		return false, nil
	}
	next, err := r.take(body)
	whole := r.join(body, next)
	if next == again && err != nil {
		return false, &wire.Error{Message: "lineval: " + err.Error()}
	} else if next == again {
		r.restart()
		return true, nil
	}
	r.end()
	for _, e := range held {
		r.writeEvent(e.name, r.ending(e.data, whole, next))
	}
	if assembler.Ended() {
		r.pass(frames, last, r.ending(last.data, whole, next))
	}
	r.passRest(frames)
	return false, nil
}

// pass writes an event's own bytes if its data is to stay as it is. Other data, if empty, drops it.
func (r *relay) pass(frames *frames, e event, data string) {
	if raw := frames.take(); data == e.data {
		_, _ = r.client.Write(raw)
	} else if data != "" {
		r.writeEvent(e.name, data)
	}
}

// passRest relays what follows a stream's last event, such as a gateway's [DONE].
func (r *relay) passRest(frames *frames) {
	_, _ = r.client.Write(frames.take())
	for r.client.Flush() == nil {
		if _, err := frames.upstream.Peek(1); err != nil {
			return
		}
		_, _ = io.CopyN(r.client, frames.upstream, int64(frames.upstream.Buffered()))
	}
}

func (r *relay) writeEvent(name, data string) {
	if name != "" {
		_, _ = r.client.WriteString("event: " + name + "\n")
	}
	_, _ = r.client.WriteString("data: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n")
}

// frames gives the event parser a line at a time, and keeps those bytes. So when the
// parser yields an event, they are that event's, and can be relayed as they came.
type frames struct {
	upstream *bufio.Reader
	client   *bufio.Writer
	// raw holds the bytes since the last event, of which the parser has had the first given.
	raw   []byte
	given int
}

func (f *frames) take() []byte {
	raw := f.raw
	f.raw, f.given = f.raw[:0], 0
	return raw
}

func (f *frames) Read(into []byte) (int, error) {
	for f.given == len(f.raw) {
		start := len(f.raw)
		if err := f.readLine(); err != nil {
			return 0, err
		}
		// Comments between events keep a client from timing out, so they don't wait for the next one.
		if start == 0 && bytes.IndexByte([]byte(":\r\n"), f.raw[0]) >= 0 {
			_, _ = f.client.Write(f.take())
		}
	}
	n := copy(into, f.raw[f.given:])
	f.given += n
	return n, nil
}

// readLine adds a line with its end, which may be LF, CR or both.
func (f *frames) readLine() error {
	for {
		buffered, err := f.wait()
		if err != nil {
			return err
		}
		end := bytes.IndexByte(buffered, '\n')
		if end >= 0 {
			buffered = buffered[:end+1]
		}
		if cr := bytes.IndexByte(buffered, '\r'); cr >= 0 {
			end, buffered = cr, buffered[:cr+1]
		}
		f.raw = append(f.raw, buffered...)
		_, _ = f.upstream.Discard(len(buffered))
		switch {
		case len(f.raw) > wire.MaxBodyBytes:
			return errors.New("an event is too large")
		case end < 0:
			continue
		case f.raw[len(f.raw)-1] == '\r':
			if next, _ := f.wait(); len(next) > 0 && next[0] == '\n' {
				f.raw = append(f.raw, '\n')
				_, _ = f.upstream.Discard(1)
			}
		}
		return nil
	}
}

// wait returns upstream's next bytes. Before it blocks, the client gets all that it is due.
func (f *frames) wait() ([]byte, error) {
	if f.upstream.Buffered() == 0 {
		if err := f.client.Flush(); err != nil {
			return nil, err
		}
		if _, err := f.upstream.Peek(1); err != nil {
			return nil, err
		}
	}
	return f.upstream.Peek(f.upstream.Buffered())
}
