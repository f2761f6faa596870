package texts_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func capture(t testing.TB, s *texts.Service, handle, data string) string {
	reply, err := s.AppendCapture(t.Context(), &pb.AppendCaptureRequest{Handle: handle, Data: []byte(data)})
	require.NoError(t, err)
	return reply.GetHandle()
}

func peekAll(t testing.TB, s *texts.Service, req *pb.PeekRequest) (pages []string, replies []*pb.PeekResponse) {
	t.Helper()
	req = proto.CloneOf(req)
	for {
		reply, err := s.Peek(t.Context(), req)
		require.NoError(t, err)
		pages, replies = append(pages, reply.GetText()+string(reply.GetData())), append(replies, reply)
		if req.PageToken = reply.GetNextPageToken(); req.PageToken == "" {
			return pages, replies
		}
	}
}

func TestPeek(t *testing.T) {
	const lines, records, prose = "one\r\ntwo (a\n\nfour\rfive\n\x1b[31msix\x1b[0m", `[ {"a": 1},` + "\n" + ` "b,]", 3 ]`, "It ran. It\nfailed! Why?"
	record, sentence := pb.TextUnit_TEXT_UNIT_RECORD, pb.TextUnit_TEXT_UNIT_SENTENCE
	s := offlineService(t)
	for name, c := range map[string]struct {
		text  string
		req   *pb.PeekRequest
		pages []string
		total int32
	}{
		"empty":             {"", &pb.PeekRequest{}, []string{""}, 0},
		"all":               {lines, &pb.PeekRequest{}, []string{lines}, 5},
		"a range":           {lines, &pb.PeekRequest{FirstLine: 2, LastLine: 4}, []string{"two (a\n\nfour\rfive\n"}, 5},
		"up to":             {lines, &pb.PeekRequest{LastLine: 1}, []string{"one\r\n"}, 5},
		"over the end":      {"a\nb\n", &pb.PeekRequest{FirstLine: 2, LastLine: 9}, []string{"b\n"}, 2},
		"past the end":      {"a\nb\n", &pb.PeekRequest{FirstLine: 3}, []string{""}, 2},
		"a pattern":         {lines, &pb.PeekRequest{Pattern: "^(one|six)$"}, []string{"one\r\n\x1b[31msix\x1b[0m"}, 5},
		"not a regexp":      {lines, &pb.PeekRequest{Pattern: "(a"}, []string{"two (a\n"}, 5},
		"both":              {lines, &pb.PeekRequest{Pattern: "o", FirstLine: 2, LastLine: 3}, []string{"two (a\n"}, 5},
		"as CutPages":       {"aaa\nbb\nc\n\n", &pb.PeekRequest{PageSize: 6}, []string{"aaa\n", "bb\nc\n\n"}, 4},
		"a long line":       {"a\nbbbbb\nc\n", &pb.PeekRequest{PageSize: 4}, []string{"a\n", "bbbb", "b\nc\n"}, 3},
		"odd bytes":         {"ok\n\xff\xfe\n", &pb.PeekRequest{}, []string{"ok\n\ufffd\ufffd\n"}, 2},
		"raw":               {"ok\n\xff\xfe\n", &pb.PeekRequest{Raw: true}, []string{"ok\n\xff\xfe\n"}, 2},
		"records":           {records, &pb.PeekRequest{Unit: record, LastLine: 2}, []string{"{\"a\": 1}\n\"b,]\"\n"}, 3},
		"a long record":     {records, &pb.PeekRequest{Unit: record, Pattern: "1|3", PageSize: 4}, []string{`{"a"`, ": 1}", "\n3\n"}, 3},
		"all of an array":   {records, &pb.PeekRequest{Unit: record, PageSize: 12}, strings.SplitAfter(records, "\n"), 3},
		"lines of an array": {records, &pb.PeekRequest{FirstLine: 2}, []string{` "b,]", 3 ]`}, 2},
		"sentences":         {prose, &pb.PeekRequest{Unit: sentence, FirstLine: 2}, []string{"It\nfailed!\nWhy?\n"}, 3},
	} {
		c.req.Handle = capture(t, s, "", c.text)
		pages, replies := peekAll(t, s, c.req)
		assert.Equal(t, c.pages, pages, name)
		for _, reply := range replies {
			assert.Equal(t, c.total, reply.GetTotalLines(), name)
		}
	}
}

func TestPeekPagesHoldWholeCharacters(t *testing.T) {
	s, text := offlineService(t), strings.Repeat("日本語", 100)
	pages, _ := peekAll(t, s, &pb.PeekRequest{Handle: capture(t, s, "", text), PageSize: 7})
	assert.Equal(t, text, strings.Join(pages, ""))
	assert.Len(t, pages, 43)
}

func TestPeekPagesAddUpToTheSelectedLines(t *testing.T) {
	s, random := offlineService(t), rand.New(rand.NewPCG(5, 6))
	alphabet := []string{"\n", "\n", "a", "x", "😀", "é", "\xff", "\xe6\x97", "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}
	for range 40 {
		var text strings.Builder
		for range random.IntN(50) {
			text.WriteString(alphabet[random.IntN(len(alphabet))])
		}
		req := &pb.PeekRequest{
			Handle: capture(t, s, "", text.String()), FirstLine: random.Int32N(4), LastLine: random.Int32N(2) * (4 + random.Int32N(9)),
			Pattern: []string{"", "x"}[random.IntN(2)], PageSize: 1 + random.Int32N(12), Raw: random.IntN(2) == 0,
		}
		var want string
		var wantMatches, matches []int
		for i, line := range slices.Collect(strings.Lines(text.String())) {
			if n := int32(i + 1); n >= req.FirstLine && (req.LastLine == 0 || n <= req.LastLine) && strings.Contains(line, req.Pattern) {
				want, wantMatches = want+line, append(wantMatches, i+1)
			}
		}
		if !req.Raw {
			want = string([]rune(want))
		}
		pages, replies := peekAll(t, s, req)
		require.Equal(t, want, strings.Join(pages, ""), req)
		for i, page := range pages {
			require.LessOrEqual(t, utf8.RuneCountInString(page), int(req.PageSize))
			require.True(t, page != "" || want == "")
			matches = append(matches, numbersIn(replies[i].GetMatches())...)
		}
		if req.Pattern != "" {
			require.Equal(t, wantMatches, slices.Compact(matches))
		}
	}
}

func TestPeekFollowsAGrowingCapture(t *testing.T) {
	s, text := offlineService(t), buildLog(3000, 60)
	handle := ""
	for at := 0; at < len(text); at += 1 << 16 { // Pieces end in the middle of lines.
		end := min(at+1<<16, len(text))
		handle = capture(t, s, handle, text[at:end])
		lines := slices.Collect(strings.Lines(text[:end]))
		for _, n := range []int{1, len(lines) / 2, len(lines)} {
			reply, err := s.Peek(t.Context(), &pb.PeekRequest{Handle: handle, FirstLine: int32(n), LastLine: int32(n)})
			require.NoError(t, err)
			assert.Equal(t, lines[n-1], reply.GetText())
			assert.EqualValues(t, len(lines), reply.GetTotalLines())
		}
	}

	handle = capture(t, s, "", "a\nb\n")
	first, err := s.Peek(t.Context(), &pb.PeekRequest{Handle: handle, PageSize: 2})
	require.NoError(t, err)
	capture(t, s, handle, "c\n")
	pages, replies := peekAll(t, s, &pb.PeekRequest{Handle: handle, PageToken: first.GetNextPageToken()})
	assert.Equal(t, []string{"b\nc\n"}, pages)
	assert.EqualValues(t, 3, replies[0].GetTotalLines())
}

func TestPagingReadsEachByteAFewTimesAtMost(t *testing.T) {
	const size = 300_000
	log, line, array := buildLog(size/100, 80), strings.Repeat("x", size), "["+strings.Repeat(`"one record",`, size/13)+"0]"
	stored := openTexts(t)
	s := texts.New(stored, openModels(t, model.Config{}))
	for name, c := range map[string]struct {
		text string
		req  *pb.PeekRequest
	}{
		"lines":             {log, &pb.PeekRequest{}},
		"matches":           {log, &pb.PeekRequest{Pattern: "unit"}},
		"one line":          {line, &pb.PeekRequest{}},
		"one matching line": {line, &pb.PeekRequest{Pattern: "x"}},
		"records":           {array, &pb.PeekRequest{FirstLine: 1, Unit: pb.TextUnit_TEXT_UNIT_RECORD}},
	} {
		c.req.Handle, c.req.PageSize = capture(t, s, "", c.text), size/40
		stored.read.Store(0)
		pages, _ := peekAll(t, s, c.req)
		assert.Greater(t, len(pages), 30, name)
		assert.Less(t, stored.read.Load(), int64(7*size), name)
	}
}

func TestPeekRepliesFitFourMiB(t *testing.T) {
	s := offlineService(t)
	handle := capture(t, s, "", strings.Repeat(strings.Repeat("😀", 80)+"\n\n", 13_000))
	for _, pattern := range []string{"", "😀"} {
		_, replies := peekAll(t, s, &pb.PeekRequest{Handle: handle, Pattern: pattern, PageSize: 1 << 30})
		require.Len(t, replies, 2)
		assert.Less(t, proto.Size(replies[0]), 4<<20)
	}
}

func TestPeekRefusals(t *testing.T) {
	s := offlineService(t)
	handle := capture(t, s, "", "a\nb\n")
	first, err := s.Peek(t.Context(), &pb.PeekRequest{Handle: handle, PageSize: 2})
	require.NoError(t, err)
	token := first.GetNextPageToken()

	for i, c := range []struct {
		field string
		req   *pb.PeekRequest
	}{
		{"handle", &pb.PeekRequest{}},
		{"first_line", &pb.PeekRequest{Handle: handle, FirstLine: -1}},
		{"last_line", &pb.PeekRequest{Handle: handle, LastLine: -1}},
		{"last_line", &pb.PeekRequest{Handle: handle, FirstLine: 2, LastLine: 1}},
		{"page_size", &pb.PeekRequest{Handle: handle, PageSize: -1}},
		{"unit", &pb.PeekRequest{Handle: handle, Unit: 9}},
		{"page_token", &pb.PeekRequest{Handle: handle, PageToken: "2"}},
		{"page_token", &pb.PeekRequest{Handle: handle, PageToken: token[:len(token)-2]}},
		{"page_token", &pb.PeekRequest{Handle: handle, PageToken: token, Pattern: "a"}},
		{"page_token", &pb.PeekRequest{Handle: capture(t, s, "", "a\nb\n"), PageToken: token}},
	} {
		_, err := s.Peek(t.Context(), c.req)
		require.Error(t, err, fmt.Sprint(i))
		assert.Equal(t, c.field, fault.Of(err).Field)
	}
	_, err = s.Peek(t.Context(), &pb.PeekRequest{Handle: "peek_test.go"})
	assert.True(t, fault.Is(err, store.ReasonHandleNotFound), err)
}

func BenchmarkPeekEveryPage(b *testing.B) {
	for _, megabytes := range []int{10, 100} {
		s, handle := offlineService(b), ""
		for range megabytes {
			handle = capture(b, s, handle, buildLog(10_000, 82))
		}
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			b.SetBytes(int64(megabytes) * 1e6)
			for b.Loop() {
				peekAll(b, s, &pb.PeekRequest{Handle: handle})
			}
		})
	}
}
