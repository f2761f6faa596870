package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		path := filepath.Join(t.TempDir(), "lineval.db")
		return func() (store.Store, error) { return sqlite.Open(t.Context(), path) }
	})
}
