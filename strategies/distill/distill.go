// Package distill shortens a text to the lines, records or sentences that
// matter most, with no model and no I/O. It chooses units and never writes one.
package distill

import (
	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/view"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Offline answers req as the Distill RPC does when no model is set, except that
// it stores nothing, so the response has no handle. The source must be text or
// data. The same request gives the same response.
func Offline(req *pb.DistillRequest) (*pb.DistillResponse, error) {
	if _, ok := req.GetSource().(*pb.DistillRequest_Handle); ok {
		return nil, fault.Field("handle", "needs a store: pass text or data, or call the Distill RPC")
	}
	if req.GetModel() != nil {
		return nil, fault.Field("model", "is not asked offline: leave it unset, or call the Distill RPC")
	}
	job, err := view.New(view.Source(req), req)
	if err != nil {
		return nil, err
	}
	return job.Offline(), nil
}
