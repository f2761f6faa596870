package distill_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// repeat writes a template count times, with each "#" as the number, from 1.
func repeat(count int, template string) string {
	var text strings.Builder
	for n := 1; n <= count; n++ {
		text.WriteString(strings.ReplaceAll(template, "#", strconv.Itoa(n)))
	}
	return text.String()
}

// within returns the view of a text in a number of lines, with the command line's cap on tokens.
func within(t *testing.T, lines int32, source, question string) string {
	t.Helper()
	return offline(t, source, &pb.DistillRequest{MaxLines: lines, MaxTokens: 100 * max(lines, 10), Question: question}).GetView()
}

const fileDiff = "diff --git a/f#.go b/f#.go\nindex 1234567..89abcde 100644\n--- a/f#.go\n+++ b/f#.go\n@@ -1,7 +1,7 @@\n" +
	" // A comment that stays.\n // Another that stays.\n // A third that stays.\n-old(#)\n+new(#)\n" +
	" // A comment below it.\n // Another below it.\n // A third below it.\n"

func TestADiffKeepsItsFilesThenItsChanges(t *testing.T) {
	for name, source := range map[string]string{
		"plain":  repeat(8, fileDiff),
		"CRLF":   strings.ReplaceAll(repeat(8, fileDiff), "\n", "\r\n"),
		"colour": regexp.MustCompile(`(?m)^.+$`).ReplaceAllString(repeat(8, fileDiff), "\x1b[1m$0\x1b[m"),
	} {
		view := within(t, 40, source, "")
		for n := 1; n <= 8; n++ {
			assert.Regexp(t, fmt.Sprintf(`(?s)b/f%d.go.*@@ -1,7.*-old\(%[1]d\).*\+new\(%[1]d\)`, n), view, name)
		}
	}
	view := within(t, 25, repeat(24, fileDiff), "")
	assert.Equal(t, 24, strings.Count(view, "diff --git"))
	assert.Contains(t, view, "[… lines 2-13: +1 -1]")
	assert.Contains(t, within(t, 10, repeat(24, fileDiff), ""), "14 more files, +15 -15]")
}

const commit = "commit 0123456789abcdef#\nAuthor: A Person <a@example.com>\nDate:   Mon Jan 5 10:00:00 2026\n\n    Subject #\n\n"

func TestHashesKeepTheirSubjectsAndNoMarkerHidesABlankLine(t *testing.T) {
	want := "commit 0123456789abcdef1\n[… lines 2-4]\n    Subject 1\n\ncommit 0123456789abcdef2\n[… lines 8-10]\n    Subject 2\n[… lines 12-480: 78 more commits]"
	assert.Equal(t, want, within(t, 4, repeat(80, commit), ""))
}

func TestADirectoryIsShownOnlyWithAnEntry(t *testing.T) {
	view := within(t, 5, repeat(30, "./folder#:\nfirst-file-of-#.txt\nsecond-file-of-#.txt\n\n"), "")
	assert.Regexp(t, `^\./folder1:\nfirst-file-of-1.txt\n(?s:.*)\./folder2:\nfirst-file-of-2.txt\n\[… lines 7-120: 28 more folders\]$`, view)
}

func TestEachFileOfASearchIsShownOrCounted(t *testing.T) {
	source := repeat(91, strings.Repeat("pkg/file#.go:12:\treturn err\n", 5))
	for _, lines := range []int32{120, 40} {
		view, files := within(t, lines, source, ""), map[string]bool{}
		for _, file := range regexp.MustCompile(`file\d+`).FindAllString(view, -1) {
			files[file] = true
		}
		assert.Len(t, files, min(91, int(lines)))
		assert.Equal(t, lines == 40, strings.Contains(view, ": 51 more files]"))
	}
}

func pods(indent string) string {
	items := make([]any, 400)
	for i := range items {
		phase := "Running"
		if i == 212 {
			phase = "CrashLoopBackOff"
		}
		items[i] = map[string]any{
			"kind": "Pod", "metadata": map[string]any{"labels": map[string]any{"app": "web"}, "name": fmt.Sprint("web-", i)},
			"spec": map[string]any{"assignee": map[string]any{"node": fmt.Sprint("node-", i%7)}}, "status": map[string]any{"phase": phase},
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(map[string]any{"items": items})
	return text.String()
}

func TestAJSONValueComesWithItsPathAndName(t *testing.T) {
	quoted, err := json.Marshal(map[string]string{"text": pods("")})
	require.NoError(t, err)
	for name, source := range map[string]string{
		"indented": pods("  "), "one line": pods(""), "after prose": "The server said: " + pods(""), "in a string": string(quoted),
		"cut": pods("  ")[:90_000], "numbered": numbered(pods("  ")),
	} {
		for _, question := range []string{"which pod is failing", ""} {
			view := within(t, 40, source, question)
			assert.Regexp(t, `(?s)items.*"web-212\\?".*status.*CrashLoopBackOff`, view, name)
			assert.NotRegexp(t, `(?s)"web-212\\?".*"name.*CrashLoopBackOff`, view, name)
			assert.NotRegexp(t, `"assignee": \{\n\[…`, view, name)
			assert.Less(t, len(view), 5000, name)
		}
	}
	assert.Contains(t, within(t, 5, pods(""), ""), "[… part of line 1, to .items[212]]\n{")
	assert.Regexp(t, `(?s)"web-33".*"node-5"`, within(t, 12, pods("  "), "Which node has web-33?"))
}

func TestARecordIsFoundByTheKeyThatItIsUnder(t *testing.T) {
	entry := func(name, needs string) string {
		return fmt.Sprintf("\"modules/%s\": {\n\"needs\": {\n%q: \"*\"\n},\n\"license\": \"MIT\"\n},\n", name, needs)
	}
	source := "{\n" + repeat(60, entry("a#", "other")) + repeat(5, entry("b#", "zod")) + entry("zod", "other") + "\"last\": {}\n}\n"
	assert.Regexp(t, `(?s)"modules/zod".*"MIT"`, within(t, 8, source, "What about zod?"))
}

func TestARareValueComesBeforeTheRareKeysOfAMap(t *testing.T) {
	const row = `{"name": "p#", "state": "ready", "labels": {"key-a#": "x", "key-b#": "y"}}` + "\n"
	odd := func(state string) string { return strings.NewReplacer("ready", state, "#", state).Replace(row) }
	source := repeat(150, row) + odd("idle") + odd("paused") + odd("moved") + odd("held")
	assert.Regexp(t, `(?s)idle.*paused.*moved.*held`, within(t, 6, source, ""))
}

func numbered(source string) string {
	var text strings.Builder
	for n, line := range strings.Split(source, "\n") {
		fmt.Fprintf(&text, "%6d→%s\n", n+1, line)
	}
	return text.String()
}

func TestATableKeepsItsHeaderAndItsOutlier(t *testing.T) {
	csv := "Id,City,Reading\n" + repeat(300, "#,Oslo,1#\n") + "301,Oslo,-99999\n" + repeat(300, "1#,Oslo,2#\n")
	for name, source := range map[string]string{
		"CSV": csv, "TSV": strings.ReplaceAll(csv, ",", "\t"), "aligned": strings.ReplaceAll(csv, ",", "      "),
		"a comma at each line's end": strings.ReplaceAll(csv, "\n", ",\n"),
		"Markdown":                   strings.Replace(strings.ReplaceAll(csv, ",", " | "), "\n", "\n---|---|---\n", 1),
	} {
		assert.Regexp(t, `(?s)^Id.*-99999`, within(t, 2, source, ""), name)
	}
}

func TestSourceShowsItsOutlineThenWhatIsAsked(t *testing.T) {
	source := repeat(8, "func Step#() {\n\tprepare(theFirstThing)\n\tif ready {\n\t\tlaunch(rocket#)\n\t}\n\tcleanUp(theLastThing)\n}\n\n")
	for _, text := range []string{source, numbered(source)} {
		view := within(t, 12, text, "Where is rocket5 used?")
		assert.Equal(t, 8, strings.Count(view, "func Step"))
		assert.Regexp(t, `(?s)Step5.*if ready.*launch\(rocket5\).*Step6`, view)
	}
}

func TestOverwrittenFramesGoFirst(t *testing.T) {
	bar := repeat(900, "\r#/2000 [=====>    ]") + "\rerror: the mirror is down" + repeat(1100, "\r#/2000 [=====>    ]") + "\rdownloaded\n"
	shown := "[… part of line 2: 900 overwritten frames]\nerror: the mirror is down\n[… part of line 2: 1100 overwritten frames]\ndownloaded\n"
	assert.Equal(t, "start\n"+shown+"end", within(t, 40, "start\n"+bar+"end\n", ""))
	assert.Contains(t, within(t, 20, buildLog(300, 0)+bar+buildLog(300, 200), ""), "\nerror: the mirror is down\n")
	failures := "error: no such file\nerror: bad type\nerror: too few arguments\n"
	assert.NotContains(t, within(t, 10, buildLog(300, 0)+bar+buildLog(300, 200)+failures, ""), "mirror", "errors that stayed on the screen come first")
	var notices string
	for _, word := range strings.Fields("a b c d e f") {
		notices += "\rtimeout of " + word + " set"
	}
	assert.Contains(t, within(t, 40, notices+bar, ""), "\nerror: the mirror is down\n", "an error comes before what only sounds like one")
}

func TestLinesThatEndInCRAloneAreWarnedOf(t *testing.T) {
	rows, req := repeat(2000, "#,Oslo\r"), &pb.DistillRequest{MaxTokens: 1000}
	assert.Contains(t, fmt.Sprint(offline(t, rows, req).GetWarnings()), "if they end lines")
	assert.Empty(t, offline(t, rows+"\n", req).GetWarnings())
}

func TestAViewIsNeverLongerThanItsText(t *testing.T) {
	source := repeat(125, "#\n")
	res := offline(t, source, &pb.DistillRequest{})
	assert.Equal(t, source, res.GetView())
	assert.EqualValues(t, 125, res.GetKeptCount())
	assert.EqualValues(t, 120, offline(t, source, &pb.DistillRequest{Flat: true}).GetKeptCount())
}

func TestALogKeepsItsFailureAroundADiffOrJSON(t *testing.T) {
	for _, printed := range []string{repeat(3, fileDiff), repeat(200, fileDiff), pods("  "), pods("")} {
		assert.Contains(t, within(t, 40, buildLog(30, 0)+printed+buildLog(30, 20), ""), failure)
	}
}

func TestALogWithNoColourIsNotTakenForAnotherFormat(t *testing.T) {
	const cause = "Undefined symbol: _checkout_total"
	for name, c := range map[string]struct{ line, end string }{
		"timestamps in brackets": {"[2024-05-06T07:02:21.709Z] Compiling unit #\n", ""},
		"a tree with timestamps": {"[2024-05-06T07:02:21.709Z] ├── package#@1.0.0\n", ""},
		"a few headings":         {"Fetching the part numbered #\n", "Notes\n-----\nNone.\n"},
		"asides":                 {"  Device # is ready (0.# s)\n", ""},
		"tests' names":           {"tests/test_cart.py::test_# skipped\n", ""},
		"a tree":                 {"│ ├── package#@1.0.0\n", "The job exited with 1.\n"},
		"lines like code":        {"  [font#]; [size = #];\n", "The check failed\n"},
	} {
		source := repeat(300, c.line) + cause + "\n" + repeat(30, c.line) + c.end
		assert.Equal(t, split.Lines, split.Parse(source).Format, name)
		assert.Contains(t, within(t, 20, source, ""), cause, name)
	}
}

func TestDeepNestingGivesAView(t *testing.T) {
	const depth = 20_000
	view := within(t, 40, strings.Repeat(`{"a":`, depth)+"1"+strings.Repeat("}", depth), "")
	assert.True(t, strings.HasPrefix(view, `{"a":{"a":`))
	view = within(t, 40, "{\n"+strings.Repeat("\"a\": {\n", depth)+"\"b\": 1\n"+strings.Repeat("}\n", depth+1), "")
	assert.True(t, strings.HasPrefix(view, "{\n\"a\": {\n"))
}

func TestAmongVeryManyTinyLinesWhatStandsOutIsFound(t *testing.T) {
	tiny := repeat(150_000, "#\n")
	view := within(t, 40, tiny+"error: no space\n"+tiny[:500_000]+"\nonce\n"+tiny, "What is near 123456?")
	for _, want := range []string{"\nerror: no space\n", "\nonce\n", "\n123456\n"} {
		assert.Contains(t, view, want)
	}
}
