package strategies

import (
	"errors"

	"github.com/lineval/lineval/internal/compress/history/compact"
	"github.com/lineval/lineval/internal/compress/messagelist"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Compress fits a list of messages to a budget, as the RPC of that name does but with
// no server. The list is in OpenAI's Chat or Responses format, or in Anthropic's.
// Nothing is stored, so hidden text is read with [AnswerPeek] and not by its handle.
//
// supply makes the calls of a strategy that has a model. For any other it may be nil.
func Compress(req *pb.CompressRequest, supply func(*Need) Result) (*pb.CompressResponse, error) {
	list, err := messagelist.Open(req, nil)
	if err != nil {
		return nil, err
	}
	return list.Compress(func(r *compact.Request) (compact.Result, error) {
		if supply == nil {
			return compact.Result{}, errors.New("the context strategy has a model, so Compress needs a function that calls it")
		}
		return compact.Result(supply(needOf(r))), nil
	})
}

// AnswerPeek answers a model's call of the tool lineval_peek, as the RPC of that name does.
func AnswerPeek(req *pb.AnswerPeekRequest) (*pb.AnswerPeekResponse, error) {
	list, err := messagelist.Open(req.GetHistory(), nil)
	if err != nil {
		return nil, err
	}
	return list.AnswerPeek(req.GetArguments()), nil
}
