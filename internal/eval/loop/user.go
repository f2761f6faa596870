package loop

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Stored prompts are rebuilt from these texts, so they can never change.
const (
	userInstructions = "You are playing a person who is chatting with an assistant. Write only that person's next message, " +
		"in their own words. Never answer as the assistant, and never say that you are playing a part. Give details when " +
		"you are asked for them, and make up none. When the person has what they came for, or would give up, end your message with %s."
	userCue = "(It is your turn to write.)"
)

// compileUser returns the simulated user's system message.
func (p *Program) compileUser(user *pb.UserEval) (string, error) {
	switch {
	case (user.GetModel() == nil) == (len(user.GetScript()) == 0):
		return "", errors.New("set either model or script")
	case user.GetModel().GetPrompt() != "":
		return "", fault.Field("model.prompt", "can't be set: the user is shown the chat")
	}
	persona, err := p.fill(user.GetPersona())
	if err != nil {
		return "", fault.Under("persona", err)
	}
	system, err := p.fill(user.GetModel().GetSystem())
	system = cmp.Or(system, fmt.Sprintf(userInstructions, user.GetEndMarker()))
	return strings.TrimSpace(system + "\n\n" + persona), fault.Under("model.system", err)
}

// compileFeedbackPrompt parses the templates of a model or a client that answers in a conversation.
func (p *Program) compileFeedbackPrompt() (err error) {
	e := p.feedback
	system, prompt := e.templates()
	if e.system, err = template.Parse(system, template.Feedback, p.spec.GetVars()); err != nil {
		return fault.Under(e.kindPath()+".system", err)
	}
	e.prompt, err = template.Parse(cmp.Or(prompt, template.DefaultFeedback), template.Feedback, p.spec.GetVars())
	return fault.Under(e.kindPath()+".prompt", err)
}

// userEffect gets the user's next turn: the next of `turns`, or else feedback.
func (l *Loop) userEffect() (*Effect, error) {
	step, turns, e := l.step.Record, l.program.spec.GetTurns(), l.program.feedback
	switch {
	case step.GetEnds() != pb.StopReason_STOP_REASON_UNSPECIFIED:
		step.NoFeedback = true
		return nil, nil
	case int(step.GetUserTurns()) < len(turns):
		step.UserTurns++
		return nil, l.setUserTurn(turns[step.GetUserTurns()-1])
	case e == nil:
		l.endAfterStep(pb.StopReason_STOP_REASON_ANSWERED, "the reply called no tool, and no user turn is left")
		return nil, nil
	case e.model() == nil && e.GetClient() == nil:
		return l.evalEffect(e, nil), nil
	}
	prompt, err := l.feedbackPrompt()
	if err != nil {
		return nil, err
	}
	return l.evalEffect(e, prompt), nil
}

// setFeedbackTurn is setUserTurn for what feedback gave.
func (l *Loop) setFeedbackTurn(text string) error {
	if err := l.setUserTurn(text); err != nil {
		return err
	}
	l.step.Record.FeedbackTurns++
	l.step.Record.FeedbackBudget = l.head.GetFeedbackBudget()
	if user := l.program.feedback.GetUser(); user != nil && strings.Contains(text, user.GetEndMarker()) {
		l.endAfterStep(pb.StopReason_STOP_REASON_USER_ENDED, "the simulated user ended the conversation")
	}
	return nil
}

// setUserTurn records the answer to the step's reply, or its opening if it has no reply yet.
func (l *Loop) setUserTurn(text string) error {
	message := transcript.Say(chat.User, text)
	if !l.hasOutput() {
		l.step.Record.Step.Opening, l.stepChanged, l.tooLongRetries = message.Text(), true, 0
		l.chat.Open(l.step)
		return nil
	}
	err := l.keepText(pb.Role_ROLE_FEEDBACK, text)
	if err == nil {
		l.step.Record.Messages = append(l.step.Record.Messages, l.pack(message)...)
	}
	return err
}

// feedbackPrompt returns what a conversation's feedback is shown now.
func (l *Loop) feedbackPrompt() (*pb.Prompt, error) {
	e, values := l.program.feedback, l.values()
	prompt := &pb.Prompt{Step: l.stepNumber(), Role: pb.Role_ROLE_FEEDBACK, Output: values.Output, Previous: values.Previous}
	messages := []chat.Message{chat.NewText(chat.System, e.userSystem)}
	if e.GetUser() != nil {
		messages = append(messages, flip(append(l.chat.Messages(), chat.NewText(chat.Assistant, l.step.Output)))...)
	} else {
		prompt.Context = values.MakeContext()
		messages = []chat.Message{chat.NewText(chat.System, e.system.Fill(values.Text)), transcript.Say(chat.User, e.prompt.Fill(values.Text))}
	}
	if messages[0].Text() == "" {
		messages = messages[1:]
	}
	// The strategy under test mustn't shape what the user remembers, so this is cut only if its provider refuses it.
	strategy := &pb.ContextStrategy{TokenBudget: l.head.GetFeedbackBudget(), Tokenizer: l.program.spec.GetContext().GetTokenizer()}
	c, err := conversation.New(conversation.Options{Strategy: strategy})
	if err != nil {
		return nil, err
	}
	c.Append(messages...)
	fitted, err := c.Fit(conversation.Limits{})
	if err != nil {
		return nil, errCantShorten(l.stepNumber(), err)
	}
	prompt.Messages, prompt.TokenCount = transcript.Show(fitted.Messages), int32(fitted.Tokens)
	return prompt, nil
}

// flip shows a chat to its user: the texts alone, each under the other's role. It starts
// and ends with the assistant's side, as providers demand.
func flip(messages []chat.Message) []chat.Message {
	var turns [][]string
	for _, m := range messages {
		text := m.Text()
		if strings.TrimSpace(text) == "" || m.Role != chat.User && m.Role != chat.Assistant {
			continue
		}
		// The assistant's turns have the even places.
		for len(turns) == 0 || (len(turns)%2 == 1) != (m.Role == chat.Assistant) {
			turns = append(turns, nil)
		}
		turns[len(turns)-1] = append(turns[len(turns)-1], text)
	}
	if len(turns)%2 == 0 {
		turns = append(turns, nil)
	}
	flipped := make([]chat.Message, len(turns))
	for i, texts := range turns {
		flipped[i] = chat.NewText([]chat.Role{chat.User, chat.Assistant}[i%2], cmp.Or(strings.Join(texts, "\n\n"), userCue))
	}
	return flipped
}
