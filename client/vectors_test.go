package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

var update = flag.Bool("update", false, "rewrite the recorded vectors")

// The Python and TypeScript tests read the same file.
const vectorsPath = "testdata/vectors.json"

type vector struct {
	Name, Text, View, File, Output string
	Request, Options, Given, Spec  json.RawMessage
	Pages                          []*pb.Page
	Texts, Answers                 []string
	Feedback, Refused              []string
	Counts                         []int32
	Recorded, Compacts             bool
	StopReason                     string            `json:"stop_reason"`
	PromptTokens                   []int32           `json:"prompt_tokens"`
	LastMessages                   []*pb.ChatMessage `json:"last_messages"`
}

func TestVectors(t *testing.T) {
	data, err := os.ReadFile(vectorsPath)
	require.NoError(t, err)
	var sections map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &sections))
	c := enginetest.New(t).Client
	for section, check := range map[string]func(*testing.T, *client.Client, vector){
		"paging": checkPaging, "tokens": checkTokens, "distill": checkDistill, "runs": checkRun, "specs": checkSpec,
	} {
		var vectors []vector
		require.NoError(t, json.Unmarshal(sections[section], &vectors))
		require.NotEmpty(t, vectors)
		for _, v := range vectors {
			t.Run(section+"/"+v.Name, func(t *testing.T) { check(t, c, v) })
		}
	}
}

func asJSON(t *testing.T, value any) []byte {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func checkPaging(t *testing.T, c *client.Client, v vector) {
	req := &pb.CutPagesRequest{}
	require.NoError(t, protojson.Unmarshal(v.Request, req))
	resp, err := c.CutPages(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, string(asJSON(t, v.Pages)), string(asJSON(t, append([]*pb.Page{}, resp.GetPages()...))))
}

func checkTokens(t *testing.T, c *client.Client, v vector) {
	resp, err := c.CountTokens(t.Context(), &pb.CountTokensRequest{Texts: v.Texts, Tokenizer: v.Name})
	require.NoError(t, err)
	assert.Equal(t, v.Counts, resp.GetCounts())
}

func checkDistill(t *testing.T, c *client.Client, v vector) {
	req := &pb.DistillRequest{}
	require.NoError(t, protojson.Unmarshal(v.Options, req))
	req.Source = &pb.DistillRequest_Text{Text: v.Text}
	resp, err := c.Distill(t.Context(), req)
	require.NoError(t, err)
	if *update && v.Recorded {
		data, err := os.ReadFile(vectorsPath)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(vectorsPath, bytes.Replace(data, asJSON(t, v.View), asJSON(t, resp.GetView()), 1), 0o644))
		return
	}
	assert.Equal(t, v.View, resp.GetView())
	whole, err := c.Text(t.Context(), resp.GetHandle())
	require.NoError(t, err)
	assert.Equal(t, v.Text, whole)
}

func checkRun(t *testing.T, c *client.Client, v vector) {
	spec := enginetest.Spec(t, string(v.Spec))
	var last *pb.Prompt
	run, err := c.Run(t.Context(), spec, &client.RunOptions{Eval: client.TextFunc(func(_ context.Context, prompt *pb.Prompt) (string, error) {
		last = prompt
		return v.Answers[prompt.GetStep()-1], nil
	})})
	require.NoError(t, err)
	assert.Equal(t, v.Output, run.GetOutput())
	assert.Equal(t, v.StopReason, run.GetStopReason().String())
	var outputs, feedback []string
	var tokens []int32
	compacts := false
	for step, err := range c.Steps(t.Context(), run.GetId(), 0) {
		require.NoError(t, err)
		outputs, feedback = append(outputs, step.GetOutput()), append(feedback, step.GetFeedback())
		tokens, compacts = append(tokens, step.GetPromptTokens()), compacts || step.GetCompacted()
		if budget := spec.GetContext().GetTokenBudget(); budget > 0 {
			assert.LessOrEqual(t, step.GetPromptTokens(), budget)
		}
	}
	require.Equal(t, v.Feedback, feedback)
	assert.Equal(t, v.Answers[:len(outputs)], outputs)
	assert.Equal(t, v.PromptTokens, tokens[:len(v.PromptTokens)])
	assert.Equal(t, v.Compacts, compacts)
	if v.LastMessages != nil {
		assert.Equal(t, string(asJSON(t, v.LastMessages)), string(asJSON(t, last.GetMessages())))
	}
}

func checkSpec(t *testing.T, _ *client.Client, v vector) {
	spec, err := client.ParseSpec(append(v.Given, v.File...))
	for _, words := range v.Refused {
		assert.ErrorContains(t, err, words)
	}
	if v.Refused == nil {
		require.NoError(t, err)
		assert.JSONEq(t, string(v.Spec), protojson.Format(spec))
	}
}
