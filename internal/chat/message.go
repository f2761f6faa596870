// Package chat is the one model of a conversation, with a codec for each wire
// format: OpenAI Chat, OpenAI Responses and Anthropic Messages.
//
// A message keeps the JSON that it was read from, and a change patches that
// JSON. So what isn't changed goes out as it came: key order, long integers,
// signatures and unknown fields.
package chat

import (
	"iter"
	"strings"
)

// Role says who a message is from.
type Role string

// The roles.
const (
	// System also stands for "developer", and for a Responses item that is
	// neither the model's nor an answer to it, such as a compaction.
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	// ToolRole is for a message that holds only results. Anthropic has none: its
	// results are parts of the user's messages.
	ToolRole Role = "tool"
)

// Message is one element of a wire format's list. In Responses, one reply is
// several of them: its reasoning, its text and each of its calls.
type Message struct {
	Role  Role
	Parts []Part
	// Raw is the JSON object as Format has it. Both are empty in a message that
	// is made in code, until [Format.Convert] writes it.
	Raw    string
	Format Format

	// fields are the JSON values that take tokens but belong to no part.
	fields []string
}

// Kind says what a part is.
type Kind uint8

// The kinds.
const (
	Text Kind = iota
	ToolCall
	ToolResult
	// Reasoning is signed or encrypted thinking, which an edit before it voids.
	// Reasoning that must stay with its call, as DeepSeek's and Gemini's does,
	// is no part: it is a field of its message.
	Reasoning
	Media
	// Unknown is any other block. It is counted as its JSON, and never changed.
	Unknown
)

// Part is one piece of a message.
type Part struct {
	Kind Kind
	// Text is the text, a call's arguments, or what can be read of reasoning.
	Text string
	// ID pairs a call with its result, and Name is a call's tool.
	ID, Name string
	// IsError and Parts are a result's.
	IsError bool
	Parts   []Part
	// File is set for media.
	File *File

	// raw is the part's JSON, unless that is counted among the message's fields.
	raw string
	// path is where the part is in the message's JSON. For a result, it is where
	// its content is.
	path string
}

// NewText returns a message of one text.
func NewText(role Role, text string) Message {
	return Message{Role: role, Parts: []Part{{Kind: Text, Text: text}}}
}

// NewResult returns the message that answers a call with a text.
func NewResult(callID, text string, isError bool) Message {
	result := Part{Kind: ToolResult, ID: callID, IsError: isError, Parts: []Part{{Kind: Text, Text: text}}}
	return Message{Role: ToolRole, Parts: []Part{result}}
}

// Text joins the message's own texts, leaving out its results and reasoning.
func (m Message) Text() string { return JoinText(m.Parts) }

// JoinText joins the texts among parts with line breaks.
func JoinText(parts []Part) string {
	var texts []string
	for _, p := range parts {
		if p.Kind == Text && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// PartsOf returns the messages' parts of one kind, in order.
func PartsOf(kind Kind, messages ...Message) []Part {
	var found []Part
	for _, m := range messages {
		for _, p := range m.Parts {
			if p.Kind == kind {
				found = append(found, p)
			}
		}
	}
	return found
}

// All yields every part in order, each result before the parts within it.
func (m Message) All() iter.Seq[*Part] {
	return func(yield func(*Part) bool) {
		for i := range m.Parts {
			if !yield(&m.Parts[i]) {
				return
			}
			for j := range m.Parts[i].Parts {
				if !yield(&m.Parts[i].Parts[j]) {
					return
				}
			}
		}
	}
}
