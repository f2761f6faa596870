package recording

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var plain = &pb.ModelEval{Name: "m"}

type call struct {
	run, sample, epoch, purpose, text string
	step                              int32
	model                             *pb.ModelEval
}

func (c call) on(client model.Client) (model.Reply, error) {
	ctx := model.WithIdentity(context.Background(), model.Identity{Run: c.run, Step: c.step, Purpose: c.purpose,
		Labels: map[string]string{"lineval.sample": c.sample, "lineval.epoch": c.epoch, "lineval.suite": c.run}})
	if c.model == nil {
		c.model = plain
	}
	return client.Complete(ctx, model.TextRequest(c.model, []*pb.ChatMessage{{Role: "user", Content: c.text}}))
}

func (c call) answer(t *testing.T, client model.Client) string {
	reply, err := c.on(client)
	require.NoError(t, err)
	return reply.Text
}

func numbered(r modeltest.Request) modeltest.Response {
	if r.Messages[0].GetContent() == "long" {
		return modeltest.Response{Status: 400, Text: "maximum context length; your key is " + modeltest.Key}
	}
	return modeltest.Response{Text: strconv.Itoa(r.Index), Reasoning: "<hm>", InputTokens: 7, OutputTokens: 3}
}

func provider(t *testing.T, reply func(modeltest.Request) modeltest.Response) model.Client {
	config := modeltest.New(t, reply).Config()
	p := config.Providers[model.DefaultProvider]
	p.Models = map[string]model.Settings{"m": {Window: 4096, InputPrice: new(0.1), OutputPrice: new(0.7)}}
	config.Providers[model.DefaultProvider] = p
	providers := model.New(config)
	t.Cleanup(providers.Close)
	return providers
}

func record(t *testing.T, path string, inner model.Client) *Recorder {
	recorder, err := Record(path, inner)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, recorder.Close()) })
	return recorder
}

func replay(t *testing.T, path string) *Player {
	player, err := Replay(path)
	require.NoError(t, err)
	return player
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "calls.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReplayGivesWhatWasRecorded(t *testing.T) {
	extra, _ := structpb.NewStruct(map[string]any{"top_p": 0.1, "big": 1e21, "nested": map[string]any{"b": nil, "a": []any{1}}})
	calls := []call{
		{sample: "1", epoch: "1", step: 1, purpose: "eval", text: "same"},
		{sample: "1", epoch: "2", step: 1, purpose: "eval", text: "same"},
		{sample: "1", epoch: "2", step: 2, purpose: "eval", text: "same"},
		{sample: "1", epoch: "2", step: 2, purpose: "judge", text: "same"},
		{sample: "1", epoch: "2", step: 2, purpose: "judge", text: "same"},
		{sample: "2", step: 1, purpose: "eval", text: "long"},
		{sample: "2", step: 1, purpose: "eval", text: "\xff\u2028\n", model: &pb.ModelEval{Name: "m", Temperature: new(0.0), ExtraBody: extra}},
	}
	path := filepath.Join(t.TempDir(), "new", "calls.jsonl")
	recorder := record(t, path, provider(t, numbered))
	replies, errs := make([]model.Reply, len(calls)), make([]error, len(calls))
	for i, c := range calls {
		c.run = "recorded"
		replies[i], errs[i] = c.on(recorder)
	}
	require.NoError(t, recorder.Close())
	assert.NotContains(t, read(t, path), modeltest.Key)
	assert.NotContains(t, read(t, path), "recorded")

	player := replay(t, path)
	for i, c := range calls {
		c.run = "replayed"
		reply, err := c.on(player)
		assert.True(t, proto.Equal(replies[i].Usage, reply.Usage))
		replies[i].Usage, reply.Usage = nil, nil
		assert.Equal(t, replies[i], reply)
		if errs[i] != nil {
			assert.EqualError(t, err, errs[i].Error())
			assert.Equal(t, fault.Of(errs[i]).Kind, fault.Of(err).Kind)
			assert.True(t, fault.Is(err, model.ReasonContextTooLong))
		}
	}
	assert.Equal(t, model.Info{Window: 4096, Priced: true, Format: chat.OpenAI}, player.Describe(plain))
	assert.NoError(t, player.Missed())
}

func TestTheFileDoesNotDependOnTheOrderOfCalls(t *testing.T) {
	inner := provider(t, func(r modeltest.Request) modeltest.Response { return modeltest.Response{Text: "ok"} })
	var files []string
	for range 2 {
		path := write(t, "")
		recorder := record(t, path, inner)
		var group sync.WaitGroup
		for i := range 12 {
			group.Go(func() { _, _ = call{sample: strconv.Itoa(i), purpose: "eval", text: "q"}.on(recorder) })
		}
		group.Wait()
		require.NoError(t, recorder.Close())
		files = append(files, read(t, path))
		left, _ := os.ReadDir(filepath.Dir(path))
		assert.Len(t, left, 1)
	}
	assert.Equal(t, files[0], files[1])
	assert.Regexp(t, `(?s)"sample":"2".*"sample":"9".*"sample":"11"`, files[0])
}

func TestARecordingCutAnywhereInItsLastWriteResumes(t *testing.T) {
	inner := provider(t, numbered)
	first, second := call{step: 1, purpose: "eval", text: "a"}, call{step: 2, purpose: "eval", text: "b"}
	path := write(t, "")
	recorder := record(t, path, inner)
	first.answer(t, recorder)
	before := len(read(t, path))
	second.answer(t, recorder)
	killed := read(t, path)

	for _, size := range []int{before, before + 1, before + 40, len(killed) - 2, len(killed) - 1, len(killed)} {
		path := write(t, killed[:size])
		assert.Equal(t, "0", first.answer(t, replay(t, path)))
		resumed := record(t, path, inner)
		again := second.answer(t, resumed)
		assert.Equal(t, again, second.answer(t, replay(t, path)), "before Close")
		require.NoError(t, resumed.Close())
		player := replay(t, path)
		assert.Equal(t, []string{"0", again}, []string{first.answer(t, player), second.answer(t, player)})
		assert.Equal(t, 4, strings.Count(read(t, path), "\n"))
	}
}

func TestAnAnswerReplacesTheFailureBeforeIt(t *testing.T) {
	path := write(t, "")
	recorder := record(t, path, provider(t, func(r modeltest.Request) modeltest.Response {
		return []modeltest.Response{{Status: 401}, {Text: "ok"}}[r.Index]
	}))
	judge := call{purpose: "judge", text: "q"}
	_, err := judge.on(recorder)
	require.Error(t, err)
	judge.answer(t, recorder)
	assert.Equal(t, "ok", judge.answer(t, replay(t, path)))
}

const format1 = header +
	`{"model_info":{"model":"m"}}` + "\n" +
	`{"sample":"s7","step":2,"purpose":"eval","request":{"model":"m","messages":[{"role":"user","content":"one\n日本語 two"}]},"reply":{"text":"ok"},"usage":{"input_tokens":1,"output_tokens":2}}` + "\n"

func TestAMissSaysWhatDiffers(t *testing.T) {
	player := replay(t, write(t, format1))
	const text = "one\n日本語 two"
	for want, c := range map[string]call{
		`step 2 of sample "s7": message 1 (user) differs at line 2, column 3: it was "one\n日本語 two" and is now "one\n日本誌"`: {sample: "s7", step: 2, text: "one\n日本誌"},

		"temperature was unset and is now 0":     {sample: "s7", step: 2, text: text, model: &pb.ModelEval{Name: "m", Temperature: new(0.0)}},
		`name was "m" and is now "n"`:            {sample: "s7", step: 2, text: text, model: &pb.ModelEval{Name: "n"}},
		"the recorded run ends at step 2":        {sample: "s7", step: 3, text: text},
		"made no such call":                      {sample: "s7", step: 1, text: text},
		"epoch 2: none of this run's calls were": {sample: "s7", epoch: "2", step: 2, text: text},
	} {
		c.purpose = "eval"
		_, err := c.on(player)
		assert.ErrorContains(t, err, want)
		assert.True(t, fault.Is(err, ReasonMiss))
	}
	assert.True(t, fault.Is(player.Missed(), ReasonMiss))
}

func TestARecordingSurvivesGitAndEditors(t *testing.T) {
	for _, text := range []string{"\ufeff" + format1, strings.ReplaceAll(format1, "\n", "\r\n"), strings.TrimSpace(format1), "\n" + format1 + "\n\n"} {
		path := write(t, text)
		assert.Equal(t, "ok", call{sample: "s7", step: 2, purpose: "eval", text: "one\n日本語 two"}.answer(t, replay(t, path)))
		require.NoError(t, record(t, path, nil).Close())
		assert.Equal(t, format1, read(t, path))
	}
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		`{"input":"a data set"}`:         "isn't a lineval recording",
		"eval: {}\n":                     "isn't a lineval recording",
		`{"lineval_recording":2}`:        "upgrade lineval",
		format1 + "<<<<<<< HEAD\n":       "line 4",
		format1 + `{"step":1}` + "\n":    "line 4",
		header + `{"requests":1}` + "\n": `line 2 isn't a recorded call: json: unknown field "requests"`,
	} {
		path := write(t, text)
		_, err := Replay(path)
		assert.ErrorContains(t, err, want)
		_, err = Record(path, nil)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, text, read(t, path))
	}
	_, err := Replay(write(t, ""))
	assert.ErrorContains(t, err, "is empty")
}

func TestOneRecorderAtATime(t *testing.T) {
	path := write(t, "")
	record(t, path, nil)
	_, err := Record(path, nil)
	assert.ErrorContains(t, err, "another process")
}

func TestAFailedWriteFailsTheCallAndClose(t *testing.T) {
	recorder, err := Record(write(t, ""), provider(t, numbered))
	require.NoError(t, err)
	require.NoError(t, recorder.file.Close())
	_, err = call{text: "q"}.on(recorder)
	assert.ErrorContains(t, err, "can't write the recording")
	assert.ErrorContains(t, recorder.Close(), "can't write the recording")
}

func FuzzScan(f *testing.F) {
	f.Add(format1[len(header):])
	f.Fuzz(func(t *testing.T, entries string) {
		text := header + entries
		_, _ = scan(strings.NewReader(text), "file", func(e *entry, at line) {
			again, err := parseEntry([]byte(text[at.offset : at.offset+at.size]))
			require.NoError(t, err)
			require.Equal(t, e.key(), again.key())
			if e.Request != nil {
				reply, err := e.result()
				require.True(t, err != nil || reply.Usage != nil, fmt.Sprint(e))
			}
		})
	})
}
