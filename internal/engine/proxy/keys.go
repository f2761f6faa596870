package proxy

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/chat"
)

// key is a hash by which conversations are found. Keys are stored, so how they are
// made can't change without losing every stored conversation's compactions.
type key [16]byte

type hasher struct{ hash.Hash }

func newHasher() hasher { return hasher{sha256.New()} }

// add writes each text with its length, so that no two lists run together.
func (h hasher) add(texts ...string) hasher {
	for _, text := range texts {
		var length [12]byte
		h.Write(append(strconv.AppendInt(length[:0], int64(len(text)), 10), ':'))
		// Hashing only reads, so the text needs no copy.
		h.Write(unsafe.Slice(unsafe.StringData(text), len(text)))
	}
	return h
}

func (h hasher) key() key { return key(h.Sum(nil)) }

// addJSON leaves out what providers don't compare: spacing, escapes, the order of keys,
// null fields, and whether content is a string or one block of text.
func (h hasher) addJSON(value gjson.Result) hasher {
	switch {
	case value.Type == gjson.String:
		return h.add(`"`, value.Str)
	case value.IsArray():
		h.add("[")
		for _, element := range value.ForEach {
			h.addJSON(element)
		}
		return h.add("]")
	case !value.IsObject():
		return h.add(value.Raw)
	}
	type member struct {
		name  string
		value gjson.Result
	}
	var members []member
	for name, inner := range value.ForEach {
		if inner.Type != gjson.Null {
			members = append(members, member{name.Str, inner})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	h.add("{")
	for _, m := range members {
		if m.name == "content" {
			m.value = plainContent(m.value)
		}
		h.add(m.name).addJSON(m.value)
	}
	return h.add("}")
}

// plainContent returns the text of content that is one block with nothing else.
func plainContent(content gjson.Result) gjson.Result {
	if blocks := elementsOf(content); len(blocks) == 1 {
		if block := blocks[0].Map(); len(block) == 2 && strings.HasSuffix(block["type"].Str, "text") && block["text"].Type == gjson.String {
			return block["text"]
		}
	}
	return content
}

// then returns the key of a list that is one longer.
func (k key) then(next key) key {
	sum := sha256.Sum256(append(k[:], next[:]...))
	return key(sum[:])
}

// replyKey covers only a reply's words and calls, which is all that every client sends back.
func replyKey(parts []chat.Part) []byte {
	var words strings.Builder
	h := newHasher()
	for _, p := range parts {
		switch _, depth := valueLength(p.Text); {
		case p.Kind == chat.Text:
			for word := range strings.FieldsSeq(p.Text) {
				words.WriteString(word)
			}
		case p.Kind != chat.ToolCall:
		case depth <= maxNesting && strings.HasPrefix(p.Text, "{") && gjson.Valid(p.Text):
			h.add(p.ID, p.Name).addJSON(gjson.Parse(p.Text))
		default:
			h.add(p.ID, p.Name, p.Text)
		}
	}
	sum := h.add(words.String()).key()
	return sum[:]
}

func scopeOf(options Options) key {
	// A strategy that New has accepted always encodes, and fmt prints a map in order.
	strategy, _ := proto.MarshalOptions{Deterministic: true}.Marshal(options.Context)
	return newHasher().add(string(strategy), fmt.Sprintf("%t %q", options.Observe, options.Labels)).key()
}
