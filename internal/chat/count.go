package chat

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/text/tokens"
)

// Tokens counts a message that a format has read: the overhead of a message,
// each text, media by its size, and all else as its JSON.
func (m Message) Tokens(counter *tokens.Counter) int {
	return m.TokensExcept(counter, func(int) bool { return false })
}

// TokensExcept leaves out some parts, by their place in [Message.All].
func (m Message) TokensExcept(counter *tokens.Counter, skip func(part int) bool) int {
	total, _ := counter.Overhead()
	for _, value := range m.fields {
		total += m.Format.CountJSON(counter, value)
	}
	n := 0
	for p := range m.All() {
		if !skip(n) {
			total += m.PartTokens(counter, p)
		}
		n++
	}
	return total
}

// PartTokens counts one of the message's parts, without those within it.
func (m Message) PartTokens(counter *tokens.Counter, p *Part) int {
	switch {
	case p.Kind == Text:
		return counter.Count(p.Text)
	case p.Kind == Media:
		return p.File.tokens(m.Format, len(p.raw))
	case p.raw != "":
		return m.Format.CountJSON(counter, p.raw)
	}
	return 0
}

// CountJSON counts a string as its text, and any other value as compact JSON
// with sorted keys, so that how a client spaced or escaped it doesn't matter.
func (f Format) CountJSON(counter *tokens.Counter, raw string) int {
	if strings.HasPrefix(raw, `"`) {
		return counter.Count(gjson.Parse(raw).Str)
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return counter.Count(raw)
	}
	value, beside := f.takeEncoded(value)
	if value == nil {
		return beside
	}
	return counter.Count(CompactJSON(value)) + beside
}

// takeEncoded takes out of a value what a model doesn't read as text, and
// returns what that costs: nothing for a signature, media by its size, and an
// estimate for encrypted reasoning.
func (f Format) takeEncoded(value any) (rest any, cost int) {
	const encryptedBytesPerToken = 8
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			var more int
			value[i], more = f.takeEncoded(element)
			cost += more
		}
	case map[string]any:
		kind, _ := value["type"].(string)
		if isMedia(kind, "") {
			block := CompactJSON(value)
			if file := readFile(gjson.Parse(block), kind); file.Data+file.URL != "" && gjson.Get(block, "source.type").Str != "text" {
				return nil, file.tokens(f, len(block))
			}
		}
		for key, inner := range value {
			text, isText := inner.(string)
			switch {
			case key == "input" || key == "parameters" || key == "input_schema":
				// These are the caller's own, whatever their keys are called.
			case key == cacheMark, isText && strings.HasSuffix(key, "signature"):
				delete(value, key)
			case isText && (key == "encrypted_content" || key == "data" && (kind == "redacted_thinking" || kind == "reasoning.encrypted")):
				delete(value, key)
				cost += len(text) / encryptedBytesPerToken
			default:
				var more int
				value[key], more = f.takeEncoded(inner)
				cost += more
			}
		}
	}
	return value, cost
}

// Fingerprint writes all that [Message.Tokens] counts, to a hash. It leaves out
// cache breakpoints, which clients move at every turn.
func (m Message) Fingerprint(hash io.StringWriter) {
	write := func(text string) {
		_, _ = hash.WriteString(strconv.Itoa(len(text)) + ":")
		_, _ = hash.WriteString(text)
	}
	write(string(m.Role))
	for _, value := range m.fields {
		write(value)
	}
	for p := range m.All() {
		switch {
		case p.Kind == Text:
			write(p.Text)
		case p.raw != "":
			write(gjson.Get(remove(p.raw, cacheMark), "@ugly").Raw)
		}
	}
}

// SameAs reports whether two messages have the same fingerprint.
func (m Message) SameAs(other Message) bool {
	var a, b strings.Builder
	m.Fingerprint(&a)
	other.Fingerprint(&b)
	return a.String() == b.String()
}
