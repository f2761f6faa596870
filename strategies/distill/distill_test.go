package distill_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/testkit/logtest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

const failure = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:31: Total() = 41, want 42"

// buildLog returns a log of routine lines, with the two lines of failure from line failAt on.
func buildLog(lines, failAt int) string {
	return logtest.Build(lines, map[int]string{failAt: failure},
		"Downloading module %d of the build", "\x1b[32mok\x1b[0m   shop/internal/part%d 0.01s", "Compiling unit_%d.o")
}

func offline(t *testing.T, source string, req *pb.DistillRequest) *pb.DistillResponse {
	t.Helper()
	req.Source = &pb.DistillRequest_Data{Data: []byte(source)}
	res, err := distill.Offline(req)
	require.NoError(t, err)
	return res
}

func TestViews(t *testing.T) {
	for name, c := range map[string]struct {
		source            string
		req               *pb.DistillRequest
		view              string
		kept, total, next int32
	}{
		"empty":            {"", &pb.DistillRequest{}, "", 0, 0, 1},
		"whole":            {"a\r\n\nb\n", &pb.DistillRequest{MaxLines: 3}, "a\r\n\nb\n", 3, 3, 4},
		"whole, tiny":      {"a", &pb.DistillRequest{MaxTokens: 1}, "a", 1, 1, 2},
		"whole array":      {"[1, 2]\n", &pb.DistillRequest{}, "[1, 2]\n", 2, 2, 3},
		"empty array":      {"[]", &pb.DistillRequest{}, "[]", 0, 0, 1},
		"odd bytes":        {"ok\n\xff\xfe\nERROR x\n", &pb.DistillRequest{}, "ok\n\uFFFD\uFFFD\nERROR x\n", 3, 3, 4},
		"plain":            {"1%\r99%\r\n\x1b[31mred\x1b[0m", &pb.DistillRequest{Plain: true}, "99%\nred", 2, 2, 3},
		"gaps":             {buildLog(900, 41), &pb.DistillRequest{MaxLines: 2}, "[… lines 1-40]\n" + failure + "\n[… lines 43-900]", 2, 900, 901},
		"first line":       {buildLog(900, 41), &pb.DistillRequest{MaxLines: 2, FirstLine: 40}, "[… line 40]\n" + failure + "\n[… lines 43-900]", 2, 861, 901},
		"first line whole": {"a\nb\nc\n", &pb.DistillRequest{FirstLine: 2}, "b\nc\n", 2, 2, 4},
		"past the end":     {"a\n", &pb.DistillRequest{FirstLine: 9}, "", 0, 0, 9},
		"only a marker":    {strings.Repeat("long enough\n", 9), &pb.DistillRequest{MaxTokens: 13, Tokenizer: "chars"}, "[… lines 1-9]", 0, 9, 10},
		"part of a line":   {strings.Repeat("日本語", 99), &pb.DistillRequest{MaxTokens: 26, Tokenizer: "chars"}, "日本語日本語日\n[… part of line 1]", 0, 1, 2},
		"follow, quiet":    {buildLog(9, 0) + "ERROR: unfini", &pb.DistillRequest{Follow: true}, "[… lines 1-9]", 0, 9, 10},
		"follow, failure":  {buildLog(9, 4), &pb.DistillRequest{Follow: true, FirstLine: 3}, "[… line 3]\n" + failure + "\n[… lines 6-9]", 2, 7, 10},
		"follow, asked":    {"one\nserver ready\ntwo\n", &pb.DistillRequest{Follow: true, Question: "Is it ready?"}, "[… line 1]\nserver ready\n[… line 3]", 1, 3, 4},
		"follow, no line":  {"unfini", &pb.DistillRequest{Follow: true}, "", 0, 0, 1},
		"records": {
			`[{"s":"ok"}, {"s":"ok"}, {"s": "failed", "n": 1.50}, {"s":"ok, as the others"}]`, &pb.DistillRequest{MaxLines: 1, Question: "Which has 1.50?"},
			"[… records 1-2]\n" + `{"s": "failed", "n": 1.50}` + "\n[… record 4]", 1, 4, 5,
		},
		"sentences": {
			"We met in May, at the harbour. The ferry\nleaves at nine. Bring a coat for the crossing.", &pb.DistillRequest{MaxLines: 1, Unit: pb.TextUnit_TEXT_UNIT_SENTENCE, Question: "When do ferries leave?"},
			"[… sentence 1]\nThe ferry\nleaves at nine.\n[… sentence 3]", 1, 3, 4,
		},
	} {
		res := offline(t, c.source, c.req)
		assert.Equal(t, c.view, res.GetView(), name)
		assert.Equal(t, []int32{c.kept, c.total, c.next}, []int32{res.GetKeptCount(), res.GetTotalCount(), res.GetNextLine()}, name)
		assert.Empty(t, res.GetWarnings(), name)
	}
}

func TestTheDefaultBudgetIs120LinesUnlessTokensAreSet(t *testing.T) {
	assert.EqualValues(t, 120, offline(t, buildLog(500, 9), &pb.DistillRequest{}).GetKeptCount())
	assert.Greater(t, offline(t, buildLog(500, 9), &pb.DistillRequest{MaxTokens: 4000}).GetKeptCount(), int32(200))
}

func TestWrongRequestsNameTheirField(t *testing.T) {
	text := &pb.DistillRequest_Text{Text: buildLog(50, 9)}
	for _, c := range []struct {
		req         *pb.DistillRequest
		field, says string
	}{
		{&pb.DistillRequest{Source: text, MaxTokens: 13, Tokenizer: "chars"}, "max_tokens", "the minimum is 14"},
		{&pb.DistillRequest{Source: text, MaxTokens: -1}, "max_tokens", "negative"},
		{&pb.DistillRequest{Source: text, MaxLines: -1}, "max_lines", "negative"},
		{&pb.DistillRequest{Source: text, FirstLine: -1}, "first_line", "negative"},
		{&pb.DistillRequest{Source: text, Unit: 9}, "unit", "unknown"},
		{&pb.DistillRequest{Source: text, Tokenizer: "words"}, "tokenizer", "chars"},
		{&pb.DistillRequest{Source: text, Model: &pb.ModelEval{}}, "model", "Distill RPC"},
		{&pb.DistillRequest{Source: &pb.DistillRequest_Handle{Handle: "ab"}}, "handle", "Distill RPC"},
	} {
		_, err := distill.Offline(c.req)
		require.ErrorContains(t, err, c.says)
		assert.Equal(t, fault.Invalid, fault.Of(err).Kind)
		assert.Equal(t, c.field, fault.Of(err).Field)
	}
}

func TestKeep(t *testing.T) {
	source := buildLog(300, 100) + "f(x\n" + buildLog(300, 0)
	for pattern, want := range map[string]string{
		`unit_20\d`:       "unit_203.o",
		`^ok .*part250 `:  "part250",
		`f(x`:             "\nf(x\n",
		`(?i)MODULE 27\b`: "module 27 ",
	} {
		res := offline(t, source, &pb.DistillRequest{MaxLines: 2, Keep: pattern})
		assert.Contains(t, res.GetView(), want)
		assert.Contains(t, res.GetView(), failure)
		assert.Equal(t, []string{"the lines that match keep take the view past its budget"}, res.GetWarnings())
	}
	assert.Empty(t, offline(t, source, &pb.DistillRequest{MaxLines: 2, Keep: "FAIL"}).GetWarnings())
}

func TestABrokenArrayIsLines(t *testing.T) {
	res := offline(t, "[\n1,\n2,\n", &pb.DistillRequest{Unit: pb.TextUnit_TEXT_UNIT_RECORD})
	assert.Equal(t, pb.TextUnit_TEXT_UNIT_LINE, res.GetUnit())
	assert.Equal(t, []string{"the text is not a valid JSON array, so it was cut into lines"}, res.GetWarnings())
}

func TestBadInputGivesAViewWithinTheBudget(t *testing.T) {
	binary := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + buildLog(500, 9))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, source := range map[string]string{
		"one line":     strings.Repeat("x", 1<<20),
		"binary":       string(binary),
		"zeros":        strings.Repeat("\x00", 100_000),
		"CRLF":         strings.ReplaceAll(buildLog(500, 9), "\n", "\r\n"),
		"progress":     strings.Repeat("\r\x1b[K[==>  ] 50%", 20_000) + "\n" + buildLog(500, 9),
		"UTF-16":       string(wide),
		"broken array": "[" + strings.Repeat(`{"a":[1,2]},`, 20_000),
		"deep array":   strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000),
		"blank":        strings.Repeat("\n", 100_000),
	} {
		for _, plain := range []bool{false, true} {
			res := offline(t, source, &pb.DistillRequest{MaxTokens: 1000, Tokenizer: "chars", Plain: plain})
			assert.True(t, utf8.ValidString(res.GetView()), name)
			assert.InDelta(t, 600, utf8.RuneCountInString(res.GetView()), 400, name)
		}
	}
}

func TestAViewIsTrimmedToFitAReply(t *testing.T) {
	wide := strings.Repeat(strings.Repeat("x", 50_000)+"\n", 100)
	for name, c := range map[string]struct {
		source string
		req    *pb.DistillRequest
	}{
		"one line":        {strings.Repeat("x", 5<<20), &pb.DistillRequest{}},
		"wide lines":      {wide, &pb.DistillRequest{}},
		"keep":            {wide, &pb.DistillRequest{MaxLines: 1, Keep: "x"}},
		"bytes that grow": {strings.Repeat("\xff", 3<<19), &pb.DistillRequest{}},
	} {
		res := offline(t, c.source, c.req)
		assert.InDelta(t, 3<<20, proto.Size(res), 1<<20-1<<10, name)
		assert.Contains(t, res.GetWarnings(), "the view was trimmed to fit a 4 MiB reply; Peek reads the rest", name)
	}
}

func ExampleOffline() {
	log := strings.Repeat("ok    a test passed\n", 500) + "ERROR: no space left on device\n" + strings.Repeat("cleaning up\n", 200)
	res, err := distill.Offline(&pb.DistillRequest{Source: &pb.DistillRequest_Text{Text: log}, MaxLines: 1})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.GetView())
	// Output:
	// [… lines 1-500]
	// ERROR: no space left on device
	// [… lines 502-701]
}
