//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/bench/internal/corpus"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/chat/logs"
)

// agentLog is a history in OpenAI Chat.
type agentLog struct{ logs.Log }

// withCodingLogs makes a part of a measure that needs a coding agent's real histories.
func withCodingLogs(measure func(*bench, []agentLog) error) func(*bench) error {
	return func(b *bench) error {
		files, err := corpus.Files(filepath.Join(b.data, "agents.tar.xz"))
		if errors.Is(err, fs.ErrNotExist) {
			log.Printf("left out, since %v", err)
			return nil
		} else if err != nil {
			return err
		}
		var all []agentLog
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if strings.HasPrefix(name, "coding/") && len(all) < b.histories {
				read, err := logs.Read([]byte(files[name]))
				if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
				all = append(all, withTools(read[0].Messages))
			}
		}
		return measure(b, all)
	}
}

// withTools defines each tool that is called, since the logs have no definitions.
func withTools(messages []chat.Message) agentLog {
	l := agentLog{logs.Log{Format: chat.OpenAI, Messages: messages}}
	for _, call := range chat.PartsOf(chat.ToolCall, messages...) {
		if tool := chat.OpenAI.WriteTool(chat.Tool{Name: call.Name}); !slices.Contains(l.Tools, tool) {
			l.Tools = append(l.Tools, tool)
		}
	}
	return l
}

// replies returns the index of each reply from an index on.
func (l agentLog) replies(from int) (starts []int) {
	for at := from; at < len(l.Messages); at++ {
		if l.Messages[at].Role == chat.Assistant {
			starts = append(starts, at)
		}
	}
	return starts
}

// step is a reply and what answers it.
type step struct {
	messages []chat.Message
	tokens   int
}

// stepsOf joins the logs' steps, to make longer histories of.
func stepsOf(all []agentLog) (steps []step) {
	for _, l := range all {
		starts := l.replies(0)
		for i, start := range starts[:len(starts)-1] {
			s := step{messages: l.Messages[start:starts[i+1]]}
			for _, m := range s.messages {
				s.tokens += m.Tokens(counter)
			}
			steps = append(steps, s)
		}
	}
	return steps
}

// longLog has so many tokens of the steps that come before an index, and then so many steps
// from there on, the first of which is at tail. Every result is marked with the log's name, so no two logs share one.
func longLog(name string, steps []step, index, tokens, turns int) (l agentLog, tail int) {
	at := func(i int) step { return steps[(i%len(steps)+len(steps))%len(steps)] }
	first := index
	for ; tokens > 0; tokens -= at(first).tokens {
		first--
	}
	messages := chat.OpenAI.Convert([]chat.Message{chat.NewText(chat.User, "Work on task "+name+".")})
	for i := first; i < index+turns; i++ {
		if i == index {
			tail = len(messages)
		}
		for _, m := range at(i).messages {
			if results := chat.PartsOf(chat.ToolResult, m); len(results) > 0 {
				raw, _ := sjson.SetRaw(m.Raw, "content", string(quote("["+name+"]\n"+chat.JoinText(results[0].Parts))))
				marked, _ := chat.OpenAI.ReadEach([]string{raw}) // It differs only in a text from one that was read.
				m = marked[0]
			}
			messages = append(messages, m)
		}
	}
	return withTools(messages), tail
}
