package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/text/split"
)

// style rewrites a Travis log as another system might have printed it.
type style struct {
	name    string
	rewrite func(rows []row) []row
}

// row is a line of a log, without Travis's marks.
type row struct {
	text     string
	labelled bool
}

func styles() []style {
	return []style{
		{"no colour or marks", withoutColour},
		{"GitHub Actions", asGitHub},
		{"GitLab", asGitLab},
		{"Jenkins", asJenkins},
		{"the failing command alone", asLocal},
	}
}

// apply returns the rewritten log, or the log itself if no labelled line is left.
func (s style) apply(log buildLog) buildLog {
	var rows []row
	for n, text := range split.Split(log.text, lineUnit).Range(1, len(log.text)) {
		text, marked := withoutMarks(text)
		if _, labelled := slices.BinarySearch(log.Lines, n); !marked || split.Plain(text) != "" {
			rows = append(rows, row{text, labelled && strings.TrimSpace(split.Plain(text)) != ""})
		}
	}
	if !slices.ContainsFunc(rows, isLabelled) {
		return log
	}
	var text strings.Builder
	var lines []int
	for i, r := range s.rewrite(rows) {
		text.WriteString(r.text + "\n")
		if r.labelled {
			lines = append(lines, i+1)
		}
	}
	if len(lines) > 0 {
		log.text, log.Lines = text.String(), lines
	}
	return log
}

func isLabelled(r row) bool { return r.labelled }

func withoutMarks(text string) (_ string, marked bool) {
	text = strings.TrimRight(text, "\r")
	if !strings.Contains(text, "travis_") {
		return text, false
	}
	segments := slices.DeleteFunc(strings.Split(text, "\r"), func(segment string) bool {
		plain := split.Plain(segment)
		return plain == "" || strings.HasPrefix(plain, "travis_time:") || strings.HasPrefix(plain, "travis_fold:")
	})
	return strings.Join(segments, "\r"), true
}

func withoutColour(rows []row) []row {
	for i := range rows {
		rows[i].text = split.Plain(rows[i].text)
	}
	return rows
}

func isCommand(r row) bool { return strings.HasPrefix(split.Plain(r.text), "$ ") }

// isReport reports whether Travis itself is telling how a command or the build ended.
func isReport(r row) bool {
	text := split.Plain(r.text)
	return !r.labelled && (strings.HasPrefix(text, `The command "`) && strings.Contains(text, "exited with") ||
		strings.HasPrefix(text, "Done. Your build") || strings.HasPrefix(text, "Your build has been stopped"))
}

// untilFailure ends the log with the labelled command, as most systems stop there.
func untilFailure(rows []row) []row {
	end := len(rows)
	for i, r := range slices.Backward(rows) {
		if r.labelled {
			break
		}
		if isReport(r) {
			end = i
		}
	}
	return slices.DeleteFunc(rows[:end], isReport)
}

func withTrailer(rows []row, trailer ...string) []row {
	for _, text := range trailer {
		rows = append(rows, row{text: text})
	}
	return rows
}

func stamped(rows []row, format string) []row {
	for i := range rows {
		rows[i].text = fmt.Sprintf(format, i/600%60, i/10%60, i*7919%1000) + rows[i].text
	}
	return rows
}

func asGitHub(rows []row) []row {
	var out []row
	for _, r := range untilFailure(rows) {
		if !isCommand(r) {
			out = append(out, r)
			continue
		}
		command := split.Plain(r.text)[2:]
		out = withTrailer(append(out, row{"##[group]Run " + command, r.labelled}),
			"\x1b[36;1m"+command+"\x1b[0m", "shell: /usr/bin/bash -e {0}", "##[endgroup]")
	}
	return stamped(withTrailer(out, "##[error]Process completed with exit code 1.", "Post job cleanup.",
		"[command]/usr/bin/git version", "git version 2.43.0", "Temporarily overriding HOME before making global git config changes",
		"[command]/usr/bin/git config --local --name-only --get-regexp core\\.sshCommand",
		"[command]/usr/bin/git config --local --unset-all http.extraheader", "Cleaning up orphan processes",
	), "2024-05-06T07:%02d:%02d.%03d4567Z ")
}

func asGitLab(rows []row) []row {
	return withTrailer(untilFailure(rows), "section_end:1715000000:step_script\r\x1b[0K",
		"section_start:1715000000:cleanup_file_variables\r\x1b[0K\x1b[36;1mCleaning up project directory and file based variables\x1b[0;m",
		"section_end:1715000001:cleanup_file_variables\r\x1b[0K", "\x1b[31;1mERROR: Job failed: exit code 1", "\x1b[0;m")
}

func asJenkins(rows []row) []row {
	rows = withoutColour(untilFailure(rows))
	for i, r := range rows {
		if isCommand(r) {
			rows[i].text = "+" + r.text[1:]
		}
	}
	return stamped(withTrailer(rows, "[Pipeline] }", "[Pipeline] // stage", "[Pipeline] End of Pipeline",
		"ERROR: script returned exit code 1", "Finished: FAILURE"), "[2024-05-06T07:%02d:%02d.%03dZ] ")
}

func asLocal(rows []row) []row {
	rows = withoutColour(untilFailure(rows))
	start := 0
	for i, r := range rows[:slices.IndexFunc(rows, isLabelled)] {
		if isCommand(r) {
			start = i + 1
		}
	}
	return rows[start:]
}
