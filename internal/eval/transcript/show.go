package transcript

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Say returns a message of one text. Providers refuse a blank one, so a marker stands for that.
func Say(role chat.Role, text string) chat.Message {
	if strings.TrimSpace(text) == "" {
		text = chat.Empty
	}
	return chat.NewText(role, text)
}

// ShowCalls returns calls as replies give them.
func ShowCalls(calls []Call) []*pb.ToolCall {
	var shown []*pb.ToolCall
	for _, call := range calls {
		one := ShowCall(call.Part)
		if result := call.Result; result != nil {
			one.Result = &pb.ToolResult{
				CallId: one.GetId(), Text: valid(chat.JoinText(result.Parts)), IsError: result.IsError, Media: showMedia(result.Parts), Duration: call.Duration,
			}
		}
		shown = append(shown, one)
	}
	return shown
}

// ShowCall returns a call without its result.
func ShowCall(call chat.Part) *pb.ToolCall {
	return &pb.ToolCall{Id: valid(call.ID), Name: valid(call.Name), Arguments: valid(call.Text)}
}

// Show returns messages in the same shape whatever their format: each reply is
// one message, and so is each result.
func Show(messages []chat.Message) []*pb.ChatMessage {
	var shown []*pb.ChatMessage
	for i, m := range messages {
		results := chat.PartsOf(chat.ToolResult, m)
		for _, p := range results {
			shown = append(shown, &pb.ChatMessage{
				Role: string(chat.ToolRole), Content: valid(chat.JoinText(p.Parts)), ToolCallId: valid(p.ID), IsError: p.IsError, Media: showMedia(p.Parts),
			})
		}
		if len(results) > 0 && len(results) == len(m.Parts) {
			continue
		}
		if m.Role != chat.Assistant || chat.StartsReply(messages, i) {
			shown = append(shown, &pb.ChatMessage{Role: string(m.Role)})
		}
		last := shown[len(shown)-1]
		if text := valid(m.Text()); last.GetContent() != "" && text != "" {
			last.Content += "\n" + text
		} else {
			last.Content += text
		}
		last.Media = append(last.Media, showMedia(m.Parts)...)
		for _, call := range chat.PartsOf(chat.ToolCall, m) {
			last.ToolCalls = append(last.ToolCalls, ShowCall(call))
		}
	}
	return shown
}

func showMedia(parts []chat.Part) []*pb.Media {
	var media []*pb.Media
	for _, p := range parts {
		if p.Kind == chat.Media {
			// Data that isn't base64 is left out.
			data, _ := base64.StdEncoding.DecodeString(p.File.Data)
			media = append(media, &pb.Media{MimeType: valid(p.File.Type), Data: data, Url: valid(p.File.URL)})
		}
	}
	return media
}

// ShowTools reads definitions in any format.
func ShowTools(definitions []string) []*pb.ToolDefinition {
	tools := make([]*pb.ToolDefinition, len(definitions))
	for i, raw := range definitions {
		tool := ReadTool(raw)
		tools[i] = &pb.ToolDefinition{Name: valid(tool.Name), Description: valid(tool.Description), Parameters: tool.Parameters}
	}
	return tools
}

// ReadTool reads a definition in any format. A provider's own tool is named by its type.
func ReadTool(definition string) chat.Tool {
	tool := gjson.Parse(definition)
	if inner := tool.Get("function"); inner.IsObject() {
		tool = inner
	}
	return chat.Tool{
		Name: cmp.Or(tool.Get("name").Str, tool.Get("type").Str), Description: tool.Get("description").Str,
		Parameters: cmp.Or(tool.Get("parameters").Raw, tool.Get("input_schema").Raw),
	}
}

// Text writes messages for a person or a judge to read, each under its role.
func Text(messages []*pb.ChatMessage) string {
	var text strings.Builder
	for i, m := range messages {
		if i > 0 {
			text.WriteString("\n")
		}
		text.WriteString("[" + m.GetRole())
		if m.GetIsError() {
			text.WriteString(", failed")
		}
		text.WriteString("]")
		if m.GetContent() != "" {
			text.WriteString("\n" + m.GetContent())
		}
		for _, media := range m.GetMedia() {
			fmt.Fprintf(&text, "\n[%s]", cmp.Or(media.GetMimeType(), "media"))
		}
		for _, call := range m.GetToolCalls() {
			fmt.Fprintf(&text, "\n%s(%s)", call.GetName(), call.GetArguments())
		}
	}
	return text.String()
}

// valid mends what an escape in JSON can leave, since protobuf takes only UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
