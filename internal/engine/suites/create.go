package suites

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/dataset"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	maxIDLength    = 100
	maxLabelsBytes = 4 << 10
)

// CreateSuite serves the RPC.
func (s *Service) CreateSuite(ctx context.Context, req *pb.CreateSuiteRequest) (*pb.CreateSuiteResponse, error) {
	id := cmp.Or(req.GetSuiteId(), "suite-"+strings.ToLower(rand.Text()[:12]))
	if err := checkCreate(id, req); err != nil {
		return nil, err
	}
	p, samples, err := s.planWithSamples(id, req.GetSpec())
	if err != nil {
		return nil, fault.Under("spec", err)
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(req)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(encoded)
	head := &record.SuiteHead{
		Suite:         &pb.Suite{Id: id, State: created, CreateTime: timestamppb.Now(), Labels: req.GetLabels()},
		RequestDigest: digest[:],
	}
	p.setSampleCount(head, len(samples))
	suite, err := s.store.CreateSuite(ctx, head, p.spec, samples)
	if fault.Is(err, store.ReasonSuiteExists) {
		if suite, err = s.store.GetSuite(ctx, id); err == nil && !bytes.Equal(suite.Head.GetRequestDigest(), digest[:]) {
			err = fault.New(fault.AlreadyExists, store.ReasonSuiteExists, "the suite %q was made by another request; choose another id", id)
		}
	}
	if err != nil {
		return nil, err
	}
	return &pb.CreateSuiteResponse{Suite: suite.Head.GetSuite()}, nil
}

func checkCreate(id string, req *pb.CreateSuiteRequest) error {
	switch {
	case utf8.RuneCountInString(id) > maxIDLength || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fault.Field("suite_id", "give up to %d printable characters", maxIDLength)
	case proto.Size(&pb.Suite{Labels: req.GetLabels()}) > maxLabelsBytes:
		return fault.Field("labels", "give at most %d bytes in all", maxLabelsBytes)
	case req.GetSpec().GetDataset().GetPath() != "" && len(req.GetSpec().GetDataset().GetContent()) == 0:
		return fault.Field("spec.dataset.path", "a server reads no files; send the file's `content`, or the samples, here or with AppendSamples")
	}
	return nil
}

func (s *Service) planWithSamples(id string, spec *pb.SuiteSpec) (*plan, []*pb.Sample, error) {
	if content := spec.GetDataset().GetContent(); len(content) > 0 {
		if len(spec.GetDataset().GetSamples()) > 0 {
			return nil, nil, fault.Field("dataset", "give one of content and samples")
		}
		spec = proto.CloneOf(spec)
		if err := ReadSamples(spec, content); err != nil {
			return nil, nil, err
		}
	}
	p, err := newPlan(id, spec)
	if err != nil {
		return nil, nil, err
	}
	samples, err := p.prepare(spec.GetDataset().GetSamples(), 0)
	if err != nil {
		return nil, nil, fault.Under("dataset", err)
	}
	return p, samples, cmp.Or(p.tryVariants(samples, s.runnable(p)), p.tryVariants(samples, s.scorable(p)), s.checkCommands(p))
}

// ReadSamples replaces a spec's dataset.path with the samples in that file's content.
func ReadSamples(spec *pb.SuiteSpec, content []byte) error {
	full, err := WithDefaults(spec)
	if err != nil {
		return err
	}
	d := spec.GetDataset()
	if d.Samples, err = dataset.Read(content, d, dataset.Needs(full)); err != nil {
		return fault.New(fault.Invalid, "INVALID_FILE", "%w", err)
	}
	// The pattern has been applied here, where a fault could name its line.
	d.Path, d.Content, d.TargetPattern = "", nil, ""
	return nil
}

func (p *plan) setSampleCount(head *record.SuiteHead, count int) {
	head.Suite.SampleCount = int32(count)
	head.Suite.Progress = &pb.SuiteProgress{Total: int32(count * p.runsPerSample())}
}

// errSuiteChanged means that the suite changed between a look and a write.
var errSuiteChanged = errors.New("the suite has moved on")

// AppendSamples serves the RPC.
func (s *Service) AppendSamples(ctx context.Context, req *pb.AppendSamplesRequest) (*pb.AppendSamplesResponse, error) {
	if req.GetOffset() < 0 {
		return nil, fault.Field("offset", "must be zero or more, not %d", req.GetOffset())
	}
	for {
		suite, err := s.appendSamples(ctx, req)
		if err == nil {
			return &pb.AppendSamplesResponse{Suite: suite.Head.GetSuite()}, nil
		}
		if !errors.Is(err, errSuiteChanged) {
			return nil, err
		}
	}
}

func (s *Service) appendSamples(ctx context.Context, req *pb.AppendSamplesRequest) (store.Suite, error) {
	suite, p, err := s.load(ctx, req.GetSuiteId())
	if err != nil {
		return suite, err
	}
	count := int(suite.Head.GetSuite().GetSampleCount())
	offset := count
	if req.Offset != nil {
		offset = int(req.GetOffset())
	}
	if offset > count {
		return suite, fault.New(fault.OutOfRange, "SAMPLES_GAP", "the suite has %d samples, so offset %d would leave a gap", count, offset)
	}
	samples, err := p.prepare(req.GetSamples(), offset)
	if err != nil {
		return suite, err
	}
	repeated := min(count-offset, len(samples))
	if err := s.checkRepeat(ctx, suite, offset, samples[:repeated]); err != nil || repeated == len(samples) {
		return suite, err
	}
	return s.store.UpdateSuite(ctx, suite.Key, func(head *record.SuiteHead, tx store.SuiteTx) error {
		if head.GetSuite().GetState() != created {
			return fault.New(fault.Precondition, "SUITE_STARTED", "the suite %q has been started, and takes no more samples", req.GetSuiteId())
		}
		if int(head.GetSuite().GetSampleCount()) != count {
			return errSuiteChanged
		}
		p.setSampleCount(head, offset+len(samples))
		return tx.AddSamples(count, samples[repeated:])
	})
}

func (s *Service) checkRepeat(ctx context.Context, suite store.Suite, offset int, samples []*pb.Sample) error {
	return s.eachSample(ctx, suite, offset, offset+len(samples), func(position int, stored *pb.Sample) error {
		if !proto.Equal(stored, samples[position-offset]) {
			return fault.New(fault.Aborted, "SAMPLES_DIFFER", "the suite already has another sample at offset %d", position)
		}
		return nil
	})
}

// batchSize is how many samples or outcomes are read at a time.
const batchSize = 1000

// eachSample visits the samples from one position up to another.
func (s *Service) eachSample(ctx context.Context, suite store.Suite, from, to int, visit func(position int, sample *pb.Sample) error) error {
	for from < to {
		samples, err := s.store.Samples(ctx, suite.Key, from, min(batchSize, to-from))
		if err != nil {
			return err
		}
		if len(samples) == 0 {
			return fault.New(fault.NotFound, store.ReasonSuiteNotFound, "the suite has been deleted")
		}
		for _, sample := range samples {
			if err := visit(from, sample); err != nil {
				return err
			}
			from++
		}
	}
	return nil
}
