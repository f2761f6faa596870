// Package agenttest has both ends of a conversation with tools, for tests of what stands
// between them: a task for the fake model to work through, and an agent that runs its calls.
package agenttest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

// Done is the model's last word.
const Done = "ALL DONE"

const peekTool = "lineval_peek"

// Task is a script that depends only on the request, so it survives retries and restarts.
type Task struct {
	// Calls is how many of the client's calls the model makes.
	Calls int
	// The model peeks alone before each call in PeekBefore, and together with each in PeekBeside.
	PeekBefore, PeekBeside []int
	// Thinks adds reasoning to every reply.
	Thinks bool
	// Call returns the tool and arguments of a call, by its number from 1. Default: `read` with {"n": N}.
	Call func(n int) (tool, arguments string)
}

// Secret is in the middle of what Output gives for a call, where no budget keeps it for long.
func Secret(n int) string { return fmt.Sprintf("marker%d is %d", n, n*7919) }

// Output is about 500 tokens that no other call gives.
func Output(n int) string {
	var text strings.Builder
	for line := range 30 {
		if line == 15 {
			text.WriteString(Secret(n) + "\n")
		}
		fmt.Fprintf(&text, "file_%d.go:%d: checked item_%d_%d against rule %d\n", n, line, n, line, (n*31+line*17)%97)
	}
	return text.String()
}

// Reply is the script. A request with no tools, as for a title, gets a few words.
func (task Task) Reply(r modeltest.Request) modeltest.Response {
	if len(r.Tools) == 0 {
		return modeltest.Response{Text: "A task"}
	}
	last, peeked := 0, 0
	for _, result := range r.Results {
		var n int
		if _, err := fmt.Sscanf(result.CallID, "call_%d", &n); err == nil {
			last = max(last, n)
		} else if _, err := fmt.Sscanf(result.CallID, "peek_%d", &n); err == nil {
			peeked = max(peeked, n)
		}
	}
	// A compaction may leave nothing but a peek, which still says where the task stands.
	n, reply := max(last+1, peeked), modeltest.Response{}
	if task.Thinks {
		reply.Reasoning = fmt.Sprintf("I am at call %d, and have peeked at %d.", n, peeked)
	}
	peek := modeltest.ToolCall{ID: fmt.Sprintf("peek_%d", n), Name: peekTool, Arguments: `{"query":"marker2"}`}
	switch canPeek := slices.Contains(r.Tools, peekTool); {
	case canPeek && peeked < n && slices.Contains(task.PeekBefore, n):
		reply.Text, reply.Calls = "Let me look that up.", []modeltest.ToolCall{peek}
		return reply
	case n > task.Calls:
		reply.Text = Done
		return reply
	case canPeek && slices.Contains(task.PeekBeside, n):
		reply.Calls = []modeltest.ToolCall{peek}
	}
	call := modeltest.ToolCall{ID: fmt.Sprintf("call_%d", n), Name: "read", Arguments: fmt.Sprintf(`{"n":%d}`, n)}
	if task.Call != nil {
		call.Name, call.Arguments = task.Call(n)
	}
	reply.Text, reply.Calls = fmt.Sprintf("Now number %d.", n), append(reply.Calls, call)
	return reply
}

// PeekAnswers returns what the model was given for each peek, by the number of the call that it went with.
func PeekAnswers(requests []modeltest.Request) map[int]string {
	answers := map[int]string{}
	for _, r := range requests {
		for _, result := range r.Results {
			var n int
			if _, err := fmt.Sscanf(result.CallID, "peek_%d", &n); err == nil && answers[n] == "" {
				answers[n] = result.Text
			}
		}
	}
	return answers
}

// Edits returns the indexes of the requests that are more than the one before with messages added.
func Edits(requests []modeltest.Request) (edited []int) {
	for i := 1; i < len(requests); i++ {
		before, now := requests[i-1].Blocks(), requests[i].Blocks()
		if len(now) < len(before) || !slices.Equal(before, now[:len(before)]) {
			edited = append(edited, i)
		}
	}
	return edited
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
