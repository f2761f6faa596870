package tokens

import (
	"testing"
	"unicode"
)

func TestTheShortcutsGiveUnicodesClasses(t *testing.T) {
	for r := range unicode.MaxRune + 1 {
		if got, want := classOf(r), lookUpClass(r); got != want {
			t.Fatalf("%U has class %d, not %d", r, got, want)
		}
	}
}
