package suites_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// scores returns the first run's scores by name.
func (f *fixture) scores() map[string]*pb.SampleScore {
	byName := map[string]*pb.SampleScore{}
	for _, score := range f.results()[0].GetScores() {
		byName[score.GetScorer()] = score
	}
	return byName
}

func TestTheStrategyUnderTestDoesNotChangeWhatAScorerReads(t *testing.T) {
	f := newFixture(t, echo)
	variants := f.run(`
run: {eval: {script: {outputs: [one, SECRET, three, four]}}, feedback: {expression: '"go on"'}}
matrix: {context: [simple: , linear: ]}
scorers: [expression: "transcript.contains('SECRET')", {name: shown, expression: "context.contains('SECRET')"}]
`, numbered(1)...)
	requireMean(t, variants[0].GetScores()[0].GetValue(), 1, 1)
	requireMean(t, variants[1].GetScores()[0].GetValue(), 1, 1)
	requireMean(t, variants[1].GetScores()[1].GetDifference(), -1, 1)
}

const twoTurns = `
run: {eval: {script: {outputs: [Answer one, Answer two]}}, feedback: {script: {outputs: [Question two]}}}
dataset: {samples: [input: Question one]}
`

func TestAJudgeIsShownTheWholeExchange(t *testing.T) {
	f := newFixture(t, func(modeltest.Request) modeltest.Response { return modeltest.Response{Text: "Yes."} })
	f.run(twoTurns + `
scorers:
  - judge: {model: {name: j}, question: Good}
  - {name: own, judge: {model: {name: j, prompt: "{{transcript}}"}}}`)
	require.Len(t, f.fake.Requests(), 2)
	for _, r := range f.fake.Requests() {
		require.Regexp(t, `(?s)Question one.*Answer one.*Question two.*Answer two`, lastMessage(r))
	}
}

func TestAGradeIsReadFromOnePlaceAndAnythingElseIsUnscored(t *testing.T) {
	f := newFixture(t, func(r modeltest.Request) modeltest.Response {
		if r.Model == "turns" {
			return modeltest.Response{Text: map[bool]string{false: "[[9]]", true: "[[4]]"}[strings.Contains(lastMessage(r), "Answer two")]}
		}
		return modeltest.Response{Text: r.Model} // Each judge is named for its reply.
	})
	f.run(twoTurns + `
scorers:
  - {name: last, pass_at: 7, judge: {model: {name: "It claims [[10]]. Rating: [[7.5]]"}, question: Good, range: [1, 10]}}
  - {name: pattern, judge: {model: {name: "[[1]] Score: 4"}, question: Good, range: [0, 5], score_pattern: 'Score: (\d)'}}
  - {name: turns, pass_at: 7, judge: {model: {name: turns}, question: Good, range: [1, 10], each_turn: true}}
  - {name: prose, judge: {model: {name: "I give it 8 of 10"}, question: Good, range: [1, 10]}}
  - {name: outside, judge: {model: {name: "[[5]], no: [[11]]"}, question: Good, range: [1, 10]}}`)
	scores := f.scores()
	for name, want := range map[string]float64{"last": 7.5, "pattern": 4, "turns": 6.5} {
		require.InDelta(t, want, scores[name].GetValue(), 0, name)
		require.Equal(t, name == "last", scores[name].GetPassed(), name)
	}
	require.Equal(t, []float64{9, 4}, scores["turns"].GetTurnValues())
	for _, name := range []string{"prose", "outside"} {
		require.Nil(t, scores[name].Value, name)
		require.Equal(t, "VERDICT_UNREADABLE", scores[name].GetErrorReason())
	}
	require.Equal(t, "I give it 8 of 10", scores["prose"].GetDetail())
}

func TestAnyOfSeveralAnswersIsRight(t *testing.T) {
	f := newFixture(t, echo)
	spec := parse(t, "run: {eval: {model: {name: m}}, limits: {max_steps: 1}}\nscorers: [exact: , includes: , expression: answer in targets]")
	spec.Dataset.Path = "data.jsonl"
	for _, answer := range []string{"Mumbai", "Bombay", "Pune"} {
		spec.Dataset.Content = append(spec.Dataset.Content, `{"input": "`+answer+`", "target": ["Mumbai", "Bombay"]}`...)
	}
	reply, err := f.EvaluateSuite(t.Context(), spec, nil)
	require.NoError(t, err)
	require.Len(t, reply.GetResult().GetVariants()[0].GetScores(), 3)
	for _, score := range reply.GetResult().GetVariants()[0].GetScores() {
		requireMean(t, score.GetValue(), 2.0/3, 3)
	}
}

func TestGoFunctionsAnswerAndScoreASuite(t *testing.T) {
	f := newFixture(t, echo)
	spec := parse(t, "run: {limits: {max_steps: 1}}\nscorers: [exact: ]", numbered(5)...)
	broken := true
	options := &client.SuiteOptions{
		ID:   "s",
		Eval: client.TextFunc(func(_ context.Context, p *pb.Prompt) (string, error) { return p.GetPrevious(), nil }),
		Scorers: map[string]client.ScoreFunc{"mine": func(_ context.Context, run *pb.SampleResult) (float64, string, error) {
			switch {
			case broken && run.GetAnswer() == "1":
				panic("oops")
			case broken && run.GetAnswer() == "2":
				return 1, "", errors.New("no luck")
			case broken && run.GetAnswer() == "3":
				return math.NaN(), "", nil
			}
			return float64(len(run.GetMessages())) / 4, "why", nil
		}},
	}
	reply, err := f.EvaluateSuite(t.Context(), spec, options)
	require.NoError(t, err)
	scores := reply.GetResult().GetVariants()[0].GetScores()
	requireMean(t, scores[0].GetValue(), 1, 5)
	requireMean(t, scores[1].GetValue(), 0.5, 2)
	for i, reason := range []string{"panic: oops", "no luck", "finite number"} {
		require.Contains(t, f.results()[i].GetScores()[1].GetError(), reason)
	}

	broken, options.RetryFailed = false, true
	reply, err = f.EvaluateSuite(t.Context(), spec, options)
	require.NoError(t, err)
	requireMean(t, reply.GetResult().GetVariants()[0].GetScores()[1].GetValue(), 0.5, 5)
	require.Equal(t, "why", f.scores()["mine"].GetDetail())
}

func TestASuiteGoesOnAfterItsClientEvalFailed(t *testing.T) {
	f := newFixture(t, echo)
	spec, failure := parse(t, "run: {limits: {max_steps: 1}}\nscorers: [exact: ]", numbered(3)...), errors.New("no luck")
	run := func(err error) (*pb.GetSuiteResponse, error) {
		return f.EvaluateSuite(t.Context(), spec, &client.SuiteOptions{ID: "s", Eval: client.TextFunc(func(_ context.Context, p *pb.Prompt) (string, error) {
			return p.GetPrevious(), err
		})})
	}
	_, err := run(failure)
	require.ErrorIs(t, err, failure)
	reply, err := run(nil)
	require.NoError(t, err)
	requireMean(t, reply.GetResult().GetVariants()[0].GetScores()[0].GetValue(), 1, 3)
}
