package strategies

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the prompts in testdata")

var sectionHeading = regexp.MustCompile(`(?m)^-- (.+) --\n`)

// TestGoldenPrompts plays each file in testdata. A "spec" section starts a run;
// "output" and "feedback" add to it; "prompt" and "feedback prompt" hold what
// is shown at that point, and are what -update rewrites.
func TestGoldenPrompts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			got := playGolden(t, string(data))
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
				return
			}
			require.Equal(t, string(data), got, "if the change is meant, run go test ./strategies -run Golden -update")
		})
	}
}

func playGolden(t *testing.T, file string) string {
	bodies := sectionHeading.Split(file, -1)
	played := bodies[0]
	var d *driver
	var texts []string
	var last Fitted
	nextStep := func() {
		if len(texts) > 0 {
			d.finish(texts...)
			texts, last = nil, d.fit()
		}
	}
	for i, heading := range sectionHeading.FindAllStringSubmatch(file, -1) {
		body := strings.TrimSuffix(bodies[i+1], "\n")
		switch heading[1] {
		case "spec":
			d, texts = newDriver(t, parseSpec(t, "%s", body)), nil
			last = d.fit()
		case "output":
			nextStep()
			texts = []string{body}
		case "feedback":
			texts = append(texts, body)
		case "prompt":
			nextStep()
			body = showFitted(last)
		case "feedback prompt":
			fitted, err := d.tryFit(Ask{Role: feedback, Output: texts[0], Answer: texts[0]})
			require.NoError(t, err)
			body = showFitted(fitted)
		default:
			t.Fatalf("unknown section %q", heading[1])
		}
		played += heading[0] + body + "\n"
	}
	return played
}

func showFitted(fitted Fitted) string {
	shown := fmt.Sprintf("step %d, %d tokens", fitted.Prompt.GetStep(), fitted.Prompt.GetTokenCount())
	for _, warning := range fitted.Warnings {
		shown += "\nwarning: " + warning
	}
	for _, m := range fitted.Prompt.GetMessages() {
		shown += "\n" + m.GetRole() + ":\n  | " + strings.ReplaceAll(m.GetContent(), "\n", "\n  | ")
	}
	return shown
}
