// Package texts serves the budgeting RPCs: paging, distilling, captures and Peek.
package texts

import (
	"context"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Budgeter is the part of these RPCs that runs depend on. It is served in this
// process or by another lineval, with the same results.
type Budgeter interface {
	CutPages(ctx context.Context, req *pb.CutPagesRequest) (*pb.CutPagesResponse, error)
	Distill(ctx context.Context, req *pb.DistillRequest) (*pb.DistillResponse, error)
}
