// Package recording stores model calls in a file, and answers them from it.
//
// A recording is JSON Lines: a header, then one entry to a line. It holds no
// date, run id or key, so recording the same answers gives the same file.
package recording

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// These types are the file's format, which must outlive changes to the API's.
type (
	// entry is a call with its reply or error, or else what is configured for a model.
	entry struct {
		place
		// Repeat counts the same request's earlier answers in one place.
		Repeat    int        `json:"repeat,omitempty"`
		Request   *request   `json:"request,omitempty"`
		Reply     *reply     `json:"reply,omitempty"`
		Error     *failure   `json:"error,omitempty"`
		Usage     *usage     `json:"usage,omitempty"`
		ModelInfo *modelInfo `json:"model_info,omitempty"`
	}
	place struct {
		Variant string `json:"variant,omitempty"`
		Sample  string `json:"sample,omitempty"`
		Epoch   string `json:"epoch,omitempty"`
		Step    int32  `json:"step,omitempty"`
		Purpose string `json:"purpose,omitempty"`
	}
	modelName struct {
		Provider string `json:"provider,omitempty"`
		Model    string `json:"model"`
	}
	settings struct {
		modelName
		Temperature     *float64       `json:"temperature,omitempty"`
		MaxOutputTokens int32          `json:"max_output_tokens,omitempty"`
		Seed            *int32         `json:"seed,omitempty"`
		ExtraBody       map[string]any `json:"extra_body,omitempty"`
	}
	request struct {
		settings
		Messages   []message `json:"messages"`
		Tools      []tool    `json:"tools,omitempty"`
		ToolChoice string    `json:"tool_choice,omitempty"`
	}
	tool struct {
		Name        string `json:"name"`
		Description string `json:"description,omitempty"`
		Parameters  string `json:"parameters,omitempty"`
	}
	// message is a plain text, or with a format, a message's JSON. That is kept as a
	// string, so that it comes back byte for byte.
	message struct {
		Role    string      `json:"role"`
		Content string      `json:"content"`
		Format  chat.Format `json:"format,omitempty"`
	}
	reply struct {
		Text         *string  `json:"text"`
		Reasoning    string   `json:"reasoning,omitempty"`
		NoAnswer     string   `json:"no_answer,omitempty"`
		Warnings     []string `json:"warnings,omitempty"`
		Model        string   `json:"model,omitempty"`
		FinishReason string   `json:"finish_reason,omitempty"`
		// Messages are left out if they say no more than Text.
		Messages []message `json:"messages,omitempty"`
	}
	failure struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	usage struct {
		InputTokens       int64    `json:"input_tokens"`
		OutputTokens      int64    `json:"output_tokens"`
		CachedInputTokens int64    `json:"cached_input_tokens,omitempty"`
		CacheWriteTokens  int64    `json:"cache_write_tokens,omitempty"`
		CostUSD           *float64 `json:"cost_usd,omitempty"`
	}
	modelInfo struct {
		modelName
		Window int  `json:"context_window,omitempty"`
		Priced bool `json:"priced,omitempty"`
		// Format is left out for OpenAI Chat.
		Format chat.Format `json:"format,omitempty"`
	}
)

func nameOf(m *pb.ModelEval) modelName {
	if m.GetProvider() == model.DefaultProvider {
		return modelName{Model: m.GetName()}
	}
	return modelName{Provider: m.GetProvider(), Model: m.GetName()}
}

func newEntry(id model.Identity, call model.Request) *entry {
	m := call.Model
	r := &request{Messages: storeMessages(call.Messages), ToolChoice: call.ToolChoice, settings: settings{
		modelName: nameOf(m), Temperature: m.Temperature, MaxOutputTokens: m.GetMaxOutputTokens(),
		Seed: m.Seed, ExtraBody: m.GetExtraBody().AsMap(),
	}}
	for _, offered := range call.Tools {
		r.Tools = append(r.Tools, tool(offered))
	}
	return &entry{Request: r, place: place{
		Variant: id.Labels["lineval.variant"], Sample: id.Labels["lineval.sample"], Epoch: id.Labels["lineval.epoch"],
		Step: id.Step, Purpose: id.Purpose,
	}}
}

func (e *entry) setResult(r model.Reply, err error) {
	if u := r.Usage; u != nil {
		e.Usage = &usage{u.GetInputTokens(), u.GetOutputTokens(), u.GetCachedInputTokens(), u.GetCacheWriteTokens(), u.CostUsd}
	}
	if err != nil {
		e.Error = &failure{fault.Of(err).Reason, err.Error()}
		return
	}
	e.Reply = &reply{&r.Text, r.Reasoning, r.NoAnswer, r.Warnings, r.Model, r.FinishReason, storeMessages(r.Messages)}
	if slices.Equal(e.Reply.Messages, storeMessages(textReply(r.Text))) {
		e.Reply.Messages = nil
	}
}

// result shares no memory that a caller could change with the entry.
func (e *entry) result() (r model.Reply, err error) {
	if e.Error != nil {
		err = fault.New(model.KindOf(e.Error.Reason), e.Error.Reason, "%s", e.Error.Message)
	} else {
		r = model.Reply{
			Text: *e.Reply.Text, Reasoning: e.Reply.Reasoning, NoAnswer: e.Reply.NoAnswer,
			Warnings: append([]string(nil), e.Reply.Warnings...), Model: e.Reply.Model, FinishReason: e.Reply.FinishReason,
		}
		r.Messages, err = e.Reply.messages()
	}
	if u := e.Usage; u != nil {
		r.Usage = &pb.Usage{InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CachedInputTokens: u.CachedInputTokens,
			CacheWriteTokens: u.CacheWriteTokens, ModelCalls: 1}
		if u.CostUSD != nil {
			r.Usage.CostUsd = new(*u.CostUSD)
		}
	}
	return r, err
}

// key tells entries apart. A later entry replaces an earlier one with its key.
type key struct {
	place
	digest [sha256.Size]byte
	repeat int
}

func (e *entry) key() key {
	hash := sha256.New()
	if e.Request == nil {
		_ = json.NewEncoder(hash).Encode(e.ModelInfo.modelName)
	} else {
		_ = json.NewEncoder(hash).Encode(e.Request.settings) // checked settings always encode
		if r := e.Request; len(r.Tools) > 0 || r.ToolChoice != "" {
			_ = json.NewEncoder(hash).Encode([]any{r.Tools, r.ToolChoice})
		}
		for _, m := range e.Request.Messages {
			for _, text := range []string{m.Role + string(m.Format), m.Content} {
				hash.Write(binary.AppendUvarint(nil, uint64(len(text))))
				_, _ = io.WriteString(hash, text)
			}
		}
	}
	return key{e.place, [sha256.Size]byte(hash.Sum(nil)), e.Repeat}
}

func (k key) compare(other key) int {
	return cmp.Or(
		cmp.Compare(k.Variant, other.Variant), compareIDs(k.Sample, other.Sample), compareIDs(k.Epoch, other.Epoch),
		cmp.Compare(k.Step, other.Step), cmp.Compare(k.Purpose, other.Purpose),
		cmp.Compare(string(k.digest[:]), string(other.digest[:])), cmp.Compare(k.repeat, other.repeat))
}

// compareIDs puts shorter ids first, so that 9 comes before 10.
func compareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// repeats counts the answers that each run has had to each request, such as
// when two judges are asked the same thing.
type repeats struct {
	mu     sync.Mutex
	counts map[runKey]int
}

type runKey struct {
	run string
	key
}

// next numbers a call. A failed one keeps its number for the call that makes up for it.
func (r *repeats) next(run string, k key, answered func(repeat int) bool) int {
	if k.Purpose == "eval" || k.Purpose == "feedback" { // a step has one of each, so a second replaces the first
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[runKey]int{}
	}
	repeat := r.counts[runKey{run, k}]
	if answered(repeat) {
		r.counts[runKey{run, k}]++
	}
	return repeat
}
