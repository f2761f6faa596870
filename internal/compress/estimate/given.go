package estimate

import "github.com/lineval/lineval/internal/compress/history/conversation"

// Replies returns the index of each reply's first message.
func (r *Replay) Replies() []int {
	starts := make([]int, len(r.steps))
	for i, s := range r.steps {
		starts[i] = s.at
	}
	return starts
}

// Score measures prompts that another program chose, one for each reply, as Run does its own.
func (r *Replay) Score(prompts []conversation.Prompt, budget int) (total Result) {
	var last conversation.Prompt
	texts := textCache{}
	for i, s := range r.steps {
		result := Result{Bill: r.price(prompts[i].Tokens, prompts[i].Cached(last))}
		if last = prompts[i]; s.tokens > budget {
			result.Over = 1
			s.needs.score(&result, last.Messages, texts)
		}
		total.Add(result)
	}
	return total
}
