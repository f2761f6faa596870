//go:build !cluster

package enginetest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/engine/setup"
)

// newBackend makes an empty database, and returns what gives a server its store
// and its driver.
func newBackend(t testing.TB) func(*setup.Server) {
	path := filepath.Join(t.TempDir(), "lineval.db")
	return func(parts *setup.Server) { require.NoError(t, parts.UseSQLite(context.Background(), path, 0)) }
}
