package texts

import (
	"context"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// contextLines is more lines before first_line than can bear on a choice.
const contextLines = 5000

// Distill chooses the units of a text that matter, and keeps the text for Peek.
func (s *Service) Distill(ctx context.Context, req *pb.DistillRequest) (*pb.DistillResponse, error) {
	if req.GetModel() != nil {
		if err := s.models.Check(req.GetModel()); err != nil {
			return nil, fault.Under("model", err)
		}
	}
	source, err := s.source(ctx, req)
	if err != nil {
		return nil, err
	}
	job, err := view.New(source, req)
	if err != nil {
		return nil, err
	}
	handle := req.GetHandle()
	if handle == "" {
		text := store.NewText(source)
		if err := s.texts.PutTexts(ctx, text); err != nil {
			return nil, err
		}
		handle = text.Handle
	}

	var reply *pb.DistillResponse
	if req.GetModel() == nil || job.Whole() {
		reply = job.Offline()
	} else if reply, err = s.distillWithModel(ctx, job, req); err != nil {
		return nil, err
	}
	reply.Handle = handle
	return reply, nil
}

func (s *Service) source(ctx context.Context, req *pb.DistillRequest) (string, error) {
	switch source := req.GetSource().(type) {
	case nil:
		return "", fault.Field("source", "one of text, data and handle is required")
	case *pb.DistillRequest_Handle:
		if source.Handle == "" {
			return "", fault.Field("handle", "is empty")
		}
		unit := req.GetUnit()
		byLine := unit == pb.TextUnit_TEXT_UNIT_LINE || unit == pb.TextUnit_TEXT_UNIT_UNSPECIFIED && req.GetFollow()
		if first := int64(req.GetFirstLine()) - contextLines; byLine && first > 1 {
			return s.readFromLine(ctx, source.Handle, first)
		}
		text, _, err := s.texts.ReadText(ctx, source.Handle, 0, -1)
		return text, err
	}
	return view.Source(req), nil
}

// readFromLine returns a text with its earlier lines left empty, which keeps the
// numbering. Following a large capture then doesn't read it all for each batch.
func (s *Service) readFromLine(ctx context.Context, handle string, first int64) (string, error) {
	text, err := s.open(ctx, handle)
	if err != nil {
		return "", err
	}
	index, err := s.indexLines(ctx, text)
	if err != nil {
		return "", err
	}
	offset, err := index.offsetOf(ctx, text, first)
	if err != nil {
		return "", err
	}
	var source strings.Builder
	skipped := int(min(first-1, index.lines()))
	source.Grow(skipped + int(text.size-offset))
	source.WriteString(strings.Repeat("\n", skipped))
	for ; offset < text.size; offset += scanBytes {
		data, err := text.read(ctx, offset, scanBytes)
		if err != nil {
			return "", err
		}
		source.WriteString(data)
	}
	return source.String(), nil
}

func (s *Service) distillWithModel(ctx context.Context, job *view.Job, req *pb.DistillRequest) (*pb.DistillResponse, error) {
	key := cacheKey(job.Text.Source(), req)
	if job.ByValues() {
		key += "/values" // An answer cached by an earlier release has units' numbers.
	}
	if cached, found := s.cachedChoice(ctx, key); found {
		reply := job.Render(view.Choice{Units: cached})
		reply.Model, reply.Cached = req.GetModel().GetName(), true
		return reply, nil
	}

	asker, err := s.newAsker(req)
	if err != nil {
		return nil, err
	}
	choice, err := choose(ctx, asker, job, req)
	if err != nil {
		return nil, err
	}
	var reply *pb.DistillResponse
	if len(choice.Units) == 0 && (!req.GetFollow() || asker.unanswered == asker.asks) {
		reply = job.Offline()
		asker.warn("the model gave no usable numbers, so the offline selector chose")
	} else {
		reply = job.Render(choice)
		reply.Model = req.GetModel().GetName()
		if asker.complete() {
			if err := s.cacheChoice(ctx, key, choice.Units); err != nil {
				asker.warn("the model's answer could not be cached: " + err.Error())
			}
		}
	}
	asker.report(reply)
	return reply, nil
}
