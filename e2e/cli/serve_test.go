//go:build unix

package cli

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const fourCalls = `{input: a private prompt, eval: {model: {name: m}}, limits: {max_steps: 4}}`

func privateReply(modeltest.Request) modeltest.Response {
	return modeltest.Response{Text: "a private reply"}
}

func runOf(t *testing.T, cli *enginetest.CLI, id string) *pb.Run {
	t.Helper()
	return parsed(t, succeeds(t, cli.Run("show", id, "--json")), &pb.GetRunResponse{}).GetRun()
}

func awaitEnd(t *testing.T, cli *enginetest.CLI, id string) {
	t.Helper()
	enginetest.Eventually(t, func() bool { return runOf(t, cli, id).GetState() == pb.RunState_RUN_STATE_FINISHED })
}

func TestAnInterruptedOrKilledRunIsResumed(t *testing.T) {
	for signal, state := range map[syscall.Signal]pb.RunState{
		syscall.SIGINT: pb.RunState_RUN_STATE_CANCELLED, syscall.SIGKILL: pb.RunState_RUN_STATE_RUNNING,
	} {
		reply, held, _ := modeltest.HoldAt(2, privateReply)
		cli, fake := withModel(t, reply)
		var stderr bytes.Buffer
		cmd := cli.Command("run", file(t, "s.yaml", fourCalls), "--id", "r")
		cmd.Stderr = &stderr
		require.NoError(t, cmd.Start())
		<-held
		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())
		if signal == syscall.SIGINT {
			assert.Equal(t, 130, cmd.ProcessState.ExitCode())
			assert.Contains(t, stderr.String(), "resume r")
		}
		assert.Equal(t, state, runOf(t, cli, "r").GetState())
		assert.Contains(t, cli.Run("resume", "r").Stderr, "finished after 4 steps")
		assert.Len(t, fake.Requests(), 5)
	}
}

func TestSigtermLetsTheCallInFlightFinishAndTheNextServerGoesOn(t *testing.T) {
	reply, held, release := modeltest.HoldAt(1, privateReply)
	cli, fake := withModel(t, reply)
	server := cli.Serve("--log-level", "debug")
	succeeds(t, cli.Run("run", file(t, "s.yaml", fourCalls), "--id", "r", "--background", "--server", server.Address))
	<-held
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	enginetest.Eventually(t, func() bool {
		return cli.Run("run", file(t, "s.yaml", `{eval: {client: }}`), "--background", "--server", server.Address).Code != 0
	})
	close(release)
	require.NoError(t, server.Wait())
	run := runOf(t, cli, "r")
	assert.Equal(t, []any{pb.RunState_RUN_STATE_RUNNING, int32(2)}, []any{run.GetState(), run.GetStepCount()})

	next := cli.Serve()
	awaitEnd(t, cli, "r")
	assert.Len(t, fake.Requests(), 4, "no call is made twice")
	assert.Contains(t, server.Log(), "run=r")
	assert.NotRegexp(t, "private|"+modeltest.Key, server.Log()+next.Log())
	files, err := filepath.Glob(cli.DB + "*")
	require.NoError(t, err)
	for _, path := range files {
		data, _ := os.ReadFile(path)
		assert.NotContains(t, string(data), modeltest.Key)
	}
}

func TestACLIAndAServerShareOneFile(t *testing.T) {
	reply, held, _ := modeltest.HoldAt(1, privateReply)
	cli, fake := withModel(t, reply)
	driving := cli.Command("run", file(t, "s.yaml", fourCalls), "--id", "r")
	require.NoError(t, driving.Start())
	<-held
	server := cli.Serve()
	succeeds(t, cli.Run("resume", "r", "--background", "--server", server.Address))
	assert.Len(t, fake.Requests(), 2, "a run that a live process drives is left to it")

	succeeds(t, cli.Run("cancel", "r", "--server", server.Address))
	require.Error(t, driving.Wait())
	assert.Equal(t, 1, driving.ProcessState.ExitCode())
	succeeds(t, cli.Run("resume", "r", "--background", "--server", server.Address))
	awaitEnd(t, cli, "r")
	assert.Len(t, fake.Requests(), 5)
}

func TestRunsPastTheCapQueue(t *testing.T) {
	reply, held, release := modeltest.HoldAt(0, privateReply)
	cli, fake := withModel(t, reply)
	server := cli.Serve("--max-runs", "1")
	for _, id := range []string{"first", "second"} {
		succeeds(t, cli.Run("run", file(t, "s.yaml", fourCalls), "--id", id, "--background", "--server", server.Address))
		<-held
	}
	assert.Equal(t, pb.RunState_RUN_STATE_RUNNING, runOf(t, cli, "second").GetState())
	assert.Len(t, fake.Requests(), 1)
	close(release)
	awaitEnd(t, cli, "second")
}

func TestATokenAndTLSGuardTheServer(t *testing.T) {
	// httptest has a certificate for 127.0.0.1.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile := file(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	keyFile := file(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	token := file(t, "token", "\uFEFFs3cret\r\n")

	cli := enginetest.NewCLI(t)
	web := lender.Listener.Addr().String() // It is closed, so its port is free.
	server := cli.Serve("--http", web, "--token-file", token, "--tls-cert", certFile, "--tls-key", keyFile, "--allow-command", `sh -c 'echo "hi there"'`)
	run := func(flags ...string) enginetest.Outcome {
		spec := file(t, "s.yaml", `{eval: {command: {argv: [sh, -c, 'echo "hi there"']}}, limits: {max_steps: 1}}`)
		return cli.Run(append([]string{"run", spec, "--server", server.Address}, flags...)...)
	}
	assert.Equal(t, "hi there\n", succeeds(t, run("--tls-ca", certFile, "--token-file", token)))
	for says, flags := range map[string][]string{
		"needs its token":   {"--tls-ca", certFile},
		"refused the token": {"--tls-ca", certFile, "--token-file", file(t, "wrong", "guess")},
		"unknown authority": {"--tls", "--token-file", token},
		"check the address": {"--token-file", token},
	} {
		outcome := run(flags...)
		assert.Equal(t, 1, outcome.Code)
		assert.Regexp(t, "^[^\n]*"+says+"[^\n]*\n$", outcome.Stderr)
	}
	for header, status := range map[string]int{"Bearer s3cret": http.StatusOK, "": http.StatusUnauthorized} {
		req, err := http.NewRequest(http.MethodPost, "https://"+web+"/lineval.v1.EvalService/ListRuns", strings.NewReader("{}"))
		require.NoError(t, err)
		req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {header}}
		resp, err := lender.Client().Do(req)
		require.NoError(t, err)
		assert.Equal(t, status, resp.StatusCode)
		require.NoError(t, resp.Body.Close())
	}
	server.Kill()
	assert.Contains(t, run().Stderr, "lineval serve")
}
