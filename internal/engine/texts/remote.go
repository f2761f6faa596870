package texts

import (
	"context"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies"
)

const reasonRemoteUnavailable = "BUDGETING_SERVER_UNAVAILABLE"

// Remote returns a Budgeter that another lineval serves. Sources are kept, and
// models are configured, on that server.
func Remote(c pb.EvalServiceClient) Budgeter { return remote{c} }

type remote struct{ client pb.EvalServiceClient }

// CutPages cuts here if the server is down: the cut is the same anywhere, and
// no run should fail for it.
func (r remote) CutPages(ctx context.Context, req *pb.CutPagesRequest) (*pb.CutPagesResponse, error) {
	reply, err := r.client.CutPages(ctx, req)
	if err = remoteFault(ctx, err); fault.Is(err, reasonRemoteUnavailable) {
		return strategies.CutPages(req)
	}
	return reply, err
}

func (r remote) Distill(ctx context.Context, req *pb.DistillRequest) (*pb.DistillResponse, error) {
	reply, err := r.client.Distill(ctx, req)
	return reply, remoteFault(ctx, err)
}

// remoteFault turns a status back into the fault that a Service would have
// returned. Anything that isn't about the request means that the server can't
// be used: its refusal of our token is no fault of our own caller's.
func remoteFault(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := status.Convert(err)
	var kind fault.Kind
	switch failure.Code() {
	case codes.InvalidArgument:
		kind = fault.Invalid
	case codes.NotFound:
		kind = fault.NotFound
	case codes.ResourceExhausted:
		kind = fault.Exhausted
	default:
		return fault.New(fault.Unavailable, reasonRemoteUnavailable, "the budgeting server failed: %s", failure.Message())
	}
	reason := "BUDGETING_SERVER_REFUSED"
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			reason = info.GetReason()
		}
	}
	return fault.New(kind, reason, "%s", failure.Message())
}
