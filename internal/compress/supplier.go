// Package compress gets what context strategies ask for, and serves Compress.
package compress

import (
	"context"
	"errors"

	"github.com/lineval/lineval/internal/budget"
	"github.com/lineval/lineval/internal/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

// Supplier answers a strategy's needs.
type Supplier struct {
	Budgeter budget.Budgeter
	Models   model.Client
}

// Get carries out a need. A failure is part of the result: the strategy falls back.
func (s Supplier) Get(ctx context.Context, need *strategies.Need) (strategies.Result, *pb.Usage) {
	if need.Distill != nil {
		distilled, err := s.Budgeter.Distill(ctx, need.Distill)
		return strategies.Result{Distilled: distilled, Err: err}, distilled.GetUsage()
	}
	reply, err := s.Models.Complete(ctx, need.Model, need.Messages)
	if err == nil && reply.NoAnswer != "" {
		err = errors.New(reply.NoAnswer)
	}
	return strategies.Result{Text: reply.Text, Err: err}, reply.Usage
}
