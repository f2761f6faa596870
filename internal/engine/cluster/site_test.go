//go:build cluster

package cluster_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/store/postgres"
	"github.com/lineval/lineval/internal/testkit/clustertest"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	running  = pb.RunState_RUN_STATE_RUNNING
	finished = pb.RunState_RUN_STATE_FINISHED
)

// site is a cluster of built binaries, with one API server and no worker yet.
type site struct {
	*client.Client
	t        testing.TB
	cli      *enginetest.CLI
	fake     *modeltest.Server
	api      *enginetest.Process
	db       *postgres.Store
	temporal temporal.Client
	failover string
}

func newSite(t testing.TB, failover time.Duration, reply func(modeltest.Request) modeltest.Response) *site {
	s := &site{t: t, fake: modeltest.New(t, reply), failover: "--failover=" + failover.String()}
	s.cli = enginetest.NewClusterCLI(t, "OPENAI_BASE_URL="+s.fake.URL)
	s.api, s.Client = s.serve()
	var err error
	s.db, err = postgres.Open(t.Context(), s.cli.DB)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.db.Close()) })
	s.temporal, err = temporal.Dial(temporal.Options{
		HostPort: clustertest.Address(t, clustertest.Temporal), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(t, err)
	t.Cleanup(s.temporal.Close)
	return s
}

func (s *site) serve(args ...string) (*enginetest.Process, *client.Client) {
	api := s.cli.Serve(append(args, s.failover)...)
	dialed, err := client.Dial(api.Address)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, dialed.Close()) })
	return api, dialed
}

func (s *site) work(args ...string) *enginetest.Process {
	return s.cli.Work(append(args, s.failover)...)
}

func (s *site) start(id, yaml string) {
	_, err := s.Evaluate(s.t.Context(), &pb.EvaluateRequest{RunId: id, Spec: enginetest.Spec(s.t, yaml), Background: true})
	require.NoError(s.t, err)
}

func (s *site) get(id string) *pb.Run {
	run, err := s.db.GetRun(s.t.Context(), id)
	require.NoError(s.t, err)
	return run.Head.GetRun()
}

func (s *site) await(id string, state pb.RunState) *pb.Run {
	s.t.Helper()
	enginetest.Eventually(s.t, func() bool {
		time.Sleep(30 * time.Millisecond)
		return s.get(id).GetState() != running
	})
	run := s.get(id)
	require.Equal(s.t, state, run.GetState(), run.GetError())
	return run
}

func (s *site) startSuite(id string, samples int) {
	spec := &pb.SuiteSpec{
		Run:     enginetest.Spec(s.t, `{eval: {model: {name: m}}, limits: {max_steps: 2}}`),
		Dataset: &pb.Dataset{},
	}
	for i := range samples {
		spec.Dataset.Samples = append(spec.Dataset.Samples, &pb.Sample{Id: fmt.Sprint(i), Input: fmt.Sprint("question ", i)})
	}
	_, err := s.CreateSuite(s.t.Context(), &pb.CreateSuiteRequest{SuiteId: id, Spec: spec})
	require.NoError(s.t, err)
	_, err = s.StartSuite(s.t.Context(), &pb.StartSuiteRequest{SuiteId: id, Background: true, Concurrency: 4})
	require.NoError(s.t, err)
}

func (s *site) awaitSuite(id string, samples int) {
	var suite *pb.Suite
	enginetest.Eventually(s.t, func() bool {
		time.Sleep(30 * time.Millisecond)
		stored, err := s.db.GetSuite(s.t.Context(), id)
		require.NoError(s.t, err)
		suite = stored.Head.GetSuite()
		return suite.GetState() != pb.SuiteState_SUITE_STATE_RUNNING
	})
	require.Equal(s.t, pb.SuiteState_SUITE_STATE_FINISHED, suite.GetState(), suite.GetError())
	require.EqualValues(s.t, samples, suite.GetProgress().GetDone())
	require.Zero(s.t, suite.GetProgress().GetFailed())
}

func (s *site) workflowID(kind, id string) string {
	return "lineval." + kind + "/" + s.db.ID() + "/" + id
}

// histories returns a workflow's history and those that it continued, oldest first.
func (s *site) histories(workflowID string) (all []*historypb.History) {
	for execution := ""; execution != "" || all == nil; {
		history := &historypb.History{}
		events := s.temporal.GetWorkflowHistory(s.t.Context(), workflowID, execution, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			require.NoError(s.t, err)
			history.Events = append(history.Events, event)
		}
		all = append([]*historypb.History{history}, all...)
		execution = history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	return all
}

func (s *site) endedHistories(kind, id string) []*historypb.History {
	require.NoError(s.t, s.temporal.GetWorkflow(s.t.Context(), s.workflowID(kind, id), "").Get(s.t.Context(), nil))
	return s.histories(s.workflowID(kind, id))
}

func sayOK(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "ok"} }
