package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/frontend/report"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type suiteProgress struct {
	bar *progressBar
	// The pace is measured from the first sight of the suite running, since a
	// resumed one begins part done.
	began     time.Time
	doneFirst int32
}

// showSuiteProgress draws a suite's progress until stop is called.
func showSuiteProgress(ctx context.Context, out io.Writer, c *client.Client, id string) (stop func()) {
	p := &suiteProgress{bar: newProgressBar(out)}
	watching, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The suite may not have been resumed yet, or the server may be restarting.
		// The call that runs the suite reports any error.
		for watching.Err() == nil {
			p.watch(watching, c, id)
			select {
			case <-watching.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() {
		cancel()
		<-done
		if last, err := c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: id}); err == nil {
			p.draw(last.GetSuite().GetProgress(), "")
		}
		p.bar.end()
	}
}

func (p *suiteProgress) watch(ctx context.Context, c *client.Client, id string) {
	stream, err := c.WatchSuite(ctx, &pb.WatchSuiteRequest{SuiteId: id})
	for err == nil {
		var event *pb.WatchSuiteResponse
		if event, err = stream.Recv(); event.GetSuite().GetState() == pb.SuiteState_SUITE_STATE_RUNNING {
			p.update(event.GetSuite().GetProgress())
		}
	}
}

func (p *suiteProgress) update(progress *pb.SuiteProgress) {
	if p.began.IsZero() || progress.GetDone() < p.doneFirst {
		p.began, p.doneFirst = time.Now(), progress.GetDone()
	}
	left := ""
	if done := progress.GetDone() - p.doneFirst; done > 0 {
		each := time.Since(p.began) / time.Duration(done)
		left = fmt.Sprintf(", %s left", (each * time.Duration(progress.GetTotal()-progress.GetDone())).Round(time.Second))
	}
	if p.bar.due() {
		p.draw(progress, left)
	}
}

func (p *suiteProgress) draw(progress *pb.SuiteProgress, left string) {
	line := fmt.Sprintf("%s/%s done, %s failed, %s tokens", grouped(progress.GetDone()), grouped(progress.GetTotal()),
		grouped(progress.GetFailed()), report.Count(float64(report.Tokens(progress.GetUsage()))))
	if cost := report.Cost(progress.GetUsage()); cost != "-" {
		line += ", " + cost
	}
	p.bar.draw(int(progress.GetDone()), int(progress.GetTotal()), line+left)
}
