// Command compat fails if the Go API or the command line has lost something that
// the last release had. As in Go's own api directory, each feature is one line of
// text, and every released line must still be there. Run it at the top of the checkout.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	baseline := flag.String("baseline", "compat/released", "the `folder` with the release's features")
	write := flag.Bool("write", false, "make this checkout the baseline")
	flag.Parse()

	broken := false
	for _, part := range []struct {
		file string
		list func() ([]string, error)
	}{{"go.txt", goFeatures}, {"cli.txt", commandFeatures}} {
		features, err := part.list()
		if err != nil {
			log.Fatal(err)
		}
		slices.Sort(features)
		path := filepath.Join(*baseline, part.file)
		if *write {
			if err := os.WriteFile(path, []byte(strings.Join(slices.Compact(features), "\n")+"\n"), 0o644); err != nil {
				log.Fatal(err)
			}
		}
		released, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		for i, line := range strings.Split(strings.TrimSpace(string(released)), "\n") {
			if _, found := slices.BinarySearch(features, strings.TrimSpace(line)); !found {
				log.Printf("%s:%d: released, but now changed or gone: %s", path, i+1, line)
				broken = true
			}
		}
	}
	if broken {
		os.Exit(1)
	}
}

func output(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(out), nil
}
