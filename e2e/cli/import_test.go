//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
)

const anthropicLog = `{"system":[{"type":"text","text":"Be brief."}],"tools":[{"name":"read","input_schema":{"type":"object"}}],"messages":[` +
	`{"role":"user","content":"What is in a.txt?"},` +
	`{"content":[{"type":"thinking","thinking":"Look.","signature":"c2ln"},{"type":"tool_use","id":"t1","name":"read","input":{"path":"a.txt","inode":9007199254740993}}],"role":"assistant"},` +
	`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","content":"zebra"}]},` +
	`{"role":"assistant","content":"A zebra."},{"role":"user","content":"Thanks."},{"role":"assistant","content":"Welcome."}]}`

func TestAnImportedLogIsExportedInEveryFormat(t *testing.T) {
	cli, log := enginetest.NewCLI(t), file(t, "log.json", anthropicLog)
	id := strings.TrimSpace(succeeds(t, cli.Run("import", log, "--label", "agent=mine")))
	assert.Equal(t, anthropicLog+"\n", succeeds(t, cli.Run("export", id)), "its own format is kept byte for byte")
	assert.Regexp(t, `\n2 +[1-9]\d+ +2 raw +[1-9]\d+ +[1-9]\d+ +[1-9]\d* .*A zebra`, cli.Run("show", id).Stdout)
	assert.Contains(t, cli.Run("show", id, "--find", "ZEBRA").Stdout, "entered at step 1, in the result of read")

	again := cli.Run("import", log)
	assert.Equal(t, id+"\n", again.Stdout)
	assert.Contains(t, again.Stderr, "already imported")
	assert.Equal(t, `["`+id+`"]`, gjson.Get(cli.Run("runs", "--json", "--label", "agent=mine").Stdout, "runs.#.id").Raw)

	for format, name := range map[string]string{"openai": wirecheck.OpenAI, "responses": wirecheck.Responses} {
		body := succeeds(t, cli.Run("export", id, "--format", format))
		require.NoError(t, wirecheck.Check(name, []byte(gjson.Get(body, "[messages,input].0").Raw)), body)
		assert.Contains(t, body, "9007199254740993")
		assert.NotContains(t, body, "c2ln")
		succeeds(t, cli.Run("import", file(t, "log.json", body), "--id", format))
		back := succeeds(t, cli.Run("export", format, "--format", "anthropic"))
		assert.Equal(t, `["Be brief.","read",6,"a.txt"]`, gjson.Get(back, "[system,tools.0.name,messages.#,messages.1.content.0.input.path]").Raw, back)
	}

	for says, args := range map[string][]string{
		"another run has the id": {log, "--id", "openai"},
		"bad.jsonl: line 2":      {file(t, "new.json", `[{"role": "user", "content": "New."}]`), file(t, "bad.jsonl", "{\"role\": \"user\", \"content\": \"Hi\"}\n{\"role\"")},
	} {
		refused := cli.Run(append([]string{"import"}, args...)...)
		assert.Equal(t, 2, refused.Code)
		assert.Contains(t, refused.Stderr, says)
	}
	assert.EqualValues(t, 3, gjson.Get(cli.Run("runs", "--json").Stdout, "runs.#").Int(), "a refused import stores nothing")
}

func TestAnImportedRunCostsWhatItsLogSays(t *testing.T) {
	const log = `{"type":"user","message":{"content":"Hello."}}
{"type":"assistant","message":{"id":"a","model":"m","content":"Hi.","usage":{"input_tokens":3,"cache_read_input_tokens":997,"output_tokens":1}}}
{"type":"assistant","message":{"id":"a","model":"m","content":"There.","usage":{"input_tokens":3,"cache_read_input_tokens":997,"output_tokens":50}}}`
	config := file(t, "config.yaml", "providers: {default: {models: {m: {input_price: 10, cached_input_price: 10, output_price: 100}}}}")
	cli := enginetest.NewCLI(t, "LINEVAL_CONFIG="+config)
	succeeds(t, cli.Run("import", file(t, "log.jsonl", log), "--id", "a"))
	assert.Regexp(t, `the input +1,000 +997 +50 +\$0\.0150 +Hi`, cli.Run("show", "a").Stdout)
}
