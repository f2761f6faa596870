//go:build !cluster

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/api/specfile"
	"github.com/lineval/lineval/internal/store/sqlstore"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var (
	releaseBinary = flag.String("release-binary", "", "add a fixture written by this lineval program")
	releaseName   = flag.String("release-name", "", "that fixture's name, such as the release's commit")
)

const (
	answeredSteps = 12
	suiteSamples  = 6
)

// Each folder testdata/release-* was written by that release's own program.
func forEachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	folders, err := filepath.Glob("testdata/release-*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

func TestAReleasesDatabaseOpensWholeAndGoesOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		path := filepath.Join(t.TempDir(), "lineval.db")
		copyFile(t, filepath.Join(folder, "lineval.sqlite"), path)
		want, err := os.ReadFile(filepath.Join(folder, "contents.txt"))
		require.NoError(t, err)
		e, fake := openFormat(t, path, sqlstore.LatestFormat())
		require.Equal(t, string(want), e.releaseContents())
		require.Empty(t, fake.Requests(), "stored compactions aren't made again")

		require.True(t, slices.ContainsFunc(e.steps("long-wait"), (*pb.Step).GetCompacted))
		run := e.advance(&pb.AdvanceRequest{RunId: "long-wait", Step: answeredSteps + 1, Text: "one more"})
		require.Equal(t, waiting, run.GetState())
		assert.Contains(t, strings.Join(chat(run.GetPending().GetMessages()), "\n"), "one more")
		assert.LessOrEqual(t, run.GetPending().GetTokenCount(), int32(400))

		resumed, err := e.RunSuite(t.Context(), &pb.StartSuiteRequest{SuiteId: "half-done"})
		require.NoError(t, err)
		require.Equal(t, pb.SuiteState_SUITE_STATE_FINISHED, resumed.GetSuite().GetState())
		var scores []float64
		for result, err := range e.SampleResults(t.Context(), "half-done") {
			require.NoError(t, err)
			scores = append(scores, result.GetScores()[0].GetValue())
		}
		assert.Equal(t, slices.Repeat([]float64{1}, suiteSamples), scores)
		assert.Len(t, fake.Requests(), 5, "the call that was cut off, and two for each sample that hadn't begun")
	})
}

func TestAReleasesCompressStateIsStillTaken(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string) {
		req, released := &pb.CompressRequest{}, &pb.CompressResponse{}
		readJSON(t, filepath.Join(folder, "compress-request.json"), req)
		readJSON(t, filepath.Join(folder, "compress-response.json"), released)
		req.State = released.GetState()
		again, err := start(t).Compress(t.Context(), req)
		require.NoError(t, err)
		assert.Empty(t, again.GetWarnings())
		assert.LessOrEqual(t, again.GetPrompt().GetTokenCount(), req.GetContext().GetTokenBudget())
		assert.Equal(t, released.GetMessages()[len(released.GetMessages())-1].AsMap(), again.GetMessages()[len(again.GetMessages())-1].AsMap())
	})
}

func (e engine) releaseContents() string {
	return e.everything(sqlstore.LatestFormat()) + fmt.Sprintf("pending %q\n", chat(e.get("long-wait").GetPending().GetMessages()))
}

func TestAddAReleasesFixture(t *testing.T) {
	if *releaseBinary == "" {
		t.Skip("only with -release-binary and -release-name")
	}
	folder := "testdata/release-" + *releaseName
	require.NoError(t, os.Mkdir(folder, 0o755), "a fixture is never rewritten")
	var held atomic.Bool
	fake := modeltest.New(t, func(req modeltest.Request) modeltest.Response {
		// The suite stops in the second step of its fourth sample.
		if prompt := strings.Join(chat(req.Messages), "\n"); strings.Contains(prompt, "question 4") && strings.Contains(prompt, "line 0") {
			held.Store(true)
			return modeltest.Response{Hang: true}
		}
		return fixtureModel(req)
	})
	cli := enginetest.NewCLI(t, "OPENAI_BASE_URL="+fake.URL)
	cli.Binary = *releaseBinary
	server := cli.Serve("--drain=1ms")
	c, err := client.Dial(server.Address)
	require.NoError(t, err)
	defer c.Close()
	e := engine{&enginetest.Engine{Client: c}, t}

	e.addRuns()
	e.addLongWait()
	e.startHalfDoneSuite()
	enginetest.Eventually(t, held.Load)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "contents.txt"), []byte(e.releaseContents()), 0o644))
	e.writeCompression(folder)
	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.NoError(t, server.Wait(), server.Log())
	require.NoFileExists(t, cli.DB+"-wal")
	copyFile(t, cli.DB, filepath.Join(folder, "lineval.sqlite"))
}

func filler(seed int) string { return ramble(modeltest.Request{Model: fmt.Sprint(seed)}).Text }

func (e engine) addLongWait() {
	_, err := e.try("long-wait", `{input: Fix the loader., eval: {client: }, context: {distance: , token_budget: 400}}`, false)
	require.NoError(e.t, err)
	for step := 1; step <= answeredSteps; step++ {
		e.advance(&pb.AdvanceRequest{RunId: "long-wait", Step: int32(step), Text: filler(step)})
	}
}

func (e engine) startHalfDoneSuite() {
	suite := &pb.SuiteSpec{}
	_, err := specfile.Decode([]byte(`{scorers: [{includes: }], dataset: ,
		run: {eval: {model: {name: m}}, context: {simple: }, limits: {max_steps: 2}}}`), "suite", suite)
	require.NoError(e.t, err)
	for n := 1; n <= suiteSamples; n++ {
		suite.Dataset.Samples = append(suite.Dataset.Samples, &pb.Sample{Input: fmt.Sprint("question ", n), Target: "line 1"})
	}
	_, err = e.UploadSuite(e.t.Context(), &pb.CreateSuiteRequest{SuiteId: "half-done", Spec: suite})
	require.NoError(e.t, err)
	_, err = e.StartSuite(e.t.Context(), &pb.StartSuiteRequest{SuiteId: "half-done", Concurrency: 1, Background: true})
	require.NoError(e.t, err)
}

func (e engine) writeCompression(folder string) {
	messages := []string{`{"role": "system", "content": "Be brief."}`, `{"role": "user", "content": "Fix the loader."}`}
	for n := range 12 {
		messages = append(messages,
			fmt.Sprintf(`{"role": "assistant", "content": "Reading part %d.", "tool_calls": [{"id": "call_%[1]d", "type": "function",
				"function": {"name": "read", "arguments": "{\"path\": \"part_%[1]d.go\"}"}}]}`, n),
			fmt.Sprintf(`{"role": "tool", "tool_call_id": "call_%d", "content": %q}`, n, filler(n)))
	}
	req := &pb.CompressRequest{}
	require.NoError(e.t, protojson.Unmarshal([]byte(`{"context": {"token_budget": 800}, "messages": [`+strings.Join(messages, ",")+`]}`), req))
	resp, err := e.Compress(e.t.Context(), req)
	require.NoError(e.t, err)
	require.True(e.t, resp.GetCompacted())
	writeJSON(e.t, filepath.Join(folder, "compress-request.json"), req)
	writeJSON(e.t, filepath.Join(folder, "compress-response.json"), resp)
}

func readJSON(t *testing.T, path string, into proto.Message) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, protojson.Unmarshal(data, into))
}

func writeJSON(t *testing.T, path string, message proto.Message) {
	data, err := json.MarshalIndent(json.RawMessage(protojson.Format(message)), "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(data, '\n'), 0o644))
}
