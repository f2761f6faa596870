package model

import (
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Request is one call.
type Request struct {
	// Model has the settings. Its system and prompt templates are the caller's to fill.
	Model *pb.ModelEval
	// Messages in the provider's format (Info.Format) are sent as they are, and others converted.
	Messages []chat.Message
	Tools    []chat.Tool
	// ToolChoice is "" or "auto", "none", "required", or the name of the tool to call.
	ToolChoice string
	// OnDelta, if set, gets the reply as it comes, on the caller's goroutine. It must not block.
	OnDelta func(Delta)
}

// Delta is the next piece of a reply. It is a preview: text within <think> tags is still
// Text here, and when Attempt changes, the pieces before it are void.
type Delta struct {
	Text, Reasoning string
	Attempt         int
}

// TextRequest returns the call for a prompt of plain texts.
func TextRequest(model *pb.ModelEval, messages []*pb.ChatMessage) Request {
	request := Request{Model: model, Messages: make([]chat.Message, len(messages))}
	for i, message := range messages {
		request.Messages[i] = chat.NewText(chat.Role(message.GetRole()), message.GetContent())
	}
	return request
}

// IsPlainText reports whether a message was made in code, of one text.
func IsPlainText(m chat.Message) bool {
	return m.Raw == "" && len(m.Parts) == 1 && m.Parts[0].Kind == chat.Text
}

// texts yields what every provider reads of the messages: their texts, and their calls' arguments.
func (r Request) texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, message := range r.Messages {
			for part := range message.All() {
				if (part.Kind == chat.Text || part.Kind == chat.ToolCall) && !yield(part.Text) {
					return
				}
			}
		}
	}
}

// namesTool reports whether ToolChoice is a tool's name.
func (r Request) namesTool() bool {
	return !slices.Contains([]string{"", "auto", "none", "required"}, r.ToolChoice)
}

func (r Request) checkTools() error {
	for _, tool := range r.Tools {
		if tool.Parameters != "" && !json.Valid([]byte(tool.Parameters)) {
			return fault.Field("tools", "the parameters of %.100q aren't JSON", tool.Name)
		}
	}
	if r.namesTool() && !slices.ContainsFunc(r.Tools, func(tool chat.Tool) bool { return tool.Name == r.ToolChoice }) {
		return fault.Field("tool_choice", "must be auto, none, required or the name of a tool, and is %.100q", r.ToolChoice)
	}
	return nil
}

// CheckSettings is the part of Check that needs no configuration.
func CheckSettings(model *pb.ModelEval) error {
	switch temperature := model.GetTemperature(); {
	case strings.TrimSpace(model.GetName()) == "":
		return fault.Field("name", "is required: the model's name at its provider")
	case temperature < 0 || math.IsNaN(temperature) || math.IsInf(temperature, 0):
		return fault.Field("temperature", "must be a number, 0 or more")
	case model.GetMaxOutputTokens() < 0:
		return fault.Field("max_output_tokens", "must be 0 or more")
	}
	for _, name := range extraNames(model) {
		if why := reserved(model, name); why != "" {
			return fault.Field("extra_body."+name, "can't be set here: %s", why)
		}
	}
	return nil
}

func extraNames(model *pb.ModelEval) []string {
	if model.GetExtraBody() == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(model.GetExtraBody().GetFields()))
}

const madeByContext = "the context strategy makes the messages; use system and prompt"

// reserved says why extra_body can't have a field. Some servers ignore letter case.
func reserved(model *pb.ModelEval, name string) string {
	is := func(field string) bool { return strings.EqualFold(name, field) }
	switch {
	case is("model"):
		return "use name"
	case is("messages"):
		return madeByContext
	case is("stream"), is("stream_options"):
		return "use the provider's stream setting in the configuration"
	case is("temperature") && model.Temperature != nil, is("seed") && model.Seed != nil:
		return name + " is already set beside extra_body"
	case (is(maxTokens) || is(maxCompletionTokens)) && model.GetMaxOutputTokens() > 0:
		return "max_output_tokens is already set beside extra_body"
	}
	return ""
}

// patches are the fields to set in a request's JSON, in order.
type patches struct {
	paths  []string
	values [][]byte
	err    error
}

func (p *patches) setRaw(path string, value []byte) {
	p.paths, p.values = append(p.paths, path), append(p.values, value)
}

func (p *patches) set(path string, value any) {
	data, err := json.Marshal(value)
	if err != nil {
		p.err = fault.Field("extra_body."+path, "%w", err)
	}
	p.setRaw(path, data)
}

// setShared sets what all formats write alike. The tools of extra_body, such as a
// provider's own, join the request's; its other fields replace those set before.
func (p *patches) setShared(format chat.Format, r Request) {
	if r.Model.Temperature != nil {
		p.set("temperature", r.Model.GetTemperature())
	}
	for _, name := range extraNames(r.Model) {
		p.set(gjson.Escape(name), r.Model.GetExtraBody().GetFields()[name].AsInterface())
	}
	if len(r.Tools) == 0 {
		return
	}
	var tools []string
	for _, tool := range r.Tools {
		tools = append(tools, format.WriteTool(tool))
	}
	p.setRaw("tools", []byte("["+strings.Join(tools, ",")+"]"))
	for _, own := range r.Model.GetExtraBody().GetFields()["tools"].GetListValue().AsSlice() {
		p.set("tools.-1", own)
	}
}

func (p *patches) apply(body []byte) (_ []byte, err error) {
	for i, path := range p.paths {
		if body, err = sjson.SetRawBytesOptions(body, path, p.values[i], &sjson.Options{Optimistic: true}); err != nil {
			return nil, fault.Field("extra_body."+path, "%w", err)
		}
	}
	return body, p.err
}
