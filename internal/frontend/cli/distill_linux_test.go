package cli_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
)

// BenchmarkDistillProcess measures the whole command, database included, and
// fails if a 100 MB input takes 3 times its size in memory.
func BenchmarkDistillProcess(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	logLine := func() string {
		return fmt.Sprintf("12:%02d:%02d \x1b[32mINFO\x1b[0m worker-%d fetched /api/items/%x in %d ms\n",
			random.IntN(60), random.IntN(60), random.IntN(9), random.Uint64(), random.IntN(900))
	}
	for _, c := range []struct {
		name      string
		megabytes int
		piece     func() string
		flags     string
	}{
		{"log", 10, logLine, ""},
		{"log", 100, logLine, ""},
		{"log-tokens", 100, logLine, "--tokens 2000 --plain"},
		{"short-lines", 100, func() string { return fmt.Sprintln(random.IntN(1000)) }, ""},
		{"one-line", 50, func() string { return strings.TrimSuffix(logLine(), "\n") }, "--tokens 2000"},
	} {
		b.Run(fmt.Sprintf("%s/%dMB", c.name, c.megabytes), func(b *testing.B) {
			size := c.megabytes * 1e6
			path := generateFile(b, size, c.piece)
			cli := enginetest.NewCLI(b)
			var peak, cpu float64
			for b.Loop() {
				cmd := cli.Command(append([]string{"distill", path}, strings.Fields(c.flags)...)...)
				require.NoError(b, cmd.Run())
				peak = max(peak, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024)
				cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			}
			b.ReportMetric(peak/1e6, "peak-MB")
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
			if c.megabytes == 100 {
				require.Less(b, peak, 3*float64(size))
			}
		})
	}
}

// generateFile keeps this process small, since a child's peak starts from its parent's.
func generateFile(b *testing.B, size int, piece func() string) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "input.log"))
	require.NoError(b, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for size > 0 {
		written, _ := out.WriteString(piece())
		require.Positive(b, written)
		size -= written
	}
	require.NoError(b, out.Flush())
	return file.Name()
}
