package tasks_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/lineval/lineval/internal/eval/tasks"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func generate(t require.TestingT, task string, o tasks.Options) []*pb.Sample {
	samples, err := tasks.Generate(task, o)
	require.NoError(t, err)
	return slices.Collect(samples)
}

// draw returns a sample of any size, with its reports and its question.
func draw(t *rapid.T, task string) (*pb.Sample, []string, string) {
	o := tasks.Options{
		Seed: rapid.Uint64().Draw(t, "seed"), Samples: 1,
		Reports: rapid.IntRange(1, 40).Draw(t, "reports"), Filler: rapid.IntRange(1, 5).Draw(t, "filler"),
	}
	sample := generate(t, task, o)[0]
	var messages []string
	require.NoError(t, json.Unmarshal([]byte(sample.GetVars()["messages"]), &messages))
	require.Equal(t, []string{tasks.End}, messages[o.Reports+1:])
	return sample, messages[:o.Reports], messages[o.Reports]
}

func TestTheKeyIsGivenOnceAndEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample, reports, question := draw(t, "key-recall")
		locker := strings.TrimSuffix(strings.TrimPrefix(question, "What is the code of "), "?")
		require.Contains(t, strings.Join(reports[:(len(reports)+1)/2], "\n"), locker+" is "+sample.GetTarget())
		require.Equal(t, 1, strings.Count(sample.GetInput()+strings.Join(reports, "\n"), locker+" "))
	})
}

func TestTheReportsAddUpToTheTarget(t *testing.T) {
	change := regexp.MustCompile(`(\d+) crates( went)?`)
	rapid.Check(t, func(t *rapid.T) {
		sample, reports, _ := draw(t, "running-sum")
		total := 0
		for _, text := range append([]string{sample.GetInput()}, reports...) {
			match := change.FindStringSubmatch(text)
			n, _ := strconv.Atoi(match[1])
			if match[2] != "" {
				n = -n
			}
			total += n
			require.GreaterOrEqual(t, total, 0)
		}
		require.Equal(t, strconv.Itoa(total), sample.GetTarget())
	})
}

func TestASampleDependsOnTheSeedAndNotOnHowManyThereAre(t *testing.T) {
	for _, task := range tasks.Names() {
		second := func(seed uint64, samples int) *pb.Sample {
			return generate(t, task, tasks.Options{Seed: seed, Samples: samples, Reports: 8, Filler: 2})[1]
		}
		require.True(t, proto.Equal(second(1, 2), second(1, 5)))
		require.False(t, proto.Equal(second(1, 2), second(2, 2)))
	}
}
