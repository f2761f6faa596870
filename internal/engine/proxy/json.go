package proxy

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

var errNotJSON = errors.New("it isn't a JSON object in UTF-8")

// scanner walks the top of a request. Unlike a library's, it can step over a message
// that it has seen before without reading it, and that is most of every request.
type scanner struct{ rest string }

// take steps over a text if that comes next.
func (s *scanner) take(text string) (found bool) {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n")
	s.rest, found = strings.CutPrefix(s.rest, text)
	return found
}

// each calls read for every member of the object or array that comes next.
func (s *scanner) each(opening, closing string, read func() error) error {
	if !s.take(opening) {
		return errNotJSON
	}
	for first := true; !s.take(closing); first = false {
		if !first && !s.take(",") {
			return errNotJSON
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

// value returns a checked copy of the value that comes next.
func (s *scanner) value() (string, error) {
	s.take("")
	length, depth := valueLength(s.rest)
	if depth > maxNesting {
		return "", fmt.Errorf("it nests more than %d deep", maxNesting)
	}
	raw := s.rest[:length]
	if !gjson.Valid(raw) || !utf8.ValidString(raw) {
		return "", errNotJSON
	}
	s.rest = s.rest[length:]
	return strings.Clone(raw), nil
}

// valueLength finds where a value would end if it were valid.
func valueLength(text string) (length, deepest int) {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth--; depth < 0 {
				return at, deepest
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return at, deepest
			}
		}
	}
	return len(text), deepest
}

// stringEnd returns the offset of the quote that closes the one at start.
func stringEnd(text string, start int) int {
	for at := start + 1; ; at++ {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		at += next
		if backslashes := at - len(strings.TrimRight(text[:at], `\`)); backslashes%2 == 0 {
			return at
		}
	}
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func array(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// elementsOf returns nothing for a value that isn't a list.
func elementsOf(list gjson.Result) (elements []gjson.Result) {
	if list.IsArray() {
		return list.Array()
	}
	return nil
}

// rawsOf returns the JSON of a list's elements, less those that skip chooses if it is set.
func rawsOf(list gjson.Result, skip func(gjson.Result) bool) (raws []string) {
	for _, element := range elementsOf(list) {
		if skip == nil || !skip(element) {
			raws = append(raws, element.Raw)
		}
	}
	return raws
}

// set and remove leave raw as it is if it has no place for the path.
func set(raw, path, value string) string {
	if patched, err := sjson.SetRaw(raw, path, value); err == nil {
		return patched
	}
	return raw
}

func remove(raw, path string) string {
	if patched, err := sjson.Delete(raw, path); err == nil {
		return patched
	}
	return raw
}
