package tokens

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
)

var references = sync.OnceValue(func() map[*Counter]*tiktoken.Tiktoken {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	encodings := map[*Counter]*tiktoken.Tiktoken{}
	for _, c := range []*Counter{&o200k, &cl100k} {
		encoding, err := tiktoken.GetEncoding(c.name)
		if err != nil {
			panic(err)
		}
		encodings[c] = encoding
	}
	return encodings
})

// fragments has several characters of every class, and what the patterns name.
var fragments = []string{
	"a", "e", "the", "ing", "hel", "lo", "A", "Z", "HTTP", "é", "É", "ǅ", "ʰ", "日", "本語", "한", "ا", "я", "Я",
	"\u0301", "\u093e", "क", "0", "12", "٣", "½", "Ⅷ", " ", " ", "  ", "\t", "\v", "\u00a0", "\u0085", "\u2028", "\u3000",
	"\n", "\n", "\r", "\r\n", "/", "'", "'s", "'T", "'re", "'VE", "'ll", "'d", "'m", "'l", ".", "});", "=", "-", "_", "…", "。",
	"\x00", "\x1b", "\x1c", "\ufffd", "\u200d", "😀", "<|endoftext|>",
}

func randomText(r *rand.Rand, from []string, most int) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(from[r.IntN(len(from))])
	}
	return text.String()
}

func requireSameAsTiktoken(t *testing.T, text string) {
	for c, reference := range references() {
		if got, want := c.Count(text), len(reference.EncodeOrdinary(text)); got != want {
			t.Fatalf("%s counts %d for %q, tiktoken %d", c.name, got, text, want)
		}
	}
}

func TestCountEqualsTiktoken(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		requireSameAsTiktoken(t, randomText(r, fragments, 12))
	}
	for range 40 { // long enough for the cache
		requireSameAsTiktoken(t, randomText(r, fragments, 500))
	}
}

func TestLongPiecesEqualTiktoken(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, alphabet := range []string{"a", " ", "=", "ab", "acgt", "etaoinshr", "-=*#", " \t", " \n", "日本語", "😀"} {
		for _, most := range []int{shortPiece, 200, 2 * firstWindow} {
			requireSameAsTiktoken(t, randomText(r, strings.Split(alphabet, ""), most))
		}
	}
}

func TestWindowsAreExactOrRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var m merger
	refused := 0
	for range 2000 {
		text := randomText(r, []string{"a", "e", "t", "in", "ation", "s"}, 30)
		whole, _ := m.countInWindows(o200k.table, text, firstWindow)
		if count, ok := m.countInWindows(o200k.table, text, 12); ok {
			require.Equal(t, whole, count, text)
		} else {
			refused++
		}
	}
	assert.Positive(t, refused, "windows this narrow should break some seams")
}

func FuzzCount(f *testing.F) {
	f.Add("It's 12345 o'clock.\r\n\t  HTTPServer's /usr/bin 日本語e\u0301", "  x")
	f.Fuzz(func(t *testing.T, text, more string) {
		requireCutsHold(t, text, more, len(more))
		// Unlike tiktoken, this reference doesn't fold the long s, and has Go's Unicode tables.
		differs := func(r rune) bool { return r == 'ſ' || newerClassOf(r) != other }
		if utf8.ValidString(text) && len(text) < 4000 && !strings.ContainsFunc(text, differs) {
			requireSameAsTiktoken(t, text)
		}
	})
}

func TestKnownCounts(t *testing.T) {
	for _, c := range []*Counter{&o200k, &cl100k} {
		assert.Equal(t, 0, c.Count(""))
		assert.Equal(t, 7, c.Count("<|endoftext|>"))
		assert.Equal(t, 25_000, c.Count(strings.Repeat("a", 200_000)))
	}
	assert.Equal(t, len("\U0002EBF0'ſ"), o200kPieceEnd("\U0002EBF0'ſ", 0), "a letter of Unicode 15.1, and a contraction")
	assert.Equal(t, 5, chars.Count("a日\xff😀\n"))
}

func TestCountAllocatesNothing(t *testing.T) {
	text := randomText(rand.New(rand.NewPCG(4, 4)), fragments, 500)
	assert.Zero(t, testing.AllocsPerRun(100, func() { o200k.Count(text) }))
}

func TestASCIIClasses(t *testing.T) {
	for r := range rune(utf8.RuneSelf) {
		assert.Equal(t, classOf(r), class(asciiClasses[r]), "%q", r)
	}
}

func TestGet(t *testing.T) {
	c, err := Get("")
	require.NoError(t, err)
	assert.Equal(t, Default, c.Name())
	_, err = Get("gpt2")
	assert.Equal(t, fault.Invalid, fault.Of(err).Kind)
	assert.ErrorContains(t, err, "cl100k_base")
}
