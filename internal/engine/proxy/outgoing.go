package proxy

import (
	"slices"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/engine/recorded"
)

// listToSend returns the JSON of each message of a prompt, with the request's cache
// marks. changed is false if that is just the client's list.
func (r *request) listToSend(run *recorded.Run, prompt conversation.Prompt) (list []string, changed bool) {
	if !prompt.Changed && run.History().Len() == len(r.elements) && !run.Head().GetExchange().GetPeekedBefore() {
		for _, e := range r.elements {
			list = append(list, e.raw)
		}
		return list, false
	}
	list = make([]string, len(prompt.Messages))
	for i, m := range prompt.Messages {
		list[i] = m.Raw
	}
	for at, e := range r.elements {
		if len(e.marks) == 0 {
			continue
		}
		source := r.historyIndex(run, at)
		switch i := slices.Index(prompt.Sources, source); {
		case i >= 0 && list[i] == e.Raw:
			list[i] = e.raw
		case i >= 0:
			for _, m := range e.marks {
				list[i] = m.putOn(list[i], r.format)
			}
		default:
			// Anthropic stores a prefix only at a mark, so the message before the gap takes this one.
			if before := lastBefore(prompt, source); before >= 0 {
				list[before] = e.marks[len(e.marks)-1].putLast(list[before], r.format)
			}
		}
	}
	return list, true
}

// lastBefore returns the place in a prompt of the last user's message that comes before one of the history, or -1.
func lastBefore(prompt conversation.Prompt, source int) int {
	for i, from := range slices.Backward(prompt.Sources) {
		if from < source && prompt.Messages[i].Role == chat.User {
			return i
		}
	}
	return -1
}

// historyIndex finds one of the client's messages in the history, which has the peeks
// too. Within a step those come before the client's results, so it counts from the step's end.
func (r *request) historyIndex(run *recorded.Run, at int) int {
	exchanges, sizes := run.Exchanges()
	end, clientEnd := run.History().Len(), len(r.elements)
	for step := int(run.History().Steps()) - 1; step >= 0; step-- {
		start := int(exchanges[step].GetLength())
		if at >= start && start < clientEnd {
			return max(end-(clientEnd-at), end-sizes[step])
		}
		end, clientEnd = end-sizes[step], start
	}
	return at
}

// write returns the request's JSON with another list, and with other values for some fields.
func (r *request) write(list []string, changes ...field) pieces {
	fields := slices.Clone(r.fields)
	for _, change := range changes {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == change.name }); i >= 0 {
			fields[i] = change
		} else {
			fields = append(fields, change)
		}
	}
	body, separator := make(pieces, 0, 2*(len(list)+len(fields)+1)), "{"
	for _, f := range fields {
		body = append(body, separator+quote(f.name)+":")
		if separator = ","; f.name != r.listName() {
			body = append(body, f.value)
			continue
		}
		body = append(body, "[")
		for i, raw := range list {
			if i > 0 {
				body = append(body, ",")
			}
			body = append(body, raw)
		}
		body = append(body, "]")
	}
	return append(body, "}")
}
