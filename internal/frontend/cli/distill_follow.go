package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/frontend/cli/spool"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// followPause lets a block of lines arrive together.
	followPause = 500 * time.Millisecond
	// followPauseWithModel is longer, since each batch is a paid call.
	followPauseWithModel = 2 * time.Second
)

// follower distills a growing text, batch by batch, as one view.
type follower struct {
	*distiller
	capture captureWriter
	// next is the first line not yet distilled, and unfinished what has come of it.
	next       int32
	unfinished []byte
	// marked is the last line that was printed, or that a printed marker covers.
	marked int32
	total  pb.DistillResponse
}

// follow shows what matters as it arrives. If the engine fails, everything that
// it hasn't distilled is passed through instead.
func (d *distiller) follow(feed *feed) error {
	f := &follower{distiller: d, next: 1, capture: captureWriter{ctx: feed.ctx}}
	var failure error
	pause := followPause
	if d.request.GetModel() != nil {
		pause = followPauseWithModel
	}
	for ended := false; !ended; {
		select {
		case <-feed.done:
			ended = true
		case <-time.After(pause):
		}
		batch := feed.take()
		if failure == nil {
			if failure = f.show(batch, ended); failure != nil {
				f.markUpTo(f.next - 1)
				d.warn("the text is shown whole from line %d on: %v", f.next, failure)
			}
		}
		if failure != nil {
			_ = d.printWhole(io.MultiReader(bytes.NewReader(f.unfinished), batch.Reader())) // There is no one left to tell.
			f.unfinished = nil
		}
		batch.Close()
	}
	f.markUpTo(f.next - 1)
	d.footer(&f.total, 0)
	return failure
}

// show distills the lines that a batch finishes, and at the end the last one too.
func (f *follower) show(batch *spool.Spool, ended bool) error {
	if batch.Size() > 0 {
		if err := f.connect(); err != nil {
			return err
		}
		f.capture.engine = f.engine
		if err := f.capture.append(batch); err != nil {
			return err
		}
		var rest lastLine
		if _, err := io.Copy(&rest, batch.Reader()); err != nil {
			return err
		}
		if rest.fresh {
			if err := f.showFromNext(true); err != nil {
				return err
			}
			f.unfinished = nil
		}
		f.unfinished = append(f.unfinished, rest.text...)
		batch.Close() // All of it is now either distilled or in unfinished.
	}
	if ended && len(f.unfinished) > 0 {
		return f.showFromNext(false)
	}
	return nil
}

func (f *follower) showFromNext(growing bool) error {
	req := proto.CloneOf(f.request)
	req.Source = &pb.DistillRequest_Handle{Handle: f.capture.handle}
	req.FirstLine, req.Follow, req.Unit = f.next, growing, pb.TextUnit_TEXT_UNIT_LINE
	reply, err := f.distill(f.capture.ctx, req)
	if err != nil {
		return err
	}
	if f.app.json {
		err = f.app.printJSON(f.cmd, reply)
	} else {
		f.printBatch(reply)
	}
	f.next = reply.GetNextLine()
	f.total.Handle, f.total.Unit, f.total.Model = reply.GetHandle(), reply.GetUnit(), reply.GetModel()
	f.total.Kept = append(f.total.Kept, reply.GetKept()...)
	f.total.KeptCount += reply.GetKeptCount()
	f.total.TotalCount += reply.GetTotalCount()
	return err
}

// printBatch holds back the markers at a view's ends, so that a gap which runs
// over many batches gets one.
func (f *follower) printBatch(reply *pb.DistillResponse) {
	first, last := f.next, reply.GetNextLine()-1
	rows := strings.Split(strings.TrimSuffix(reply.GetView(), "\n"), "\n")
	kept := reply.GetKept()
	if _, end, ok := parseGapMarker(rows[0]); ok && (len(kept) == 0 || kept[0].GetFirst() > first) {
		first, rows = end+1, rows[1:]
	}
	if len(rows) > 0 {
		if start, _, ok := parseGapMarker(rows[len(rows)-1]); ok && (len(kept) == 0 || kept[len(kept)-1].GetLast() < last) {
			last, rows = start-1, rows[:len(rows)-1]
		}
		f.markUpTo(first - 1)
		out := f.cmd.OutOrStdout()
		fmt.Fprintln(out, excerptFor(out, strings.Join(rows, "\n")))
		f.marked = last
	}
	for _, warning := range reply.GetWarnings() {
		f.warn("%s", warning)
	}
}

// markUpTo prints the marker for the lines up to last that have none yet.
func (f *follower) markUpTo(last int32) {
	switch first := f.marked + 1; {
	case f.app.json || first > last:
		return
	case first == last:
		fmt.Fprintf(f.cmd.OutOrStdout(), "[… line %d]\n", first)
	default:
		fmt.Fprintf(f.cmd.OutOrStdout(), "[… lines %d-%d]\n", first, last)
	}
	f.marked = last
}

func parseGapMarker(row string) (first, last int32, ok bool) {
	if _, err := fmt.Sscanf(row, "[… lines %d-%d]", &first, &last); err == nil {
		return first, last, true
	}
	_, err := fmt.Sscanf(row, "[… line %d]", &first)
	return first, first, err == nil
}

// lastLine keeps what follows the last line break written to it.
type lastLine struct {
	text []byte
	// fresh is set if there was a line break.
	fresh bool
}

func (l *lastLine) Write(data []byte) (int, error) {
	start := bytes.LastIndexByte(data, '\n') + 1
	if start > 0 {
		l.text, l.fresh = l.text[:0], true
	}
	l.text = append(l.text, data[start:]...)
	return len(data), nil
}
