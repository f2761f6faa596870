package proxy_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/testkit/agenttest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	longTask     = agenttest.Task{Calls: 24, PeekBefore: []int{3, 14, 25}, PeekBeside: []int{5, 19}, Thinks: true}
	plainTask    = agenttest.Task{Calls: 16}
	anySignature = modeltest.Rules{AnySignature: true}
)

func TestALongTaskStaysInItsBudgetAndIsRecorded(t *testing.T) {
	eachWay(t, func(t *testing.T, format chat.Format, stream bool) {
		fake := modeltest.NewStrict(t, modeltest.Rules{AnySignature: true, Window: budget, Gemini: true, DeepSeek: true}, longTask.Reply)
		s := newSite(t, fake.Root)
		a := s.agent(format)
		a.Stream, a.Marks = stream, true
		require.NoError(t, a.Steps(t.Context(), 100))

		assert.Empty(t, fake.Refusals())
		assert.Contains(t, a.Reply, agenttest.Done)
		assert.NotContains(t, strings.Join(a.Messages, ""), "lineval_peek")
		answers := agenttest.PeekAnswers(fake.Requests())
		assert.Len(t, answers, 5)
		for _, answer := range answers {
			assert.Contains(t, answer, agenttest.Secret(2))
		}

		run := s.onlyRun()
		assert.Equal(t, run.GetId(), a.Header.Get(proxy.RunHeader))
		assert.Equal(t, pb.StopReason_STOP_REASON_ANSWERED, run.GetStopReason())
		assert.EqualValues(t, len(fake.Requests()), run.GetStepCount())
		assert.GreaterOrEqual(t, len(s.compactions(run)), 3)
		assert.Equal(t, s.compactions(run), agenttest.Edits(fake.Requests()))
		var billed int64
		for _, used := range fake.Billed() {
			billed += int64(used.Input)
		}
		assert.Equal(t, billed, run.GetUsage().GetInputTokens())
	})
}

func TestARestartAnotherProxyOrALackOfMemoryChangesNoPrompt(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		// With no function to call between turns, the conversation is shrunk before and during each call.
		prompts := func(between func(s *site, step int)) (bodies []string) {
			var s *site
			fake := modeltest.NewStrict(t, modeltest.Rules{TokenRatio: 1.3}, func(r modeltest.Request) modeltest.Response {
				if between == nil {
					s.current.Load().ShrinkAll()
				}
				return longTask.Reply(r)
			})
			s = newSite(t, fake.Root)
			a := s.agent(format)
			a.Marks = true
			for step, done := 0, false; !done; step++ {
				if between == nil {
					s.current.Load().ShrinkAll()
				} else {
					between(s, step)
				}
				var err error
				done, err = a.Step(t.Context())
				require.NoError(t, err)
			}
			assert.EqualValues(t, len(fake.Requests()), s.onlyRun().GetStepCount())
			for _, r := range fake.Requests() {
				bodies = append(bodies, string(r.Raw))
			}
			return bodies
		}
		steady := prompts(func(*site, int) {})
		assert.Equal(t, steady, prompts(func(s *site, _ int) { s.restart() }))
		assert.Equal(t, steady, prompts(nil))
		var pair []*proxy.Proxy
		assert.Equal(t, steady, prompts(func(s *site, step int) {
			if step == 0 {
				pair = []*proxy.Proxy{s.restart(), s.restart()}
			}
			s.current.Store(pair[step%5/3])
		}))
	})
}

func TestInterleavedConversationsThatShareASystemPromptStayApart(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		fake := modeltest.NewStrict(t, anySignature, plainTask.Reply)
		s := newSite(t, fake.Root)
		var agents sync.WaitGroup
		for i := range 4 {
			agents.Go(func() {
				assert.NoError(t, agenttest.New(s.URL, format, fmt.Sprintf("Task %d.", i)).Steps(t.Context(), 100))
			})
		}
		agents.Wait()
		require.Len(t, s.runs(), 4)
		for _, run := range s.runs() {
			assert.EqualValues(t, 17, run.GetStepCount())
			assert.Empty(t, run.GetParentRunId())
		}
		for i := range 4 {
			own := slices.DeleteFunc(fake.Requests(), func(r modeltest.Request) bool { return !strings.Contains(string(r.Raw), fmt.Sprintf("Task %d.", i)) })
			assert.Len(t, own, 17)
			assert.Len(t, agenttest.Edits(own), len(s.compactions(s.runs()[0])))
		}
	})
}

func TestTheSameTaskRunAgainOrAtOnceGivesWholeRuns(t *testing.T) {
	fake := modeltest.NewStrict(t, anySignature, plainTask.Reply)
	s := newSite(t, fake.Root)
	for range 2 {
		require.NoError(t, s.agent(chat.OpenAI).Steps(t.Context(), 100))
	}
	require.Len(t, s.runs(), 2)
	for _, run := range s.runs() {
		assert.EqualValues(t, 17, run.GetUsage().GetModelCalls())
	}

	var agents sync.WaitGroup
	for range 4 {
		agents.Go(func() { assert.NoError(t, s.agent(chat.OpenAI).Steps(t.Context(), 100)) })
	}
	agents.Wait()
	assert.Empty(t, fake.Refusals())
	distinct := map[string]bool{}
	for _, r := range fake.Requests() {
		distinct[string(r.Raw)] = true
	}
	assert.Len(t, distinct, 17, "the same history gives the same prompt")
}

func TestTheSameRequestUnderAnotherSystemPromptIsAnotherConversation(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		s := newSite(t, modeltest.NewStrict(t, anySignature, plainTask.Reply).Root)
		main, titler := s.agent(format), s.agent(format)
		titler.System, titler.Tools = "Write a title.", nil
		for _, a := range []*agenttest.Agent{main, titler, main} {
			require.NoError(t, a.Steps(t.Context(), 1))
		}
		require.Len(t, s.runs(), 2)
		assert.EqualValues(t, []int32{1, 2}, []int32{s.runs()[0].GetStepCount(), s.runs()[1].GetStepCount()})
	})
}

func TestARepeatedRequestIsARetry(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		fake := modeltest.NewStrict(t, anySignature, plainTask.Reply)
		s := newSite(t, fake.Root)
		a := s.agent(format)
		for range 12 {
			_, err := a.Ask(t.Context())
			require.NoError(t, err)
			first := lastRequest(fake).Raw
			require.NoError(t, a.Steps(t.Context(), 1))
			assert.Equal(t, string(first), string(lastRequest(fake).Raw))
		}
		assert.EqualValues(t, 12, s.onlyRun().GetStepCount())
		assert.EqualValues(t, 24, s.onlyRun().GetUsage().GetModelCalls())
	})
}

func TestTheClientsVersionOfTheLastReplyWins(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		task := agenttest.Task{Calls: 20, PeekBefore: []int{3}, PeekBeside: []int{5}, Thinks: true}
		fake := modeltest.NewStrict(t, modeltest.Rules{}, task.Reply)
		s := newSite(t, fake.Root, func(o *proxy.Options) { o.Context.TokenBudget = 50_000 })
		a := s.agent(format)
		for n := 1; n <= 6; n++ {
			require.NoError(t, a.Steps(t.Context(), 1))
			for i, m := range a.Messages {
				a.Messages[i] = strings.ReplaceAll(m, fmt.Sprintf("Now number %d.", n), fmt.Sprintf("Reworded %d.", n))
			}
		}
		require.NoError(t, a.Steps(t.Context(), 1))
		assert.Empty(t, fake.Refusals())
		assert.NotContains(t, string(lastRequest(fake).Raw), "Now number")
		assert.Equal(t, "Reworded 2.", s.steps(s.onlyRun())[1].Output)
	})
}

func TestAReshapedHistoryIsTheSameConversation(t *testing.T) {
	fake := modeltest.NewStrict(t, anySignature, plainTask.Reply)
	s := newSite(t, fake.Root)
	a := s.agent(chat.OpenAI)
	require.NoError(t, a.Steps(t.Context(), 12))
	for i, m := range a.Messages {
		a.Messages[i] = gjson.Get(m, `@pretty:{"sortKeys":true}`).Raw
		a.Messages[i], _ = sjson.SetRaw(a.Messages[i], "name", "null")
	}
	a.Messages[0] = `{"content":[{"type":"text","text":"Read every file, and rep\u006frt."}],"role":"user"}`
	require.NoError(t, a.Steps(t.Context(), 100))
	assert.Equal(t, s.compactions(s.onlyRun()), agenttest.Edits(fake.Requests()))
}

func TestAnEditedEarlierMessageForksAndKeepsTheCompactionsThatApply(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		for _, restart := range []bool{false, true} {
			fake := modeltest.NewStrict(t, anySignature, agenttest.Task{Calls: 30, PeekBefore: []int{4}}.Reply)
			s := newSite(t, fake.Root)
			a := s.agent(format)
			require.NoError(t, a.Steps(t.Context(), 13))
			edited := a.Clone()
			require.NoError(t, a.Steps(t.Context(), 7))
			original, parent := fake.Requests()[14], s.onlyRun()

			last := len(edited.Messages) - 1
			edited.Messages[last] = strings.Replace(edited.Messages[last], "checked", "edited", 1)
			if restart {
				s.restart()
			}
			require.NoError(t, edited.Steps(t.Context(), 1))
			assert.Equal(t, original.Blocks()[:4], lastRequest(fake).Blocks()[:4], "the digest is the one that was sent")
			assert.Contains(t, string(lastRequest(fake).Raw), "edited item_13_0")

			s.restart()
			require.NoError(t, edited.Steps(t.Context(), 2))
			require.NoError(t, a.Steps(t.Context(), 1))
			require.Len(t, s.runs(), 2)
			fork := s.runs()[0]
			assert.Equal(t, parent.GetId(), fork.GetParentRunId())
			assert.Len(t, s.steps(fork), 17)
			assert.EqualValues(t, 22, s.runs()[1].GetStepCount())
			assert.Empty(t, fake.Refusals())
		}
	})
}

func TestAMessageThatIsSentOnlyOnceCostsNoCache(t *testing.T) {
	fake := modeltest.NewStrict(t, anySignature, agenttest.Task{Calls: 30}.Reply)
	s := newSite(t, fake.Root, func(o *proxy.Options) { o.Context.TokenBudget = 8000 })
	a := s.agent(chat.OpenAI)
	require.NoError(t, a.Steps(t.Context(), 1))
	for n := range 28 {
		at := len(a.Messages)
		a.Add(chat.NewText(chat.User, fmt.Sprintf("The time is %d.", n)))
		require.NoError(t, a.Steps(t.Context(), 1))
		a.Messages = slices.Delete(a.Messages, at, at+1)
	}
	digests := map[string]bool{}
	for _, r := range fake.Requests() {
		digests[r.Messages[1].GetContent()] = true
	}
	assert.Greater(t, len(digests), 1)
	assert.Less(t, len(digests), 8)
}

func TestAClientsOwnCompactionStartsANewRun(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: budget}, agenttest.Task{Calls: 24}.Reply)
		s := newSite(t, fake.Root)
		a := s.agent(format)
		require.NoError(t, a.Steps(t.Context(), 11))
		kept := len(a.Messages)
		require.NoError(t, a.Steps(t.Context(), 1))
		shorter := agenttest.New(s.URL, format, "Summary: eleven files were read.")
		shorter.Messages = append(shorter.Messages, a.Messages[kept:]...)
		require.NoError(t, shorter.Steps(t.Context(), 100))
		assert.Contains(t, shorter.Reply, agenttest.Done)
		assert.Empty(t, fake.Refusals())
		require.Len(t, s.runs(), 2)
		assert.EqualValues(t, 14, s.runs()[0].GetStepCount())
	})
}

func TestChangedToolsAndSystemPromptsStayInOneRunAndInBudget(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: budget}, plainTask.Reply)
		s := newSite(t, fake.Root)
		a := s.agent(format)
		for n := range 17 {
			a.Tools = append(a.Tools, fmt.Sprintf("tool_%d", n))
			a.System = fmt.Sprintf("It is turn %d.", n) + strings.Repeat(" Be careful.", 10*n)
			require.NoError(t, a.Steps(t.Context(), 1))
			assert.Equal(t, append(slices.Clone(a.Tools), "lineval_peek"), lastRequest(fake).Tools)
			assert.Equal(t, a.System, lastRequest(fake).Messages[0].GetContent())
		}
		assert.Empty(t, fake.Refusals())
		assert.EqualValues(t, 17, s.onlyRun().GetStepCount())
	})
}

func TestAChatGoesOnAfterAnAnswerOrALostReply(t *testing.T) {
	eachFormat(t, func(t *testing.T, format chat.Format) {
		s := newSite(t, modeltest.NewStrict(t, anySignature, says("Yes.")).Root)
		a := s.agent(format)
		require.NoError(t, a.Steps(t.Context(), 1))
		a.Add(chat.NewText(chat.User, "Sure?"))
		_, err := a.Ask(t.Context())
		require.NoError(t, err)
		a.Add(chat.NewText(chat.User, "Hello?"))
		require.NoError(t, a.Steps(t.Context(), 1))
		steps := s.steps(s.onlyRun())
		require.Len(t, steps, 2)
		assert.Equal(t, "Sure?\nHello?", steps[0].Feedback)
	})
}

func TestAFullDiskDoesNotStopTheAgent(t *testing.T) {
	for _, fillsAt := range []int{0, 5} {
		fake := modeltest.NewStrict(t, modeltest.Rules{Window: budget}, plainTask.Reply)
		s := newSite(t, fake.Root)
		a := s.agent(chat.OpenAI)
		require.NoError(t, a.Steps(t.Context(), fillsAt))
		s.db.full.Store(true)
		require.NoError(t, a.Steps(t.Context(), 10))
		assert.Contains(t, a.Header.Get(proxy.NoticeHeader), "isn't being stored")
		assert.Equal(t, 1, strings.Count(s.log.String(), "the disk is full"))

		s.db.full.Store(false)
		require.NoError(t, a.Steps(t.Context(), 100))
		assert.Empty(t, fake.Refusals())
		assert.Len(t, s.steps(s.onlyRun()), 17)
		assert.Equal(t, s.compactions(s.onlyRun()), agenttest.Edits(fake.Requests()))
	}
}

func TestADeletedRunStartsAgain(t *testing.T) {
	s := newSite(t, modeltest.NewStrict(t, modeltest.Rules{Window: budget}, plainTask.Reply).Root)
	a := s.agent(chat.OpenAI)
	require.NoError(t, a.Steps(t.Context(), 10))
	stored, err := s.db.GetRun(t.Context(), s.onlyRun().GetId())
	require.NoError(t, err)
	require.NoError(t, s.db.DeleteRun(t.Context(), stored))
	require.NoError(t, a.Steps(t.Context(), 100))
	assert.Len(t, s.steps(s.onlyRun()), 17)
}
