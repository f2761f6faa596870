package logs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/chat"
)

// Claude Code writes a line for each block of a message, among lines of its own. A
// call may come after the result of another from the same reply.

func isClaudeCode(line value) bool {
	kind := line.Get("type").Str
	return (kind == "user" || kind == "assistant") && line.Get("message").IsObject()
}

// thread is the main conversation or a subagent's, up to a compaction.
type thread struct {
	model string
	turns []*turn
}

// turn is a reply and the user's message that follows it. The first has no reply.
type turn struct {
	id, usage             string
	replyAt, answerAt     int
	reply, results, typed []gjson.Result
}

func (f file) claudeCode(lines []value) (logs []Log, err error) {
	var threads []*thread
	open, seen := map[string]*thread{}, map[string]bool{}
	for _, line := range lines {
		agent, id := line.Get("isSidechain").String()+line.Get("agentId").Str, line.Get("uuid").Str
		switch kind := line.Get("type").Str; {
		case !line.IsObject():
			return nil, f.errorAt(line.at, "must be an object")
		case line.Get("subtype").Str == "compact_boundary":
			// What follows was sent without what came before.
			delete(open, agent)
		case kind != "user" && kind != "assistant", id != "" && seen[id], line.Get("message.model").Str == "<synthetic>":
		case !line.Get("message.content").IsArray() && line.Get("message.content").Type != gjson.String:
			return nil, f.errorAt(line.at, "message.content must be a string or a list")
		default:
			if open[agent] == nil {
				open[agent] = &thread{turns: []*turn{{}}}
				threads = append(threads, open[agent])
			}
			open[agent].add(line)
			seen[id] = true
		}
	}
	for _, t := range threads {
		messages, usage := t.messages()
		l, err := f.read(Log{Format: chat.Anthropic, Model: t.model, Usage: usage}, messages)
		if err != nil {
			return nil, err
		}
		logs = append(logs, l)
	}
	return logs, nil
}

func (t *thread) add(line value) {
	last, message := t.turns[len(t.turns)-1], line.Get("message")
	blocks := blocksOf(message.Get("content"))
	switch {
	case len(blocks) == 0:
	case line.Get("type").Str == "assistant":
		id := message.Get("id").Str
		if len(last.reply) == 0 || last.answerAt > 0 && (id == "" || id != last.id) {
			last = &turn{id: id, replyAt: line.at}
			t.turns = append(t.turns, last)
		}
		last.reply, t.model = append(last.reply, blocks...), message.Get("model").Str
		if usage := message.Get("usage"); usage.IsObject() { // Each of a reply's lines has the usage so far.
			last.usage = usage.Raw
		}
	default:
		last.answerAt = line.at
		for _, block := range blocks {
			if block.Get("type").Str == "tool_result" {
				last.results = append(last.results, block)
			} else {
				last.typed = append(last.typed, block)
			}
		}
	}
}

// blocksOf leaves out blank texts, which Claude Code logs but doesn't send.
func blocksOf(content gjson.Result) []gjson.Result {
	blocks := content.Array()
	if content.Type == gjson.String {
		blocks = []gjson.Result{gjson.Parse(`{"type":"text","text":` + content.Raw + `}`)}
	}
	return slices.DeleteFunc(blocks, func(b gjson.Result) bool {
		return b.Get("type").Str == "text" && strings.TrimSpace(b.Get("text").Str) == ""
	})
}

func (t *thread) messages() (all []value, usage map[int]string) {
	usage = map[int]string{}
	add := func(role string, at int, blocks []gjson.Result) {
		raws := make([]string, len(blocks))
		for i, block := range blocks {
			raws[i] = block.Raw
		}
		if len(raws) > 0 {
			all = append(all, value{gjson.Parse(`{"role":"` + role + `","content":[` + strings.Join(raws, ",") + `]}`), at})
		}
	}
	for i, turn := range t.turns {
		if turn.usage != "" {
			usage[len(all)] = turn.usage
		}
		add("assistant", turn.replyAt, turn.reply)
		if i < len(t.turns)-1 || turn.answerAt > 0 {
			add("user", max(turn.answerAt, turn.replyAt), slices.Concat(turn.results, turn.missingResults(), turn.typed))
		}
	}
	return all, usage
}

// missingResults answers the calls of a session that was killed while they ran.
func (t *turn) missingResults() (results []gjson.Result) {
	for _, block := range t.reply {
		answers := func(result gjson.Result) bool { return result.Get("tool_use_id").Str == block.Get("id").Str }
		if block.Get("type").Str == "tool_use" && !slices.ContainsFunc(t.results, answers) {
			id, _ := json.Marshal(block.Get("id").Str)
			results = append(results, gjson.Parse(`{"type":"tool_result","tool_use_id":`+string(id)+`,"content":"[… the log has no result]","is_error":true}`))
		}
	}
	return results
}
