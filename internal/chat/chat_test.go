package chat_test

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
	"github.com/lineval/lineval/internal/text/tokens"
)

// samples say the same in each format, with keys out of order, a long integer,
// unknown fields and signed reasoning.
var samples = map[chat.Format]string{
	chat.OpenAI: `[{"content":"Be brief.","role":"developer"},{"role":"user","content":[{"type":"text","text":"Fix <it>."}],"x":1.0},` +
		`{"role":"assistant","content":"Reading.","thinking_blocks":[{"type":"thinking","thinking":"hm","signature":"c2ln"}],"tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{\"n\":9007199254740993}"}},` +
		`{"id":"b","type":"function","function":{"name":"read","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"a","content":"caf\u00e9"},{"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"two"}]},` +
		`{"role":"user", "content":"Go on."}]`,
	chat.Responses: `[{"content":"Be brief.","role":"developer"},{"role":"user","content":[{"type":"input_text","text":"Fix <it>."}],"x":1.0},` +
		`{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"c2ln"},` +
		`{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Reading.","annotations":[]}]},` +
		`{"type":"function_call","id":"fc_1","call_id":"a","name":"read","arguments":"{\"n\":9007199254740993}"},` +
		`{"type":"function_call","id":"fc_2","call_id":"b","name":"read","arguments":"{}"},` +
		`{"type":"function_call_output","call_id":"a","output":"caf\u00e9"},` +
		`{"type":"function_call_output","call_id":"b","output":[{"type":"input_text","text":"two"}]},{"role":"user", "content":"Go on."}]`,
	chat.Anthropic: `[{"content":[{"type":"text","text":"Fix <it>.","cache_control":{"type":"ephemeral"}}],"role":"user","x":1.0},` +
		`{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"c2ln"},{"type":"text","text":"Reading."},` +
		`{"type":"tool_use","id":"a","name":"read","input":{"n":9007199254740993}},{"type":"tool_use","id":"b","name":"read","input":{}}]},` +
		`{"role":"user", "content":[{"type":"tool_result","tool_use_id":"a","content":"caf\u00e9"},` +
		`{"type":"tool_result","tool_use_id":"b","content":[{"type":"text","text":"two"}]},{"type":"text","text":"Go on."}]}]`,
}

func read(t testing.TB, f chat.Format, list string) []chat.Message {
	messages, err := f.Read([]byte(list))
	require.NoError(t, err)
	return messages
}

// said lists what a conversation says, whatever its format.
func said(messages []chat.Message) []string {
	var lines []string
	for _, m := range messages {
		for p := range m.All() {
			if m.Role != chat.System && p.Kind != chat.Reasoning && (p.Kind != chat.Text || p.Text != "") {
				lines = append(lines, fmt.Sprint(p.Kind, " ", p.ID, " ", p.Name, " ", p.Text))
			}
		}
	}
	return lines
}

func TestEveryCodecReadsTheSameConversation(t *testing.T) {
	want := []string{"0   Fix <it>.", "0   Reading.", `1 a read {"n":9007199254740993}`, "1 b read {}", "2 a  ", "0   café", "2 b  ", "0   two", "0   Go on."}
	for f, list := range samples {
		elements, err := chat.Split([]byte(list))
		require.NoError(t, err)
		assert.Equal(t, f, chat.Detect(elements, nil))
		messages := read(t, f, list)
		require.NoError(t, chat.Check(messages))
		assert.Equal(t, want, said(messages), f)
		assert.Equal(t, list, string(f.Write(messages)))
		for _, other := range chat.Formats {
			written := other.Write(messages[len(messages)-len(dropSystem(messages)):])
			require.NoError(t, wirecheck.Check(string(other), written), "%s as %s: %s", f, other, written)
			assert.Equal(t, want, said(read(t, other, string(written))), "%s as %s", f, other)
		}
	}
	assert.Empty(t, chat.Detect([]string{`{"role":"user","content":[{"type":"text","text":"Hi"}]}`}, nil))
	assert.Equal(t, chat.Anthropic, chat.Detect(nil, []string{chat.Anthropic.WriteTool(chat.Tool{Name: "f"})}))
}

func dropSystem(messages []chat.Message) []chat.Message {
	for messages[0].Role == chat.System {
		messages = messages[1:]
	}
	return messages
}

func TestAnEditChangesNothingElse(t *testing.T) {
	for f, list := range samples {
		messages := read(t, f, list)
		for i, m := range messages {
			texts := map[*chat.Part]string{}
			for p := range m.All() {
				if p.Text == "two" {
					texts[p] = "<\"2\">\n"
				}
			}
			messages[i] = m.WithTexts(texts)
		}
		assert.Equal(t, strings.Replace(list, `"two"`, `"<\"2\">\n"`, 1), string(f.Write(messages)))
	}
}

func TestReasoningGoesWithWhatDependsOnIt(t *testing.T) {
	for f, list := range samples {
		var kept []chat.Message
		for _, m := range read(t, f, list) {
			left := true
			if m.Role == chat.Assistant {
				m, left = m.WithoutReasoning()
			}
			if left {
				kept = append(kept, m)
			}
		}
		written := f.Write(kept)
		require.NoError(t, wirecheck.Check(string(f), written))
		assert.NotRegexp(t, `c2ln|msg_1|fc_1`, string(written))
		assert.Equal(t, said(read(t, f, list)), said(kept))
	}
}

func TestAnInvalidListNamesItsMessage(t *testing.T) {
	const (
		user   = `{"role":"user","content":"Hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
		use    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}`
		block  = `{"type":"tool_result","tool_use_id":"a"}`
		item   = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
		output = `{"type":"function_call_output","call_id":"a","output":"ok"}`
	)
	for _, c := range []struct {
		format   chat.Format
		messages []string
		want     string
	}{
		{chat.OpenAI, []string{user, call}, ""},
		{chat.OpenAI, []string{user, result}, "messages[1].tool_call_id"},
		{chat.OpenAI, []string{user, call, user, result}, "messages[1].tool_calls: no tool message answers call \"a\" before messages[2]"},
		{chat.OpenAI, []string{user, call, `{"role":"assistant"}`}, "messages[1].tool_calls"},
		{chat.OpenAI, []string{user, call, result, result}, "messages[3].tool_call_id"},
		{chat.OpenAI, []string{user, use}, "messages[1].content[0]: is of the anthropic format"},
		{chat.OpenAI, []string{user, `{"role":"robot"}`}, "messages[1].role"},
		{chat.OpenAI, []string{`{"role":"user","content":7}`}, "messages[0].content"},
		{chat.OpenAI, []string{user, `"Hi"`}, "messages[1]: must be an object"},
		{chat.OpenAI, []string{user, "{\"role\":\"user\",\"content\":\"\xff\"}"}, "messages[1]: isn't valid UTF-8"},
		{chat.OpenAI, []string{user, `{"role":}`}, "at byte 41"},
		{chat.Anthropic, []string{user, use, `{"role":"user","content":[` + block + `]}`}, ""},
		{chat.Anthropic, []string{user, use, `{"role":"user","content":["Hi",` + block + `]}`}, "messages[1].content[0]"},
		{chat.Anthropic, []string{`{"role":"user","content":[` + block + `]}`}, "messages[0].content[0]"},
		{chat.Anthropic, []string{user, call}, "messages[1].tool_calls: is of the openai format"},
		{chat.Responses, []string{user, item, user, output}, ""},
		{chat.Responses, []string{user, item, user}, "messages[1].call_id"},
		{chat.Responses, []string{user, output}, "messages[1].call_id"},
	} {
		messages, err := c.format.Read([]byte("[" + strings.Join(c.messages, ",") + "]"))
		if err == nil {
			err = chat.Check(messages)
		}
		if c.want == "" {
			assert.NoError(t, err, c.messages)
		} else {
			assert.ErrorContains(t, err, c.want, c.messages)
		}
	}
}

func noisyPNG(t *testing.T, width, height int) string {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func TestWhatIsNotProseIsNotCountedAsProse(t *testing.T) {
	counter, err := tokens.Get("")
	require.NoError(t, err)
	picture, blob := noisyPNG(t, 448, 224), noisyPNG(t, 100, 60)
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write([]byte("<</Type/Page>><</Type/Page>>"))
	require.NoError(t, packer.Close())
	pdf := base64.StdEncoding.EncodeToString([]byte("%PDF-1.5 <</Type /Pages>> <</Type /Page>> <</Type/ObjStm/N 2>>stream\n" + packed.String()))
	source := `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + picture + `"}}`
	for _, c := range []struct {
		format  chat.Format
		message string
		want    int
	}{
		{chat.Anthropic, `{"role":"user","content":[{"type":"tool_result","content":[` + source + `]}]}`, 16 * 8},
		{chat.Anthropic, `{"role":"assistant","content":[{"type":"web_fetch_tool_result","content":{"content":` + source + `}}]}`, 16 * 8},
		{chat.Anthropic, `{"role":"user","content":[{"type":"document","source":{"type":"base64","data":"` + pdf + `"}}]}`, 6000},
		{chat.Anthropic, `{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"` + blob + `"}]}`, 0},
		{chat.OpenAI, `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + picture + `"}}]}`, 118},
		{chat.OpenAI, `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("A", 50_000) + `"}}]}`, 500},
		{chat.OpenAI, `{"role":"assistant","extra_content":{"google":{"thought_signature":"` + blob + `"}}}`, 0},
		{chat.Responses, `{"type":"function_call_output","output":[{"type":"input_image","image_url":"data:image/png;base64,` + picture + `"}]}`, 118},
		{chat.Responses, `{"type":"computer_call_output","call_id":"a","output":{"type":"computer_screenshot","image_url":"data:image/png;base64,` + picture + `"}}`, 118},
		{chat.Responses, `{"type":"reasoning","encrypted_content":"` + blob + `"}`, len(blob) / 8},
	} {
		m := read(t, c.format, "["+c.message+"]")[0]
		assert.InDelta(t, c.want+12, m.Tokens(counter), 12, "%.150s", c.message)
		if raw, paths := m.WithoutMediaData(); m.Role != chat.Assistant {
			assert.Less(t, len(raw), 200)
			assert.Len(t, paths, 1)
		}
	}
}

// randomJSON writes any value, with odd spacing and escapes.
func randomJSON(r *rand.Rand, depth int) string {
	leaves := []string{`null`, `1e400`, `-0.10`, `18446744073709551616`, `"\ud83e\udda9 \/ <a>"`, `"a.b|#"`, `true`, `""`}
	switch choice := r.IntN(4); {
	case depth > 2 || choice < 2:
		return leaves[r.IntN(len(leaves))]
	case choice == 2:
		return "[ " + randomJSON(r, depth+1) + " ,\n" + randomJSON(r, depth+1) + "]"
	}
	return `{"z" : ` + randomJSON(r, depth+1) + `, "content":` + randomJSON(r, depth+1) + "}"
}

func TestUnknownFieldsSurviveAnyEdit(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		f := chat.Formats[seed%3]
		var unknown []string
		pieces := strings.Split(samples[f], `"type":`)
		for i := range pieces[1:] {
			if !strings.HasPrefix(pieces[i+1], `"ephemeral`) {
				unknown = append(unknown, fmt.Sprintf(`"u%d" :%s,`, i, randomJSON(r, 0)))
				pieces[i] += unknown[len(unknown)-1]
			}
		}
		list := strings.Join(pieces, `"type":`)
		require.Equal(t, list, string(f.Write(read(t, f, list))))
		edited := string(f.Write(editAll(t, read(t, f, list))))
		for _, field := range unknown {
			require.Contains(t, edited, field)
		}
	}
}

// editAll replaces every text and adds another, and checks that they read back.
func editAll(t *testing.T, messages []chat.Message) []chat.Message {
	for i, m := range messages {
		texts := map[*chat.Part]string{}
		for p := range m.All() {
			if p.Kind == chat.Text {
				texts[p] = fmt.Sprint("\"new\"\n", len(texts))
			}
		}
		edited, n := m.WithTexts(texts), 0
		for p := range edited.All() {
			if p.Kind == chat.Text {
				require.Equal(t, fmt.Sprint("\"new\"\n", n), p.Text, m.Raw)
				n++
			}
		}
		require.Equal(t, len(texts), n)
		if edited.CanAddText() {
			edited = edited.WithTextAdded("added")
			require.Contains(t, edited.Raw, "added")
		}
		if edited.Role == chat.User && len(chat.PartsOf(chat.ToolResult, edited)) == 0 && edited.CanAddText() {
			edited = edited.WithTextFirst("first")
			require.True(t, strings.HasPrefix(edited.Text(), "first"), edited.Raw)
		}
		require.True(t, json.Valid([]byte(edited.Raw)), edited.Raw)
		messages[i] = edited
	}
	return messages
}

func TestCallsThatShareAnIDGetTheirOwnForAnthropic(t *testing.T) {
	messages := []chat.Message{chat.NewText(chat.User, "Go.")}
	for _, id := range []string{"call.0", "call.0", "call_0", "call_0_1"} {
		messages = append(messages, chat.Message{Role: chat.Assistant, Parts: []chat.Part{{Kind: chat.ToolCall, ID: id, Name: "look"}}}, chat.NewResult(id, "Dust.", false))
	}
	require.NoError(t, wirecheck.Check(wirecheck.Anthropic, chat.Anthropic.Write(messages)))
}

func FuzzCodecs(f *testing.F) {
	for _, list := range samples {
		f.Add([]byte(list))
	}
	counter, _ := tokens.Get("")
	f.Fuzz(func(t *testing.T, list []byte) {
		for _, format := range chat.Formats {
			messages, err := format.Read(list)
			if err != nil {
				continue
			}
			var elements []json.RawMessage
			require.NoError(t, json.Unmarshal(list, &elements))
			require.Len(t, messages, len(elements))
			_ = chat.Check(messages)
			for i, m := range messages {
				require.Equal(t, string(elements[i]), m.Raw)
				require.Positive(t, m.Tokens(counter))
				if stripped, left := m.WithoutReasoning(); left {
					require.True(t, json.Valid([]byte(stripped.Raw)))
				}
			}
			for _, other := range chat.Formats {
				require.True(t, json.Valid(other.Write(messages)))
			}
			editAll(t, messages)
		}
	})
}

func FuzzSplitAfter(f *testing.F) {
	const a, b = `{"role":"user","content":"a"}`, `{"role":"assistant","content":"b"}`
	known, err := chat.OpenAI.ReadEach([]string{a, b})
	require.NoError(f, err)
	for _, list := range []string{"[" + a + "]", " [ " + a + " ,\n" + b + ", {} ] ", "[" + a + "," + a + "]", "[" + a + b + "]", "[" + a + ",]", "[" + a + "," + b, a, "[]"} {
		f.Add([]byte(list))
	}
	f.Fuzz(func(t *testing.T, list []byte) {
		want, wantErr := chat.Split(list)
		got, err := chat.SplitAfter(known, list)
		require.Equal(t, want, got)
		require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err))
	})
}
