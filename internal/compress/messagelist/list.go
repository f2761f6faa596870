// Package messagelist answers a CompressRequest that holds messages. It does no
// I/O, so the RPC and package strategies both use it.
package messagelist

import (
	"bytes"
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// List is a request's messages. Given to the next request's [Open], it saves reading
// and counting them again, and changes no reply.
type List struct {
	*conversation.Conversation
	req      *pb.CompressRequest
	context  *pb.ContextStrategy
	messages []chat.Message
	structs  structJSON
	warnings []string
	// edited has the messages that the last reply changed, by their JSON.
	edited map[string]*structpb.Struct
	// described has the hidden items as the last reply gave them.
	described map[*layout.Item]*pb.ContextItem
}

// IsIn reports whether a request holds messages, and not items.
func IsIn(req *pb.CompressRequest) bool {
	return len(req.GetMessages()) > 0 || len(req.GetMessagesJson()) > 0
}

// Open reads a request. last is nil, or the List whose reply gave the request's state.
func Open(req *pb.CompressRequest, last *List) (*List, error) {
	if err := check(req); err != nil {
		return nil, err
	}
	elements, structs, err := elementsOf(req, last)
	if err != nil {
		return nil, err
	}
	tools, _, err := structJSON{}.encode("tools", req.GetTools())
	if err != nil {
		return nil, err
	}
	format, err := formatOf(req, elements, tools)
	if err != nil {
		return nil, err
	}
	l := last
	if l == nil || l.Format() != format || !proto.Equal(l.context, req.GetContext()) || !l.GoesOn() || !l.extend(elements) {
		if l, err = newList(req, format, elements); err != nil {
			return nil, err
		}
	}
	system := ""
	if req.GetSystem() != "" {
		system = chat.CompactJSON(req.GetSystem())
	}
	l.SetFixed(system, tools)
	l.req, l.structs = req, structs
	return l, nil
}

func check(req *pb.CompressRequest) error {
	switch {
	case req.GetReservedTokens() < 0:
		return fault.Field("reserved_tokens", "must not be negative, and is %d", req.GetReservedTokens())
	case !IsIn(req):
		return fault.Field("messages", "is required, or else messages_json")
	case req.GetInput() != "" || len(req.GetItems()) > 0:
		return fault.Field("messages", "give messages, or else input and items, but not both")
	case len(req.GetMessages()) > 0 && len(req.GetMessagesJson()) > 0:
		return fault.Field("messages_json", "give messages or messages_json, but not both")
	}
	return nil
}

// elementsOf returns each message's JSON. What the last list had is neither checked nor encoded again.
func elementsOf(req *pb.CompressRequest, last *List) ([]string, structJSON, error) {
	last = cmp.Or(last, &List{})
	if list := req.GetMessagesJson(); len(list) > 0 {
		elements, err := chat.SplitAfter(last.messages, bytes.TrimPrefix(list, []byte("\uFEFF")))
		return elements, nil, err
	}
	return last.structs.encode("messages", req.GetMessages())
}

func formatOf(req *pb.CompressRequest, elements, tools []string) (chat.Format, error) {
	if req.GetFormat() != "" {
		return chat.ParseFormat(req.GetFormat())
	}
	return cmp.Or(chat.Detect(elements, tools), chat.OpenAI), nil
}

func newList(req *pb.CompressRequest, format chat.Format, elements []string) (*List, error) {
	c, err := conversation.New(conversation.Options{Strategy: req.GetContext(), Format: format})
	if err != nil {
		return nil, err
	}
	l := &List{Conversation: c, context: req.GetContext()}
	if l.messages, err = format.ReadEach(elements); err != nil {
		return nil, err
	}
	if err := chat.Check(l.messages); err != nil {
		return nil, err
	}
	if c.Append(l.messages...); !c.Resume(req.GetState()) {
		l.warnings = []string{"state was ignored: it isn't from a reply to these messages and this strategy; send the original messages, with new ones appended"}
	}
	return l, nil
}

// extend takes a list that goes on from the last. If it reports false, the List is of no more use.
func (l *List) extend(elements []string) bool {
	had := len(l.messages)
	if len(elements) < had {
		return false
	}
	for i, raw := range elements {
		if i < had && raw == l.messages[i].Raw {
			continue
		}
		// A copy lets go of the rest of the request.
		read, err := l.Format().ReadEach([]string{strings.Clone(raw)})
		switch {
		case err != nil || i < had && !read[0].SameAs(l.messages[i]):
			return false
		case i < had:
			l.messages[i] = read[0]
			l.Refresh(i, read[0])
		default:
			l.messages = append(l.messages, read[0])
		}
	}
	if chat.Check(l.messages) != nil {
		return false
	}
	l.Append(l.messages[had:]...)
	return true
}

// Bytes is the size of the messages' JSON.
func (l *List) Bytes() (total int) {
	for _, m := range l.messages {
		total += len(m.Raw)
	}
	return total
}

// AnswerPeek answers a call of the peek tool.
func (l *List) AnswerPeek(arguments string) *pb.AnswerPeekResponse {
	text, isError := l.Peek(arguments)
	l.req = nil
	return &pb.AnswerPeekResponse{Text: strings.ToValidUTF8(text, "\uFFFD"), IsError: isError}
}
