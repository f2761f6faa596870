package split

import (
	"encoding/json"
	"strings"
	"unsafe"
)

const byteOrderMark = "\uFEFF"

// splitRecords reports where each element of a JSON array starts, and returns
// the offset of its closing bracket. It is not ok if source is anything else.
func splitRecords(source string, start func(int)) (end int, ok bool) {
	open := skipSpace(source, len(source)-len(strings.TrimPrefix(source, byteOrderMark)))
	end = len(trimSpace(source)) - 1
	if open >= end || source[open] != '[' || source[end] != ']' {
		return 0, false
	}
	// Validating only reads, and a copy of a large text would double its memory.
	if array := source[open:]; !json.Valid(unsafe.Slice(unsafe.StringData(array), len(array))) {
		return 0, false
	}
	for at := skipSpace(source, open+1); at < end; at = skipSpace(source, valueEnd(source[:end], at)+1) {
		start(at)
	}
	return end, true
}

// valueEnd returns the offset of the comma after the valid JSON value at
// s[at:], or len(s).
func valueEnd(s string, at int) int {
	for depth := 0; at < len(s); at++ {
		switch s[at] {
		case '"':
			for at++; s[at] != '"'; at++ {
				if s[at] == '\\' {
					at++
				}
			}
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return at
}
