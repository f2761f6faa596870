package cli

import (
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/frontend/cli/spool"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

// print writes a view, or with --json the whole reply.
func (d *distiller) print(reply *pb.DistillResponse) error {
	if d.app.json {
		return d.app.printJSON(d.cmd, reply)
	}
	view, out := reply.GetView(), d.cmd.OutOrStdout()
	// A text that comes back whole goes down a pipe as it came.
	if folded := reply.GetKeptCount() < reply.GetTotalCount(); view != "" && !strings.HasSuffix(view, "\n") && (folded || isTerminalStream(out)) {
		view += "\n"
	}
	_, err := io.WriteString(out, excerptFor(out, view))
	for _, warning := range reply.GetWarnings() {
		d.warn("%s", warning)
	}
	return err
}

// excerptFor readies a part of some program's output for a terminal, if out is
// one. Colours stay, and end with it. Other codes go: a cursor move made for the
// lines around it would now erase others.
func excerptFor(out io.Writer, text string) string {
	if !isTerminalStream(out) {
		return text
	}
	return coloursOnly(text)
}

func coloursOnly(text string) string {
	var kept strings.Builder
	reset := ""
	for {
		at := strings.IndexByte(text, '\x1b')
		if at < 0 {
			return kept.String() + text + reset
		}
		code := text[at : at+split.EscapeLength(text[at:])]
		kept.WriteString(text[:at])
		if strings.HasPrefix(code, "\x1b[") && strings.HasSuffix(code, "m") {
			kept.WriteString(code)
			reset = "\x1b[0m"
		}
		text = text[at+len(code):]
	}
}

// longLinePage is how many characters the footer suggests reading at a time, of very long lines.
const longLinePage = "8000"

// footer says what was folded, and gives the command that reads the largest gap.
func (d *distiller) footer(reply *pb.DistillResponse, inputSize int64) {
	if d.app.json {
		return
	}
	folded := reply.GetTotalCount() - reply.GetKeptCount()
	if folded == 0 {
		// To --plain, a file whose lines end in "\r" alone is one progress bar.
		if d.request.GetPlain() && int64(len(reply.GetView())) < inputSize/2 {
			fmt.Fprintf(d.cmd.ErrOrStderr(), "lineval: --plain left out most of the text, as overwritten. To read it:\n  %s\n", d.app.again("peek", reply.GetHandle()))
		}
		return
	}
	gap, gaps := largestGap(reply.GetKept(), reply.GetTotalCount())
	peek := []string{"peek", reply.GetHandle(), fmt.Sprintf("%d-%d", gap.GetFirst(), gap.GetLast())}
	noun := split.Noun(reply.GetUnit())
	if reply.GetUnit() != pb.TextUnit_TEXT_UNIT_LINE {
		peek = append(peek, "--unit", noun)
	}
	how := chosenBy(reply)
	if strings.Contains(reply.GetView(), "[… part of "+noun) {
		how = ", in whole or in part" + how
		peek = append(peek, "--page-size", longLinePage) // What was cut is long.
	}
	where := "To read them"
	if gaps > 1 {
		where = fmt.Sprintf("To read the largest of the %d gaps", gaps)
	}
	fmt.Fprintf(d.cmd.ErrOrStderr(), "lineval: folded %s of %s%s. %s:\n  %s\n",
		grouped(folded), counted(reply.GetTotalCount(), noun), how, where, d.app.again(peek...))
}

func chosenBy(reply *pb.DistillResponse) string {
	switch {
	case reply.GetCached():
		return fmt.Sprintf(" (%s chose, from the cache)", reply.GetModel())
	case reply.GetModel() != "":
		return fmt.Sprintf(" (%s chose)", reply.GetModel())
	}
	return ""
}

func largestGap(kept []*pb.Span, total int32) (largest *pb.Span, gaps int) {
	next := int32(1)
	for _, span := range append(kept[:len(kept):len(kept)], &pb.Span{First: total + 1}) {
		if span.GetFirst() > next {
			if gaps++; largest == nil || span.GetFirst()-1-next > largest.GetLast()-largest.GetFirst() {
				largest = &pb.Span{First: next, Last: span.GetFirst() - 1}
			}
		}
		next = span.GetLast() + 1
	}
	return largest, gaps
}

// showUnkept gives the user their text although the engine failed. Nothing may
// be folded that can't be read later, so only a file is still distilled.
func (d *distiller) showUnkept(in *input, text *spool.Spool, failure error) error {
	if !in.regular {
		if err := d.printWhole(text.Reader()); err != nil {
			return err
		}
		return fmt.Errorf("the text is shown whole, since it could not be distilled: %w", failure)
	}
	if status.Code(failure) == codes.InvalidArgument {
		return failure
	}
	req := proto.CloneOf(d.request)
	data := make([]byte, text.Size())
	if _, err := io.ReadFull(text.Reader(), data); err != nil {
		return err
	}
	req.Source, req.Model = &pb.DistillRequest_Data{Data: data}, nil
	reply, err := distill.Offline(req)
	if err != nil {
		return err
	}
	if err := d.print(reply); err != nil {
		return err
	}
	return fmt.Errorf("the view was chosen offline, and the rest is only in %s: %w", in.path, failure)
}

func (d *distiller) printWhole(text io.Reader) error {
	if !d.app.json {
		_, err := io.Copy(d.cmd.OutOrStdout(), text)
		return err
	}
	data, err := io.ReadAll(text)
	if err != nil || len(data) == 0 && d.request.GetFollow() {
		return err
	}
	return d.app.printJSON(d.cmd, &pb.DistillResponse{View: split.Valid(string(data)), Warnings: []string{"the text could not be distilled, and is whole"}})
}
