package proxy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

func readAll(t *testing.T, r *http.Request) string {
	body, err := io.ReadAll(r.Body)
	assert.NoError(t, err)
	return string(body)
}

func pack(t *testing.T, encoding, body string) string {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&packed)
	}
	_, err := io.WriteString(w, body)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func assertErrorOf(t *testing.T, format chat.Format, status int, res answer) {
	t.Helper()
	assert.Equal(t, status, res.status)
	assert.Equal(t, "application/json", res.header.Get("Content-Type"))
	assert.Contains(t, gjson.Get(res.body, "error.message").Str, "lineval: ")
	assert.Equal(t, format == chat.Anthropic, gjson.Get(res.body, "type").Str == "error")
}

func TestAPackedBodyIsFittedAndAgreesWithItsHeaders(t *testing.T) {
	direct := agenttest.New(modeltest.New(t, plainTask.Reply).Root, chat.OpenAI, "Go.")
	small := direct.Body()
	require.NoError(t, direct.Steps(t.Context(), 14))
	var got, encodingGot string
	a := newSite(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		got, encodingGot = readAll(t, r), r.Header.Get("Content-Encoding")
		assert.EqualValues(t, len(got), r.ContentLength)
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, pack(t, "gzip", `{"choices":[{"message":{"content":"hi"}}]}`))
	}), noPeek).agent(chat.OpenAI)
	for _, encoding := range []string{"gzip", "zstd"} {
		post := func(body string) answer {
			req := a.Request(t.Context(), body)
			req.Header.Set("Content-Encoding", encoding)
			return send(t, req)
		}
		res := post(pack(t, encoding, small))
		assert.Equal(t, []string{pack(t, encoding, small), encoding}, []string{got, encodingGot})
		assert.Contains(t, res.body, `"hi"`)
		assert.Empty(t, res.header.Get(proxy.NoticeHeader))

		post(pack(t, encoding, direct.Body()))
		assert.Empty(t, encodingGot)
		assert.Contains(t, gjson.Get(got, "messages.1.content").Str, "<quoted_history>")

		assert.Contains(t, post("not packed").header.Get(proxy.NoticeHeader), "isn't valid "+encoding)
		assert.Equal(t, []string{"not packed", encoding}, []string{got, encodingGot})
	}
}

func TestABodyOverTheLimitGetsAQuick413(t *testing.T) {
	fake := modeltest.New(t, says("no"))
	s := newSite(t, fake.Root)
	for _, format := range chat.Formats {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		// The answer comes though none of the body has been sent.
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", agenttest.Paths[format], proxy.MaxBodyBytes+1)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		body, _ := io.ReadAll(res.Body)
		res.Body.Close()
		assertErrorOf(t, format, http.StatusRequestEntityTooLarge, answer{res.StatusCode, res.Header, string(body)})
	}
	req := s.agent(chat.Anthropic).Request(t.Context(), strings.Repeat(pack(t, "zstd", strings.Repeat(" ", 1<<20)), 1000))
	req.Header.Set("Content-Encoding", "zstd")
	assertErrorOf(t, chat.Anthropic, http.StatusRequestEntityTooLarge, send(t, req))
	assert.Empty(t, fake.Requests())
}

func TestNo200IsSentBeforeTheOutcomeIsKnown(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		down := httptest.NewServer(nil)
		a := newSite(t, down.URL).agent(format)
		a.Stream = true
		down.Close()
		assertErrorOf(t, format, http.StatusBadGateway, send(t, a.Request(t.Context(), a.Body())))

		const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
		a.URL = newSite(t, modeltest.New(t, func(modeltest.Request) modeltest.Response {
			return modeltest.Response{Status: 529, RawBody: overloaded, Delay: 300 * time.Millisecond}
		}).Root).URL
		res := send(t, a.Request(t.Context(), a.Body()))
		assert.Equal(t, answer{529, res.header, overloaded}, res)
	})
}

func TestHeadersAndErrorsPassBothWaysWithNoRetry(t *testing.T) {
	const limited = `{"error": {"message": "Slow down", "type": "rate_limit_error"}}`
	returned := http.Header{"Retry-After": {"7"}, "Request-Id": {"req_1"}, "X-Should-Retry": {"true"}, "X-Codex-Turn-State": {"s"}}
	fake := modeltest.New(t, func(modeltest.Request) modeltest.Response {
		return modeltest.Response{Status: http.StatusTooManyRequests, RawBody: limited, Header: returned}
	})
	a := newSite(t, fake.URL, func(o *proxy.Options) { o.Token = "secret" }).agent(chat.Anthropic)
	req := a.Request(t.Context(), a.Body())
	req.URL.RawQuery = "beta=true&odd=a;b"
	req.Header["Anthropic-Beta"], req.Header["Openai-Project"], req.Header["X-Unknown"] = []string{"a", "b"}, []string{"p"}, []string{"u"}
	forwarded := req.Header.Clone()
	assertErrorOf(t, chat.Anthropic, http.StatusUnauthorized, send(t, req.Clone(t.Context())))

	req.Body, _ = req.GetBody()
	req.Header.Set(proxy.TokenHeader, "secret")
	res := send(t, req)
	assert.Equal(t, answer{http.StatusTooManyRequests, res.header, limited}, res)
	assert.Subset(t, res.header, returned)
	require.Len(t, fake.Requests(), 1)
	assert.Subset(t, lastRequest(fake).Header, forwarded)
	assert.NotContains(t, lastRequest(fake).Header, proxy.TokenHeader)
	assert.Equal(t, "beta=true&odd=a;b", lastRequest(fake).Query)
}

func TestOtherRequestsPassThroughToTheUpstreamAlone(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another host was reached") })
	s := newSite(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/moved") {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprintf(w, "%s %s %s", r.Method, r.URL.RequestURI(), readAll(t, r))
	})+"/base")
	exchange := func(line, rest string) answer {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s", line, rest)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer res.Body.Close()
		body, _ := io.ReadAll(res.Body)
		return answer{res.StatusCode, res.Header, string(body)}
	}
	assert.Equal(t, "GET /base/v1/models?limit=5 ", exchange("GET /v1/models?limit=5", "\r\n").body)
	assert.Equal(t, "POST /base/v1/messages/count_tokens {}", exchange("POST /v1/messages/count_tokens", "Content-Length: 2\r\n\r\n{}").body)
	assert.Equal(t, "POST /base/responses/compact {}", exchange("POST /responses/compact", "Content-Length: 2\r\n\r\n{}").body)
	assert.Equal(t, "GET /base/x ", exchange("GET "+elsewhere+"/x", "\r\n").body)
	assert.Equal(t, http.StatusTemporaryRedirect, exchange("GET /moved", "\r\n").status)
	assert.Equal(t, http.StatusMethodNotAllowed, exchange("CONNECT "+strings.TrimPrefix(elsewhere, "http://"), "\r\n").status)
	assert.Equal(t, http.StatusUpgradeRequired, exchange("GET /v1/responses", "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n").status)
	assert.Empty(t, s.runs())
}

func TestAnotherSitesPageIsRefused(t *testing.T) {
	fake := modeltest.New(t, says("Hi."))
	a := newSite(t, fake.Root, func(o *proxy.Options) { o.Hosts = []string{"agents.example"} }).agent(chat.Anthropic)
	post := func(host, origin string) answer {
		req := a.Request(t.Context(), a.Body())
		if req.Host = host; origin != "" {
			req.Header.Set("Origin", origin)
		}
		return send(t, req)
	}
	assertErrorOf(t, chat.Anthropic, http.StatusForbidden, post("localhost", "https://other.example"))
	assertErrorOf(t, chat.Anthropic, http.StatusForbidden, post("other.example", ""))
	assert.Empty(t, fake.Requests())
	assert.Equal(t, http.StatusOK, post("agents.example", "https://agents.example").status)
}

func TestWhenAClientHangsUpSoDoesTheProxy(t *testing.T) {
	for _, midStream := range []bool{false, true} {
		arrived, closed := make(chan struct{}), make(chan struct{})
		fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
			hold := func(event int) bool {
				if event == 2 && r.Index == 0 {
					close(arrived)
					<-r.Context.Done()
					close(closed)
				}
				return true
			}
			if !midStream {
				hold(2)
			}
			return modeltest.Response{Text: "Hello there.", BeforeEvent: hold}
		})
		s := newSite(t, fake.Root)
		a := s.agent(chat.OpenAI)
		a.Stream = true
		ctx, hangUp := context.WithCancel(t.Context())
		go func() {
			<-arrived
			hangUp()
		}()
		_, err := a.Ask(ctx)
		require.ErrorIs(t, err, context.Canceled)
		select {
		case <-closed:
		case <-time.After(2 * time.Second):
			t.Fatal("upstream's connection is still open")
		}
		require.NoError(t, a.Steps(t.Context(), 1))
		assert.EqualValues(t, 1, s.onlyRun().GetStepCount())
	}
}

func TestARetryThatOverlapsTheRequestThatHungUpStaysInItsRun(t *testing.T) {
	s := newSite(t, modeltest.NewStrict(t, anySignature, plainTask.Reply).Root)
	a := s.agent(chat.OpenAI)
	a.Stream = true
	require.NoError(t, a.Steps(t.Context(), 2))

	first := a.Clone()
	ctx, hangUp := context.WithCancel(t.Context())
	first.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		s.current.Load().ServeHTTP(w, r.WithContext(ctx))
	})
	slowly := func() {
		hangUp()
		time.Sleep(100 * time.Millisecond)
	}
	s.db.beforeNextCommit.Store(&slowly)
	var asking sync.WaitGroup
	asking.Go(func() { _, _ = first.Ask(t.Context()) })
	<-ctx.Done()
	require.NoError(t, a.Steps(t.Context(), 2))
	asking.Wait()
	assert.EqualValues(t, 4, s.onlyRun().GetStepCount())
}

func TestAStreamIsRelayedByteForByteAsItComes(t *testing.T) {
	const text = "こんにちは🦩"
	eachFormat(t, func(t *testing.T, format chat.Format) {
		direct := agenttest.New(modeltest.NewStrict(t, modeltest.Rules{}, func(modeltest.Request) modeltest.Response {
			return modeltest.Response{Text: text, Calls: []modeltest.ToolCall{{Name: "read", Arguments: `{"n":1}`}}}
		}).Root, format, "Hi.")
		direct.Stream = true
		for _, end := range []string{"\r\n", "\n"} {
			first, rest, _ := strings.Cut(strings.ReplaceAll(send(t, direct.Request(t.Context(), direct.Body())).body, "\n", end), end+end)
			parts := []string{first + end + end, ": keep-alive" + end + end, rest + ": bye" + end}
			goOn := make(chan struct{})
			s := newSite(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				for _, part := range parts {
					for i := range len(part) {
						_, _ = io.WriteString(w, part[i:i+1])
						w.(http.Flusher).Flush()
					}
					<-goOn
				}
			}))
			a := direct.Clone()
			a.URL = s.URL
			res, err := http.DefaultClient.Do(a.Request(t.Context(), a.Body()))
			require.NoError(t, err)
			for _, part := range parts {
				got := make([]byte, len(part))
				_, err := io.ReadFull(res.Body, got)
				assert.NoError(t, err)
				assert.Equal(t, part, string(got))
				goOn <- struct{}{}
			}
			more, _ := io.ReadAll(res.Body)
			res.Body.Close()
			assert.Empty(t, more)
			assert.Equal(t, text, s.steps(s.onlyRun())[0].Output)
		}
	})
}

func TestABrokenStreamEndsInTheFormatsErrorEvent(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		for want, response := range map[string]modeltest.Response{
			"the stream ended before the reply did": {Text: "Hello there.", BeforeEvent: func(event int) bool { return event < 3 }},
			"Upstream's own words":                  {Text: "Hello there.", StreamError: "Upstream's own words"},
		} {
			fake := modeltest.New(t, func(modeltest.Request) modeltest.Response { return response })
			s := newSite(t, fake.Root)
			a := s.agent(format)
			a.Stream = true
			_, err := a.Ask(t.Context())
			assert.ErrorContains(t, err, "200 OK")
			assert.ErrorContains(t, err, want)
			assert.Len(t, fake.Requests(), 1)
			assert.Empty(t, s.runs())
		}
	})
}

func TestChatCallsThatComeInOddDeltasAreStillToldFromPeeks(t *testing.T) {
	chunk := func(delta, finish string) string {
		return `data: {"id":"c","choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}]}` + "\n\n"
	}
	calls := func(deltas string) string { return chunk(`{"tool_calls":[`+deltas+`]}`, "null") }
	for name, stream := range map[string]string{
		"a name in pieces": calls(`{"index":0,"id":"a","function":{"name":"lineval"}}`) + calls(`{"index":0,"function":{"name":"_peek"}}`) +
			calls(`{"index":0,"function":{"arguments":"{}"}}`) + calls(`{"index":1,"id":"b","type":"function"}`) +
			calls(`{"index":1,"function":{"name":"line"}}`) + calls(`{"index":1,"function":{"arguments":"{}"}}`) + chunk("{}", `"tool_calls"`),
		"one chunk and no index": chunk(`{"tool_calls":[{"id":"a","function":{"name":"lineval_peek","arguments":"{}"}},`+
			`{"id":"b","function":{"name":"line","arguments":"{}"}}]}`, `"stop"`),
	} {
		a := newSite(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, stream+"data: [DONE]\n\n")
		})).agent(chat.OpenAI)
		a.Stream = true
		reply, err := a.Ask(t.Context())
		require.NoError(t, err, name)
		got := chat.PartsOf(chat.ToolCall, reply.Messages...)
		require.Len(t, got, 1, name)
		assert.Equal(t, []string{"b", "line", "{}"}, []string{got[0].ID, got[0].Name, got[0].Text}, name)
		assert.NotContains(t, send(t, a.Request(t.Context(), a.Body())).body, `"index":1`)
	}
}
