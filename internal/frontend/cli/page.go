package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/api/paging"
	"github.com/lineval/lineval/internal/api/textfile"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func newPageCommand(app *app) *cobra.Command {
	settings := &pb.CutPagesRequest{}
	var unit string
	var show int
	var asLines bool
	cmd := &cobra.Command{
		Use:   "page FILE --budget N",
		Short: "Cut a file's lines, or a JSON array's elements, into pages that fit a budget",
		Long: `Cut a file's lines, or a JSON array's elements, into pages that fit a budget.

Line endings don't count. In an array, a string counts by its value and anything
else as it is written; an array of whole numbers is a list of lengths. The file
"-" is standard input.`,
		Example: `  lineval page notes.txt --budget 4000
  lineval page chunks.json --budget 8000 --unit tokens --show 2`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case len(args) != 1:
				return usageError("give one file, or - for standard input")
			case settings.GetBudget() < 1:
				return usageError("--budget is required, and must be at least 1")
			case cmd.Flags().Changed("show") && (show < 1 || app.json):
				return usageError("--show takes a page's number, from 1, and doesn't go with --json")
			}
			if settings.Unit, err = parseLengthUnit(unit, settings.GetTokenizer()); err != nil {
				return err
			}
			list, err := readList(cmd, args[0], asLines)
			if err != nil {
				return err
			}
			if doubt := list.formatWarning(args[0]); doubt != "" && !asLines {
				fmt.Fprintln(cmd.ErrOrStderr(), "lineval: warning:", doubt)
			}
			return app.page(cmd, list, settings, show)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&settings.Budget, "budget", 0, "the most that a page's lengths add up to, as `N` of --unit")
	flags.StringVar(&unit, "unit", "", "measure in this `UNIT`: chars (default), utf16, bytes or tokens")
	flags.StringVar(&settings.Tokenizer, "tokenizer", "", "measure in tokens of this `NAME`: o200k_base (default) or cl100k_base")
	flags.BoolVar(&asLines, "lines", false, "take lines even from a JSON array")
	flags.IntVar(&show, "show", 0, "print page `N` itself, counted from 1")
	return cmd
}

func parseLengthUnit(name, tokenizer string) (pb.LengthUnit, error) {
	switch {
	case name == "tokens" || name == "" && tokenizer != "":
		return pb.LengthUnit_LENGTH_UNIT_TOKENS, nil
	case tokenizer != "":
		return 0, usageError("--tokenizer goes with --unit tokens, not %s", name)
	case name == "" || name == "chars":
		return pb.LengthUnit_LENGTH_UNIT_CODE_POINTS, nil
	case name == "utf16":
		return pb.LengthUnit_LENGTH_UNIT_UTF16, nil
	case name == "bytes":
		return pb.LengthUnit_LENGTH_UNIT_BYTES, nil
	}
	return 0, usageError("--unit must be chars, utf16, bytes or tokens, not %q", name)
}

// itemList is a file as CutPages takes it. It has lengths if the file gave them.
type itemList struct {
	text    *split.Text
	items   []string
	lengths []int32
}

func readList(cmd *cobra.Command, path string, asLines bool) (*itemList, error) {
	source := cmd.InOrStdin()
	if path != "-" {
		file, _, err := openInputFile(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	var content strings.Builder
	if _, err := io.Copy(&content, textfile.NewReader(source)); err != nil {
		return nil, err
	}
	kind := pb.TextUnit_TEXT_UNIT_UNSPECIFIED
	if asLines {
		kind = pb.TextUnit_TEXT_UNIT_LINE
	}
	list := &itemList{text: split.Split(content.String(), kind)}
	isArray := list.text.Kind() == pb.TextUnit_TEXT_UNIT_RECORD
	for _, item := range list.text.Range(1, list.text.Len()) {
		if length, err := strconv.ParseInt(item, 10, 32); isArray && err == nil {
			list.lengths = append(list.lengths, int32(length))
		}
		if isArray && item[0] == '"' {
			_ = json.Unmarshal([]byte(item), &item) // The splitter has checked it.
		} else {
			item = strings.TrimSuffix(item, "\r")
		}
		// Replacing each invalid byte with one byte keeps the counts of characters and bytes right.
		list.items = append(list.items, replaceInvalidBytes('?', item))
	}
	if len(list.lengths) != len(list.items) {
		list.lengths = nil
	}
	return list, nil
}

// formatWarning says why the lines may not be the items that the user meant, if so.
func (l *itemList) formatWarning(path string) string {
	switch {
	case l.text.Kind() != pb.TextUnit_TEXT_UNIT_LINE:
	case strings.EqualFold(filepath.Ext(path), ".json"):
		return "the file is not a valid JSON array, so its lines were paged"
	case len(l.items) == 1 && strings.Contains(l.items[0], "\r"):
		return `the text is one line, since "\r" alone doesn't end one`
	}
	return ""
}

func replaceInvalidBytes(stand byte, text string) string {
	if utf8.ValidString(text) {
		return text
	}
	valid := []byte(text)
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			valid[i] = stand
		}
	}
	return string(valid)
}

func (a *app) page(cmd *cobra.Command, list *itemList, settings *pb.CutPagesRequest, show int) error {
	engine, err := a.connect(cmd)
	if err != nil {
		return err
	}
	pages, err := list.cut(cmd.Context(), engine, settings)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(cmd, &pb.CutPagesResponse{Pages: pages})
	case show > len(pages):
		return fmt.Errorf("there is no page %d: the file has %d", show, len(pages))
	case show > 0:
		return list.printPage(cmd.OutOrStdout(), pages[show-1])
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "PAGE\t%sS\tCOUNT\tLENGTH\n", strings.ToUpper(list.text.Noun()))
	for i, page := range pages {
		fmt.Fprintf(table, "%d\t%d-%d\t%d\t%d\n", i+1, page.GetStart()+1, page.GetStart()+page.GetCount(), page.GetCount(), page.GetLength())
	}
	return table.Flush()
}

// cut sends a long list in parts. A part's last page may not be full, so the
// next part starts with it; the cut is greedy, so the pages are the same.
func (l *itemList) cut(ctx context.Context, engine pb.EvalServiceClient, settings *pb.CutPagesRequest) ([]*pb.Page, error) {
	const partBytes, itemBytes = 4 << 20, 32 // The second keeps a part's pages within a reply.
	var pages []*pb.Page
	for start, end := 0, 0; ; {
		end += paging.First(paging.Lengths(l.items[end:], func(item string) int { return len(item) + itemBytes }), partBytes).Count
		req := &pb.CutPagesRequest{Budget: settings.GetBudget(), Unit: settings.GetUnit(), Tokenizer: settings.GetTokenizer()}
		if l.lengths != nil {
			req.Lengths = l.lengths[start:end]
		} else {
			req.Items = l.items[start:end]
		}
		reply, err := engine.CutPages(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, page := range reply.GetPages() {
			page.Start += int32(start)
			pages = append(pages, page)
		}
		if end == len(l.items) {
			return pages, nil
		}
		start, pages = int(pages[len(pages)-1].GetStart()), pages[:len(pages)-1]
	}
}

// printPage prints lines as they stand, and records as an array of their own.
func (l *itemList) printPage(out io.Writer, page *pb.Page) error {
	from, _ := l.text.Bounds(int(page.GetStart()) + 1)
	_, to := l.text.Bounds(int(page.GetStart() + page.GetCount()))
	format := "%s\n"
	if l.text.Kind() == pb.TextUnit_TEXT_UNIT_RECORD {
		format = "[%s]\n"
	}
	_, err := fmt.Fprintf(out, format, l.text.Source()[from:to])
	return err
}
