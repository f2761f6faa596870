package suites

import (
	"context"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

// A suite fails after this many faults of the store or the engine, with a
// growing pause between them. An outage or a shutdown is waited out instead.
const (
	maxDrives  = 4
	drivePause = 250 * time.Millisecond
)

// DriveToEnd repeats Drive until the suite isn't running, or ctx ends.
func (s *Service) DriveToEnd(ctx context.Context, id string) {
	s.withRetries(ctx, id, func() error { return s.Drive(ctx, id) })
}

// setStalled tells those who wait for a suite why it can't go on or, with nil, that it can.
func (s *Service) setStalled(id string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stalled[id] = cause; cause == nil {
		delete(s.stalled, id)
	}
}

func (s *Service) whyStalled(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stalled[id]
}

func (s *Service) withRetries(ctx context.Context, id string, drive func() error) {
	for drives := 1; ; drives++ {
		err := drive()
		if err == nil || ctx.Err() != nil || fault.Is(err, store.ReasonSuiteNotFound) {
			return
		}
		// On a full disk, each try would pay for calls whose results are lost.
		if fault.Is(err, store.ReasonDiskFull) {
			if s.Fail(ctx, id, err) != nil {
				s.setStalled(id, err)
			}
			return
		}
		if drives >= maxDrives && fault.Of(err).Kind != fault.Unavailable {
			if s.Fail(ctx, id, err) == nil {
				return
			}
			s.setStalled(id, err)
		}
		select {
		case <-time.After(drivePause * time.Duration(min(drives, maxDrives))):
		case <-ctx.Done():
		}
	}
}
