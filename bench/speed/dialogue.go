//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	engine "github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/text/tokens"
)

const (
	// The peers know this model's window, which holds every history here.
	proxiedModel = "gpt-4.1"
	nameHeader   = "X-Dialogue"
)

var counter, _ = tokens.Get(tokens.Default) // The default always exists.

// dialogue plays both ends of a logged conversation in OpenAI Chat, with a proxy between them.
type dialogue struct {
	agentLog
	// name tells apart those that run at once.
	name     string
	streamed bool
	// midStream, if set, is called after a stream's first event.
	midStream func()

	// mu guards the rest, which the provider uses.
	mu    sync.Mutex
	reply chat.Message
	// prompts are what the provider was sent, and read has their messages by their JSON.
	prompts []conversation.Prompt
	read    map[string]countedMessage
	// thought is how long the provider took over the last.
	thought time.Duration
}

type countedMessage struct {
	chat.Message
	tokens int
}

// provider answers each dialogue with its log's next reply, and reports usage as one with a prefix cache does.
type provider struct {
	*httptest.Server
	dialogues sync.Map
}

func newProvider() *provider {
	p := &provider{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if d, known := p.dialogues.Load(r.Header.Get(nameHeader)); known && r.Method == http.MethodPost {
			d.(*dialogue).answer(w, string(body))
		}
	}))
	return p
}

// ask sends the messages before a reply. It returns how long the reply's first byte took, less the provider's own time.
func (p *provider) ask(url string, d *dialogue, at int) (delay time.Duration, err error) {
	d.mu.Lock()
	d.reply = d.Messages[at]
	asked := len(d.prompts)
	d.mu.Unlock()
	p.dialogues.Store(d.name, d)
	req, err := http.NewRequest(http.MethodPost, url+"/v1/chat/completions", bytes.NewReader(d.body(at)))
	if err != nil {
		return 0, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + madeUpKey}, nameHeader: {d.name}}
	began := time.Now()
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	reply := bufio.NewReader(res.Body)
	_, _ = reply.Peek(1)
	delay = time.Since(began)
	text, err := io.ReadAll(reply)
	d.mu.Lock()
	defer d.mu.Unlock()
	if notice := res.Header.Get(engine.NoticeHeader); notice != "" {
		err = errors.New(notice)
	}
	if err == nil && (res.StatusCode != http.StatusOK || len(d.prompts) != asked+1 || !bytes.Contains(text, []byte(`"prompt_tokens"`))) {
		err = fmt.Errorf("%s, after %d calls upstream: %.300s", res.Status, len(d.prompts)-asked, text)
	}
	return delay - d.thought, err
}

func (d *dialogue) body(at int) []byte {
	options := ""
	if d.streamed {
		options = `"stream":true,"stream_options":{"include_usage":true},`
	}
	return fmt.Appendf(nil, `{"model":%q,%s"tools":[%s],"messages":%s}`, proxiedModel, options, strings.Join(d.Tools, ","), chat.OpenAI.Write(d.Messages[:at]))
}

// changedPrefix reports whether the last prompt was more than the one before with messages added.
func (d *dialogue) changedPrefix() bool {
	before, last := d.prompts[len(d.prompts)-2], d.prompts[len(d.prompts)-1]
	return last.Cached(before) < before.Tokens
}

func (d *dialogue) answer(w http.ResponseWriter, body string) {
	began := time.Now()
	d.mu.Lock()
	prompt, cached, reply := d.readPrompt(body), 0, d.reply
	if len(d.prompts) > 0 {
		cached = prompt.Cached(d.prompts[len(d.prompts)-1])
	}
	output := reply.Tokens(counter)
	d.prompts, d.thought = append(d.prompts, prompt), time.Since(began)
	d.mu.Unlock()

	head, finish := fmt.Sprintf(`"id":"chatcmpl-%d","created":1700000000,"model":%q`, began.UnixNano(), proxiedModel), "stop"
	usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		prompt.Tokens, output, prompt.Tokens+output, cached)
	calls := chat.PartsOf(chat.ToolCall, reply)
	if len(calls) > 0 {
		finish = "tool_calls"
	}
	if !d.streamed {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{%s,"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":%q}],"usage":%s}`, head, reply.Raw, finish, usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(fields string) {
		fmt.Fprintf(w, `data: {%s,"object":"chat.completion.chunk",%s}`+"\n\n", head, fields)
		_ = http.NewResponseController(w).Flush()
	}
	delta := func(format string, args ...any) {
		event(`"choices":[{"index":0,"delta":` + fmt.Sprintf(format, args...) + `,"finish_reason":null}]`)
	}
	if delta(`{"role":"assistant","content":""}`); d.midStream != nil {
		d.midStream()
	}
	for token := range slices.Chunk([]rune(reply.Text()), bytesPerToken) {
		delta(`{"content":%s}`, quote(string(token)))
	}
	for i, call := range calls {
		delta(`{"tool_calls":[{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]}`, i, quote(call.ID), quote(call.Name))
		for token := range slices.Chunk([]rune(call.Text), bytesPerToken) {
			delta(`{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}`, i, quote(string(token)))
		}
	}
	event(`"choices":[{"index":0,"delta":{},"finish_reason":"` + finish + `"}]`)
	event(`"choices":[],"usage":` + usage)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

const bytesPerToken = 4

func (d *dialogue) readPrompt(body string) (prompt conversation.Prompt) {
	if d.read == nil {
		d.read = map[string]countedMessage{}
	}
	for _, tool := range gjson.Get(body, "tools").ForEach {
		prompt.Tokens += chat.OpenAI.CountJSON(counter, tool.Raw)
	}
	for _, raw := range gjson.Get(body, "messages").ForEach {
		m, known := d.read[raw.Raw]
		if !known {
			if read, err := chat.OpenAI.ReadEach([]string{normalized(raw.Raw)}); err == nil {
				m = countedMessage{read[0], read[0].Tokens(counter)}
			}
			d.read[strings.Clone(raw.Raw)] = m
		}
		prompt.Messages, prompt.Counts, prompt.Tokens = append(prompt.Messages, m.Message), append(prompt.Counts, m.tokens), prompt.Tokens+m.tokens
	}
	return prompt
}

// normalized undoes what a cache doesn't see: spacing, escapes, the order of keys and a null content.
func normalized(message string) string {
	if gjson.Get(message, "content").Type == gjson.Null {
		message, _ = sjson.Delete(message, "content")
	}
	var value any
	_ = json.Unmarshal([]byte(message), &value) // What isn't JSON becomes null, which is no message.
	data, _ := json.Marshal(value)
	return string(data)
}

func quote(text string) []byte { return gjson.AppendJSONString(nil, text) }
