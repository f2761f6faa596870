package tokens

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func requireCutsHold(t *testing.T, text, other string, budget int) {
	for _, c := range []*Counter{&o200k, &cl100k, &chars} {
		if i := c.LastBoundary(text); c.Count(text+other) != c.Count(text[:i])+c.Count(text[i:]+other) {
			t.Fatalf("%s: %q + %q doesn't add up at %d", c.name, text, other, i)
		}
		if i := c.FirstBoundary(text); c.Count(other+text) != c.Count(other+text[:i])+c.Count(text[i:]) {
			t.Fatalf("%s: %q after %q doesn't add up at %d", c.name, text, other, i)
		}
		prefix := text[:c.Prefix(text, budget)]
		if c.Count(prefix) > budget || utf8.ValidString(text) && !utf8.ValidString(prefix) {
			t.Fatalf("%s: %q is no prefix of %q within %d", c.name, prefix, text, budget)
		}
	}
}

func TestCutsHold(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	from := slices.Concat(fragments, []string{"\xe6", "\x97", "\xa5", "\xff"})
	for range 20_000 {
		requireCutsHold(t, randomText(r, from, 8), randomText(r, from, 4), r.IntN(10))
	}
}

func TestBoundariesAreNearTheEnds(t *testing.T) {
	text := "first words, 日本語。and the last"
	assert.Equal(t, " last", text[o200k.LastBoundary(text):])
	assert.Equal(t, "first", text[:o200k.FirstBoundary(text)])
}

func TestPrefixUsesItsBudget(t *testing.T) {
	for _, unit := range []string{"a", " ", "some words. ", "日本語", "1", "😀"} {
		text := strings.Repeat(unit, 50_000)
		for _, c := range []*Counter{&o200k, &cl100k, &chars} {
			assert.InDelta(t, 99, c.Count(text[:c.Prefix(text, 100)]), 1, "%s of %q", c.name, unit)
			assert.Equal(t, len(text), c.Prefix(text, c.Count(text)))
		}
	}
}

func BenchmarkCount(b *testing.B) {
	r := rand.New(rand.NewPCG(6, 6))
	for name, text := range map[string]string{
		"prose":         strings.Repeat("The engine applies an eval to an input, again and again, until it's told to stop.\n", 10_000),
		"one-character": strings.Repeat("a", 1<<20),
		"one-word":      randomText(r, strings.Split("etaoinshr", ""), 1<<20),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				o200k.Count(text)
			}
		})
	}
}
