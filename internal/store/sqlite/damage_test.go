package sqlite_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
)

func filled(t *testing.T, path string) []byte {
	db := open(t, path)
	create(t, db, "a", 12)
	require.NoError(t, db.Close())
	return read(t, path)
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) {
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func TestUnusableFilesAreLeftAlone(t *testing.T) {
	good := filled(t, newPath(t))
	for name, test := range map[string]struct {
		content []byte
		script  string
		mode    os.FileMode
		reason  string
	}{
		"newer":          {content: good, script: "PRAGMA user_version = 999", reason: store.ReasonNewer},
		"foreign":        {script: "CREATE TABLE bookmarks (url)", reason: store.ReasonForeign},
		"foreign in WAL": {script: "PRAGMA journal_mode = WAL; CREATE TABLE runs (x); PRAGMA user_version = 1", reason: store.ReasonForeign},
		"foreign, empty": {script: "PRAGMA application_id = 7", reason: store.ReasonForeign},
		"text":           {content: bytes.Repeat([]byte("eval: {}\n"), 500), reason: store.ReasonCorrupt},
		"one byte":       {content: []byte("\n"), reason: store.ReasonCorrupt},
		"cut short":      {content: good[:len(good)/2], reason: store.ReasonCorrupt},
		"bad header":     {content: slices.Concat(make([]byte, 100), good[100:]), reason: store.ReasonCorrupt},
		"bad schema":     {content: slices.Concat(good[:100], make([]byte, 3000), good[3100:]), reason: store.ReasonCorrupt},
		"read-only":      {content: good, mode: 0o444, reason: store.ReasonReadOnly},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			write(t, path, test.content)
			if test.script != "" {
				execute(t, path, test.script)
			}
			if test.mode != 0 {
				require.NoError(t, os.Chmod(path, test.mode))
			}
			before := read(t, path)

			_, err := sqlite.Open(t.Context(), path)
			requireReason(t, err, test.reason)
			require.ErrorContains(t, err, "lineval.db")
			require.ErrorContains(t, err, "--db")
			require.True(t, bytes.Equal(before, read(t, path)), "the file changed")
			files, err := os.ReadDir(filepath.Dir(path))
			require.NoError(t, err)
			require.Len(t, files, 1)
		})
	}
}

func TestPathThatCannotBeAFile(t *testing.T) {
	_, err := sqlite.Open(t.Context(), t.TempDir())
	requireReason(t, err, store.ReasonForeign)

	_, err = sqlite.Open(t.Context(), "postgres://user:hunter2@127.0.0.1/db")
	require.ErrorContains(t, err, "lineval-cluster")
	require.NotContains(t, err.Error(), "hunter2")

	file := newPath(t)
	write(t, file, nil)
	_, err = sqlite.Open(t.Context(), filepath.Join(file, "below.db"))
	requireReason(t, err, store.ReasonUnavailable)
}

// Whichever page is wiped, a call gives the right answer or says that the file is corrupt.
func TestWipedPageNeverGivesAWrongAnswer(t *testing.T) {
	const pageSize = 4096
	good, noticed := filled(t, newPath(t)), 0
	for start := pageSize; start < len(good); start += pageSize {
		path := newPath(t)
		write(t, path, slices.Concat(good[:start], bytes.Repeat([]byte{0xff}, pageSize), good[start+pageSize:]))
		if err := readAll(t, path); err != nil {
			requireReason(t, err, store.ReasonCorrupt)
			noticed++
		}
	}
	require.Greater(t, noticed, 5)
}

func readAll(t *testing.T, path string) error {
	db, err := sqlite.Open(t.Context(), path)
	if err != nil {
		return err
	}
	defer db.Close()
	run, err := db.GetRun(t.Context(), "a")
	if err != nil {
		return err
	}
	if _, err := db.Steps(t.Context(), run, store.StepSpan{First: 1, Last: 99}); err != nil {
		return err
	}
	require.Equal(t, 12, requireWhole(t, db, "a"))
	return nil
}

func TestGarbageStaysWhileARecordIsUnreadable(t *testing.T) {
	path := newPath(t)
	filled(t, path)
	execute(t, path, "UPDATE runs SET head = x'ff'")
	_, err := open(t, path).CollectGarbage(t.Context(), time.Now(), false)
	requireReason(t, err, store.ReasonCorrupt)
	require.Equal(t, "14", ask(t, path, "SELECT count(*) FROM texts"))
}
