package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lineval/lineval/internal/text/shellwords"
)

// input is where distill's text comes from: a command, a file or standard input.
type input struct {
	argv []string
	path string
	// regular is set for a file that is still there after it has been read.
	regular bool
	follow  bool
}

func chooseInput(cmd *cobra.Command, args []string, follow bool) (*input, error) {
	switch dash := cmd.ArgsLenAtDash(); {
	case dash > 0:
		return nil, usageError("give a file or a command, not both")
	case dash == 0 && len(args) == 0:
		return nil, usageError("a command must follow --")
	case dash == 0:
		return &input{argv: args}, nil
	case len(args) > 1:
		return nil, usageError("give one file, or put -- before a command: lineval distill -- %s", shellwords.Join(args))
	case len(args) == 1 && args[0] != "-":
		return &input{path: args[0], follow: follow}, nil
	case len(args) == 0 && isTerminalStream(cmd.InOrStdin()):
		return nil, usageError("give a file, pipe text in, or run a command: lineval distill -- make test")
	}
	return &input{}, nil
}

// start begins to read the input.
func (in *input) start(cmd *cobra.Command) (*feed, error) {
	if in.argv != nil {
		return startCommand(cmd, in.argv)
	}
	source := io.NopCloser(cmd.InOrStdin())
	if in.path != "" {
		file, regular, err := openInputFile(in.path)
		if err != nil {
			return nil, err
		}
		source, in.regular = file, regular
	}
	feed := newFeed(cmd)
	var reader io.Reader = source
	if in.follow && in.regular {
		reader = &growingFile{ctx: feed.ctx, file: source.(*os.File)}
	}
	copied := feed.copy(reader)
	go func() {
		defer source.Close()
		select {
		case err := <-copied:
			feed.finish(0, err)
		case signal := <-feed.signals:
			// What was read so far is still shown. Ctrl-C also ends the writer of a
			// pipe, whose last words may be the ones that matter.
			if !in.regular {
				_ = awaitEnd(copied)
			}
			feed.finish(signalExitCode(signal), nil)
		}
	}()
	return feed, nil
}

func openInputFile(path string) (file *os.File, regular bool, err error) {
	if file, err = os.Open(path); err != nil {
		return nil, false, usageError("%v", err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = usageError("%s is a folder, not a file", path)
	case info.Size() > maxTextBytes:
		err = usageError("%s is larger than 1 GiB: pipe a part of it in, as with tail -c", path)
	default:
		return file, info.Mode().IsRegular(), nil
	}
	_ = file.Close()
	return nil, false, err
}

// growingFile reads as tail -F does: it waits at the end, and starts again if
// the file is truncated or another takes its name.
type growingFile struct {
	ctx  context.Context
	file *os.File
	read int64
}

func (g *growingFile) Read(data []byte) (int, error) {
	const poll = 100 * time.Millisecond
	for {
		// Looked at before the read, so that nothing written to the old file is missed.
		named, namedErr := os.Stat(g.file.Name())
		length, err := g.file.Read(data)
		if g.read += int64(length); !errors.Is(err, io.EOF) {
			return length, err
		}
		if open, err := g.file.Stat(); err == nil && namedErr == nil && (!os.SameFile(open, named) || open.Size() < g.read) {
			if file, err := os.Open(g.file.Name()); err == nil {
				_ = g.file.Close()
				g.file, g.read = file, 0
				continue
			}
		}
		select {
		case <-time.After(poll):
		case <-g.ctx.Done():
			return 0, io.EOF
		}
	}
}

func isTerminalStream(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
