package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

func TestPageCommand(t *testing.T) {
	t.Parallel()
	cli := enginetest.NewCLI(t)
	const lines = "\ufeffaaaa\r\n日本語\r\nb\xff\r\nc"
	for _, c := range []struct{ input, flags, want string }{
		{lines, "--budget 6", "PAGE LINES COUNT LENGTH 1 1-1 1 4 2 2-4 3 6"},
		{lines, "--budget 13 --unit bytes", "PAGE LINES COUNT LENGTH 1 1-2 2 13 2 3-4 2 3"},
		{lines, "--budget 6 --show 2", "日本語 b\xff c"},
		{"[40, 30, 20, 10]", "--budget 60", "PAGE RECORDS COUNT LENGTH 1 1-1 1 40 2 2-4 3 60"},
		{"[40, 30, 20, 10]", "--budget 60 --lines", "PAGE LINES COUNT LENGTH 1 1-1 1 16"},
		{`["a\n", 10, {"k":1}]`, "--budget 4", "PAGE RECORDS COUNT LENGTH 1 1-2 2 4 2 3-3 1 7"},
		{`["a\n", 10, {"k":1}]`, "--budget 4 --show 1", `["a\n", 10]`},
		{"hello world\n", "--budget 9 --unit tokens", "PAGE LINES COUNT LENGTH 1 1-1 1 2"},
		{"", "--budget 1 --json", "{}"},
	} {
		out := cli.Pipe(c.input, append([]string{"page", "-"}, strings.Fields(c.flags)...)...)
		assert.Equal(t, c.want, strings.Join(strings.Fields(out.Stdout), " "), out.Stderr)
	}
}

func TestPageWarnsWhereLinesMayNotBeTheItems(t *testing.T) {
	t.Parallel()
	cli, path := enginetest.NewCLI(t), filepath.Join(t.TempDir(), "list.json")
	require.NoError(t, os.WriteFile(path, []byte("[1, 2,]"), 0o600))
	assert.Contains(t, cli.Run("page", path, "--budget", "9").Stderr, "not a valid JSON array")
	assert.Contains(t, cli.Pipe("a\rb\r", "page", "-", "--budget", "9").Stderr, "one line")
}

func TestAListSentInPartsIsCutAsAWhole(t *testing.T) {
	t.Parallel()
	req := &pb.CutPagesRequest{Budget: 70_000}
	for i := range 1200 {
		req.Items = append(req.Items, strings.Repeat("x", i*7919%9000))
	}
	want, err := strategies.CutPages(req)
	require.NoError(t, err)

	out := enginetest.NewCLI(t).Pipe(strings.Join(req.GetItems(), "\n")+"\n", "page", "-", "--budget", "70000", "--json")
	var got pb.CutPagesResponse
	require.NoError(t, protojson.Unmarshal([]byte(out.Stdout), &got), out.Stderr)
	assert.True(t, proto.Equal(want, &got))
}
