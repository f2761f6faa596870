package runs

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// historyKey is all that decides how a run's stored steps are read.
type historyKey struct {
	run            int64
	spec, preamble string
	foreignSteps   int32
}

func historyKeyOf(run int64, head *record.Head) historyKey {
	return historyKey{run, head.GetSpecHandle(), head.GetPreambleHandle(), head.GetForeignSteps()}
}

// historyCache saves reading a whole conversation again at each Advance and
// GetPrompt, which would take quadratic time. It changes no result.
type historyCache struct {
	mu        sync.Mutex
	histories *lru.Cache[historyKey, *transcript.History]
	bytes     int
}

const mostHistories, mostHistoryBytes = 1024, 128 << 20

func newHistoryCache() *historyCache {
	c := &historyCache{}
	// Only a size below 1 is an error.
	c.histories, _ = lru.NewWithEvict(mostHistories, func(_ historyKey, h *transcript.History) { c.bytes -= h.Bytes() })
	return c
}

// take removes a history, so that it has one user at a time. It returns nil if there is none.
func (c *historyCache) take(key historyKey) *transcript.History {
	c.mu.Lock()
	defer c.mu.Unlock()
	h, _ := c.histories.Peek(key)
	c.histories.Remove(key)
	return h
}

func (c *historyCache) put(key historyKey, h *transcript.History) {
	if h == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.histories.Remove(key)
	c.histories.Add(key, h)
	for c.bytes += h.Bytes(); c.bytes > mostHistoryBytes && c.histories.Len() > 1; {
		c.histories.RemoveOldest()
	}
}

// takeHistory returns a conversation with its steps up to last. The caller may put it back in the cache.
func (e *Engine) takeHistory(ctx context.Context, run store.Run, key historyKey, spec *pb.RunSpec, last int32) (*transcript.History, error) {
	h := e.histories.take(key)
	if h != nil && h.Finished() > 0 {
		// Its last step may never have been committed, or its client may have added to that since.
		stored, err := e.archive(ctx, run)(h.Finished(), h.Finished(), false)
		if err != nil || h.Finished() > last || len(stored) == 0 || !proto.Equal(stored[0].Record, h.Last.Record) {
			h = nil
		}
	}
	if h == nil {
		preamble, err := e.readPreamble(ctx, key.preamble)
		if err != nil {
			return nil, err
		}
		if h, err = transcript.NewHistory(spec, preamble, key.foreignSteps); err != nil {
			return nil, err
		}
	}
	return h, e.eachStep(ctx, run, h.Finished()+1, last, true, h.Add)
}

func (e *Engine) readPreamble(ctx context.Context, handle string) (transcript.Preamble, error) {
	data, _, err := e.parts.Store.ReadText(ctx, handle, 0, -1)
	if err != nil {
		return transcript.Preamble{}, err
	}
	return transcript.DecodePreamble(data)
}

// eachStep visits finished steps in order, and reads them a page at a time.
func (e *Engine) eachStep(ctx context.Context, run store.Run, first, last int32, withTexts bool, visit func(store.Step) error) error {
	const pageSteps, pageBytes = 1000, 16 << 20
	for first <= last {
		steps, err := e.parts.Store.Steps(ctx, run, store.StepSpan{First: first, Last: min(last, first+pageSteps-1), MaxBytes: pageBytes, NoTexts: !withTexts})
		if err != nil {
			return err
		}
		if len(steps) == 0 {
			return errDeleted(run)
		}
		for _, step := range steps {
			if err := visit(step); err != nil {
				return err
			}
		}
		first += int32(len(steps))
	}
	return nil
}

// readStep returns one step, finished or under way. Its Record is nil if nothing of it is stored.
func (e *Engine) readStep(ctx context.Context, run store.Run, number int32) (store.Step, error) {
	steps, err := e.archive(ctx, run)(number, number, true)
	if len(steps) == 0 {
		return store.Step{}, err
	}
	return steps[0], err
}
