// Package clustertest gives tests the PostgreSQL and Temporal that .ci/cluster
// has started. Without them a test fails; it never skips.
package clustertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Failover is short enough to wait for, and long enough for a loaded machine.
const Failover = 4 * time.Second

// Server names one of the two servers.
type Server string

// The servers.
const (
	Postgres Server = "postgres"
	Temporal Server = "temporal"
)

func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	require.NotEmpty(t, value, "this test needs PostgreSQL and Temporal: run it with .ci/cluster")
	return value
}

// Address returns a server's host and port.
func Address(t testing.TB, server Server) string {
	t.Helper()
	port, err := os.ReadFile(filepath.Join(setting(t, "LINEVAL_CLUSTER_DIR"), string(server)+".port"))
	require.NoError(t, err, "%s was not started", server)
	return "127.0.0.1:" + strings.TrimSpace(string(port))
}

// PID returns the id of a server's first process.
func PID(t testing.TB, server Server) (pid int) {
	t.Helper()
	name := map[Server]string{Postgres: "postgres/postmaster.pid", Temporal: "temporal.pid"}[server]
	text, err := os.ReadFile(filepath.Join(setting(t, "LINEVAL_CLUSTER_DIR"), name))
	require.NoError(t, err)
	_, err = fmt.Sscan(string(text), &pid)
	require.NoError(t, err)
	return pid
}

// NewDatabase returns the URL, with a query, of a new and empty schema.
func NewDatabase(t testing.TB) string {
	t.Helper()
	schema := "test_" + strings.ToLower(rand.Text())
	url := "postgres://lineval@" + Address(t, Postgres) + "/postgres?sslmode=disable&search_path=" + schema
	Execute(t, url, "CREATE SCHEMA "+schema)
	return url
}

// Execute runs SQL on a connection of its own.
func Execute(t testing.TB, url, script string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, script)
	require.NoError(t, err)
}

// Crash ends a server with no chance to tidy up. All tests share it, so the
// caller must not be parallel. It is started again when the test ends, if not before.
func Crash(t testing.TB, server Server) {
	t.Helper()
	t.Cleanup(func() { Start(t, server) })
	control(t, "crash", server)
}

// Start returns once the server is ready, with its data and address as they were.
func Start(t testing.TB, server Server) {
	t.Helper()
	control(t, "start", server)
}

func control(t testing.TB, action string, server Server) {
	t.Helper()
	out, err := exec.Command(setting(t, "LINEVAL_CLUSTER_SCRIPT"), action, string(server)).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
