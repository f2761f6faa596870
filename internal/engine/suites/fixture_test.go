package suites_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// askModel is a suite whose runs are one call each.
const askModel = `
run: {eval: {model: {name: m}}, limits: {max_steps: 1}}
scorers: [exact: ]
`

type fixture struct {
	*enginetest.Engine
	t    *testing.T
	fake *modeltest.Server
}

// echo answers with the last message, which is right for numbered samples.
func echo(r modeltest.Request) modeltest.Response {
	return modeltest.Response{Text: lastMessage(r), InputTokens: 10, OutputTokens: 1}
}

func lastMessage(r modeltest.Request) string { return r.Messages[len(r.Messages)-1].GetContent() }

func newFixture(t *testing.T, reply func(modeltest.Request) modeltest.Response, options ...enginetest.Option) *fixture {
	t.Parallel()
	fake := modeltest.New(t, reply)
	return &fixture{enginetest.New(t, append(options, enginetest.WithModel(fake))...), t, fake}
}

// numbered returns samples whose id, input and target are all their number.
func numbered(count int) []*pb.Sample {
	var samples []*pb.Sample
	for i := 1; i <= count; i++ {
		samples = append(samples, &pb.Sample{Input: fmt.Sprint(i), Target: fmt.Sprint(i)})
	}
	return samples
}

func parse(t *testing.T, yaml string, samples ...*pb.Sample) *pb.SuiteSpec {
	t.Helper()
	s := &pb.SuiteSpec{}
	_, err := specfile.Decode([]byte(yaml), "suite.yaml", s)
	require.NoError(t, err)
	if s.Dataset == nil {
		s.Dataset = &pb.Dataset{}
	}
	s.Dataset.Samples = append(s.Dataset.Samples, samples...)
	return s
}

// create stores the suite "s".
func (f *fixture) create(yaml string, samples ...*pb.Sample) {
	f.t.Helper()
	_, err := f.UploadSuite(f.t.Context(), &pb.CreateSuiteRequest{SuiteId: "s", Spec: parse(f.t, yaml, samples...)})
	require.NoError(f.t, err)
}

// finish runs the suite "s" to its end, and returns its variants' results.
func (f *fixture) finish(req *pb.StartSuiteRequest) []*pb.VariantResult {
	f.t.Helper()
	req.SuiteId = "s"
	reply, err := f.RunSuite(f.t.Context(), req)
	require.NoError(f.t, err)
	require.Equal(f.t, pb.SuiteState_SUITE_STATE_FINISHED, reply.GetSuite().GetState(), reply.GetSuite().GetError())
	require.Equal(f.t, reply.GetSuite().GetProgress().GetTotal(), reply.GetSuite().GetProgress().GetDone())
	return reply.GetResult().GetVariants()
}

func (f *fixture) run(yaml string, samples ...*pb.Sample) []*pb.VariantResult {
	f.t.Helper()
	f.create(yaml, samples...)
	return f.finish(&pb.StartSuiteRequest{})
}

func (f *fixture) suite() *pb.Suite {
	f.t.Helper()
	reply, err := f.GetSuite(f.t.Context(), &pb.GetSuiteRequest{SuiteId: "s"})
	require.NoError(f.t, err)
	return reply.GetSuite()
}

func (f *fixture) results() (results []*pb.SampleResult) {
	f.t.Helper()
	for result, err := range f.SampleResults(f.t.Context(), "s") {
		require.NoError(f.t, err)
		results = append(results, result)
	}
	return results
}

// asked counts the calls to a model by their last message.
func (f *fixture) asked(model string) map[string]int {
	counts := map[string]int{}
	for _, r := range f.fake.Requests() {
		if r.Model == model {
			counts[lastMessage(r)]++
		}
	}
	return counts
}

func requireRefused(t *testing.T, err error, code codes.Code, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	require.Equal(t, code, status.Code(err), err)
}

func requireMean(t *testing.T, e *pb.Estimate, mean float64, count int) {
	t.Helper()
	require.EqualValues(t, count, e.GetCount())
	require.InDelta(t, mean, e.GetMean(), 1e-9)
}
