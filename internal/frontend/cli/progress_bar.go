package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// A log gets a line of progress this often. A terminal has one line, redrawn.
const logProgressEvery = 5 * time.Second

type progressBar struct {
	out io.Writer
	// columns is zero unless out is a terminal.
	columns int
	printed time.Time
}

func newProgressBar(out io.Writer) *progressBar {
	b := &progressBar{out: out, printed: time.Now()}
	if file, ok := out.(*os.File); ok {
		b.columns, _, _ = term.GetSize(int(file.Fd()))
	}
	return b
}

func (b *progressBar) due() bool { return b.columns > 0 || time.Since(b.printed) >= logProgressEvery }

func (b *progressBar) draw(done, total int, line string) {
	const cells = 20
	full := cells * done / max(total, 1)
	if bar := "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "] "; b.columns == 0 || len(bar+line) < b.columns {
		line = bar + line
	}
	b.printed = time.Now()
	if b.columns == 0 {
		fmt.Fprintln(b.out, line)
		return
	}
	// A line that wrapped couldn't be redrawn.
	fmt.Fprintf(b.out, "\r%-*.*s", b.columns-1, b.columns-1, line)
}

func (b *progressBar) end() {
	if b.columns > 0 {
		fmt.Fprintln(b.out)
	}
}
