package fit

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/messagelist"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func (c *call) compressMessages(ctx context.Context) error {
	list, err := messagelist.Open(c.req, c.lists.take(c.req.GetState()))
	if err != nil {
		return err
	}
	if err := c.checkModel(); err != nil {
		return err
	}
	res, err := list.Compress(func(r *compact.Request) (compact.Result, error) { return c.supply(ctx, r) })
	if err != nil {
		return err
	}
	c.res, res.Usage = res, c.res.GetUsage()
	texts := make([]store.Text, len(res.GetItems()))
	for i, item := range res.GetItems() {
		texts[i] = store.Text{Handle: item.GetHandle(), Data: list.TextOf(item)}
	}
	c.lists.put(res.GetState(), list)
	if err := c.keep(ctx, texts); err != nil {
		return err
	}
	if proto.Size(res) <= limit.MaxBytes {
		return nil
	}
	// The items are about to be cut, and the list still has them.
	c.res = proto.CloneOf(res)
	return c.fitReply(ctx)
}

// AnswerPeek does what the RPC of that name says.
func (s *Service) AnswerPeek(_ context.Context, req *pb.AnswerPeekRequest) (*pb.AnswerPeekResponse, error) {
	state := req.GetHistory().GetState()
	list, err := messagelist.Open(req.GetHistory(), s.lists.take(state))
	if err != nil {
		return nil, fault.Under("history", err)
	}
	defer s.lists.put(state, list)
	return list.AnswerPeek(req.GetArguments()), nil
}
