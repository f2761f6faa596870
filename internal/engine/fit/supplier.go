package fit

import (
	"context"
	"errors"

	"github.com/lineval/lineval/internal/engine/texts"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Supplier makes the calls that a context strategy needs, for runs and for Compress.
type Supplier struct {
	Budgeter texts.Budgeter
	Models   model.Client
}

// Get makes one call. Its failure is part of the result, for the strategy to
// fall back from, unless ctx has ended, which the caller must check.
func (s Supplier) Get(ctx context.Context, need *strategies.Need) (strategies.Result, *pb.Usage) {
	identity := model.IdentityOf(ctx)
	identity.Purpose = "compress"
	ctx = model.WithIdentity(ctx, identity)
	if need.Distill != nil {
		res, err := s.Budgeter.Distill(ctx, need.Distill)
		return strategies.Result{Distilled: res, Err: err}, res.GetUsage()
	}
	reply, err := s.Models.Complete(ctx, model.TextRequest(need.Model, need.Messages))
	if err == nil && reply.NoAnswer != "" && reply.NoAnswer != model.EmptyReply {
		err = errors.New(reply.NoAnswer)
	}
	return strategies.Result{Text: reply.Text, Err: err}, reply.Usage
}
