package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/compress/distill/view"
	"github.com/lineval/lineval/internal/frontend/cli/spool"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	// maxInlineBytes is the largest input sent in one request, which gives it a
	// handle from its content. A request is copied several times on its way.
	maxInlineBytes = 8 << 20
	// capturePieceBytes is how much of a larger one is sent at a time.
	capturePieceBytes = 1 << 20
	// maxTextBytes is the most that the engine keeps under one handle.
	maxTextBytes = 1 << 30
	// largeTextGCPercent keeps garbage from doubling a large text's memory.
	largeTextGCPercent = 25
)

func newDistillCommand(app *app) *cobra.Command {
	d := &distiller{app: app, request: &pb.DistillRequest{}}
	model := &pb.ModelEval{}
	var unit string
	cmd := &cobra.Command{
		Use:   "distill [FILE | -- COMMAND...]",
		Short: "Show the lines of a long text that matter, and keep the rest for peek",
		Long: `Show the lines of a file, standard input or a command's output that matter,
verbatim, with a marker for each gap. "lineval peek" reads any of the rest.
A line comes with what it belongs to: a diff's file and hunk, a commit, a JSON
path and its record's name, a table's header, a function.

A command runs with no shell, and its exit code becomes lineval's. If the text
can't be kept, it is printed whole.`,
		Example: `  lineval distill -- make test
  lineval distill build.log --lines 40 --question "why did the linker fail?"
  kubectl logs -f api | lineval distill --follow`,
		RunE: func(cmd *cobra.Command, args []string) error {
			d.cmd = cmd
			if err := d.configure(model, unit); err != nil {
				return err
			}
			input, err := chooseInput(cmd, args, d.request.GetFollow())
			if err != nil {
				return err
			}
			return d.run(input)
		},
	}
	flags := cmd.Flags()
	flags.Int32VarP(&d.request.MaxLines, "lines", "n", 0, "show at most `N` lines or records (default 120, unless --tokens is set)")
	flags.Int32Var(&d.request.MaxTokens, "tokens", 0, "show at most `N` tokens, markers included (default 100 for each of --lines; 0 for no limit)")
	flags.StringVar(&d.request.Tokenizer, "tokenizer", "", "count --tokens with this `NAME`: o200k_base (default), cl100k_base or chars")
	flags.BoolVar(&d.request.Flat, "flat", false, "ignore structure: choose each line by itself, with no file header, JSON path or the like")
	flags.BoolVar(&d.request.Plain, "plain", false, "drop colour codes and overwritten progress")
	flags.StringVarP(&d.request.Question, "question", "q", "", "what you want to know, as `TEXT` (default: what went wrong)")
	flags.StringVar(&d.request.Keep, "keep", "", "also show every line that matches this `PATTERN`")
	flags.StringVar(&model.Name, "model", "", "let the model of this `NAME` choose (default: choose offline)")
	flags.StringVar(&model.Provider, "provider", "", "the model's provider, by its `NAME` in the configuration")
	flags.Int32Var(&model.MaxOutputTokens, "max-output-tokens", 0, "cut the model's replies at `N` tokens; small models may otherwise count on and on")
	flags.StringVar(&unit, "unit", "", "choose by this `UNIT`: line, record or sentence (default: record for a JSON array)")
	flags.BoolVarP(&d.request.Follow, "follow", "f", false, "show what matters as it arrives; the limits hold for each batch")
	return cmd
}

// distiller is one run of the distill command.
type distiller struct {
	app     *app
	cmd     *cobra.Command
	request *pb.DistillRequest // With no source.

	engine *client.Client
	warned map[string]bool
}

// configure refuses bad flags now, before a command has run for an hour.
func (d *distiller) configure(model *pb.ModelEval, unit string) (err error) {
	for flag, value := range map[string]int32{
		"lines": d.request.GetMaxLines(), "max-output-tokens": model.GetMaxOutputTokens(),
	} {
		if d.cmd.Flags().Changed(flag) && value < 1 {
			return usageError("--%s must be at least 1, not %d", flag, value)
		}
	}
	if d.request.GetMaxTokens() < 0 {
		return usageError("--tokens must not be negative, and is %d", d.request.GetMaxTokens())
	}
	if !d.cmd.Flags().Changed("tokens") {
		d.capTokens()
	}
	if _, err := tokens.Get(d.request.GetTokenizer()); err != nil {
		return usageError("--tokenizer: %v", err)
	}
	if d.request.Unit, err = parseTextUnit(unit); err != nil {
		return err
	}
	if d.request.GetFollow() && d.request.GetUnit() > pb.TextUnit_TEXT_UNIT_LINE {
		return usageError("--follow works on lines, not on %ss", unit)
	}
	if model.GetName() != "" {
		d.request.Model = model
	} else if proto.Size(model) > 0 {
		return usageError("--provider and --max-output-tokens need --model")
	}
	return nil
}

// capTokens bounds the size of a view, which a limit on lines alone doesn't.
func (d *distiller) capTokens() {
	const tokensPerLine, leastLines, charsPerToken = 100, 10, 4
	d.request.MaxLines = cmp.Or(d.request.GetMaxLines(), view.DefaultMaxLines)
	limit := tokensPerLine * max(int64(d.request.GetMaxLines()), leastLines)
	if d.request.GetTokenizer() == "chars" {
		limit *= charsPerToken
	}
	d.request.MaxTokens = int32(min(limit, math.MaxInt32/4))
}

func (d *distiller) run(input *input) error {
	feed, err := input.start(d.cmd)
	if err != nil {
		return err
	}
	defer feed.close()
	defer func() {
		// All is on disk, and a failure to close must not change a command's exit code.
		_ = d.app.close()
		d.app.client = nil
	}()

	if d.request.GetFollow() {
		err = d.follow(feed)
	} else {
		<-feed.done
		text := feed.take()
		defer text.Close()
		if err = d.show(feed.ctx, text); err != nil {
			if feed.ctx.Err() != nil {
				err = errors.New("lineval was interrupted")
			}
			err = d.showUnkept(input, text, err)
		}
	}
	return feed.outcome(d.cmd, err)
}

// show distills a finished text.
func (d *distiller) show(ctx context.Context, text *spool.Spool) error {
	if text.Size() > maxTextBytes {
		return errors.New("it is larger than 1 GiB")
	}
	if err := d.connect(); err != nil {
		return err
	}
	req := proto.CloneOf(d.request)
	if text.Size() <= maxInlineBytes {
		data := make([]byte, text.Size())
		if _, err := io.ReadFull(text.Reader(), data); err != nil {
			return err
		}
		req.Source = &pb.DistillRequest_Data{Data: data}
	} else {
		// The heap will be mostly the text, which costs the collector nothing to scan.
		debug.SetGCPercent(largeTextGCPercent)
		capture := &captureWriter{ctx: ctx, engine: d.engine}
		if err := capture.append(text); err != nil {
			return err
		}
		req.Source = &pb.DistillRequest_Handle{Handle: capture.handle}
	}
	reply, err := d.distill(ctx, req)
	if err != nil {
		return err
	}
	if err := d.print(reply); err != nil {
		return err
	}
	d.footer(reply, text.Size())
	return nil
}

func (d *distiller) connect() (err error) {
	d.engine, err = d.app.connect(d.cmd)
	return err
}

// distill goes on without the model if the engine can't use it, as the engine
// itself does when a model doesn't answer.
func (d *distiller) distill(ctx context.Context, req *pb.DistillRequest) (*pb.DistillResponse, error) {
	reply, modelErr := d.engine.Distill(ctx, req)
	if modelErr == nil || req.GetModel() == nil || ctx.Err() != nil {
		return reply, modelErr
	}
	req.Model = nil
	reply, err := d.engine.Distill(ctx, req)
	if err != nil {
		return nil, err
	}
	reply.Warnings = append(reply.Warnings, "the offline selector chose, since the model can't be used: "+modelErr.Error())
	return reply, nil
}

// warn says each thing once, however many batches it holds for.
func (d *distiller) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if d.warned[warning] {
		return
	}
	if d.warned == nil {
		d.warned = map[string]bool{}
	}
	d.warned[warning] = true
	fmt.Fprintln(d.cmd.ErrOrStderr(), "lineval: warning:", printable(warning))
}

// captureWriter sends spools to one capture.
type captureWriter struct {
	ctx    context.Context
	engine *client.Client
	handle string
	size   int64
}

func (c *captureWriter) append(text *spool.Spool) error {
	piece := make([]byte, min(text.Size(), capturePieceBytes))
	for reader := text.Reader(); len(piece) > 0; {
		length, err := io.ReadFull(reader, piece)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		reply, err := c.engine.AppendCapture(c.ctx, &pb.AppendCaptureRequest{Handle: c.handle, Offset: &c.size, Data: piece[:length]})
		if err != nil {
			return err
		}
		c.handle, c.size = reply.GetHandle(), reply.GetSize()
	}
	return nil
}

func parseTextUnit(name string) (pb.TextUnit, error) {
	switch name {
	case "":
		return pb.TextUnit_TEXT_UNIT_UNSPECIFIED, nil
	case "line", "lines":
		return pb.TextUnit_TEXT_UNIT_LINE, nil
	case "record", "records":
		return pb.TextUnit_TEXT_UNIT_RECORD, nil
	case "sentence", "sentences":
		return pb.TextUnit_TEXT_UNIT_SENTENCE, nil
	}
	return 0, usageError("--unit must be line, record or sentence, not %q", name)
}
