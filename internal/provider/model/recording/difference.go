package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

func (p place) describe() string {
	text := fmt.Sprintf("the %s call at step %d", cmp.Or(p.Purpose, "model"), p.Step)
	if p.Sample != "" {
		text += fmt.Sprintf(" of sample %q", p.Sample)
	}
	if p.Variant != "" {
		text += fmt.Sprintf(", variant %q", p.Variant)
	}
	if p.Epoch != "" {
		text += ", epoch " + p.Epoch
	}
	return text
}

// explain compares a call with the most alike of those recorded in its place.
func (p *Player) explain(wanted *entry) string {
	explanation, best := "", -1
	for _, recorded := range p.byPlace[wanted.place] {
		if text, alike := difference(recorded, wanted.Request); alike >= best {
			explanation, best = text, alike
		}
	}
	if explanation != "" {
		return explanation
	}
	lastStep := int32(-1)
	for at := range p.byPlace {
		if at.Variant == wanted.Variant && at.Sample == wanted.Sample && at.Epoch == wanted.Epoch {
			lastStep = max(lastStep, at.Step)
		}
	}
	switch {
	case lastStep < 0:
		return "none of this run's calls were recorded"
	case lastStep < wanted.Step:
		return fmt.Sprintf("the recorded run ends at step %d", lastStep)
	}
	return "the recorded run made no such call there"
}

// difference says where two requests first differ, and how many bytes of their messages agree.
func difference(was, now *request) (text string, alike int) {
	text, alike = messagesDifference(was.Messages, now.Messages)
	for _, field := range []struct {
		name     string
		was, now any
	}{
		{"provider", was.Provider, now.Provider}, {"name", was.Model, now.Model},
		{"temperature", was.Temperature, now.Temperature}, {"max_output_tokens", was.MaxOutputTokens, now.MaxOutputTokens},
		{"seed", was.Seed, now.Seed}, {"extra_body", was.ExtraBody, now.ExtraBody},
		{"tools", was.Tools, now.Tools}, {"tool_choice", was.ToolChoice, now.ToolChoice},
	} {
		if was, now := show(field.was), show(field.now); was != now {
			return fmt.Sprintf("the model's %s was %.200s and is now %.200s", field.name, was, now), alike
		}
	}
	return text, alike + 1
}

func show(value any) string {
	data, _ := json.Marshal(value)
	if text := string(data); text != "null" && text != `""` && text != "{}" {
		return text
	}
	return "unset"
}

func messagesDifference(was, now []message) (text string, alike int) {
	for i := range min(len(was), len(now)) {
		a, b := was[i], now[i]
		if a.Role != b.Role {
			return fmt.Sprintf("message %d was the %s's and is now the %s's", i+1, a.Role, b.Role), alike
		}
		if a.Content == b.Content {
			alike += len(a.Content)
			continue
		}
		same := a.Content[:commonPrefix(a.Content, b.Content)]
		lineStart := strings.LastIndexByte(same, '\n') + 1
		return fmt.Sprintf("message %d (%s) differs at line %d, column %d: it was %q and is now %q",
			i+1, a.Role, strings.Count(same, "\n")+1, utf8.RuneCountInString(same[lineStart:])+1,
			around(a.Content, len(same)), around(b.Content, len(same))), alike + len(same)
	}
	return fmt.Sprintf("it had %d messages and now has %d", len(was), len(now)), alike
}

func commonPrefix(a, b string) (size int) {
	for size < min(len(a), len(b)) && a[size] == b[size] {
		size++
	}
	for size > 0 && size < len(a) && !utf8.RuneStart(a[size]) {
		size--
	}
	return size
}

func around(text string, at int) string {
	const before, after = 30, 50
	start, end := max(at-before, 0), min(at+after, len(text))
	excerpt := strings.ToValidUTF8(text[start:end], "")
	if start > 0 {
		excerpt = "…" + excerpt
	}
	if end < len(text) {
		excerpt += "…"
	}
	return excerpt
}
