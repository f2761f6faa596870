// Package handle names a finished text by its content.
package handle

import (
	"crypto/sha256"
	"encoding/hex"
	"unsafe"
)

// Size is a handle's length in bytes, before hex encoding.
const Size = 16

// Of returns a text's handle. Handles are stored, so this can never change.
func Of(text string) string {
	// Hashing only reads, and a copy of a large text would double its memory.
	sum := sha256.Sum256(unsafe.Slice(unsafe.StringData(text), len(text)))
	return hex.EncodeToString(sum[:Size])
}
