package texts

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/text/split"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// DefaultGateSize is how many asks a process has in flight at most.
const DefaultGateSize = 6

var processGate = sync.OnceValue(func() chan struct{} { return make(chan struct{}, DefaultGateSize) })

// Service serves the budgeting RPCs. It is safe for concurrent use.
type Service struct {
	texts   store.Texts
	models  model.Client
	gate    chan struct{}
	noCache bool

	// These spare Peek a pass over the whole text for each page.
	lineIndexes *recent[string, lineIndex]
	splits      *recent[splitKey, *split.Text]
	selections  *recent[selectionKey, *selection]
}

// Option changes a Service's defaults.
type Option func(*Service)

// WithGate gives the service a gate of its own for this many asks at once, in
// place of the one that the process shares. Below 1, it changes nothing.
func WithGate(size int) Option {
	return func(s *Service) {
		if size > 0 {
			s.gate = make(chan struct{}, size)
		}
	}
}

// WithoutCache neither reads nor writes cached answers, so that every ask
// reaches the model client, as recording and replaying need.
func WithoutCache() Option { return func(s *Service) { s.noCache = true } }

// New returns a service that keeps sources in texts and asks models.
func New(texts store.Texts, models model.Client, opts ...Option) *Service {
	s := &Service{
		texts: texts, models: models, gate: processGate(),
		lineIndexes: newRecent[string, lineIndex](256),
		splits:      newRecent[splitKey, *split.Text](4), // Each holds its whole text.
		selections:  newRecent[selectionKey, *selection](4),
	}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// CutPages cuts a list into pages that each fit a budget.
func (s *Service) CutPages(_ context.Context, req *pb.CutPagesRequest) (*pb.CutPagesResponse, error) {
	reply, err := strategies.CutPages(req)
	if err != nil {
		return nil, err
	}
	if proto.Size(reply) > limit.MaxReplyBytes {
		return nil, replyTooLarge("%d pages don't fit a 4 MiB reply: send the list in parts of 200,000 items, starting each part at the last page of the one before", len(reply.GetPages()))
	}
	return reply, nil
}

// CountTokens counts each text by itself.
func (s *Service) CountTokens(ctx context.Context, req *pb.CountTokensRequest) (*pb.CountTokensResponse, error) {
	counter, err := tokens.Get(req.GetTokenizer())
	if err != nil {
		return nil, fault.Under("tokenizer", err)
	}
	reply := &pb.CountTokensResponse{Counts: make([]int32, len(req.GetTexts()))}
	for i, text := range req.GetTexts() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		reply.Counts[i] = int32(counter.Count(text))
	}
	if proto.Size(reply) > limit.MaxReplyBytes {
		return nil, replyTooLarge("%d counts don't fit a 4 MiB reply: send up to 1,000,000 texts at a time", len(reply.GetCounts()))
	}
	return reply, nil
}

// AppendCapture stores the next piece of a large or growing text.
func (s *Service) AppendCapture(ctx context.Context, req *pb.AppendCaptureRequest) (*pb.AppendCaptureResponse, error) {
	if req.GetOffset() < 0 {
		return nil, fault.Field("offset", "can't be negative, and is %d", req.GetOffset())
	}
	return s.texts.AppendCapture(ctx, req)
}

func replyTooLarge(format string, args ...any) error {
	return fault.New(fault.Exhausted, "REPLY_TOO_LARGE", format, args...)
}
