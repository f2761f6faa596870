// Package fit serves the Compress RPC: the context strategies, for callers
// who keep their own history.
package fit

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/usage"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/history/conversation"
	"github.com/lineval/lineval/internal/compress/messagelist"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Service is safe for concurrent use.
type Service struct {
	texts    store.Texts
	supplier Supplier
	lists    *listCache
	// stored has the time at which each handle's text was last written.
	stored *lru.Cache[string, time.Time]
}

// New returns a service that keeps items' texts in texts, for Peek.
func New(texts store.Texts, supplier Supplier) *Service {
	// Only a size below 1 is an error.
	stored, _ := lru.New[string, time.Time](mostHandles)
	return &Service{texts: texts, supplier: supplier, lists: newListCache(), stored: stored}
}

// call is one request under way.
type call struct {
	*Service
	req      *pb.CompressRequest
	res      *pb.CompressResponse
	strategy *pb.ContextStrategy
}

// Compress does what the RPC of that name says.
func (s *Service) Compress(ctx context.Context, req *pb.CompressRequest) (*pb.CompressResponse, error) {
	c := &call{Service: s, req: req, res: &pb.CompressResponse{}, strategy: compact.WithDefaults(conversation.WithKind(req.GetContext()))}
	var err error
	switch {
	case messagelist.IsIn(req):
		err = c.compressMessages(ctx)
	case req.GetReservedTokens() < 0:
		err = fault.Field("reserved_tokens", "must not be negative, and is %d", req.GetReservedTokens())
	case len(req.GetState()) > 0:
		err = fault.Field("state", "goes with messages; for items, send back those of the last reply")
	case len(req.GetTools()) > 0:
		err = fault.Field("tools", "goes with messages; for items, use reserved_tokens")
	default:
		err = c.compressItems(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.res, nil
}

// checkModel refuses a strategy whose model can't be called.
func (c *call) checkModel() error {
	if path, model := compact.Model(c.strategy); model != nil {
		return fault.Under("context."+path, c.supplier.Models.Check(model))
	}
	return nil
}

// supply makes a strategy's call, and adds its usage to the reply.
func (c *call) supply(ctx context.Context, r *compact.Request) (compact.Result, error) {
	result, used := c.supplier.Get(ctx, &strategies.Need{Distill: r.Distill, Model: r.Model, Messages: r.Messages})
	c.res.Usage = usage.Add(c.res.Usage, used)
	return compact.Result(result), ctx.Err()
}
