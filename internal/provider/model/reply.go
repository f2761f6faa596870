package model

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/provider/model/wire"
)

// finish makes the Reply of an attempt that was answered.
func (a *attempt) finish(answer wire.Reply) (Reply, error) {
	name := a.request.Model.GetName()
	settings, reported := a.settings(name), wire.Usage(a.api.format, a.body)
	reply := a.reply(answer)
	reply.Usage = usageOf(reported, a.request, reply, settings)

	var unusable *failure
	var warning string
	switch {
	case max(len(reply.Text), len(reply.Reasoning), argumentBytes(reply)) > limit.MaxOutputBytes:
		unusable = tooLarge()
	case answer.Stop == wire.OutOfWindow:
		unusable = &failure{reason: ReasonContextTooLong, what: "the reply filled the context window before it ended", advice: tooLongAdvice}
	case !a.SkipCutCheck:
		warning, unusable = checkForCut(reported, a.request, settings.Window)
	}
	if unusable != nil {
		return Reply{Usage: reply.Usage}, a.fault(name, unusable)
	}
	if warning != "" {
		reply.Warnings = append(reply.Warnings, warning)
	}
	if !a.streamed {
		a.deltas.add(wire.Delta{Text: reply.Text, Reasoning: reply.Reasoning})
	}
	a.deltas.flush()
	return reply, nil
}

func argumentBytes(reply Reply) (size int) {
	for _, call := range reply.Calls() {
		size += len(call.Text)
	}
	return size
}

// reply leaves the usage to the caller.
func (a *attempt) reply(answer wire.Reply) Reply {
	text, reasoning := answer.Text, answer.Reasoning
	if !a.KeepThinkTags {
		text, reasoning = splitThinking(text, reasoning)
	}
	// The body has had its keys hidden, but there they may have been escaped.
	reply := Reply{
		Text: a.secrets.hide(text), Reasoning: a.secrets.hide(reasoning), Messages: answer.Messages,
		Model: answer.Model, FinishReason: answer.FinishReason,
	}
	called := len(reply.Calls()) > 0
	// Only extra_body can have offered these tools, and nothing will answer the calls.
	unanswered := called && len(a.request.Tools) == 0 || len(answer.Messages) > 0 && gjson.Get(answer.Messages[0].Raw, "function_call").IsObject()
	switch {
	case answer.Stop == wire.Filtered:
		reply.NoAnswer = "the provider's content filter withheld the reply"
	case strings.TrimSpace(text) == "" && (!called || unanswered):
		reply.NoAnswer = a.whyNoAnswer(answer, unanswered)
	case answer.Stop == wire.OutOfTokens:
		reply.Warnings = []string{"the model's reply was cut short at its limit on output tokens"}
	}
	if unanswered && reply.NoAnswer == "" {
		reply.Warnings = append(reply.Warnings, "the model also called a tool, which wasn't run: only its text is kept")
	}
	return reply
}

func (a *attempt) whyNoAnswer(answer wire.Reply, called bool) string {
	switch {
	case answer.Refusal != "":
		return "the model refused: " + a.secrets.quote(answer.Refusal)
	case answer.Stop == wire.OutOfTokens:
		return "the model used up its output tokens before it answered; raise max_output_tokens"
	case called:
		return "the model called a tool and gave no text"
	}
	return EmptyReply
}

// splitThinking moves a leading <think> block out of the text. Some chat
// templates put the opening tag in the prompt, so only the closing one comes back.
func splitThinking(text, reasoning string) (string, string) {
	const opening, closing = "<think>", "</think>"
	rest, opened := strings.CutPrefix(strings.TrimLeft(text, " \t\r\n"), opening)
	thought, answer, closed := strings.Cut(rest, closing)
	if !opened && (!closed || reasoning != "" || isAboutTags(thought)) {
		return text, reasoning
	}
	return strings.TrimLeft(answer, " \t\r\n"), cmp.Or(reasoning, strings.TrimSpace(thought))
}

// isAboutTags reports whether the closing tag after this text is one that an answer mentions.
func isAboutTags(before string) bool {
	return strings.Contains(before, "<think>") || before != "" && strings.ContainsAny(before[len(before)-1:], "`\"'")
}
