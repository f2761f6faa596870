package runs

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// fullSpec returns a run's spec as GetRun shows it.
func (e *Engine) fullSpec(ctx context.Context, head *record.Head) (*pb.RunSpec, error) {
	full, err := store.ReadSpec(ctx, e.parts.Store, head.GetSpecHandle(), head.GetInputHandle())
	if err != nil {
		return nil, err
	}
	full.Labels, full.Limits = head.GetRun().GetLabels(), head.GetLimits()
	return full, nil
}

// program returns a stored spec, compiled. Ignore its limits and labels: the run's are in its head.
func (e *Engine) program(ctx context.Context, specHandle, inputHandle string) (*loop.Program, error) {
	key := specKey{specHandle, inputHandle}
	if program := e.programs.get(key); program != nil {
		return program, nil
	}
	s, err := store.ReadSpec(ctx, e.parts.Store, specHandle, inputHandle)
	if err != nil {
		return nil, err
	}
	program, err := loop.Compile(s)
	if err != nil {
		return nil, err
	}
	e.programs.put(key, program)
	return program, nil
}

type specKey struct{ rest, input string }

// programCache saves compiling a spec again at each Advance and GetPrompt. It
// starts afresh when it is full, which bounds it and costs one compilation a run.
type programCache struct {
	mu       sync.Mutex
	programs map[specKey]*loop.Program
	bytes    int
}

func (c *programCache) get(key specKey) *loop.Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.programs[key]
}

func (c *programCache) put(key specKey, program *loop.Program) {
	const maxBytes, compiledBytes = 32 << 20, 16 << 10
	size := proto.Size(program.Spec()) + compiledBytes
	if size > maxBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.programs == nil || c.bytes+size > maxBytes {
		c.programs, c.bytes = map[specKey]*loop.Program{}, 0
	}
	c.programs[key] = program
	c.bytes += size
}
