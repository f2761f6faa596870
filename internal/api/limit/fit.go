// Package limit keeps replies within what any gRPC client accepts by default.
package limit

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
)

const (
	// MaxRequestBytes is what a server accepts.
	MaxRequestBytes = 64 << 20
	// MaxReplyBytes is what gRPC clients accept by default.
	MaxReplyBytes = 4 << 20
	// MaxBytes is MaxReplyBytes, less room for a reply's small fields.
	MaxBytes = MaxReplyBytes - 16<<10
	// MaxOutputBytes is the most that one output, feedback or model's reply may hold.
	MaxOutputBytes = 16 << 20
	// MaxResultBytes is the most that a tool's result may hold of text, and again of files.
	// MaxStepBytes is the same for all of a step's results, which are held in memory together.
	MaxResultBytes, MaxStepBytes = 4 << 20, 32 << 20
	// MaxTools bounds the tools of a run, MaxCalls the calls of a step, and MaxCallsAtOnce those that run together.
	MaxTools, MaxCalls, MaxCallsAtOnce = 1024, 256, 32
	// MaxWorkspaceBytes and MaxWorkspaceFiles bound what a spec puts in its workspace.
	MaxWorkspaceBytes, MaxWorkspaceFiles = 32 << 20, 10_000
)

// ErrWorkspaceTooLarge says that a spec's files pass those bounds.
var ErrWorkspaceTooLarge = errors.New("a spec may put 32 MiB in 10,000 files in its workspace; have a command fetch more")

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

// Clip makes an error's or a warning's text valid UTF-8, and shortens it to about maxBytes.
func Clip(message string, maxBytes int) string {
	message = strings.ToValidUTF8(message, "\uFFFD")
	if len(message) > maxBytes {
		return Prefix(message, maxBytes) + "…"
	}
	return message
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
