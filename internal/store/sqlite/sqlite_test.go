package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/store/sqlstore"
	"github.com/lineval/lineval/internal/store/storetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "lineval.db") }

func open(t testing.TB, path string) *sqlite.Store {
	t.Helper()
	db, err := sqlite.Open(context.Background(), path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func create(t testing.TB, runs store.Runs, id string, steps int) store.Run {
	t.Helper()
	head, texts := storetest.NewHead(id)
	run, err := runs.CreateRun(t.Context(), head, texts)
	require.NoError(t, err)
	for range steps {
		require.NoError(t, storetest.TakeStep(t.Context(), runs, &run, output(run.Head.Run.StepCount+1)))
	}
	return run
}

func output(step int32) string { return strings.Repeat(fmt.Sprintf("step %4d.", step), 100) }

// requireWhole checks that a run made of output's texts has all of them.
func requireWhole(t testing.TB, runs store.Runs, id string) (steps int) {
	t.Helper()
	run, err := runs.GetRun(t.Context(), id)
	require.NoError(t, err)
	stored, err := runs.Steps(t.Context(), run, store.StepSpan{First: 1, Last: 1 << 20})
	require.NoError(t, err)
	require.Len(t, stored, int(run.Head.Run.StepCount))
	for i, step := range stored {
		require.Equal(t, output(int32(i+1)), step.Output)
	}
	return len(stored)
}

func requireReason(t testing.TB, err error, reason string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, reason, fault.Of(err).Reason, err)
}

func fileSize(t testing.TB, path string) int64 {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Size()
}

// direct opens the file as another program would.
func direct(t testing.TB, path string) *sql.DB {
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func execute(t testing.TB, path, script string) {
	db := direct(t, path)
	_, err := db.Exec(script)
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func ask(t testing.TB, path, query string) (answer string) {
	db := direct(t, path)
	require.NoError(t, db.QueryRow(query).Scan(&answer))
	require.NoError(t, db.Close())
	return answer
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		path := newPath(t)
		return func() (store.Store, error) { return sqlite.Open(t.Context(), path) }
	})
}

func TestAnyFileName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows refuses these names")
	}
	t.Chdir(t.TempDir())
	for _, path := range []string{"a b/c?mode=ro#d.db", "100%25 é%", ":memory:", "file:x", `back\slash`} {
		db := open(t, path)
		create(t, db, "a", 1)
		require.NoError(t, db.Close())
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Positive(t, info.Size())
		require.EqualValues(t, 0o600, info.Mode().Perm())
		require.Equal(t, 1, requireWhole(t, open(t, path), "a"))
	}
}

func TestEveryFormatUpgrades(t *testing.T) {
	for format := 1; format <= sqlstore.LatestFormat(); format++ {
		path := newPath(t)
		old, err := sqlite.OpenFormat(t.Context(), path, format)
		require.NoError(t, err)
		create(t, old, "a", 3)
		require.NoError(t, old.Close())
		require.Equal(t, fmt.Sprint(format), ask(t, path, "PRAGMA user_version"))

		db := open(t, path)
		_, err = db.CollectGarbage(t.Context(), time.Now(), false)
		require.NoError(t, err)
		require.Equal(t, 3, requireWhole(t, db, "a"))
		require.Equal(t, fmt.Sprint(sqlstore.LatestFormat()), ask(t, path, "PRAGMA user_version"))
		require.Equal(t, "wal", ask(t, path, "PRAGMA journal_mode"))
	}
}

func TestGarbageCollectionShrinksTheFile(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	require.NoError(t, db.PutTexts(t.Context(), store.NewText(strings.Repeat("x", 2<<20))))
	create(t, db, "a", 2)
	require.NoError(t, db.Close())
	require.Greater(t, fileSize(t, path), int64(2<<20))

	db = open(t, path)
	_, err := db.CollectGarbage(t.Context(), time.Now().Add(time.Hour), false)
	require.NoError(t, err)
	require.Less(t, fileSize(t, path), int64(200<<10))
	require.Equal(t, 2, requireWhole(t, db, "a"))
}

func TestCaptureEndsAtItsLimit(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	capture, err := db.AppendCapture(t.Context(), &pb.AppendCaptureRequest{})
	require.NoError(t, err)
	// An append reads no earlier chunk, so they needn't be there.
	const room = 32 << 10
	execute(t, path, fmt.Sprint("UPDATE texts SET size = ", store.MaxCaptureBytes-room))

	_, err = db.AppendCapture(t.Context(), &pb.AppendCaptureRequest{Handle: capture.Handle, Data: make([]byte, room+1)})
	requireReason(t, err, store.ReasonCaptureTooLarge)
	capture, err = db.AppendCapture(t.Context(), &pb.AppendCaptureRequest{Handle: capture.Handle, Data: make([]byte, room)})
	require.NoError(t, err)
	require.EqualValues(t, store.MaxCaptureBytes, capture.Size)

	end, _, err := db.ReadText(t.Context(), capture.Handle, store.MaxCaptureBytes-2, -1)
	require.NoError(t, err)
	require.Equal(t, "\x00\x00", end)
	_, _, err = db.ReadText(t.Context(), capture.Handle, 0, 2)
	requireReason(t, err, store.ReasonCorrupt)
}

func TestPanicInAWriteSparesTheRest(t *testing.T) {
	db := open(t, newPath(t))
	run := create(t, db, "a", 0)
	_, err := db.UpdateRun(t.Context(), "a", func(*record.Head) bool { panic("oops") })
	require.ErrorContains(t, err, "oops")
	require.NoError(t, storetest.TakeStep(t.Context(), db, &run, "x"))
}
