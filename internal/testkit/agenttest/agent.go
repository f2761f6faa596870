package agenttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model/wire"
	"github.com/lineval/lineval/internal/testkit/modeltest"
)

// Paths has each format's route.
var Paths = map[chat.Format]string{chat.OpenAI: "/v1/chat/completions", chat.Responses: "/v1/responses", chat.Anthropic: "/v1/messages"}

// Agent sends its whole history at each turn, and answers each call with Output.
type Agent struct {
	// URL has no path.
	URL string
	// Key defaults to the fake model's.
	Key    string
	Format chat.Format
	Stream bool
	System string
	Tools  []string
	// Messages has the JSON of each message but the system's.
	Messages []string
	// Marks puts Anthropic's cache breakpoints on the newest two messages, as Claude Code does.
	Marks bool
	// Fields are added to each request, as JSON by name.
	Fields map[string]string

	// Header and Reply are of the last reply. Reply is its JSON, joined from its events if it was streamed.
	Header http.Header
	Reply  string
}

// New returns an agent that has been given a request.
func New(url string, format chat.Format, request string) *Agent {
	a := &Agent{URL: url, Format: format, System: "You are a careful agent.", Tools: []string{"read"}}
	a.Add(chat.NewText(chat.User, request))
	return a
}

// Clone returns an agent that can go on in another way.
func (a *Agent) Clone() *Agent {
	clone := *a
	clone.Messages = slices.Clone(a.Messages)
	return &clone
}

// Add appends messages in the agent's format.
func (a *Agent) Add(messages ...chat.Message) {
	for _, m := range a.Format.Convert(messages) {
		a.Messages = append(a.Messages, m.Raw)
	}
}

// Body returns the next request.
func (a *Agent) Body() string {
	messages, list := slices.Clone(a.Messages), "messages"
	body := fmt.Sprintf(`{"model":"m","stream":%t`, a.Stream)
	switch a.Format {
	case chat.Anthropic:
		body += `,"max_tokens":1000,"system":` + quote(a.System)
		for i := max(len(messages)-2, 0); a.Marks && i < len(messages); i++ {
			last := gjson.Get(messages[i], "content.#").Int() - 1
			messages[i], _ = sjson.SetRaw(messages[i], fmt.Sprintf("content.%d.cache_control", last), `{"type":"ephemeral","ttl":"1h"}`)
		}
	case chat.Responses:
		body, list = body+`,"store":false,"instructions":`+quote(a.System), "input"
	default:
		if messages = slices.Insert(messages, 0, `{"role":"system","content":`+quote(a.System)+`}`); a.Stream {
			body += `,"stream_options":{"include_usage":true}`
		}
	}
	var tools []string
	for _, name := range a.Tools {
		tools = append(tools, a.Format.WriteTool(chat.Tool{Name: name, Description: "Reads a file."}))
	}
	if len(tools) > 0 {
		body += `,"tools":[` + strings.Join(tools, ",") + `]`
	}
	for name, value := range a.Fields {
		body += "," + quote(name) + ":" + value
	}
	return body + `,"` + list + `":[` + strings.Join(messages, ",") + `]}`
}

// Request returns a request with a body, and the headers that every provider needs.
func (a *Agent) Request(ctx context.Context, body string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+Paths[a.Format], strings.NewReader(body)) // The URL is a test's own.
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+cmp.Or(a.Key, modeltest.Key))
	if a.Format == chat.Anthropic {
		req.Header.Set("Anthropic-Version", "2023-06-01")
		req.Header.Set("X-Api-Key", cmp.Or(a.Key, modeltest.Key))
	}
	return req
}

// Ask sends the history, and changes nothing of it.
func (a *Agent) Ask(ctx context.Context) (wire.Reply, error) {
	res, err := http.DefaultClient.Do(a.Request(ctx, a.Body()))
	if err != nil {
		return wire.Reply{}, err
	}
	defer res.Body.Close()
	if a.Header = res.Header; strings.HasPrefix(res.Header.Get("Content-Type"), "text/event-stream") {
		assembler := wire.NewAssembler(a.Format)
		for event, err := range wire.Events(res.Body) {
			if err != nil {
				return wire.Reply{}, err
			}
			assembler.Add(event.Data)
		}
		a.Reply, err = assembler.Body()
	} else {
		var body []byte
		body, err = io.ReadAll(res.Body)
		a.Reply = string(body)
	}
	if failure := wire.ErrorIn(a.Reply); err != nil || failure != "" || res.StatusCode != http.StatusOK {
		return wire.Reply{}, cmp.Or(err, fmt.Errorf("%s: %s", res.Status, a.Reply))
	}
	return wire.Read(a.Format, a.Reply)
}

// Step asks, and adds the reply and its calls' results. It reports whether there were none.
func (a *Agent) Step(ctx context.Context) (done bool, err error) {
	reply, err := a.Ask(ctx)
	if err != nil {
		return false, err
	}
	var results []chat.Message
	for _, call := range chat.PartsOf(chat.ToolCall, reply.Messages...) {
		if !slices.Contains(a.Tools, call.Name) {
			return false, errors.New("the agent has no tool " + call.Name)
		}
		results = append(results, chat.NewResult(call.ID, Output(int(gjson.Get(call.Text, "n").Int())), false))
	}
	a.Add(reply.Messages...)
	a.Add(results...)
	return len(results) == 0, nil
}

// Steps takes at most so many steps.
func (a *Agent) Steps(ctx context.Context, most int) error {
	for range most {
		if done, err := a.Step(ctx); done || err != nil {
			return err
		}
	}
	return nil
}
