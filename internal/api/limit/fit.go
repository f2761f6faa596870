// Package limit keeps replies within what any gRPC client accepts by default.
package limit

import (
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
)

// MaxBytes is gRPC's default 4 MiB, less room for a reply's small fields.
const MaxBytes = 4<<20 - 16<<10

// Cut shortens texts of a message, the longest first and only as far as needed,
// until it is at most limit bytes or they are empty. It reports whether it cut.
func Cut(message proto.Message, limit int, texts ...*string) bool {
	excess := proto.Size(message) - limit
	if excess <= 0 {
		return false
	}
	lengths := make([]int, len(texts))
	room := -excess
	for i, text := range texts {
		lengths[i] = len(*text)
		room += lengths[i]
	}
	slices.Sort(lengths)
	share := 0
	for i, length := range lengths {
		if share = max(room, 0) / (len(lengths) - i); length > share {
			break
		}
		room -= length
	}
	for _, text := range texts {
		*text = Prefix(*text, share)
	}
	return true
}

// Prefix returns at most limit bytes from the start of a text, in whole characters.
func Prefix(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
