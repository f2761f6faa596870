// Command check tests the Go file on its standard input, and exits with 1 if it fails.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const tests = `package stats

import (
	"slices"
	"testing"
)

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{2: {3, 1, 2}, 2.5: {4, 1, 3, 2}, 0: nil} {
		given := slices.Clone(values)
		if got := Median(given); got != want {
			t.Errorf("Median(%v) = %v, want %v", values, got, want)
		}
		if !slices.Equal(given, values) {
			t.Errorf("Median(%v) changed its argument to %v", values, given)
		}
	}
}
`

func main() {
	if err := check(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check() error {
	code, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "fix-code")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	err = errors.Join(write("go.mod", "module stats\n\ngo 1.26\n"), write("stats.go", string(code)), write("stats_test.go", tests))
	if err != nil {
		return err
	}
	test := exec.Command("go", "test", "-timeout=30s", ".")
	test.Dir, test.Stdout, test.Stderr = dir, os.Stdout, os.Stderr
	return test.Run()
}
