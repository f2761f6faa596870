package modeltest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// thinkingHistory is what the signature of the next thinking block covers.
type thinkingHistory struct {
	// content covers the tools, the system prompt and every block but thinking.
	content digest
	// previous identifies the last thinking block, and count is how many there were.
	previous string
	count    int
}

// sign returns "self.previous.count". The last two let older thinking be left out, but not
// skipped over or restored.
func (h thinkingHistory) sign(thinking string) string {
	return fmt.Sprintf("%x.%s.%d", sha256.Sum256(append(h.content[:], thinking...)), h.previous, h.count)
}

func (h thinkingHistory) verify(thinking, signature string) error {
	got, want := strings.Split(signature, "."), strings.Split(h.sign(thinking), ".")
	if len(got) != len(want) {
		return errors.New("Invalid `signature` in `thinking` block") //nolint:staticcheck // Anthropic's wording.
	}
	count, _ := strconv.Atoi(got[2])
	if got[0] != want[0] || h.count > 0 && got[1] != want[1] || h.count > count {
		return fmt.Errorf("thinking block %d: Invalid `signature` in `thinking` block. The block is bound to a different conversation", h.count)
	}
	return nil
}

// readThinking verifies each thinking block against what comes before it.
func readThinking(blocks []block) (h thinkingHistory, err error) {
	for _, b := range blocks {
		if b.fields["type"] != "thinking" {
			h.content = h.content.extend(b)
			continue
		}
		signature := str(b.fields, "signature")
		err = cmp.Or(err, h.verify(str(b.fields, "thinking"), signature))
		h.previous, _, _ = strings.Cut(signature, ".")
		h.count++
	}
	return h, err
}
