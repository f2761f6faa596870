package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestPeekCommand(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	handle := distilled(t, cli.Pipe(noisyLog(), "distill", "--json")).GetHandle()
	for args, want := range map[string]string{
		"":                         noisyLog(),
		"151":                      linkerError,
		"299-":                     routineLines(299, 300),
		"9-10 -n":                  "9:compiled unit 9\n10:compiled unit 10\n",
		"2-200 -n -e error|\\b1$":  "151:" + linkerError,
		"-n --pattern \\s(2|3|5)$": "2:compiled unit 2\n3:compiled unit 3\n5:compiled unit 5\n",
	} {
		assert.Equal(t, enginetest.Outcome{Stdout: want}, cli.Run(append([]string{"peek", handle}, strings.Fields(args)...)...), args)
	}

	first := cli.Run("peek", handle, "1-3", "--page-size", "40")
	assert.Equal(t, routineLines(1, 2), first.Stdout)
	more := regexp.MustCompile(`--page-token=\S+`).FindString(first.Stderr)
	assert.Equal(t, enginetest.Outcome{Stdout: routineLines(3, 3)}, cli.Run("peek", handle, "1-3", "--page-size", "40", more))

	for want, args := range map[string][]string{"the text has 300": {"peek", handle, "301"}, "go.mod": {"peek", "go.mod"}} {
		out := cli.Run(args...)
		assert.Contains(t, out.Stderr, want)
		assert.Equal(t, enginetest.Outcome{Stderr: out.Stderr, Code: 1}, out)
	}
}

func TestPeekJoinsPages(t *testing.T) {
	t.Parallel()
	cli, long := enginetest.NewCLI(t), strings.Repeat("x", 1_500_000)+"\n"
	handle := distilled(t, cli.Pipe("a\n"+long+"x\nb\nx\n", "distill", "--json", "--lines", "1")).GetHandle()
	assert.True(t, "2:"+long+"3:x\n5:x\n" == cli.Run("peek", handle, "-n", "-e", "x", "--around", "0").Stdout)

	var reply pb.PeekResponse
	require.NoError(t, protojson.Unmarshal([]byte(cli.Run("peek", handle, "--json", "-e", "x", "--around", "0").Stdout), &reply))
	assert.True(t, long+"x\nx\n" == reply.GetText())
	assert.Len(t, reply.GetMatches(), 2)
	assert.Empty(t, reply.GetNextPageToken())
}

func TestALongLineIsShortenedAndPeekedInside(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	rows := strings.Repeat(`{"state":"fine","size":12},`, 1600)
	line := `{"rows":[` + rows + `{"name":"odd one","state":"stuck"},` + rows + "{}]}\n"
	for _, text := range []string{line, strings.Repeat("some words ", 100_000)} {
		assert.Less(t, len(cli.Pipe(text, "distill").Stdout), 20_000)
		assert.Len(t, cli.Pipe(text, "distill", "--tokens", "0").Stdout, len(text))
	}
	reply := distilled(t, cli.Pipe(line, "distill", "--json"))
	assert.Contains(t, reply.GetView(), `{"name":"odd one","state":"stuck"}`)

	handle := reply.GetHandle()
	assert.Regexp(t, `^\[… characters 1-42\d+ of line 1\].{400}stuck.{400}\[… characters \d+-86448 of line 1\]\n$`, cli.Run("peek", handle, "-e", "stuck").Stdout)
	assert.Equal(t, "\"odd one\"\n", cli.Run("peek", handle, "--path", ".rows[1600].name").Stdout)
	page := cli.Run("peek", handle, "1", "--from-char", "43210")
	assert.Equal(t, line[43209:][:8000], page.Stdout)
	assert.Contains(t, page.Stderr, "--page-token")
}
