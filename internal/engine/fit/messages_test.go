package fit_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type object = map[string]any

func add(t *testing.T, req *pb.CompressRequest, messages ...object) {
	for _, m := range messages {
		message, err := structpb.NewStruct(m)
		require.NoError(t, err)
		req.Messages = append(req.Messages, message)
	}
}

func say(role string, content any) object { return object{"role": role, "content": content} }

func randomStep(r *rand.Rand, n int) []object {
	if r.IntN(3) == 0 {
		image := object{"type": "image_url", "image_url": object{"url": "https://example.com/a.png"}}
		parts := []any{object{"type": "text", "text": someLines(r), "x_part": true}, image}
		step := []object{say("assistant", someLines(r)), say("user", []any{someLines(r), parts, parts[:1]}[r.IntN(3)])}
		if r.IntN(4) == 0 {
			step = append(step, say("developer", fmt.Sprint("Rule ", n)))
		}
		return step
	}
	step := []object{{"role": "assistant", "content": []any{nil, someLines(r)}[r.IntN(2)], "x_trace": float64(n)}}
	var calls []any
	for i := range 1 + r.IntN(2) {
		id := fmt.Sprint("call_", n, "_", i)
		calls = append(calls, object{"id": id, "type": "function", "function": object{"name": "read", "arguments": `{"path":"a.py"}`}})
		step = append(step, object{"role": "tool", "tool_call_id": id, "content": strings.Repeat(someLines(r), 1+r.IntN(9)/8*30)})
	}
	step[0]["tool_calls"] = calls
	return step
}

// countOf is the documented count, for lists whose images are by URL.
func countOf(t *testing.T, messages []*structpb.Struct) int32 {
	counter, err := tokens.Get("")
	require.NoError(t, err)
	total := 3
	for _, m := range messages {
		total += 4
		for name, value := range m.AsMap() {
			text, isText := value.(string)
			parts, isList := value.([]any)
			switch {
			case name == "role" || value == nil:
			case isText:
				total += counter.Count(text)
			case name == "content" && isList:
				for _, part := range parts {
					if text, ok := part.(object)["text"].(string); ok {
						total += counter.Count(text)
					} else {
						total += 85
					}
				}
			default:
				encoded, _ := json.Marshal(value)
				total += counter.Count(string(encoded))
			}
		}
	}
	return int32(total)
}

func requireValid(t *testing.T, req *pb.CompressRequest, res *pb.CompressResponse) {
	require.Equal(t, countOf(t, res.GetMessages()), res.GetPrompt().GetTokenCount())
	require.LessOrEqual(t, res.GetPrompt().GetTokenCount(), req.GetContext().GetTokenBudget())
	var open []any
	lastRole, lastSource := "", int32(-1)
	for i, message := range res.GetMessages() {
		m, source := message.AsMap(), res.GetSourceIndexes()[i]
		if m["role"] == "tool" {
			require.NotEmpty(t, open)
			require.Equal(t, open[0].(object)["id"], m["tool_call_id"])
			open = open[1:]
		} else {
			require.Empty(t, open, "a call was parted from its result")
			require.False(t, m["role"] == lastRole && lastRole != "developer", "two %s messages in a row", lastRole)
			open, _ = m["tool_calls"].([]any)
		}
		require.NotEqual(t, "", m["content"])
		if lastRole = m["role"].(string); source < 0 {
			continue
		}
		require.Greater(t, source, lastSource)
		was := req.GetMessages()[source].AsMap()
		if parts, ok := was["content"].([]any); ok {
			for p, part := range parts {
				now := m["content"].([]any)[p].(object)
				if now["type"] == "text" && part.(object)["type"] == "image_url" {
					require.Regexp(t, `^\[… #\d+ image\]$`, now["text"])
					continue
				}
				delete(now, "text")
				delete(part.(object), "text")
				require.Equal(t, part, now)
			}
		}
		if lastRole != "system" && lastRole != "developer" && was["content"] != nil {
			m["content"] = was["content"]
		}
		require.Equal(t, was, m)
		lastSource = source
	}
	require.Empty(t, open)
	for i, m := range req.GetMessages() {
		if role := m.AsMap()["role"]; role == "system" || role == "developer" || i == len(req.GetMessages())-1 {
			require.Contains(t, res.GetSourceIndexes(), int32(i))
		}
	}
}

func TestAMessageListStaysValidAndItsPrefixStable(t *testing.T) {
	e := enginetest.New(t, enginetest.WithModel(gistModel(t)))
	for seed, kind := range append(everyKind, everyKind[0], everyKind[0]) {
		r := rand.New(rand.NewPCG(uint64(seed), 3))
		req := request(t, `{"context": {%s, "token_budget": %d}}`, kind, 900+r.IntN(900))
		add(t, req, say("system", "Be brief."), say("user", "Fix it."))
		var last []*structpb.Struct
		compactions := 0
		for n := range 25 {
			add(t, req, randomStep(r, n)...)
			res := compress(t, e, req)
			requireValid(t, req, res)
			require.True(t, strings.HasPrefix(res.GetMessages()[1].AsMap()["content"].(string), "Fix it."))
			if res.GetCompacted() {
				compactions++
			} else if !strings.Contains(kind, "linear") {
				require.True(t, slices.EqualFunc(last, res.GetMessages()[:len(last)], func(a, b *structpb.Struct) bool { return proto.Equal(a, b) }))
			}
			req.State, last = res.GetState(), res.GetMessages()
		}
		if strings.Contains(kind, "distance") {
			assert.True(t, compactions > 0 && compactions < 18, compactions)
		}
	}
}

func TestHiddenMessagesAreOnePeekAway(t *testing.T) {
	e := enginetest.New(t)
	r := rand.New(rand.NewPCG(4, 4))
	req := request(t, `{"context": {"token_budget": 300}}`)
	add(t, req, say("user", "Go."))
	for range 10 {
		add(t, req, say("assistant", someLines(r)), say("user", someLines(r)))
	}
	res := compress(t, e, req)
	require.NotEmpty(t, res.GetItems())
	for _, item := range res.GetItems() {
		assert.Equal(t, req.GetMessages()[2*item.GetStep()+int32(item.GetRole())-2].AsMap()["content"], peek(t, e, item.GetHandle()))
	}

	req.State = res.GetState()
	req.Messages[1].Fields["content"] = structpb.NewStringValue("edited")
	assert.Contains(t, compress(t, e, req).GetWarnings()[0], "state was ignored")
}

func TestSendingBackTheFittedListPilesNothingUp(t *testing.T) {
	e := enginetest.New(t, enginetest.WithModel(gistModel(t)))
	for _, kind := range []string{`"distance": {}`, `"summary": {"model": {"name": "m"}}`} {
		r := rand.New(rand.NewPCG(5, 5))
		req := request(t, `{"context": {%s, "token_budget": 400}}`, kind)
		add(t, req, say("user", "Go."))
		for range 40 {
			add(t, req, say("assistant", someLines(r)), say("user", someLines(r)))
			res := compress(t, e, req)
			requireValid(t, req, res)
			req.Messages = res.GetMessages()
		}
		head := req.GetMessages()[0].AsMap()["content"].(string)
		assert.Regexp(t, `^Go\.\n\n<quoted_history>\nExcerpts of the earlier steps, #1-\d+\.`, head)
		assert.Equal(t, 1, strings.Count(head, "<quoted_history>"))
	}
}

func TestTheUsersLastWordsOutlastTheToolCalls(t *testing.T) {
	e := enginetest.New(t)
	r := rand.New(rand.NewPCG(6, 6))
	req := request(t, `{"context": {"token_budget": 600}}`)
	add(t, req, say("user", "Hello."), say("assistant", "Hello."), say("user", "now do the other thing"))
	for n := range 30 {
		call := object{"id": fmt.Sprint(n), "function": object{"arguments": strings.Repeat("long ", 1+n/29*2000)}}
		add(t, req, object{"role": "assistant", "tool_calls": []any{call}}, object{"role": "tool", "tool_call_id": fmt.Sprint(n), "content": someLines(r)})
	}
	res := compress(t, e, req)
	assert.Contains(t, res.GetMessages()[0].AsMap()["content"], "[#2 user]\nnow do the other thing\n")
	assert.Equal(t, []string{"the newest step was shortened into the digest: the assistant's own message is never cut, and doesn't fit"}, res.GetWarnings())
}
