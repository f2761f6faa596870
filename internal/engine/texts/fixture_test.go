package texts_test

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/testkit/logtest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// meteredTexts counts the bytes read from a real store.
type meteredTexts struct {
	store.Texts
	read atomic.Int64
}

func (m *meteredTexts) ReadText(ctx context.Context, handle string, offset, length int64) (string, int64, error) {
	data, size, err := m.Texts.ReadText(ctx, handle, offset, length)
	m.read.Add(int64(len(data)))
	return data, size, err
}

func openTexts(t testing.TB) *meteredTexts {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "lineval.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &meteredTexts{Texts: db}
}

func openModels(t testing.TB, config model.Config) model.Client {
	models := model.New(config)
	t.Cleanup(func() { models.Close() })
	return models
}

func offlineService(t testing.TB) *texts.Service {
	return texts.New(openTexts(t), openModels(t, model.Config{}))
}

func modelService(t testing.TB, reply func(modeltest.Request) modeltest.Response, opts ...texts.Option) (*texts.Service, *modeltest.Server) {
	server := modeltest.New(t, reply)
	return texts.New(openTexts(t), openModels(t, server.Config()), opts...), server
}

func says(texts ...string) func(modeltest.Request) modeltest.Response {
	return func(r modeltest.Request) modeltest.Response {
		return modeltest.Response{Text: texts[min(r.Index, len(texts)-1)], InputTokens: len(promptOf(r)), OutputTokens: 2}
	}
}

func promptOf(r modeltest.Request) string { return r.Messages[len(r.Messages)-1].GetContent() }

var sharePattern = regexp.MustCompile(`at most (\d+) `)

func shareOf(r modeltest.Request) int {
	share, _ := strconv.Atoi(sharePattern.FindStringSubmatch(promptOf(r))[1])
	return share
}

// rowsOf returns the numbers of the rows in an ask that contain a word.
func rowsOf(r modeltest.Request, word string) []int {
	var numbers []int
	for line := range strings.Lines(promptOf(r)) {
		number, text, _ := strings.Cut(line, "| ")
		if n, err := strconv.Atoi(number); err == nil && strings.Contains(text, word) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func choosesErrors(r modeltest.Request) modeltest.Response {
	return modeltest.Response{Text: fmt.Sprint(rowsOf(r, "ERROR"))}
}

// buildLog returns lines of about the given width, with errors at some of them.
func buildLog(lines, width int, errorsAt ...int) string {
	errorLines := map[int]string{}
	for _, n := range errorsAt {
		errorLines[n] = fmt.Sprintf("ERROR: unit %d is broken", n)
	}
	return logtest.Build(lines, errorLines, "compiled unit %d"+strings.Repeat(" .", width/2))
}

func withModel(text string, maxLines int32) *pb.DistillRequest {
	return &pb.DistillRequest{Source: &pb.DistillRequest_Text{Text: text}, MaxLines: maxLines, Model: &pb.ModelEval{Name: "m"}}
}

func distill(t testing.TB, s texts.Budgeter, req *pb.DistillRequest) *pb.DistillResponse {
	t.Helper()
	reply, err := s.Distill(t.Context(), req)
	require.NoError(t, err)
	return reply
}

func numbersIn(spans []*pb.Span) []int {
	var numbers []int
	for _, span := range spans {
		for n := span.GetFirst(); n <= span.GetLast(); n++ {
			numbers = append(numbers, int(n))
		}
	}
	return numbers
}

func warningsOf(reply *pb.DistillResponse) string { return strings.Join(reply.GetWarnings(), "\n") }
