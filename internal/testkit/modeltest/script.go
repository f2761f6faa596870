package modeltest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Request is what the server received.
type Request struct {
	// Format is one of wirecheck's names.
	Format string
	Model  string
	Stream bool
	// Messages has the role and text of each message, system prompts and tool results included.
	Messages []*pb.ChatMessage
	// Tools are the names of those offered, and Results all the tool results, oldest first.
	Tools   []string
	Results []ToolResult
	// Raw is the body as it came, and Body the same, decoded.
	Raw    []byte
	Body   map[string]any
	Header http.Header
	Query  string
	// Index counts requests from 0, with retries and without refusals.
	Index int
	// Context ends when the caller hangs up or the test ends.
	Context context.Context

	blocks []block
	prompt prompt // set by a strict server
}

// ToolResult is the text that answers a call.
type ToolResult struct{ CallID, Text string }

// ToolCall is a call in a reply. ID defaults to one that is unique, and Arguments to "{}".
type ToolCall struct{ ID, Name, Arguments string }

// Response is what the server does with a request.
type Response struct {
	Text string
	// Reasoning goes out as reasoning_content, as a reasoning item, or as signed thinking.
	Reasoning string
	Calls     []ToolCall
	// ID is in the ids of a Responses reply's items. Default: the request's index.
	ID string
	// Truncated ends the reply as if it had run out of output tokens.
	Truncated bool
	// Status defaults to 200. With an error status, Text is the error's message.
	Status int
	Header http.Header
	// RawBody, if set, is the whole body.
	RawBody string
	// InputTokens and OutputTokens, if either is set, are the reply's usage.
	InputTokens, OutputTokens int
	// Reset breaks the connection, and Hang never answers.
	Reset, Hang bool
	Delay       time.Duration

	// Unstreamed answers a streamed request with plain JSON.
	Unstreamed bool
	// StreamError is the message of an error event that ends the stream halfway.
	StreamError string
	// BeforeEvent is called before each event of a stream, and may block. False ends the
	// stream there.
	BeforeEvent func(index int) bool
}

// HoldAt answers as answer does, but holds the request of one index until it is
// given up or released.
func HoldAt(index int, answer func(Request) Response) (reply func(Request) Response, held, release chan struct{}) {
	held, release = make(chan struct{}), make(chan struct{})
	return func(req Request) Response {
		if req.Index == index {
			close(held)
			select {
			case <-release:
			case <-req.Context.Done():
			}
		}
		return answer(req)
	}, held, release
}

func readRequest(r *http.Request, name string, f format) (request *Request, err error) {
	request = &Request{Format: name, Header: r.Header, Query: r.URL.RawQuery, Context: r.Context()}
	if request.Raw, err = io.ReadAll(r.Body); err != nil {
		return request, err
	}
	if err := json.Unmarshal(request.Raw, &request.Body); err != nil {
		return request, err
	}
	request.Model, request.Stream = str(request.Body, "model"), request.Body["stream"] == true
	f.read(request)
	return request, nil
}

func (r *Request) addMessage(role string, content any) {
	r.Messages = append(r.Messages, &pb.ChatMessage{Role: role, Content: textOf(content)})
}

func (r *Request) addResult(callID string, content any) {
	r.Results = append(r.Results, ToolResult{callID, textOf(content)})
	r.addMessage("tool", content)
}

// field returns one field of the body, as JSON.
func (r *Request) field(name string) []byte { return marshal(r.Body[name]) }

// textOf joins the text of a string or a list of parts.
func textOf(content any) string {
	var texts []string
	for _, part := range partsOf(content) {
		if text, ok := part["text"].(string); ok {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// partsOf reads a string as one text part.
func partsOf(content any) []object {
	if text, ok := content.(string); ok {
		return []object{{"type": "text", "text": text}}
	}
	return objects(content)
}

func objects(value any) (found []object) {
	list, _ := value.([]any)
	for _, element := range list {
		fields, _ := element.(object)
		found = append(found, fields)
	}
	return found
}

// at follows a path of keys, and returns nil if one is missing.
func at(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	return value
}

func str(value any, path ...string) string {
	text, _ := at(value, path...).(string)
	return text
}

// marshal sorts keys, so equal values give equal bytes.
func marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // every value here came from JSON, or is made of plain types
	}
	return data
}
