package split

import (
	"strconv"
	"strings"
)

// readCommit reads one entry of git log, with its diffs. Its subject is the
// parent of the rest, and its hash the parent of the subject.
func (p *parser) readCommit(l line) bool {
	if !isCommitLine(l.text) {
		return false
	}
	hash := p.add(l, Commits, Opener, None)
	for l = p.peek(); isCommitField(withoutGraph(l.text)); l = p.peek() {
		p.add(l, Commits, Detail, hash)
	}
	subject := hash
	for ; p.more() && !isCommitLine(l.text); l = p.peek() {
		switch text := withoutGraph(l.text); {
		case text == "" || text == "---":
			p.add(l, Commits, Blank, None)
		case p.readDiff(l, subject):
		case subject == hash && len(text) < len(l.text):
			subject = p.add(l, Commits, Heading, hash)
			for field := hash + 1; field < subject; field++ {
				if p.Pieces[field].Role == Detail {
					p.Pieces[field].Parent = subject
				}
			}
		case len(text) < len(l.text) || isPath(text[strings.LastIndexByte(text, '\t')+1:]) || text == "Notes:":
			p.add(l, Commits, Content, subject)
		default:
			return true
		}
	}
	return true
}

// withoutGraph drops indentation, and the lines that git log --graph draws.
func withoutGraph(text string) string {
	for {
		if text = SkipCodes(text); text == "" || strings.IndexByte(`*|/\ `, text[0]) < 0 {
			return text
		}
		text = text[1:]
	}
}

func isCommitLine(text string) bool {
	if text == "" || text[0] != 'c' && text[0] != '*' && text[0] != '|' {
		return false
	}
	hash, ok := strings.CutPrefix(withoutGraph(text), "commit ")
	return ok && startsWithHash(hash)
}

func startsWithHash(text string) bool {
	const shortest = 7
	at := 0
	for at < len(text) && (isDigit(text[at]) || text[at]-'a' < 6) {
		at++
	}
	return at >= shortest && (at == len(text) || text[at] <= ' ')
}

func isCommitField(text string) bool {
	return hasAnyPrefix(text, "Author:", "Date:", "Merge:", "AuthorDate:", "Commit:", "CommitDate:", "gpg:", "Reflog")
}

// readDiff reads the diff of one file, or hunks that name no file.
func (p *parser) readDiff(l line, commit int32) bool {
	if !hasAnyPrefix(l.text, "diff ", "--- ", "@@") {
		return false
	}
	file := commit
	if next := p.lineAt(l.next).text; l.text[0] == 'd' {
		if !isFileDetail(next) && !strings.HasPrefix(next, "--- ") && !strings.HasPrefix(l.text, "diff --git ") {
			return false
		}
		file = p.add(l, Diff, Heading, commit)
		for l = p.peek(); isFileDetail(l.text); l = p.peek() {
			role := Detail
			if hasAnyPrefix(l.text, "new ", "deleted ", "Binary ") {
				role = Content // Nothing else says so.
			}
			p.add(l, Diff, role, file)
		}
	}
	if second := p.lineAt(l.next); strings.HasPrefix(l.text, "--- ") && strings.HasPrefix(second.text, "+++ ") {
		before, after := p.add(l, Diff, Detail, file), p.add(second, Diff, Detail, file)
		if file == commit {
			if file = after; strings.HasPrefix(second.text, "+++ /dev/null") {
				file, before = before, after
			}
			p.Pieces[file].Role, p.Pieces[before].Parent = Heading, file
		}
	}
	found := file != commit
	for p.readHunk(file) {
		found = true
	}
	return found
}

func isFileDetail(text string) bool {
	return hasAnyPrefix(text, "index ", "new file ", "deleted file ", "old mode ", "new mode ", "mode ",
		"similarity ", "dissimilarity ", "rename ", "copy ", "Binary files ")
}

// readHunk reads lines for as long as they can belong to a hunk. Its header's
// counts only settle what is ambiguous, since people and models get them wrong.
func (p *parser) readHunk(file int32) bool {
	l := p.peek()
	columns, left, ok := hunkHeader(l.text)
	if !ok {
		return false
	}
	hunk := p.add(l, Diff, Opener, file)
	for p.more() {
		l = p.peek()
		marks := l.text[:min(columns, len(l.text))]
		switch {
		case strings.HasPrefix(l.text, `\ `):
			p.add(l, Diff, Detail, hunk)
			continue
		case strings.Trim(marks, "+- ") != "",
			left <= 0 && (strings.Trim(marks, " ") == "" || strings.HasPrefix(l.text, "--")),
			strings.HasPrefix(l.text, "--- ") && p.startsFile(l):
			return true
		}
		role := Content
		if strings.Trim(marks, " ") == "" {
			role = Context
			left--
		}
		left--
		p.add(l, Diff, role, hunk)
	}
	return true
}

func (p *parser) startsFile(l line) bool {
	second := p.lineAt(l.next)
	return strings.HasPrefix(second.text, "+++ ") && strings.HasPrefix(p.lineAt(second.next).text, "@@")
}

// hunkHeader reads "@@ -1,5 +1,6 @@". It returns how many columns of marks the
// hunk's lines have, and the sum of its sides' lengths.
func hunkHeader(text string) (columns, lines int, ok bool) {
	rest := strings.TrimLeft(text, "@")
	columns = len(text) - len(rest) - 1
	ranges, _, closed := strings.Cut(rest, " @@")
	if columns < 1 || !closed || !strings.HasPrefix(ranges, " -") {
		return 0, 0, false
	}
	for side := range strings.FieldsSeq(ranges) {
		length := 1
		if _, count, found := strings.Cut(side, ","); found {
			length, _ = strconv.Atoi(count) // What is no number counts as none.
		}
		lines += length
	}
	return columns, lines, true
}
