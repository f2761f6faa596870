package suites_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestABadSuiteIsRefusedByFieldBeforeAnyCall(t *testing.T) {
	f := newFixture(t, echo)
	const run = "run: {eval: {model: {name: m}}}\n"
	for yaml, want := range map[string]string{
		"epochs: 1":                                          "spec.run: a suite needs",
		"run: {eval: }":                                      "spec.run.eval: set one of",
		run + "reduce: [pass@2]":                             "spec.reduce[0]: pass@2 needs at least 2 epochs",
		run + "failed_runs: zero":                            "spec.failed_runs",
		run + "matrix: {eval.model.nam: [a]}":                "spec.matrix.eval.model.nam[0]",
		run + "matrix: {eval.model.name: a}":                 "give a list of values",
		run + "scorers: [command: ]":                         "spec.scorers[0].command.argv",
		run + "epochs: -1":                                   "spec.epochs",
		run + "dataset: {path: a}":                           "spec.dataset.path: a server reads no files",
		run + "variants: [{}]":                               "spec.variants[0].name",
		run + "scorers: [{name: a}]":                         "spec.scorers[0]: set one of",
		run + "scorers: [judge: ]":                           "spec.scorers[0].judge.model",
		run + "scorers: [exact: , exact: ]":                  `spec.scorers[1].name: scorers[0] is named "exact" too`,
		run + "scorers: [expression: answer]":                "spec.scorers[0].expression: the expression must give true, false or a number",
		run + "scorers: [numeric: {tolerance: -1}]":          "spec.scorers[0].numeric.tolerance",
		run + "dataset: {target_pattern: (}":                 "spec.dataset.target_pattern",
		run + "dataset: {target_pattern: x}":                 "spec.dataset.samples[0]: dataset.target_pattern doesn't match",
		run + "dataset: {samples: [{id: 2}]}":                `sample 2 has the id "2"`,
		run + "variants: [{name: a, clear: [nope]}]":         "spec.variants[0].clear[0]",
		run + "variants: [{name: a, overrides: {input: x}}]": "spec.variants[0].overrides.input",
		run + "variants: [{name: a}, {name: b, overrides: {context: {distance: }}}]":     "spec.variants[1].overrides.context.token_budget",
		run + "scorers: [includes: ]\ndataset: {samples: [{vars: {answer: a}}]}":         `spec.dataset.samples[0]: the field "target" is missing`,
		run + "scorers: [expression: answer.contains(target)]\ndataset: {samples: [{}]}": `the field "target" is missing`,
		run + "scorers: [numeric: ]\ndataset: {samples: [{target: many}]}":               `the target "many" is not a number`,
		"run: {eval: {model: {name: m, prompt: '{{target}}'}}}":                          "spec.run.eval.model.prompt",
		"run: {eval: {model: {name: m, prompt: '{{vars.target}}'}}}":                     "spec.run.eval.model.prompt",
		run + "scorers: [judge: {model: {name: j, provider: nowhere}, question: Right}]": "spec.scorers[0].judge.model.provider",
	} {
		_, err := f.CreateSuite(t.Context(), &pb.CreateSuiteRequest{Spec: parse(t, yaml, numbered(1)...)})
		requireRefused(t, err, codes.InvalidArgument, want)
	}
	stored, err := f.ListSuites(t.Context(), &pb.ListSuitesRequest{})
	require.NoError(t, err)
	require.Empty(t, stored.GetSuites())
	require.Empty(t, f.fake.Requests())
}

func TestCommandsNeedTheLeaveOfTheServerThatStartsThem(t *testing.T) {
	f := newFixture(t, echo, enginetest.WithAnyCommand)
	const yaml = "run: {eval: {command: {argv: [go, version]}}}"
	f.create(yaml, numbered(1)...)
	f.Restart()
	_, err := f.StartSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: "s"})
	requireRefused(t, err, codes.PermissionDenied, "--allow-command")
	_, err = f.CreateSuite(t.Context(), &pb.CreateSuiteRequest{Spec: parse(t, yaml, numbered(1)...)})
	requireRefused(t, err, codes.PermissionDenied, "--allow-command")
}

func TestRequestsCanBeRepeated(t *testing.T) {
	f := newFixture(t, echo)
	f.create(askModel)
	f.create(askModel)
	_, err := f.CreateSuite(t.Context(), &pb.CreateSuiteRequest{SuiteId: "s", Spec: parse(t, askModel+"epochs: 2")})
	requireRefused(t, err, codes.AlreadyExists, "another request")
	_, err = f.StartSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: "s"})
	requireRefused(t, err, codes.FailedPrecondition, "no samples")

	samples := numbered(5)
	add := func(offset *int32, samples []*pb.Sample) error {
		_, err := f.AppendSamples(t.Context(), &pb.AppendSamplesRequest{SuiteId: "s", Offset: offset, Samples: samples})
		return err
	}
	require.NoError(t, add(nil, samples[:2]))
	require.NoError(t, add(new(int32(0)), samples[:2]))
	require.NoError(t, add(new(int32(1)), samples[1:3]))
	require.NoError(t, add(nil, samples[3:4]))
	requireRefused(t, add(new(int32(0)), samples[1:]), codes.Aborted, "offset 0")
	requireRefused(t, add(new(int32(9)), samples), codes.OutOfRange, "gap")
	requireMean(t, f.finish(&pb.StartSuiteRequest{})[0].GetScores()[0].GetValue(), 1, 4)
	require.NoError(t, add(new(int32(0)), samples[:4]))
	requireRefused(t, add(nil, samples[4:]), codes.FailedPrecondition, "has been started")
}

func TestLongTextsAreScoredWholeAndListedInPart(t *testing.T) {
	f := newFixture(t, echo)
	long := strings.Repeat("日", 400_000)
	var samples []*pb.Sample
	for i := range 4 {
		samples = append(samples, &pb.Sample{Input: fmt.Sprint(long, i), Target: fmt.Sprint("日", i%2)})
	}
	v := f.run("run: {eval: {expression: input}, limits: {max_steps: 1}, context: {tokenizer: chars}}\nscorers: [includes: ]", samples...)[0]
	requireMean(t, v.GetScores()[0].GetValue(), 0.5, 4)
	result := f.results()[3]
	require.True(t, result.GetTruncated())
	require.Equal(t, strings.Repeat("日", 666), result.GetAnswer())
}

func TestListsPage(t *testing.T) {
	f := newFixture(t, echo)
	f.run(askModel+"epochs: 2\nvariants: [name: a, name: b]", numbered(2)...)
	var order []string
	for req := (&pb.ListSampleResultsRequest{SuiteId: "s", PageSize: 3}); len(order) == 0 || req.GetPageToken() != ""; {
		page, err := f.ListSampleResults(t.Context(), req)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.GetResults()), 3)
		for _, r := range page.GetResults() {
			order = append(order, fmt.Sprint(r.GetSampleId(), r.GetVariant(), r.GetEpoch()))
		}
		req.PageToken = page.GetNextPageToken()
	}
	require.Equal(t, strings.Fields("1a1 1a2 1b1 1b2 2a1 2a2 2b1 2b2"), order)

	for _, id := range []string{"s2", "other"} {
		_, err := f.CreateSuite(t.Context(), &pb.CreateSuiteRequest{SuiteId: id, Spec: parse(t, askModel)})
		require.NoError(t, err)
	}
	var ids []string
	for suite, err := range f.Suites(t.Context(), &pb.ListSuitesRequest{IdPrefix: "s", PageSize: 1}) {
		require.NoError(t, err)
		ids = append(ids, suite.GetId())
	}
	require.Equal(t, []string{"s2", "s"}, ids)
	_, err := f.ListSuites(t.Context(), &pb.ListSuitesRequest{PageToken: "nonsense"})
	requireRefused(t, err, codes.InvalidArgument, "page_token")
	_, err = f.GetSuite(t.Context(), &pb.GetSuiteRequest{SuiteId: "none"})
	requireRefused(t, err, codes.NotFound, `no suite "none"`)
}
