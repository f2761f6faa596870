// Package mcpserver offers Distill and Peek to an agent, as the tools of an MCP server.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/text/shellwords"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// maxOutputBytes is the most of a command's output that is kept. A request to the engine holds 64 MiB.
	maxOutputBytes = 48 << 20
	// A view and a page are each small enough for an agent to read whole.
	defaultLines, defaultTokens, mostTokens = 80, 4000, 20_000
	pageChars, aroundChars                  = 12_000, 200
)

// Options set up a server.
type Options struct {
	Engine *client.Client
	// Commands are those that distill may run, each for at most Timeout.
	Commands command.Policy
	Timeout  time.Duration
	Version  string
}

// New returns a server with the tools distill and peek.
func New(options Options) (*mcp.Server, error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "lineval", Version: options.Version}, nil)
	schema, err := jsonschema.For[distillArguments](nil)
	if err != nil {
		return nil, err
	}
	description := "Show the lines of a long text that matter, verbatim, with a marker for each gap. The whole text is kept under a handle, for peek."
	for _, argv := range options.Commands.Allowed {
		schema.Properties["command"].Enum = append(schema.Properties["command"].Enum, shellwords.Join(argv))
	}
	runsCommands := len(options.Commands.Allowed) > 0
	if runsCommands {
		description += " Give a command in place of a text, to run it and read its output without filling your context."
	} else {
		delete(schema.Properties, "command")
		schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return name == "command" })
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: "distill", Description: description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: !runsCommands},
	}, asText(options.distill))
	mcp.AddTool(server, &mcp.Tool{
		Name:        "peek",
		Description: "Read or search a text that distill has kept: a range of it, the lines that match a pattern, a JSON path, or what answers a query.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, asText(options.peek))
	return server, nil
}

// asText makes an error a result that the model reads.
func asText[In any](tool func(context.Context, In) (string, error)) mcp.ToolHandlerFor[In, any] {
	return func(ctx context.Context, _ *mcp.CallToolRequest, arguments In) (*mcp.CallToolResult, any, error) {
		text, err := tool(ctx, arguments)
		if err != nil {
			return nil, nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
}

type distillArguments struct {
	Text      *string `json:"text,omitempty" jsonschema:"The text."`
	Command   string  `json:"command,omitempty" jsonschema:"A command to run, in place of a text."`
	Question  string  `json:"question,omitempty" jsonschema:"What you want to know. Default: what went wrong."`
	Keep      string  `json:"keep,omitempty" jsonschema:"Also show each line that matches this regular expression."`
	MaxLines  int32   `json:"max_lines,omitempty" jsonschema:"Default: 80."`
	MaxTokens int32   `json:"max_tokens,omitempty" jsonschema:"Default: 4000. At most 20000."`
}

func (o Options) distill(ctx context.Context, a distillArguments) (string, error) {
	req := &pb.DistillRequest{
		Question: a.Question, Keep: a.Keep, MaxLines: cmp.Or(a.MaxLines, defaultLines), MaxTokens: min(cmp.Or(a.MaxTokens, defaultTokens), mostTokens),
	}
	switch {
	case (a.Text == nil) == (a.Command == ""):
		return "", errors.New("give a text or a command, and not both")
	case a.MaxLines < 0 || a.MaxTokens < 0:
		return "", errors.New("max_lines and max_tokens can't be negative")
	case a.Text != nil:
		req.Source = &pb.DistillRequest_Text{Text: *a.Text}
		return o.view(ctx, req)
	}
	argv, err := shellwords.Split(a.Command)
	if err != nil {
		return "", err
	}
	result, err := o.Commands.Run(ctx, command.Call{Argv: argv, Timeout: o.Timeout, Merge: true, MaxBytes: maxOutputBytes})
	if err != nil {
		return "", err
	}
	ending := fmt.Sprintf("[exit code %d]", result.ExitCode)
	if result.TimedOut {
		ending = fmt.Sprintf("[stopped after %s]", o.Timeout)
	}
	if result.Overflowed {
		ending += fmt.Sprintf("\n[only the first %d MiB of its output were kept]", maxOutputBytes>>20)
	}
	req.Source, req.Plain = &pb.DistillRequest_Data{Data: []byte(result.Raw)}, true
	view, err := o.view(ctx, req)
	if err != nil {
		// The command has run, and may not be safe to run again.
		tail := result.Output[split.RuneStart(result.Output, max(len(result.Output)-pageChars, 0)):]
		return "", fmt.Errorf("the output couldn't be kept (%w). It ended:\n%s\n%s", err, tail, ending)
	}
	return view + "\n" + ending, nil
}

func (o Options) view(ctx context.Context, req *pb.DistillRequest) (string, error) {
	res, err := o.Engine.Distill(ctx, req)
	if err != nil {
		return "", err
	}
	lines := []string{strings.TrimSuffix(res.GetView(), "\n")}
	for _, warning := range res.GetWarnings() {
		lines = append(lines, "[warning: "+warning+"]")
	}
	unit := split.Noun(res.GetUnit())
	summary := fmt.Sprintf("[%d of %d %ss; peek reads any of them: handle %s", res.GetKeptCount(), res.GetTotalCount(), unit, res.GetHandle())
	if res.GetUnit() > pb.TextUnit_TEXT_UNIT_LINE {
		summary += ", unit " + unit
	}
	return strings.Join(append(lines, summary+"]"), "\n"), nil
}

type peekArguments struct {
	Handle    string `json:"handle" jsonschema:"As distill gave it."`
	Lines     string `json:"lines,omitempty" jsonschema:"A range, as in a marker: 7, 41-1244 or 41-."`
	Pattern   string `json:"pattern,omitempty" jsonschema:"Only the lines that match this regular expression, with their numbers."`
	Query     string `json:"query,omitempty" jsonschema:"Search the whole text for the lines that best answer this, in your own words."`
	Path      string `json:"path,omitempty" jsonschema:"Only the values at this JSON path, such as .items[3].status."`
	Unit      string `json:"unit,omitempty" jsonschema:"What the range counts: line (default), record or sentence."`
	PageToken string `json:"page_token,omitempty" jsonschema:"To read on: the last page's token, with the same other arguments."`
}

func (o Options) peek(ctx context.Context, a peekArguments) (text string, err error) {
	unit, known := pb.TextUnit_value["TEXT_UNIT_"+strings.ToUpper(cmp.Or(a.Unit, "unspecified"))]
	switch {
	case !known:
		return "", fmt.Errorf("unit must be line, record or sentence, not %q", a.Unit)
	case a.Query != "" && a.Lines+a.Pattern+a.Path+a.PageToken != "":
		return "", errors.New("a query searches the whole text, so it goes with no lines, pattern, path or page_token")
	case a.Query != "":
		return o.view(ctx, &pb.DistillRequest{
			Source: &pb.DistillRequest_Handle{Handle: a.Handle}, Question: a.Query, Unit: pb.TextUnit(unit), MaxLines: defaultLines / 2, MaxTokens: defaultTokens / 2,
		})
	}
	req := &pb.PeekRequest{Handle: a.Handle, Pattern: a.Pattern, Path: a.Path, Unit: pb.TextUnit(unit), PageToken: a.PageToken, PageSize: pageChars}
	if a.Lines != "" {
		if req.FirstLine, req.LastLine, err = split.ParseRange(a.Lines); err != nil {
			return "", err
		}
	}
	if a.Pattern != "" {
		req.Around = aroundChars
	}
	page, err := o.Engine.Peek(ctx, req)
	if err != nil {
		return "", err
	}
	if text = numbered(page, req); text == "" {
		text = fmt.Sprintf("[nothing there: the text has %d %ss]", page.GetTotalLines(), split.Noun(req.GetUnit()))
	}
	if next := page.GetNextPageToken(); next != "" {
		text = strings.TrimSuffix(text, "\n") + "\n[… for more: page_token " + next + "]"
	}
	return text, nil
}

// numbered puts each matching line's number before it, as grep -n does.
func numbered(page *pb.PeekResponse, req *pb.PeekRequest) string {
	if req.GetPattern() == "" || req.GetPath() != "" || req.GetUnit() > pb.TextUnit_TEXT_UNIT_LINE {
		return page.GetText()
	}
	var text strings.Builder
	lines := slices.Collect(strings.Lines(page.GetText()))
	for _, span := range page.GetMatches() {
		for number := span.GetFirst(); number <= span.GetLast() && len(lines) > 0; number, lines = number+1, lines[1:] {
			fmt.Fprintf(&text, "%d:%s", number, lines[0])
		}
	}
	return text.String() + strings.Join(lines, "")
}
