package loop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/transcript"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// IsConversation reports whether the run's history is messages, and not plain outputs and feedback.
func (p *Program) IsConversation() bool { return p.format != "" }

// readMessages reads `messages` in whichever format they show. If the spec has no
// input, the user's request stands for it in templates and expressions.
func (p *Program) readMessages() (err error) {
	elements := make([]string, len(p.spec.GetMessages()))
	for i, message := range p.spec.GetMessages() {
		if elements[i], err = chat.EncodeJSON(message.AsMap()); err != nil {
			return fault.Under(fmt.Sprintf("messages[%d]", i), err)
		}
	}
	p.format = cmp.Or(chat.Detect(elements, nil), chat.OpenAI)
	if p.messages, err = p.format.ReadEach(elements); err != nil {
		return err
	}
	for i, m := range p.messages {
		// Anthropic refuses a blank text, so it is written again with a marker.
		if !slices.ContainsFunc(m.Parts, func(part chat.Part) bool { return part.Kind != chat.Text || strings.TrimSpace(part.Text) != "" }) {
			p.messages[i] = transcript.Say(m.Role, "")
		} else if m.Role == chat.User && p.spec.GetInput() == "" {
			p.input = cmp.Or(m.Text(), p.input)
		}
	}
	if turns := p.spec.GetTurns(); p.input == "" && len(turns) > 0 {
		p.input = turns[0]
	}
	// With a message after them, calls that still wait for their results are refused too.
	return chat.Check(append(slices.Clip(p.messages), chat.NewText(chat.User, chat.Empty)))
}

// addSystemAndInput puts the eval's system message before `messages`, and the input after them.
func (p *Program) addSystemAndInput() error {
	systemText, promptText := p.eval.templates()
	system, err := p.fill(systemText)
	if err != nil {
		return fault.Under(p.eval.kindPath()+".system", err)
	}
	request, err := p.fill(promptText)
	if err != nil {
		return fault.Under(p.eval.kindPath()+".prompt", err)
	}
	if strings.TrimSpace(system) != "" {
		p.messages = slices.Insert(p.messages, 0, chat.NewText(chat.System, system))
	}
	user := p.spec.GetFeedback().GetUser()
	switch request = cmp.Or(request, p.spec.GetInput()); {
	case request != "" && !user.GetOpens():
		p.messages = append(p.messages, transcript.Say(chat.User, request))
	case awaitsReply(len(p.messages), func(i int) chat.Message { return p.messages[i] }) || len(p.spec.GetTurns()) > 0 || user != nil:
	case slices.ContainsFunc(p.messages, func(m chat.Message) bool { return m.Role == chat.Assistant }):
		return fault.Under("messages", errors.New("the last is the assistant's, so there is nothing to reply to; add input, turns or a user's message"))
	default:
		p.messages = append(p.messages, transcript.Say(chat.User, ""))
	}
	return nil
}

// awaitsReply reports whether the user or a tool spoke last.
func awaitsReply(count int, message func(int) chat.Message) bool {
	for i := count - 1; i >= 0; i-- {
		if role := message(i).Role; role != chat.System {
			return role != chat.Assistant
		}
	}
	return false
}

// Preamble returns what a conversation's prompts begin with. format is that of the
// eval's provider, or "" if the eval is no model.
func (p *Program) Preamble(format chat.Format, fromServers []chat.Tool) (transcript.Preamble, error) {
	preamble := transcript.Preamble{Format: cmp.Or(format, p.format)}
	preamble.Messages = preamble.Format.Convert(p.messages)
	tools, err := p.offeredTools(fromServers)
	for _, t := range tools {
		preamble.Tools = append(preamble.Tools, preamble.Format.WriteTool(t))
	}
	return preamble, err
}

// CheckContext refuses a context strategy that is wrong, or whose budget can't hold the
// first prompt. The tools of MCP servers are counted later, when they are known.
func (p *Program) CheckContext(format chat.Format) error {
	if !p.IsConversation() {
		_, err := restoreHistory(p.spec, 1, 0, nil)
		return err
	}
	// Compile has refused all that is wrong with the spec's own tools.
	preamble, _ := p.Preamble(format, nil)
	history, err := transcript.NewHistory(p.spec, preamble, 0)
	if err != nil || history.Steps() > 0 || p.IsAgent() {
		return err
	}
	_, err = history.Fit(conversation.Limits{})
	return err
}

// templates returns the `system` and `prompt` of a model or a client.
func (e *evaluator) templates() (system, prompt string) {
	if client := e.GetClient(); client != nil {
		return client.GetSystem(), client.GetPrompt()
	}
	return e.GetModel().GetSystem(), e.GetModel().GetPrompt()
}

func (e *evaluator) kindPath() string {
	if _, isClient := e.GetKind().(*pb.Eval_Client); isClient {
		return e.name + ".client"
	}
	return e.name + ".model"
}
