package conversation_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/history/conversation"
)

var newFixture = flag.String("new-fixture", "", "write today's notes and prompts to this new `file` in testdata")

// storedHistory is what a release stored of a conversation, and the prompts that it sent.
type storedHistory struct {
	Format   chat.Format
	Strategy string
	Turns    []storedTurn
}

type storedTurn struct {
	Added, Prompt string
	Note          []byte
}

const storedBudget = 900

// The fixtures are never rewritten: a stored run must show the prompts that its model saw.
func TestStoredNotesRenderAsTheyDid(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture))
	}
	paths, _ := filepath.Glob("testdata/*.json.gz")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		for _, h := range readFixture(t, path) {
			c := start(t, h.Format, h.Strategy, storedBudget)
			var notes [][]byte
			for i, turn := range h.Turns {
				added, err := h.Format.Read([]byte(turn.Added))
				require.NoError(t, err)
				if c.Append(added...); len(turn.Note) > 0 {
					notes = append(notes, turn.Note)
				}
				require.NoError(t, c.Restore(notes))
				require.Equal(t, turn.Prompt, string(h.Format.Write(c.Prompt().Messages)), "%s, %s, %s, turn %d", path, h.Format, h.Strategy, i)
			}
		}
	}
}

func readFixture(t *testing.T, path string) (histories []storedHistory) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(unpacked).Decode(&histories))
	return histories
}

func writeFixture(t *testing.T, path string) {
	var histories []storedHistory
	for s, strategy := range everyStrategy {
		format, r := chat.Formats[s%len(chat.Formats)], rand.New(rand.NewPCG(7, uint64(s)))
		histories = append(histories, storedHistory{format, strategy, playTurns(t, start(t, format, strategy, storedBudget), r)})
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	packed := gzip.NewWriter(file)
	require.NoError(t, json.NewEncoder(packed).Encode(histories))
	require.NoError(t, packed.Close())
	require.NoError(t, file.Close())
}

func playTurns(t *testing.T, c *conversation.Conversation, r *rand.Rand) (turns []storedTurn) {
	added := []chat.Message{chat.NewText(chat.User, "Fix it.")}
	for n := range 16 {
		c.Append(added...)
		fitted := fit(t, c)
		turns = append(turns, storedTurn{string(c.Format().Write(added)), string(c.Format().Write(fitted.Messages)), fitted.Note})
		added = randomStep(t, r, c.Format(), n)
	}
	return turns
}
