package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// NewRunID returns a random id.
func NewRunID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Lineage lists the runs that took a run's steps up to last, itself included.
func (run Run) Lineage(last int32) []*record.Ancestor {
	var chain []*record.Ancestor
	for _, ancestor := range run.Head.GetAncestors() {
		chain = append(chain, proto.CloneOf(ancestor))
		if ancestor.GetLastStep() >= last {
			chain[len(chain)-1].LastStep = last
			return chain
		}
	}
	return append(chain, &record.Ancestor{
		Key: run.Key, LastStep: last, ForeignSteps: run.Head.GetForeignSteps(),
		SpecHandle: run.Head.GetSpecHandle(), InputHandle: run.Head.GetInputHandle(),
	})
}

// SplitSpec returns the two texts that a spec is stored as. The input stands
// apart so that Peek can read it; the labels and limits are in the head.
func SplitSpec(full *pb.RunSpec) (rest, input Text, err error) {
	shared := proto.CloneOf(full)
	shared.Input, shared.Labels, shared.Limits = nil, nil, nil
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(shared)
	return NewText(string(data)), NewText(full.GetInput()), err
}

// ReadSpec joins the texts that SplitSpec gave.
func ReadSpec(ctx context.Context, texts Texts, specHandle, inputHandle string) (*pb.RunSpec, error) {
	data, _, err := texts.ReadText(ctx, specHandle, 0, -1)
	if err != nil {
		return nil, err
	}
	input, _, err := texts.ReadText(ctx, inputHandle, 0, -1)
	if err != nil {
		return nil, err
	}
	s := &pb.RunSpec{}
	if err := proto.Unmarshal([]byte(data), s); err != nil {
		return nil, fault.New(fault.DataLoss, "DATABASE_CORRUPT", "a stored spec can't be read: %w", err)
	}
	s.Input = &input
	return s, nil
}
