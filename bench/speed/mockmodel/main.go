// Command mockmodel is the benchmark's OpenAI-compatible server. It prints its
// address, and serves until its standard input closes.
//
// It answers whole and at once under /v1, whole after a second under /slow, with
// an event for each token under /stream, and with a tool call under /tools. POST /stats
// returns the figures since the last time, and starts the replies from the first again.
package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

type stats struct{ Calls, RequestBytes, MostAtOnce int }

type server struct {
	replies []string
	mu      sync.Mutex
	stats   stats
	atOnce  int
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	s := &server{replies: makeReplies()}
	http.HandleFunc("POST /v1/chat/completions", s.answerAfter(0, writeWhole))
	http.HandleFunc("POST /slow/chat/completions", s.answerAfter(time.Second, writeWhole))
	http.HandleFunc("POST /stream/chat/completions", s.answerAfter(0, writeEvents))
	http.HandleFunc("POST /tools/chat/completions", s.answerAfter(0, writeCall))
	http.HandleFunc("POST /stats", s.report)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	fmt.Printf("http://%s\n", listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (s *server) answerAfter(delay time.Duration, write func(w http.ResponseWriter, head, text, usage string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		s.mu.Lock()
		number := s.stats.Calls
		s.atOnce++
		s.stats = stats{number + 1, s.stats.RequestBytes + int(size), max(s.stats.MostAtOnce, s.atOnce)}
		s.mu.Unlock()
		time.Sleep(delay)
		s.mu.Lock()
		s.atOnce--
		s.mu.Unlock()
		write(w, fmt.Sprintf(`"id":"chatcmpl-%d","created":1700000000,"model":"instant"`, number), s.replies[number%len(s.replies)],
			fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`,
				size/bytesPerToken, replySize/bytesPerToken, size/bytesPerToken+replySize/bytesPerToken))
	}
}

// The replies are ASCII, so %q writes them as JSON.
func writeWhole(w http.ResponseWriter, head, text, usage string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],"usage":%s}`,
		head, text, usage)
}

// writeCall says the start of the text, and gives the rest to the tool.
func writeCall(w http.ResponseWriter, head, text, usage string) {
	const said = 100
	w.Header().Set("Content-Type", "application/json")
	call := fmt.Sprintf(`{"id":"call_%08x","type":"function","function":{"name":"echo","arguments":%q}}`,
		crc32.ChecksumIEEE([]byte(text)), fmt.Sprintf(`{"text":%q}`, text[said:]))
	fmt.Fprintf(w, `{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":%q,"tool_calls":[%s]},"finish_reason":"tool_calls"}],"usage":%s}`,
		head, text[:said], call, usage)
}

func writeEvents(w http.ResponseWriter, head, text, usage string) {
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(format string, args ...any) {
		fmt.Fprintf(w, `data: {%s,"object":"chat.completion.chunk",%s}`+"\n\n", head, fmt.Sprintf(format, args...))
		_ = http.NewResponseController(w).Flush()
	}
	event(`"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]`)
	for token := range slices.Chunk([]byte(text), bytesPerToken) {
		event(`"choices":[{"index":0,"delta":{"content":%q},"finish_reason":null}]`, token)
	}
	event(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]`)
	event(`"choices":[],"usage":%s`, usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (s *server) report(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(s.stats)
	s.stats = stats{}
}
