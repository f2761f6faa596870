package fit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/history/layout"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// checkToolCalls refuses a list that no provider would take. The last step's
// calls may still be waiting for their results.
func (c *chat) checkToolCalls() error {
	answered, caller := map[string]bool{}, 0
	for i, m := range c.messages {
		switch m.role {
		case "assistant":
			for _, call := range c.messages[caller].field("tool_calls").GetListValue().GetValues() {
				if id := callID(call); caller < i && !answered[id] {
					return fault.Field(fmt.Sprintf("messages[%d].tool_calls", caller), "no tool message answers call %.100q", id)
				}
			}
			clear(answered)
			caller = i
			for _, call := range m.field("tool_calls").GetListValue().GetValues() {
				answered[callID(call)] = false
			}
		case "tool":
			id := m.field("tool_call_id").GetStringValue()
			if _, called := answered[id]; !called {
				return fault.Field(fmt.Sprintf("messages[%d].tool_call_id", i), "%.100q is no call of the assistant message before it", id)
			}
			answered[id] = true
		}
	}
	return nil
}

func callID(call *structpb.Value) string {
	return call.GetStructValue().GetFields()["id"].GetStringValue()
}

// numberSteps starts a step at each assistant message after the user's first.
func (c *chat) numberSteps() {
	first := max(slices.IndexFunc(c.messages, func(m *message) bool { return m.role == "user" }), 0)
	for first < len(c.messages) && c.messages[first].role != "assistant" {
		first++
	}
	step := int32(0)
	if first > 0 {
		step = c.splitEarlier(c.messages[first-1])
	}
	for _, m := range c.messages[first:] {
		role := pb.Role_ROLE_FEEDBACK
		switch m.role {
		case "system", "developer":
			continue
		case "assistant":
			step, role = step+1, pb.Role_ROLE_OUTPUT
		}
		m.step = step
		for _, t := range m.texts {
			t.Place = layout.Place{Key: len(c.items) + 1, Step: step, Role: role}
			c.items = append(c.items, t.Item)
		}
	}
}

var foldLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\n\[… steps? (?:1-)?(\d{1,9})(?:, summarized\]\n|\](?:\n\[… [^\n]*\])*$)`)
})

// splitEarlier takes the markers that an earlier call joined to the input back
// off it, or else they would pile up there. It returns the last step they name.
func (c *chat) splitEarlier(input *message) int32 {
	t := input.texts[len(input.texts)-1]
	at := foldLine().FindStringSubmatchIndex(t.Raw)
	if input.role != "user" || at == nil {
		return 0
	}
	step, _ := strconv.Atoi(t.Raw[at[2]:at[3]])
	place := layout.Place{Key: 1, Step: max(int32(step), 1), Role: pb.Role_ROLE_FEEDBACK}
	c.earlier = &layout.Item{Place: place, Raw: t.Raw[at[0]+1:]}
	c.items, t.Raw = append(c.items, c.earlier), t.Raw[:at[0]]
	return place.Step
}

// input returns the text of the user's messages that stay whole.
func (c *chat) input() string {
	var texts []string
	for _, m := range c.messages {
		if m.step == 0 && m.role == "user" {
			for _, t := range m.texts {
				texts = append(texts, t.Raw)
			}
		}
	}
	return strings.Join(texts, "\n")
}
