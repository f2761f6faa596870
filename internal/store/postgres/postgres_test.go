//go:build cluster

package postgres_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/postgres"
	"github.com/lineval/lineval/internal/store/sqlstore"
	"github.com/lineval/lineval/internal/store/storetest"
	"github.com/lineval/lineval/internal/testkit/clustertest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, url string) *postgres.Store {
	t.Helper()
	db, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func create(t *testing.T, runs store.Runs) store.Run {
	head, texts := storetest.NewHead("a")
	run, err := runs.CreateRun(t.Context(), head, texts)
	require.NoError(t, err)
	return run
}

func requireReason(t *testing.T, err error, reason string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, reason, fault.Of(err).Reason, err)
}

func requireSteps(t *testing.T, runs store.Runs, count int) {
	run, err := runs.GetRun(t.Context(), "a")
	require.NoError(t, err)
	require.EqualValues(t, count+1, run.Seq)
	steps, err := runs.Steps(t.Context(), run, store.StepSpan{First: 1, Last: 1 << 20})
	require.NoError(t, err)
	require.Len(t, steps, count)
	for i, step := range steps {
		require.Equal(t, fmt.Sprint(i), step.Output)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		url := clustertest.NewDatabase(t)
		return func() (store.Store, error) { return postgres.Open(t.Context(), url) }
	})
}

func TestProcessesCreateTheTablesAtOnce(t *testing.T) {
	url, ids := clustertest.NewDatabase(t), make([]string, 4)
	var openers sync.WaitGroup
	for i := range ids {
		openers.Go(func() {
			if db, err := postgres.Open(t.Context(), url); assert.NoError(t, err) {
				ids[i] = db.ID()
				assert.NoError(t, db.Close())
			}
		})
	}
	openers.Wait()
	require.Equal(t, ids[:3], ids[1:])
	require.NotEqual(t, ids[0], open(t, clustertest.NewDatabase(t)).ID())
}

func TestFormatOneUpgrades(t *testing.T) {
	url := clustertest.NewDatabase(t)
	scripts, err := sqlstore.Upgrades("", 0, 1)
	require.NoError(t, err)
	clustertest.Execute(t, url, postgres.Translate(scripts[0])+`;
		CREATE TABLE lineval AS SELECT 'old' AS id, 1 AS format;
		INSERT INTO runs (id, seq, state, head) VALUES ('a', 1, 1, '')`)

	db := open(t, url)
	require.Equal(t, "old", db.ID())
	requireSteps(t, db, 0)
	_, err = db.ListSuites(t.Context(), store.SuiteFilter{})
	require.NoError(t, err)
}

func TestUnusableDatabases(t *testing.T) {
	newer, foreign := clustertest.NewDatabase(t), clustertest.NewDatabase(t)
	open(t, newer)
	clustertest.Execute(t, newer, "UPDATE lineval SET format = 999")
	clustertest.Execute(t, foreign, "CREATE TABLE steps (x int)")
	for url, reason := range map[string]string{
		newer:   store.ReasonNewer,
		foreign: store.ReasonForeign,
		clustertest.NewDatabase(t) + "&default_transaction_read_only=on": store.ReasonReadOnly,
		foreign + "&user=stranger&password=hunter2":                      store.ReasonUnavailable,
		foreign + "&password=hunter2&sslmode=wrong":                      "INVALID_DATABASE_URL",
	} {
		_, err := postgres.Open(t.Context(), url)
		requireReason(t, err, reason)
		require.NotContains(t, err.Error(), "hunter2")
	}
	clustertest.Execute(t, foreign, "CREATE TABLE runs (x int); CREATE TABLE lineval (x int)")
}

func TestDatabasesInOneServerAreApart(t *testing.T) {
	one, other := open(t, clustertest.NewDatabase(t)), clustertest.NewDatabase(t)
	writer := open(t, other)
	quiet, run := storetest.Watch(one, create(t, one)), create(t, writer)
	told := storetest.Watch(open(t, other), run)
	for i := range 20 {
		require.NoError(t, storetest.TakeStep(t.Context(), writer, &run, fmt.Sprint(i)))
		told.Await(t, store.Change{Seq: run.Seq, State: pb.RunState_RUN_STATE_RUNNING})
	}
	require.Zero(t, quiet.Last())
}

func TestServerCrashesAndComesBack(t *testing.T) {
	url := clustertest.NewDatabase(t)
	db := open(t, url)
	run := create(t, db)
	watcher := storetest.Watch(open(t, url), run)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil && assert.NoError(t, storetest.TakeStep(t.Context(), db, &run, fmt.Sprint(run.Seq-1))) {
			time.Sleep(time.Millisecond)
		}
	})
	clustertest.Crash(t, clustertest.Postgres)
	_, err := postgres.Open(t.Context(), url)
	assert.True(t, fault.Is(err, store.ReasonUnavailable), err)
	clustertest.Start(t, clustertest.Postgres)
	stop()
	writer.Wait()

	watcher.Await(t, store.Change{Seq: run.Seq, State: pb.RunState_RUN_STATE_RUNNING})
	requireSteps(t, db, int(run.Seq-1))
}
