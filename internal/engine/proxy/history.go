package proxy

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/engine/recorded"
)

// catchUp adds to a run what a request has beyond the run's last one.
func catchUp(run *recorded.Run, r *request) error {
	last := run.Head().GetExchange()
	at, peeked := int(last.GetLength()), last.GetPeekedBefore()
	if last == nil {
		at = r.head
		run.Append(r.messages(0, at)...)
	} else if err := run.SetSystemMessages(r.messages(0, r.systems)); err != nil || at == len(r.elements) {
		return err
	}
	for at < len(r.elements) {
		replyEnd, end := r.stepAt(at)
		reply, following := r.messages(at, replyEnd), r.messages(replyEnd, end)
		if len(reply) > 0 {
			exchange := r.exchange(at)
			exchange.ReplyKey, exchange.PeekedBefore = r.replyKey(at, replyEnd), peeked
			switch {
			case at != int(last.GetLength()) || !last.GetPeeked():
			case bytes.Equal(last.GetReplyKey(), exchange.GetReplyKey()):
				exchange.Peeked, peeked, reply = true, true, run.Provisional()
			default:
				// Theirs wins. Its reasoning comes from several calls, so its signatures can't hold.
				peeked, reply = true, withoutReasoning(reply)
			}
			run.SetExchange(exchange)
			if run.Append(reply...); exchange.GetPeeked() {
				following = withResults(r.format, answerPeeks(run, reply), following)
			}
		}
		run.Append(following...)
		at = end
	}
	exchange := r.exchange(at)
	exchange.PeekedBefore = peeked
	run.SetExchange(exchange)
	return nil
}

// noteReply records what the client was given of the reply to the run's last request. nil is nothing.
func noteReply(run *recorded.Run, given []byte, peeked bool) {
	exchange := proto.CloneOf(run.Head().GetExchange())
	exchange.ReplyKey, exchange.Peeked = given, peeked
	run.SetExchange(exchange)
}

func isPeek(p chat.Part) bool { return p.Kind == chat.ToolCall && p.Name == conversation.PeekTool.Name }

func answerPeeks(run *recorded.Run, reply []chat.Message) (results []chat.Message) {
	for _, call := range chat.PartsOf(chat.ToolCall, reply...) {
		if isPeek(call) {
			text, isError := run.History().Peek(call.Text)
			results = append(results, chat.NewResult(call.ID, text, isError))
		}
	}
	return results
}

// withResults puts the answers to peeks with the client's own results. Anthropic wants them all in one message.
func withResults(format chat.Format, results, following []chat.Message) []chat.Message {
	results = format.Convert(results)
	if format != chat.Anthropic || len(results) == 0 || len(following) == 0 {
		return append(results, following...)
	}
	own := len(chat.PartsOf(chat.ToolResult, following[0]))
	blocks := slices.Insert(rawsOf(gjson.Get(following[0].Raw, "content"), nil), own, rawsOf(gjson.Get(results[0].Raw, "content"), nil)...)
	joined, err := format.ReadEach([]string{set(following[0].Raw, "content", array(blocks))})
	if own == 0 || err != nil {
		return append(results, following...)
	}
	return append(joined, following[1:]...)
}

func withoutReasoning(reply []chat.Message) (kept []chat.Message) {
	if len(chat.PartsOf(chat.Reasoning, reply...)) == 0 || slices.ContainsFunc(reply, chat.Message.NeedsReasoning) {
		return reply
	}
	for _, m := range reply {
		if m, left := m.WithoutReasoning(); left {
			kept = append(kept, m)
		}
	}
	return kept
}

// sendable returns a reply as it can be sent back. With store: false, Responses refuses reasoning that is only an id.
func (r *request) sendable(reply []chat.Message) []chat.Message {
	onlyID := func(m chat.Message) bool {
		return len(chat.PartsOf(chat.Reasoning, m)) > 0 && strings.TrimSpace(gjson.Get(m.Raw, "encrypted_content").Str) == ""
	}
	if r.format == chat.Responses && r.get("store").Type == gjson.False && slices.ContainsFunc(reply, onlyID) {
		return withoutReasoning(reply)
	}
	return reply
}
