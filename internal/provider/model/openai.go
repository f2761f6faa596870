package model

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model/wire"
)

// chatRequest returns go-openai's request, and the fields that its type can't carry. It drops
// a temperature of 0 and a message's unknown fields, and checks max_tokens and tools by
// the model's name, though only the endpoint knows what it takes.
func (c *call) chatRequest() (request openai.ChatCompletionRequest, extra patches) {
	model := c.request.Model
	request.Model = model.GetName()
	if model.Seed != nil {
		request.Seed = new(int(model.GetSeed()))
	}
	if limit := int(model.GetMaxOutputTokens()); c.dialect.completionTokens {
		request.MaxCompletionTokens = limit
	} else if limit > 0 {
		extra.set(maxTokens, limit)
	}
	if c.request.namesTool() {
		extra.set("tool_choice", openai.ToolChoice{Type: openai.ToolTypeFunction, Function: openai.ToolFunction{Name: c.request.ToolChoice}})
	} else if c.request.ToolChoice != "" && len(c.request.Tools) > 0 {
		extra.set("tool_choice", c.request.ToolChoice)
	}
	extra.setShared(chat.OpenAI, c.request)
	request.Messages = make([]openai.ChatCompletionMessage, 0, len(c.request.Messages))
	for _, m := range c.request.Messages {
		if !IsPlainText(m) || m.Parts[0].Text == "" {
			request.Messages = nil
			extra.setRaw("messages", chat.OpenAI.Write(c.request.Messages))
			break
		}
		request.Messages = append(request.Messages, openai.ChatCompletionMessage{Role: string(m.Role), Content: m.Parts[0].Text})
	}
	return request, extra
}

func (a *attempt) sendChat() error {
	request, extra := a.chatRequest()
	doer := &chatDoer{attempt: a, extra: extra}
	err := doer.complete(request)
	if errors.Is(err, openai.ErrChatCompletionInvalidModel) {
		// go-openai knows the name as one of OpenAI's old completion models, but here it may be any.
		doer.extra.set("model", request.Model)
		request.Model = ""
		err = doer.complete(request)
	}
	if errors.Is(err, errReadWhole) {
		return nil
	}
	return err
}

// chatDoer is go-openai's HTTP client for one attempt.
type chatDoer struct {
	*attempt
	extra patches
	tail  tail
}

// errReadWhole stops go-openai from decoding a reply that the attempt already has, into
// types that would drop its unknown fields.
var errReadWhole = errors.New("the reply was read whole")

func (d *chatDoer) complete(request openai.ChatCompletionRequest) error {
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = d.base.String(), d
	config.EmptyMessagesLimit = math.MaxUint // comments keep a long call alive
	client := openai.NewClientWithConfig(config)
	if d.dialect.unstreamed {
		_, err := client.CreateChatCompletion(d.ctx, request)
		return err
	}
	request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	stream, err := client.CreateChatCompletionStream(d.ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	return d.assemble(func(yield func(string, error) bool) {
		for {
			data, err := stream.RecvRaw()
			event := string(data)
			if event == "" {
				// go-openai returns neither the last event nor an error event as it came.
				if ending := d.tail.ending(); err != nil || ending != wire.ChatEnd {
					event = ending
				}
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	})
}

// Do implements openai.HTTPDoer.
func (d *chatDoer) Do(request *http.Request) (*http.Response, error) {
	if len(d.extra.paths) > 0 {
		body := make([]byte, request.ContentLength)
		if _, err := io.ReadFull(request.Body, body); err != nil {
			return nil, err
		}
		var err error
		if request, err = d.newRequest(body, &d.extra); err != nil {
			return nil, err
		}
	}
	events, err := d.roundTrip(request)
	if err == nil && events != nil && d.dialect.unstreamed {
		err, events = d.assembleEvents(events), nil
	}
	if err != nil {
		return nil, err
	}
	if events == nil {
		return nil, errReadWhole
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.TeeReader(events, &d.tail))}, nil
}

// tail keeps the last bytes of a stream.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 2 << 10
	if len(*t) > 2*kept {
		*t = append((*t)[:0], (*t)[len(*t)-kept:]...)
	}
	*t = append(*t, data...)
	return len(data), nil
}

// ending returns the data of the first event that is an error or ends the stream, or "".
func (t tail) ending() string {
	for line := range bytes.Lines(t) {
		field, value, _ := strings.Cut(string(line), ":")
		switch value = strings.TrimSpace(value); {
		case field == "error": // older llama.cpp
			return `{"error":` + value + `}`
		case field == "data" && (value == wire.ChatEnd || wire.ErrorIn(value) != ""):
			return value
		}
	}
	return ""
}
