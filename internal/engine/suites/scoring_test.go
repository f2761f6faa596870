package suites_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestScorersSeeTheLastStepAndTheEvalNeverSeesTheTarget(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Model == "judge" {
			return modeltest.Response{Text: "Yes.", InputTokens: 7, OutputTokens: 1}
		}
		return modeltest.Response{Text: fmt.Sprintf("try %d: <$8,000>", len(r.Messages)/2+1), InputTokens: 10, OutputTokens: 1}
	})
	variants := f.run(`
run:
  eval: {model: {name: m}}
  feedback: {expression: '"hint " + vars.topic'}
  context: {simple: }
  limits: {max_steps: 2}
  answer_pattern: <(.*)>
dataset:
  target_pattern: '#### (.*)'
  samples: [{id: q, input: How much, target: "secret working #### 8000", vars: {topic: tax, target: secret}}]
scorers:
  - exact:
  - includes:
  - numeric:
  - expression: >
      context == "try 1: <$8,000>\nhint tax" && previous == "hint tax" && transcript.contains("hint") && feedback == "hint tax" &&
      answer == "$8,000" && output.startsWith("try 2") && target == "8000" && stop_reason == "MAX_STEPS" && step == 2 && exit_code == null
  - {name: steps, expression: step}
  - judge: {model: {name: judge}, question: "Is {{answer}} the same as {{target}}?"}
`)
	scores := map[string]float64{}
	for _, score := range variants[0].GetScores() {
		require.EqualValues(t, 1, score.GetValue().GetCount(), score.GetScorer())
		scores[score.GetScorer()] = score.GetValue().GetMean()
	}
	require.Equal(t, map[string]float64{"exact": 0, "includes": 0, "numeric": 1, "expression": 1, "steps": 2, "judge": 1}, scores)
	require.Equal(t, "default", variants[0].GetName())
	require.EqualValues(t, 20, variants[0].GetUsage().GetInputTokens())
	require.EqualValues(t, 7, variants[0].GetScoringUsage().GetInputTokens())
	require.Contains(t, lastMessage(f.fake.Requests()[2]), "Is $8,000 the same as 8000?")

	run, err := f.GetRun(t.Context(), &pb.GetRunRequest{RunId: f.results()[0].GetRunId()})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"topic": "tax"}, run.GetSpec().GetVars())
	require.Equal(t, map[string]string{"lineval.suite": "s", "lineval.sample": "q", "lineval.variant": "default", "lineval.epoch": "1"}, run.GetRun().GetLabels())
}

func TestEpochsAreAveragedFirstAndDifferencesArePaired(t *testing.T) {
	var secondSample atomic.Int32
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		switch r.Model + lastMessage(r) {
		case "base1", "other3":
			return modeltest.Response{Text: "wrong"}
		case "base2": // Right once, wrong once, and failed once.
			return []modeltest.Response{{Text: "2"}, {Text: "wrong"}, {Status: http.StatusBadRequest}}[secondSample.Add(1)-1]
		case "base3":
			return modeltest.Response{Status: http.StatusBadRequest}
		}
		return echo(r)
	})
	variants := f.run(askModel+`
epochs: 3
variants:
  - {name: base, overrides: {eval: {model: {name: base}}}}
  - {name: other, overrides: {eval: {model: {name: other}}}}
`, numbered(4)...)
	base, other := variants[0], variants[1]
	require.Equal(t, []int32{4, 12, 4}, []int32{base.GetSamples(), base.GetRuns(), base.GetFailed()})
	requireMean(t, base.GetScores()[0].GetValue(), (0+0.5+1)/3, 3)
	require.Nil(t, base.GetScores()[0].GetDifference())
	requireMean(t, other.GetScores()[0].GetValue(), 0.75, 4)
	requireMean(t, other.GetScores()[0].GetDifference(), (1+0.5+0)/3, 3)
	require.Negative(t, other.GetScores()[0].GetDifference().GetLow(), "three pairs prove nothing")
	require.EqualValues(t, 12, other.GetSteps())
}

func TestWhatCouldNotBeScoredIsNeverWrongAndCanBeRetriedAlone(t *testing.T) {
	var mended atomic.Bool
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		switch judge, text := r.Model == "judge", lastMessage(r); {
		case judge && strings.Contains(text, "Is it 4?") && !mended.Load():
			return modeltest.Response{Text: "Lovely weather."}
		case judge:
			return modeltest.Response{Text: "yes"}
		case text == "2" && !mended.Load():
			return modeltest.Response{Status: http.StatusBadRequest, Text: "no such luck"}
		case text == "3":
			return modeltest.Response{Text: ""}
		}
		return echo(r)
	})
	v := f.run(`
run: {eval: {model: {name: m}}, limits: {max_steps: 1}}
scorers: [includes: , judge: {model: {name: judge}, question: "Is it {{target}}?"}]
`, numbered(4)...)[0]
	require.Equal(t, []int32{1, 1, 1}, []int32{v.GetFailed(), v.GetNoAnswer(), v.GetScores()[1].GetUnscored()})
	requireMean(t, v.GetScores()[0].GetValue(), 2.0/3, 3)
	requireMean(t, v.GetScores()[1].GetValue(), 0.5, 2)
	results := f.results()
	require.Contains(t, results[1].GetError(), "no such luck")
	require.Equal(t, "VERDICT_UNREADABLE", results[3].GetScores()[1].GetErrorReason())

	mended.Store(true)
	calls := len(f.fake.Requests())
	require.EqualValues(t, 1, f.finish(&pb.StartSuiteRequest{})[0].GetFailed())
	require.Len(t, f.fake.Requests(), calls, "only a retry tries again")

	v = f.finish(&pb.StartSuiteRequest{RetryFailed: true})[0]
	require.Zero(t, v.GetFailed()+v.GetScores()[1].GetUnscored()+f.suite().GetProgress().GetFailed())
	requireMean(t, v.GetScores()[1].GetValue(), 0.75, 4)
	require.Equal(t, map[string]int{"1": 1, "2": 2, "3": 1, "4": 1}, f.asked("m"))
	require.Len(t, f.fake.Requests(), calls+3, "sample 2, its judge, and the judge of sample 4")
	require.Equal(t, v.GetUsage().GetModelCalls()+v.GetScoringUsage().GetModelCalls(), f.suite().GetProgress().GetUsage().GetModelCalls())
}

func TestARunWithNoStepIsNotScoredOnItsInput(t *testing.T) {
	f := newFixture(t, echo)
	v := f.run("run: {eval: {script: }}\nscorers: [includes: ]", numbered(1)...)[0]
	require.EqualValues(t, 1, v.GetNoAnswer())
	requireMean(t, v.GetScores()[0].GetValue(), 0, 1)
}

func TestFaultsInOneSampleStayInIt(t *testing.T) {
	f := newFixture(t, echo)
	v := f.run(`
run: {eval: {script: {outputs_var: x}}}
scorers: [expression: "1.0 / double(answer)"]
dataset: {samples: [{vars: {x: none}}, {vars: {x: '["0"]'}}, {vars: {x: '["2"]'}}]}
`)[0]
	requireMean(t, v.GetScores()[0].GetValue(), 0.5, 1)
	results := f.results()
	require.Contains(t, results[0].GetError(), "outputs_var")
	require.Empty(t, results[0].GetRunId())
	require.Contains(t, results[1].GetScores()[0].GetError(), "finite number")
}

func TestScoringAgainCallsOnlyAJudgeThatIsNew(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: map[string]string{"m": "It is " + lastMessage(r), "kind": "yes", "harsh": "no"}[r.Model]}
	})
	rescore := func(scorers string) ([]*pb.Score, error) {
		reply, err := f.ScoreSuite(t.Context(), &pb.ScoreSuiteRequest{SuiteId: "s", Scorers: parse(t, "scorers: "+scorers).GetScorers()})
		if err != nil {
			return nil, err
		}
		return reply.GetResult().GetVariants()[0].GetScores(), nil
	}
	const kind = "judge: {model: {name: kind}, question: Right}"
	f.create("run: {eval: {model: {name: m}}, limits: {max_steps: 1}}\nscorers: [exact: , "+kind+"]", numbered(3)...)
	_, err := rescore("[numeric: ]")
	requireRefused(t, err, codes.FailedPrecondition, "has not finished")
	requireMean(t, f.finish(&pb.StartSuiteRequest{})[0].GetScores()[0].GetValue(), 0, 3)

	_, err = f.CollectGarbage(t.Context(), collectAll())
	require.NoError(t, err)
	scores, err := rescore("[{name: renamed, " + kind + "}, numeric: ]")
	require.NoError(t, err)
	require.Equal(t, "renamed", scores[0].GetScorer())
	requireMean(t, scores[0].GetValue(), 1, 3)
	requireMean(t, scores[1].GetValue(), 1, 3)
	require.Len(t, f.fake.Requests(), 6)

	_, err = f.DeleteRun(t.Context(), &pb.DeleteRunRequest{RunId: f.results()[0].GetRunId()})
	require.NoError(t, err)
	scores, err = rescore("[numeric: , judge: {model: {name: harsh}, question: Right}]")
	require.NoError(t, err)
	requireMean(t, scores[0].GetValue(), 1, 3)
	requireMean(t, scores[1].GetValue(), 0, 2)
	require.Len(t, f.fake.Requests(), 8, "a deleted run isn't run again")
}
