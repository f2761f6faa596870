package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// node is a JSON value that grows by deltas, and keeps the order of its keys.
type node struct {
	// key is the node's name in its object, and quotedKey the same as JSON.
	key, quotedKey string
	kind           nodeKind
	raw            string
	// text is a string's JSON without its quotes. It stays escaped, so that a
	// surrogate pair that was split between two deltas comes together.
	text     []byte
	children []*node
}

type nodeKind uint8

const (
	rawNode nodeKind = iota
	textNode
	objectNode
	arrayNode
)

var (
	// textKeys name the strings that come in pieces, and constantKeys those that come whole.
	textKeys     = []string{"content", "text", "arguments", "input", "refusal", "reasoning", "reasoning_content", "thinking", "summary"}
	constantKeys = []string{"id", "role", "type"}
	// continuedKeys name the lists whose last element goes on in the next delta, with no index to say so.
	continuedKeys = []string{"tool_calls", "content", "thinking", "thinking_blocks"}
)

func (n *node) find(key string) *node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// field returns the child with a key, which it adds if need be.
func (n *node) field(key string) *node {
	child := n.find(key)
	if child == nil {
		child = &node{key: key, quotedKey: quote(key)}
		n.kind, n.children = objectNode, append(n.children, child)
	}
	return child
}

// set replaces the value.
func (n *node) set(raw string) { *n = node{key: n.key, quotedKey: n.quotedKey, raw: raw} }

// update replaces the value, but never with null or an empty string.
func (n *node) update(value gjson.Result) {
	if value.Type != gjson.Null && value.Raw != `""` || n.kind == rawNode && n.raw == "" {
		n.set(value.Raw)
	}
}

// updateFields updates each of an object's fields but those named.
func (n *node) updateFields(object gjson.Result, except ...string) {
	for key, value := range fieldsOf(object) {
		if !slices.Contains(except, key) {
			n.field(key).update(value)
		}
	}
}

// merge adds a delta: strings are joined, objects merged by key, and lists by index.
func (n *node) merge(delta gjson.Result) {
	if n.kind == rawNode && (strings.HasPrefix(n.raw, `"`) || strings.HasPrefix(n.raw, "[")) {
		whole := n.raw
		n.raw = ""
		n.merge(gjson.Parse(whole))
	}
	switch {
	case delta.Type == gjson.String && n.kind == arrayNode && delta.Str != "":
		// Mistral sends its reasoning as a list of parts, and then its answer as a string.
		n.merge(gjson.Parse(textParts(delta.Raw)))
	case delta.Type == gjson.String && n.kind <= textNode:
		n.mergeText(delta.Raw[1 : len(delta.Raw)-1])
	case delta.IsObject() && n.kind != arrayNode:
		n.kind = objectNode
		for key, value := range fieldsOf(delta) {
			n.field(key).merge(value)
		}
	case delta.IsArray():
		if n.kind != arrayNode {
			before := n.text
			n.kind, n.text, n.children = arrayNode, nil, nil
			if len(before) > 0 {
				n.merge(gjson.Parse(textParts(`"` + string(before) + `"`)))
			}
		}
		for _, element := range delta.ForEach {
			n.element(element).merge(element)
		}
	default:
		n.update(delta)
	}
}

func textParts(quoted string) string { return `[{"type":"text","text":` + quoted + `}]` }

// mergeText joins an unknown field's strings too, unless each delta only repeats it.
func (n *node) mergeText(piece string) {
	repeated := len(n.text) > 0 && !slices.Contains(textKeys, n.key) && (slices.Contains(constantKeys, n.key) || string(n.text) == piece)
	if n.kind = textNode; !repeated {
		n.text = append(n.text, piece...)
	}
}

// element returns the element of a list that a delta continues, or else a new one.
// Gemini gives its calls no index or all the same one, so ids are compared too.
func (n *node) element(delta gjson.Result) *node {
	candidates := n.children
	if !delta.Get("index").Exists() {
		candidates = nil
		if len(n.children) > 0 && slices.Contains(continuedKeys, n.key) {
			candidates = n.children[len(n.children)-1:]
		}
	}
	for _, candidate := range slices.Backward(candidates) {
		if delta.IsObject() && candidate.agrees(delta, "index") && candidate.agrees(delta, "id") && candidate.agrees(delta, "type") {
			return candidate
		}
	}
	n.children = append(n.children, &node{})
	return n.children[len(n.children)-1]
}

// agrees reports false if the node and a delta each have a value for a key, and they differ.
func (n *node) agrees(delta gjson.Result, key string) bool {
	ours, theirs := n.find(key), delta.Get(key)
	if ours == nil || ours.raw == theirs.Raw && ours.kind == rawNode || theirs.String() == "" {
		return true
	}
	value := gjson.Parse(ours.String()).String()
	return value == "" || value == theirs.String()
}

// String returns the node's JSON.
func (n *node) String() string {
	var out strings.Builder
	n.write(&out)
	return out.String()
}

func (n *node) write(out *strings.Builder) {
	switch {
	case n.kind == textNode:
		out.WriteByte('"')
		out.Write(n.text)
		out.WriteByte('"')
	case n.kind == objectNode:
		n.writeChildren(out, '{', '}')
	case n.kind == arrayNode:
		n.writeChildren(out, '[', ']')
	case n.raw == "":
		out.WriteString("null")
	default:
		out.WriteString(n.raw)
	}
}

func (n *node) writeChildren(out *strings.Builder, opening, closing byte) {
	out.WriteByte(opening)
	for i, child := range n.children {
		if i > 0 {
			out.WriteByte(',')
		}
		if n.kind == objectNode {
			out.WriteString(child.quotedKey + ":")
		}
		child.write(out)
	}
	out.WriteByte(closing)
}
