package cli_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const linkerError = "ld: error: undefined symbol: parse_header\n"

// noisyLog has its one error at line 151 of 300.
func noisyLog() string { return routineLines(1, 150) + linkerError + routineLines(152, 300) }

func routineLines(first, last int) string {
	var log strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&log, "compiled unit %d\n", n)
	}
	return log.String()
}

func fileWith(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func distilled(t *testing.T, out enginetest.Outcome) *pb.DistillResponse {
	t.Helper()
	require.Zero(t, out.Code, out.Stderr)
	reply := &pb.DistillResponse{}
	require.NoError(t, protojson.Unmarshal([]byte(out.Stdout), reply))
	return reply
}

// unusableDatabase is a path whose folder can't be made, even by root.
func unusableDatabase(t *testing.T) string { return filepath.Join(fileWith(t, ""), "lineval.db") }

func TestDistillAFileOrStandardInput(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	fromFile := cli.Run("distill", fileWith(t, noisyLog()), "--lines", "1", "--keep", "unit 7$")
	assert.Equal(t, "[… lines 1-6]\ncompiled unit 7\n[… lines 8-150]\n"+linkerError+"[… lines 152-300]\n", fromFile.Stdout)
	assert.Contains(t, fromFile.Stderr, "past its budget")
	assert.Regexp(t, `folded 298 of 300 lines.*\n  \S*lineval\S* peek \w+ 152-300\n$`, fromFile.Stderr)
	assert.Zero(t, fromFile.Code)
	assert.Equal(t, fromFile, cli.Pipe(noisyLog(), "distill", "--lines", "1", "--keep", "unit 7$"))

	assert.Equal(t, enginetest.Outcome{Stdout: "short\r\nand whole"}, cli.Pipe("short\r\nand whole", "distill", "-"))
}

func TestBadInputGivesAViewWithinTheBudgetAndLosesNothing(t *testing.T) {
	random := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff😀"+noisyLog())))
	require.NoError(t, err)

	for name, c := range map[string]struct{ data, kept, shows string }{
		"empty":                 {},
		"binary":                {data: string(random)},
		"CRLF":                  {data: strings.ReplaceAll(noisyLog(), "\n", "\r\n"), shows: linkerError},
		"progress bars":         {data: strings.Repeat("fetching 10%\rfetching 99%\r", 5000) + "fetched\n" + linkerError, shows: "fetched\n" + linkerError},
		"UTF-16":                {data: string(wide), kept: "😀" + noisyLog(), shows: linkerError},
		"a byte-order mark":     {data: "\ufeff[1, 2]", kept: "[1, 2]", shows: "[1, 2]"},
		"a broken array":        {data: "[\n" + strings.Repeat("{\"ok\": true},\n", 500) + `{"error": "cut sho`, shows: "cut sho"},
		"a line past a request": {data: strings.Repeat("0123456789 ", 800_000), shows: "[… part of line 1]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli := enginetest.NewCLI(t)
			reply := distilled(t, cli.Pipe(c.data, "distill", "--json", "--plain", "--tokens", "500", "--tokenizer", "chars"))
			assert.LessOrEqual(t, utf8.RuneCountInString(reply.GetView()), 500)
			assert.Equal(t, c.data == "", reply.GetView() == "")
			assert.Contains(t, reply.GetView(), c.shows)
			if c.kept == "" {
				c.kept = c.data
			}
			assert.True(t, c.kept == cli.Run("peek", reply.GetHandle(), "--raw").Stdout)
		})
	}
}

func TestDistillWithAModel(t *testing.T) {
	t.Parallel()
	fake := modeltest.New(t, func(r modeltest.Request) modeltest.Response {
		if r.Model == "broken" {
			return modeltest.Response{Status: http.StatusUnauthorized}
		}
		return modeltest.Response{Text: "2"}
	})
	cli := enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL)
	for _, chose := range []string{"(m chose)", "(m chose, from the cache)"} {
		out := cli.Pipe(noisyLog(), "distill", "--model", "m", "--question", "Which is second?", "--max-output-tokens", "50")
		assert.Equal(t, "[… line 1]\ncompiled unit 2\n[… lines 3-300]\n", out.Stdout)
		assert.Contains(t, out.Stderr, chose)
	}
	require.Len(t, fake.Requests(), 1)
	assert.EqualValues(t, 50, fake.Requests()[0].Body["max_tokens"])
	assert.Contains(t, fake.Requests()[0].Messages[0].GetContent(), "Which is second?")

	for _, flags := range [][]string{{"--model", "broken"}, {"--model", "m", "--provider", "unknown"}} {
		out := cli.Pipe(noisyLog(), append([]string{"distill", "--lines", "5"}, flags...)...)
		assert.Contains(t, out.Stdout, linkerError)
		assert.Contains(t, out.Stderr, "the offline selector chose")
		assert.Zero(t, out.Code)
	}
}

func TestWithNoDatabaseNothingIsFoldedForGood(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	cli.DB = unusableDatabase(t)
	for _, args := range [][]string{{"distill"}, {"distill", "--follow"}} {
		out := cli.Pipe(noisyLog()+"unfinished", args...)
		assert.Equal(t, noisyLog()+"unfinished", out.Stdout)
		assert.Contains(t, out.Stderr, "can't use the database")
		assert.Equal(t, 1, out.Code)
	}

	path := fileWith(t, noisyLog())
	out := cli.Run("distill", path, "--lines", "1")
	assert.Equal(t, "[… lines 1-150]\n"+linkerError+"[… lines 152-300]\n", out.Stdout)
	assert.Contains(t, out.Stderr, "the rest is only in "+path)
	assert.Equal(t, 1, out.Code)
}

func TestDistillPeekAndPageRefuseBadUsage(t *testing.T) {
	t.Parallel()
	cli, log := enginetest.NewCLI(t), fileWith(t, noisyLog())
	for want, args := range map[string][]string{
		"put -- before a command":    {"distill", "make", "test"},
		"not both":                   {"distill", log, "--", "make"},
		"a command must follow":      {"distill", "--"},
		"missing.log":                {"distill", "missing.log"},
		"is a folder":                {"distill", t.TempDir()},
		"--lines must be at least 1": {"distill", "--lines", "0", "--", "unreached"},
		"--tokenizer":                {"distill", "--tokenizer", "words", "--", "unreached"},
		"--unit must be line":        {"distill", "--unit", "word", log},
		"--follow works on lines":    {"distill", "--follow", "--unit", "record", log},
		"too small for one marker":   {"distill", "--tokens", "1", log},
		"give a handle":              {"peek"},
		`"9-3" is not a range`:       {"peek", "h", "9-3"},
		`"0" is not a range`:         {"peek", "h", "0"},
		"--budget is required":       {"page", log},
		"lengths[1]":                 {"page", fileWith(t, "[1, -1]"), "--budget", "5"},
	} {
		out := cli.Run(args...)
		assert.Contains(t, out.Stderr, want)
		assert.Equal(t, enginetest.Outcome{Stderr: out.Stderr, Code: 2}, out)
	}
}
