package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// UploadSuite is CreateSuite for a data set of any size: what one request
// shouldn't hold is appended. Repeating it, with an id, is harmless.
func (c *Client) UploadSuite(ctx context.Context, req *pb.CreateSuiteRequest) (*pb.Suite, error) {
	const batchBytes = 2 << 20
	first := proto.CloneOf(req)
	if first.GetSuiteId() == "" {
		first.SuiteId = "suite-" + strings.ToLower(rand.Text()[:12])
	}
	samples := first.GetSpec().GetDataset().GetSamples()
	batch := limit.FirstPage(samples, batchBytes)
	if len(samples) > 0 {
		first.Spec.Dataset.Samples = batch
	}
	created, err := withReconnect(ctx, c, c.CreateSuite, first)
	suite := created.GetSuite()
	for sent := len(batch); err == nil && sent < len(samples); sent += len(batch) {
		batch = limit.FirstPage(samples[sent:], batchBytes)
		var appended *pb.AppendSamplesResponse
		appended, err = withReconnect(ctx, c, c.AppendSamples, &pb.AppendSamplesRequest{SuiteId: first.GetSuiteId(), Offset: new(int32(sent)), Samples: batch})
		suite = appended.GetSuite()
	}
	return suite, err
}

// RunSuite is StartSuite, carried on across a restart of the server.
func (c *Client) RunSuite(ctx context.Context, req *pb.StartSuiteRequest) (*pb.StartSuiteResponse, error) {
	return withReconnect(ctx, c, c.StartSuite, req)
}

// Suites yields every suite that a filter chooses, newest first. A nil filter
// chooses all. An error is the last thing yielded.
func (c *Client) Suites(ctx context.Context, filter *pb.ListSuitesRequest) iter.Seq2[*pb.Suite, error] {
	return pages(ctx, unchanged, func(token string) ([]*pb.Suite, string, error) {
		req := &pb.ListSuitesRequest{}
		proto.Merge(req, filter)
		req.PageToken = token
		page, err := withReconnect(ctx, c, c.ListSuites, req)
		return page.GetSuites(), page.GetNextPageToken(), err
	})
}

// SampleResults yields the result of each of a suite's runs that is done.
func (c *Client) SampleResults(ctx context.Context, suiteID string) iter.Seq2[*pb.SampleResult, error] {
	return pages(ctx, unchanged, func(token string) ([]*pb.SampleResult, string, error) {
		page, err := withReconnect(ctx, c, c.ListSampleResults, &pb.ListSampleResultsRequest{SuiteId: suiteID, PageToken: token})
		return page.GetResults(), page.GetNextPageToken(), err
	})
}

// WholeResults is SampleResults with nothing cut, and with each run's vars and history.
func (c *Client) WholeResults(ctx context.Context, suiteID string) iter.Seq2[*pb.SampleResult, error] {
	return c.export(ctx, &pb.ExportSuiteRequest{SuiteId: suiteID})
}

func (c *Client) export(ctx context.Context, req *pb.ExportSuiteRequest) iter.Seq2[*pb.SampleResult, error] {
	return func(yield func(*pb.SampleResult, error) bool) {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		stream, err := c.ExportSuite(ctx, req)
		for err == nil {
			var result *pb.SampleResult
			if result, err = joinPieces(stream); err == nil && !yield(result, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

func joinPieces(stream pb.SuiteService_ExportSuiteClient) (*pb.SampleResult, error) {
	var data []byte
	for {
		reply, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		if data = append(data, reply.GetPiece()...); reply.GetLast() {
			result := &pb.SampleResult{}
			return result, proto.Unmarshal(data, result)
		}
	}
}

func unchanged[T any](context.Context, *T) error { return nil }
