//go:build unix && !cluster

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	wire "github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/store/sqlstore"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Conversations need no table of their own, so the fixtures of the formats have none.
func TestStoredConversationsOpenWholeAndGoOn(t *testing.T) {
	const fixture = "testdata/conversations-1"
	path := filepath.Join(t.TempDir(), "lineval.db")
	if _, err := os.Stat(fixture + ".sqlite"); *addFixtures && errors.Is(err, fs.ErrNotExist) {
		e, _ := openFormat(t, path, sqlstore.LatestFormat())
		e.addConversations()
		require.NoError(t, os.WriteFile(fixture+".txt", []byte(e.conversations()), 0o600))
		require.NoError(t, e.Close())
		copyFile(t, path, fixture+".sqlite")
	}
	copyFile(t, fixture+".sqlite", path)
	want, err := os.ReadFile(fixture + ".txt")
	require.NoError(t, err)
	e, _ := openFormat(t, path, sqlstore.LatestFormat())
	require.Equal(t, string(want), e.conversations())
	assert.Equal(t, "done", e.resume("tools", &pb.Limits{MaxSteps: 20}).GetOutput())
}

func (e engine) addConversations() {
	var calls []string
	for n := range 8 {
		calls = append(calls, fmt.Sprintf(`{name: say, arguments: {text: %q}}`, filler(n)))
	}
	_, err := e.try("tools", `{input: Go., tools: [{name: say, expression: args.text}], limits: {max_steps: 6},
		context: {distance: {recall: true}, token_budget: 700}, `+calling(calls...)+`}`, false)
	require.NoError(e.t, err)
	for _, format := range wire.Formats {
		loop := client.Record[json.RawMessage](e.Client, 400, &client.RecordOptions{RunID: string(format), Format: string(format)})
		added := []wire.Message{wire.NewText(wire.User, "Fix the loader.")}
		for n := range 7 {
			for _, m := range format.Convert(added) {
				loop.Add(json.RawMessage(m.Raw))
			}
			_, _, err := loop.Fit(e.t.Context())
			require.NoError(e.t, err)
			call := wire.Part{Kind: wire.ToolCall, ID: fmt.Sprint("c", n), Name: "read", Text: fmt.Sprintf(`{"part":%d}`, n)}
			added = []wire.Message{{Role: wire.Assistant, Parts: []wire.Part{call}}, wire.NewResult(call.ID, filler(n), n == 2)}
		}
		_, err := loop.Finish(e.t.Context())
		require.NoError(e.t, err)
	}
}

// conversations writes down each step's results and prompt.
func (e engine) conversations() string {
	var out strings.Builder
	for _, id := range []string{"tools", "openai", "responses", "anthropic"} {
		fmt.Fprintf(&out, "run %s %s %q\n", id, e.get(id).GetState(), e.results(id))
		for _, step := range e.steps(id) {
			prompt := e.prompt(id, int(step.GetNumber())).GetPrompt()
			fmt.Fprintf(&out, "step %d, %d tokens: %s\n", step.GetNumber(), prompt.GetTokenCount(), prompt.GetMessagesJson())
		}
	}
	return out.String()
}
