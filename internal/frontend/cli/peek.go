package cli

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// largestPeekPage is the most characters that the engine puts on a page.
const largestPeekPage = 1_000_000

// defaultAround shows lines of up to 4,000 characters whole.
const defaultAround = 400

// insideLinePage is the page for reading from a character on, since such a line is long.
const insideLinePage = 8000

func newPeekCommand(app *app) *cobra.Command {
	req := &pb.PeekRequest{}
	var unit string
	var numbered bool
	cmd := &cobra.Command{
		Use:   "peek HANDLE [FIRST-LAST]",
		Short: "Read any part of a text that was distilled, folded or cut",
		Example: `  lineval peek HANDLE 41-1244
  lineval peek HANDLE --pattern 'warning|error' -n
  lineval peek HANDLE --path '.items[3].status'
  lineval peek HANDLE --raw > whole.log`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) < 1 || len(args) > 2 {
				return usageError("give a handle, and a range such as 41-1244 if you want one")
			}
			req.Handle = args[0]
			if len(args) == 2 {
				if req.FirstLine, req.LastLine, err = split.ParseRange(args[1]); err != nil {
					return usageError("%w", err)
				}
			}
			if req.Unit, err = parseTextUnit(unit); err != nil {
				return err
			}
			if numbered && req.GetUnit() > pb.TextUnit_TEXT_UNIT_LINE {
				return usageError("--numbers works on lines, not on %ss", split.Noun(req.GetUnit()))
			}
			if cmd.Flags().Changed("page-size") && req.GetPageSize() < 1 {
				return usageError("--page-size must be at least 1, not %d", req.GetPageSize())
			}
			if numbered && req.GetPageToken() != "" {
				return usageError("--numbers counts from the first page, so it can't go with --page-token")
			}
			if numbered && req.GetPath() != "" {
				return usageError("--numbers works on lines, not on the values of --path")
			}
			if req.GetPattern() == "" && cmd.Flags().Changed("around") {
				return usageError("--around needs --pattern")
			}
			if req.GetPattern() == "" || req.GetRaw() && !cmd.Flags().Changed("around") {
				req.Around = 0
			}
			if req.GetFirstChar() > 0 && req.GetPageSize() == 0 {
				req.PageSize = insideLinePage
			}
			return app.peek(cmd, req, numbered)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&req.Pattern, "pattern", "e", "", "only the lines that match this `PATTERN`")
	flags.Int32Var(&req.Around, "around", defaultAround, "of a line over ten times as long, only `N` characters on each side of a match; 0 for all of it")
	flags.StringVar(&req.Path, "path", "", "only the values at this JSON `PATH`, such as .items[3].status or .items[].name")
	flags.Int32Var(&req.FirstChar, "from-char", 0, "read one page from character `N` of the first line")
	flags.BoolVarP(&numbered, "numbers", "n", false, "put each line's number before it, as grep -n does")
	flags.BoolVar(&req.Raw, "raw", false, "write the bytes as they were kept, even those that aren't UTF-8")
	flags.StringVar(&unit, "unit", "", "count by this `UNIT`: line (default), record or sentence")
	flags.Int32Var(&req.PageSize, "page-size", 0, "stop after one page of `N` characters, and say how to go on")
	flags.StringVar(&req.PageToken, "page-token", "", "go on from the page that gave this `TOKEN`")
	return cmd
}

// peek prints every page, or only one if the request has a page size.
func (a *app) peek(cmd *cobra.Command, req *pb.PeekRequest, numbered bool) error {
	engine, err := a.connect(cmd)
	if err != nil {
		return err
	}

	onePage := req.GetPageSize() > 0
	if !onePage {
		req.PageSize = largestPeekPage
	}
	out := &pagePrinter{out: bufio.NewWriter(cmd.OutOrStdout()), numbered: numbered, next: max(1, req.GetFirstLine())}
	var page *pb.PeekResponse
	for more := true; more; more = !onePage && req.GetPageToken() != "" {
		if page, err = engine.Peek(cmd.Context(), req); err != nil {
			return err
		}
		if a.json {
			out.join(page)
		} else if err := out.print(excerptFor(cmd.OutOrStdout(), page.GetText())+string(page.GetData()), page.GetMatches()); err != nil {
			return err
		}
		req.PageToken = page.GetNextPageToken()
	}
	if a.json {
		return a.printJSON(cmd, out.joined())
	}
	if total := page.GetTotalLines(); req.GetFirstLine() > total {
		return fmt.Errorf("there is no %s %d: the text has %d", split.Noun(req.GetUnit()), req.GetFirstLine(), total)
	}
	if req.GetPageToken() != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "lineval: there is more. To read on, add --page-token=%s\n", req.GetPageToken())
	}
	return nil
}

// pagePrinter writes Peek's pages as one text, or joins them into one reply.
type pagePrinter struct {
	out      *bufio.Writer
	numbered bool
	// next is the number of the next line, where there is no pattern.
	next    int32
	midLine bool

	text strings.Builder
	all  pb.PeekResponse
}

func (p *pagePrinter) print(text string, matches []*pb.Span) error {
	if !p.numbered {
		_, _ = p.out.WriteString(text) // Flush reports it.
		return p.out.Flush()
	}
	for line := range strings.Lines(text) {
		if len(matches) > 0 && p.next > matches[0].GetLast() {
			matches = matches[1:]
		}
		if len(matches) > 0 {
			p.next = max(p.next, matches[0].GetFirst())
		}
		if !p.midLine {
			fmt.Fprintf(p.out, "%d:", p.next)
		}
		_, _ = p.out.WriteString(line)
		if p.midLine = !strings.HasSuffix(line, "\n"); !p.midLine {
			p.next++
		}
	}
	return p.out.Flush()
}

func (p *pagePrinter) join(page *pb.PeekResponse) {
	p.text.WriteString(page.GetText())
	p.all.Data = append(p.all.Data, page.GetData()...)
	p.all.TotalLines, p.all.NextPageToken = page.GetTotalLines(), page.GetNextPageToken()
	for _, span := range page.GetMatches() {
		if last := len(p.all.Matches) - 1; last >= 0 && p.all.Matches[last].GetLast() >= span.GetFirst()-1 {
			p.all.Matches[last].Last = span.GetLast()
		} else {
			p.all.Matches = append(p.all.Matches, span)
		}
	}
}

func (p *pagePrinter) joined() *pb.PeekResponse {
	p.all.Text = p.text.String()
	return &p.all
}
