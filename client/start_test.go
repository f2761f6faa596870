package client_test

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func requireOneLine(t *testing.T, err error, reason, advice string) {
	t.Helper()
	var typed *client.Error
	require.ErrorAs(t, err, &typed)
	assert.Equal(t, reason, typed.Reason)
	assert.Contains(t, typed.Error(), advice)
	assert.NotContains(t, typed.Error(), "\n")
}

func TestAPrivateServerNeedsItsTokenAndEndsWithItsClient(t *testing.T) {
	cli := enginetest.NewCLI(t)
	argv := []string{"echo", "it's $HOME"}
	ctx, cancel := context.WithCancel(t.Context())
	c, err := client.Start(ctx, client.StartOptions{Binary: cli.Binary, Database: cli.DB, AllowedCommands: [][]string{argv}})
	cancel()
	require.NoError(t, err)
	spec := &pb.RunSpec{Eval: &pb.Eval{Kind: &pb.Eval_Command{Command: &pb.CommandEval{Argv: argv}}}, Limits: &pb.Limits{MaxSteps: 1}}
	run, err := c.Run(t.Context(), spec, nil)
	require.NoError(t, err)
	assert.Contains(t, run.GetOutput(), "it's $HOME")

	address := c.Conn().(interface{ Target() string }).Target()
	stranger, err := client.Dial(address, client.WithToken("wrong"))
	require.NoError(t, err)
	defer stranger.Close()
	_, err = stranger.Run(t.Context(), spec, nil)
	requireOneLine(t, err, "TOKEN_WRONG", "LINEVAL_TOKEN")

	require.NoError(t, c.Close())
	_, err = net.Dial("tcp", address)
	require.Error(t, err)
	late, err := client.Dial(address)
	require.NoError(t, err)
	defer late.Close()
	_, err = late.Run(t.Context(), spec, nil)
	requireOneLine(t, err, "SERVER_UNREACHABLE", "lineval serve")
	assert.Contains(t, cli.Run("runs").Stdout, run.GetId())
}

func TestAServerThatCantStartSaysWhy(t *testing.T) {
	cli := enginetest.NewCLI(t)
	missing := filepath.Join(t.TempDir(), "missing.yaml")
	_, err := client.Start(t.Context(), client.StartOptions{Binary: missing})
	requireOneLine(t, err, "SERVER_NOT_STARTED", "go install")
	_, err = client.Start(t.Context(), client.StartOptions{Binary: cli.Binary, Database: cli.DB, ConfigFile: missing})
	requireOneLine(t, err, "SERVER_NOT_STARTED", "missing.yaml")
}
