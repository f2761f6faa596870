package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/provider/model/wire"
	"github.com/lineval/lineval/internal/store"
)

const (
	// maxPeekRounds is how many replies with nothing but peeks are answered in one turn. The
	// next is told so, and the one after that is followed by a call that allows no tool.
	maxPeekRounds = 6
	maxOverflows  = 4
)

// fitSlots bounds the prompts that are fitted at once. More would end no sooner, and each
// would hold its working memory meanwhile.
var fitSlots = make(chan struct{}, 4*runtime.GOMAXPROCS(0))

// turn is one request of a client, and the calls that are made upstream for it.
type turn struct {
	*Proxy
	ctx    context.Context
	format chat.Format

	// session is nil if the request couldn't be read, and again once the turn has ended.
	request *request
	session *session
	runID   string
	// fitted is false where the client's own body is sent.
	fitted, offersPeek bool
	// refused is what OnUnfitted returned.
	refused error

	// out is the request to upstream, and body what it carries next. packed says that this is the client's, as it came.
	out    *http.Request
	body   pieces
	packed bool
	// tokens counts the last prompt.
	tokens int

	peekRounds, overflows int
	stripped, answered    bool
	// given is what the client has had of the replies so far.
	given   []chat.Part
	notices []string
	relay   sync.WaitGroup
}

// begin reads the request, and fits it if it can. An error means that there is nothing to forward.
func (t *turn) begin(r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	t.body, t.packed, r.Body, r.ContentLength = pieces{asText(body)}, true, http.NoBody, 0
	if err = t.guard(func() error { return t.read(body, r.Header.Get("Content-Encoding")) }); errors.Is(err, errTooLarge) {
		return err
	}
	if err == nil {
		err = t.guard(t.prepare)
	}
	if err != nil && t.OnUnfitted != nil {
		t.refused = t.OnUnfitted(err)
	}
	if err != nil && t.refused == nil {
		t.notice("forwarded unchanged: " + err.Error())
	}
	return nil
}

// guard turns a panic into an error and forgets the conversation, so that a fault here never stops the agent.
func (t *turn) guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Logger.Error("panic in the proxy", "stack", string(debug.Stack()))
			if err = errors.New("a fault in lineval"); t.session != nil {
				t.sessions.drop(t.session)
			}
			t.session, t.fitted = nil, false
		}
	}()
	return work()
}

func (t *turn) read(body []byte, encoding string) error {
	text, err := unpack(asText(body), encoding)
	if err != nil {
		return err
	}
	if t.request, err = t.readRequest(t.format, text); err == nil && encoding == "" {
		// The request has its own copy of every part.
		t.body = t.request.original
		reuseBody(body)
	}
	return err
}

func (t *turn) prepare() (err error) {
	r := t.request
	if t.Model != "" {
		r.fields = append(slices.DeleteFunc(r.fields, func(f field) bool { return f.name == "model" }), field{"model", quote(t.Model)})
	}
	r.hungUp = t.ctx.Done()
	if t.session, err = t.claim(t.ctx, r); err != nil {
		return err
	}
	// A compressor's model would hold a slot while it only waits.
	if _, model := compact.Model(t.Context); model == nil {
		fitSlots <- struct{}{}
		defer func() { <-fitSlots }()
	}
	return t.withRun(func(run *recorded.Run) error {
		if err := catchUp(run, r); err != nil {
			return err
		}
		if t.offersPeek = t.Context.GetDistance().GetAllowPeek() && r.canPeek(); t.offersPeek {
			r.tools = append(r.tools, t.format.WriteTool(conversation.PeekTool))
		}
		run.SetFixed(r.system, r.tools)
		if err := t.fit(run); err != nil {
			t.offersPeek = false
			run.Warn("it was sent whole: " + err.Error())
			return err
		}
		t.fitted, t.offersPeek = !t.Observe, t.offersPeek && !t.Observe
		return nil
	})
}

// withRun lets work change the run, and then lets other requests find it as it stands.
func (t *turn) withRun(work func(*recorded.Run) error) error {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	err := work(s.run)
	t.runID = s.run.ID()
	t.sessions.update(s, summarize(s.run), t.request.elements)
	return err
}

func (t *turn) fit(run *recorded.Run) error {
	_, strict := t.strictModels.Load(t.request.get("model").Str)
	fitted, err := run.Fit(t.ctx, strict)
	if err == nil {
		t.use(run, fitted)
	}
	return err
}

// use makes a prompt the next body.
func (t *turn) use(run *recorded.Run, fitted conversation.Fitted) {
	if t.tokens = fitted.Tokens; fitted.Compacted {
		t.Logger.Info("compacted", "run", run.ID(), "step", run.History().Steps()+1, "tokens", fitted.Tokens)
		// The provider is about to cache this prefix, and a compressor's model might not choose it again.
		t.commit(run)
	}
	if t.Observe {
		return
	}
	var changes []field
	if t.offersPeek {
		changes = append(changes, field{"tools", array(t.request.tools)})
	}
	if t.peekRounds > maxPeekRounds+1 {
		none := `"none"`
		if t.format == chat.Anthropic {
			none = `{"type":"none"}`
		}
		changes = append(changes, field{"tool_choice", none})
	}
	if list, changed := t.request.listToSend(run, fitted.Prompt); changed || len(changes) > 0 || t.body == nil || t.Model != "" {
		t.body, t.packed = t.request.write(list, changes...), false
	}
}

// commit warns once when storing fails, and once when it works again.
func (t *turn) commit(run *recorded.Run) {
	if t.Recorder.Store == nil {
		return
	}
	ctx, cancel := storeContext(t.ctx)
	defer cancel()
	err := run.Commit(ctx)
	if fault.Is(err, store.ReasonStale) {
		run.Branch()
		err = run.Commit(ctx)
	}
	switch {
	case err != nil && !t.session.unstored:
		t.Logger.Warn("the conversation can't be stored, so it goes on from memory", "run", run.ID(), "error", err.Error())
	case err == nil && t.session.unstored:
		t.Logger.Info("the conversation is stored again", "run", run.ID())
	}
	t.session.unstored = err != nil
}

func (t *turn) notice(text string) {
	t.Logger.Warn(text, "run", t.runID)
	t.notices = append(t.notices, text)
}

// end stores the turn and frees its conversation. The client gets the end of its reply
// only after that, so whatever it sends next finds the conversation as it should be.
func (t *turn) end() {
	if t.session == nil {
		return
	}
	_ = t.guard(func() error {
		return t.withRun(func(run *recorded.Run) error {
			// A conversation that upstream has never answered, as with a wrong key, leaves no run.
			if t.answered || run.Seq() > 0 {
				t.commit(run)
			}
			if t.answered && t.OnReply != nil {
				t.OnReply(run.Head().GetRun())
			}
			return nil
		})
	})
	if t.session != nil {
		if t.session.unstored {
			t.notices = append(t.notices, "the conversation isn't being stored")
		}
		t.sessions.release(t.session)
		t.session = nil
	}
}

func (t *turn) wait() {
	t.relay.Wait()
	t.end()
}

// RoundTrip returns the reply that the client gets.
func (t *turn) RoundTrip(out *http.Request) (*http.Response, error) {
	if t.out = out; t.session != nil {
		// The transport then asks for gzip and undoes it, so the reply can be read.
		out.Header.Del("Accept-Encoding")
	}
	res, err := t.send()
	if err == nil && t.session != nil && res.StatusCode == http.StatusOK && !isStream(res) {
		res, err = t.readWhole(res)
	}
	if err != nil {
		t.end()
		return nil, err
	}
	streams := t.session != nil && res.StatusCode == http.StatusOK && isStream(res)
	if !streams {
		t.end()
	}
	if t.runID != "" {
		res.Header.Set(RunHeader, t.runID)
	}
	for _, notice := range t.notices {
		res.Header.Add(NoticeHeader, strings.Trim(strconv.QuoteToASCII(notice), `"`))
	}
	if streams {
		return t.startRelay(res), nil
	}
	return res, nil
}

func isStream(res *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

// send calls upstream, again if it refuses the prompt for a reason that can be mended.
func (t *turn) send() (*http.Response, error) {
	const mostErrorBytes = 1 << 20
	for {
		res, err := t.post()
		if err != nil || res.StatusCode < http.StatusBadRequest || !t.fitted {
			return res, err
		}
		start, _ := io.ReadAll(io.LimitReader(res.Body, mostErrorBytes))
		if !t.mend(res.StatusCode, string(start)) {
			res.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(strings.NewReader(string(start)), res.Body), res.Body}
			return res, nil
		}
		res.Body.Close()
	}
}

func (t *turn) post() (*http.Response, error) {
	out, body := t.out.Clone(t.ctx), t.body
	defer func() { body = nil }()
	if t.body = nil; !t.packed {
		for _, name := range []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Digest"} {
			out.Header.Del(name)
		}
	}
	if out.Header.Del("Expect"); t.peekRounds+t.overflows > 0 || t.stripped {
		// A provider would answer the same key with the reply that it has already given.
		out.Header.Del("Idempotency-Key")
	}
	out.ContentLength, out.TransferEncoding = body.length(), nil
	if out.ContentLength > 0 {
		out.Body, out.GetBody = &upload{rest: body}, func() (io.ReadCloser, error) { return &upload{rest: body}, nil }
	}
	return t.via().RoundTrip(out)
}

// mend makes a body that upstream may take, after it has refused one as too long or for a signature.
func (t *turn) mend(status int, failure string) bool {
	if !t.fitted {
		return false
	}
	var what string
	var refit func(*recorded.Run, context.Context) (conversation.Fitted, error)
	switch {
	case wire.IsVoidedSignature(failure) && !t.stripped:
		t.strictModels.Store(t.request.get("model").Str, true)
		t.stripped, what, refit = true, "upstream refused the signed reasoning, so it was stripped", (*recorded.Run).FitWithoutReasoning
	case wire.IsOverflow(status, failure) && t.overflows < maxOverflows:
		t.overflows++
		what, refit = fmt.Sprintf("upstream refused %d tokens as too long, so they were compressed further", t.tokens), (*recorded.Run).FitSmaller
	default:
		return false
	}
	return nil == t.guard(func() error {
		return t.withRun(func(run *recorded.Run) error {
			before := run.History().Prompt().Messages
			fitted, err := refit(run, t.ctx)
			if err == nil && slices.EqualFunc(before, fitted.Messages, func(a, b chat.Message) bool { return a.Raw == b.Raw }) {
				err = errors.New("nothing can be changed")
			}
			if err == nil {
				run.Warn(what)
				t.notice(what)
				t.use(run, fitted)
			}
			return err
		})
	})
}

// outcome is what follows from a reply.
type outcome uint8

const (
	// done: the client gets the reply.
	done outcome = iota
	// again: it had only peeks, and the next body answers them.
	again
	// cutOff: it had only peeks, too many times, so the client gets it as a reply with no calls.
	cutOff
)

// take records a reply's body.
func (t *turn) take(body string) (next outcome, err error) {
	reply, err := wire.Read(t.format, body)
	if err != nil {
		t.notice("the reply wasn't recorded: " + err.Error())
		return done, nil //nolint:nilerr // The client gets a reply that lineval can't read as it is.
	}
	peeks, calls := 0, 0
	for _, m := range reply.Messages {
		for _, p := range m.Parts {
			if t.offersPeek && isPeek(p) {
				peeks++
				continue
			}
			if t.given = append(t.given, p); p.Kind == chat.ToolCall {
				calls++
			}
		}
	}
	if peeks > 0 && calls == 0 {
		if next = again; t.peekRounds > maxPeekRounds+1 {
			next = cutOff
		}
	}
	return next, t.guard(func() error {
		return t.withRun(func(run *recorded.Run) error {
			messages := t.request.sendable(reply.Messages)
			run.Answer(recorded.Call{Model: t.request.get("model").Str, Reply: messages, Reasoning: reply.Reasoning, Usage: wire.Usage(t.format, body)})
			if t.answered = true; next == again {
				return t.answerPeeks(run, messages)
			}
			noteReply(run, replyKey(t.given), peeks+t.peekRounds > 0)
			return nil
		})
	})
}

func (t *turn) answerPeeks(run *recorded.Run, reply []chat.Message) error {
	noteReply(run, nil, false)
	run.Append(reply...)
	results := answerPeeks(run, reply)
	if t.peekRounds++; t.peekRounds > maxPeekRounds {
		for i, result := range results {
			results[i] = chat.NewResult(result.Parts[0].ID, "No more peeks for now. Go on with the task, with what you have.", true)
		}
	}
	run.Append(results...)
	noteReply(run, nil, false)
	return t.fit(run)
}

// readWhole reads replies that aren't streamed, until there is one for the client.
func (t *turn) readWhole(res *http.Response) (*http.Response, error) {
	splicer := t.newSplicer()
	for {
		body, err := readAtMost(res.Body, res.ContentLength, wire.MaxBodyBytes)
		if res.Body.Close(); errors.Is(err, errTooLarge) {
			err = errors.New("its reply is too large")
		}
		if err != nil {
			return nil, err
		}
		next := done
		if wire.ErrorIn(body) == "" {
			if next, err = t.take(body); err != nil && next == again {
				return nil, err
			}
			body = splicer.join(body, next)
		} else if t.mend(http.StatusOK, body) {
			next = again
		}
		if next != again {
			res.Body, res.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
			res.Header.Set("Content-Length", strconv.Itoa(len(body)))
			return res, nil
		}
		if res, err = t.send(); err != nil || res.StatusCode != http.StatusOK || isStream(res) {
			return res, err
		}
	}
}
