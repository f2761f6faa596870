package proxy_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const budget = 4000

// site is a proxy on a real database, which can be started again.
type site struct {
	t       *testing.T
	URL     string
	db      *disk
	options proxy.Options
	current atomic.Pointer[proxy.Proxy]
	log     syncBuffer
}

// disk is a database whose disk can fill, or be slow.
type disk struct {
	store.Store
	full             atomic.Bool
	beforeNextCommit atomic.Pointer[func()]
}

var errFull = fault.New(fault.Exhausted, store.ReasonDiskFull, "the disk is full")

func (d *disk) CreateRun(ctx context.Context, head *record.Head, texts []store.Text) (store.Run, error) {
	if d.full.Load() {
		return store.Run{}, errFull
	}
	return d.Store.CreateRun(ctx, head, texts)
}

func (d *disk) Commit(ctx context.Context, run store.Run, turn store.Turn) error {
	if before := d.beforeNextCommit.Swap(nil); before != nil {
		(*before)()
	}
	if d.full.Load() {
		return errFull
	}
	return d.Store.Commit(ctx, run, turn)
}

type syncBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func noPeek(o *proxy.Options) { o.Context.GetDistance().AllowPeek = false }

func newSite(t *testing.T, upstream string, changes ...func(*proxy.Options)) *site {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "lineval.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	s := &site{t: t, db: &disk{Store: db}}
	s.options = proxy.Options{
		Upstream: upstream, Recorder: &recorded.Recorder{Store: s.db}, Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		Context: &pb.ContextStrategy{TokenBudget: budget, Kind: &pb.ContextStrategy_Distance{Distance: &pb.DistanceContext{AllowPeek: true, Recall: true}}},
	}
	for _, change := range changes {
		change(&s.options)
	}
	s.restart()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current.Load().ServeHTTP(w, r) }))
	t.Cleanup(func() {
		front.Close()
		assert.NotContains(t, s.log.String(), "panic")
		assert.NotContains(t, s.log.String(), modeltest.Key)
	})
	s.URL = front.URL
	return s
}

// restart puts in its place a proxy that has nothing in memory.
func (s *site) restart() *proxy.Proxy {
	p, err := proxy.New(s.options)
	require.NoError(s.t, err)
	s.t.Cleanup(p.Close)
	s.current.Store(p)
	return p
}

func (s *site) agent(format chat.Format) *agenttest.Agent {
	return agenttest.New(s.URL, format, "Read every file, and report.")
}

// runs returns the stored runs, newest first.
func (s *site) runs() (runs []*pb.Run) {
	stored, err := s.db.ListRuns(s.t.Context(), store.RunFilter{})
	require.NoError(s.t, err)
	for _, run := range stored {
		runs = append(runs, run.Head.GetRun())
	}
	return runs
}

func (s *site) onlyRun() *pb.Run {
	runs := s.runs()
	require.Len(s.t, runs, 1)
	return runs[0]
}

func (s *site) steps(run *pb.Run) []store.Step {
	stored, err := s.db.GetRun(s.t.Context(), run.GetId())
	require.NoError(s.t, err)
	steps, err := s.db.Steps(s.t.Context(), stored, store.StepSpan{First: 1, Last: run.GetStepCount()})
	require.NoError(s.t, err)
	return steps
}

// compactions returns the indexes, from 0, of the steps whose prompts were made afresh.
func (s *site) compactions(run *pb.Run) (indexes []int) {
	for i, step := range s.steps(run) {
		if step.Record.GetStep().GetCompacted() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func eachFormat(t *testing.T, test func(t *testing.T, format chat.Format)) {
	for _, format := range chat.Formats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			test(t, format)
		})
	}
}

func eachWay(t *testing.T, test func(t *testing.T, format chat.Format, stream bool)) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		t.Run("whole", func(t *testing.T) { test(t, format, false) })
		t.Run("streamed", func(t *testing.T) { test(t, format, true) })
	})
}

type answer struct {
	status int
	header http.Header
	body   string
}

func send(t *testing.T, req *http.Request) answer {
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	return answer{res.StatusCode, res.Header, string(body)}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func says(text string) func(modeltest.Request) modeltest.Response {
	return func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: text} }
}

func lastRequest(fake *modeltest.Server) modeltest.Request {
	requests := fake.Requests()
	return requests[len(requests)-1]
}
