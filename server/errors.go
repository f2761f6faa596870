package server

import (
	"context"
	"errors"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
)

// A status travels in headers, of which some clients accept only 8 KiB.
const maxMessageBytes = 1000

var statusCodes = [...]codes.Code{
	fault.Internal:        codes.Internal,
	fault.Invalid:         codes.InvalidArgument,
	fault.NotFound:        codes.NotFound,
	fault.AlreadyExists:   codes.AlreadyExists,
	fault.Precondition:    codes.FailedPrecondition,
	fault.Aborted:         codes.Aborted,
	fault.OutOfRange:      codes.OutOfRange,
	fault.Exhausted:       codes.ResourceExhausted,
	fault.Denied:          codes.PermissionDenied,
	fault.Unauthenticated: codes.Unauthenticated,
	fault.Unavailable:     codes.Unavailable,
	fault.DataLoss:        codes.DataLoss,
}

// status is the one place where an error becomes a gRPC status.
func (g interceptor) status(ctx context.Context, method string, err error) error {
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if _, isFault := errors.AsType[*fault.Error](err); !isFault {
		if _, isStatus := status.FromError(err); isStatus {
			return err
		}
	}
	cause := fault.Of(err)
	if cause.Kind == fault.Internal || cause.Kind == fault.DataLoss {
		g.logger.Error("request failed", "method", method, "reason", cause.Reason)
	}
	info := &errdetails.ErrorInfo{Domain: "lineval", Reason: cause.Reason}
	details := []protoadapt.MessageV1{info}
	if field := limit.Clip(cause.Field, maxMessageBytes); field != "" {
		info.Metadata = map[string]string{"field": field}
		details = append(details, &errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{
			{Field: field, Description: limit.Clip(cause.Unwrap().Error(), maxMessageBytes)},
		}})
	}
	plain := status.New(statusCodes[cause.Kind], limit.Clip(err.Error(), maxMessageBytes))
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}
