package split

import "strings"

// File returns the file that a piece of a Search matched in, or the path that
// a piece of a Listing gives. It is empty where a parent gives it instead.
func (o *Outline) File(i int) string {
	text := Plain(o.Text(i))
	if o.Pieces[i].Format == Search {
		file, _ := cutMatch(text)
		return file
	}
	if isPath(text) {
		return text
	}
	return ""
}

// isPath reports whether text looks like a file's path and nothing else.
func isPath(text string) bool {
	const longest = 400
	if text == "" || len(text) > longest || text[0] == ' ' {
		return false
	}
	marked, spaces := false, 0
	for at := range len(text) {
		switch c := text[at]; c {
		case '/', '\\':
			marked = true
		case '.':
			marked = marked || at+1 < len(text) && isLetter(text[at+1])
		case ' ':
			if spaces++; !marked || spaces > 3 || !strings.Contains(text[:at], "/") || text[at-1] == '/' {
				return false
			}
		case ':':
			if at != 1 { // A drive's letter.
				return false
			}
		case '\t', '"', '=', ';', ',', '<', '>', '|', '{', '*', '(', '`', escape:
			return false
		}
	}
	return marked
}

// cutMatch reads "file:12:text", "file:text" or, around a match, "file-12-text".
func cutMatch(text string) (file string, role Role) {
	const longest = 400
	text = text[:min(len(text), longest)]
	colon := strings.IndexByte(text[min(2, len(text)):], ':') + 2
	if colon > 1 && (strings.HasPrefix(text[colon:], "::") || isTime(text[colon-2:])) {
		return "", Content // A test's name, or a timestamp.
	}
	if colon > 1 {
		digits := countDigits(text[colon+1:])
		if file = text[:colon]; digits > 0 && strings.HasPrefix(text[colon+1+digits:], ":") && isFileName(file) {
			return file, Content
		}
	}
	for at := 1; at < len(text) && text[at] != ' ' && (at != colon || colon < 2); at++ {
		if text[at] != '-' {
			continue
		}
		if digits := countDigits(text[at+1:]); digits > 0 && strings.HasPrefix(text[at+1+digits:], "-") && hasExtension(text[:at]) {
			return text[:at], Context
		}
	}
	if colon > 1 && isPath(file) && !strings.Contains(file, " ") && (hasExtension(file) || strings.Contains(file, "/")) {
		return file, Content
	}
	return "", Content
}

// isTime reports whether text starts as "07:02:21" does.
func isTime(text string) bool {
	return len(text) >= len("07:02:21") && countDigits(text) == 2 && countDigits(text[3:]) == 2 && text[5] == ':' && countDigits(text[6:]) == 2
}

// isFileName also allows a name such as "Makefile".
func isFileName(text string) bool {
	return isPath(text+"/") && (!isDigit(text[0]) || hasExtension(text))
}

func hasExtension(path string) bool {
	const longest = 6
	dot := strings.LastIndexByte(path, '.')
	return dot >= 0 && dot+1 < len(path) && len(path)-dot <= longest+1 && isLetter(path[dot+1]) && isPath(path)
}

// plainStart returns the start of a line without the colour codes in its first word.
func (p *parser) plainStart(l line) string {
	const enough = 600
	text := l.text[:min(len(l.text), enough)]
	if code := strings.IndexByte(text, escape); code < 0 || strings.Contains(text[:code], " ") {
		return text // A path or a hash comes before any space.
	}
	return p.terminal.Show(text, enough)
}

// readSearch reads a run of matches, or one file's under its name.
func (p *parser) readSearch(l line) bool {
	if l.text[0] == ' ' || l.text[0] == '\t' {
		return false
	}
	text := p.plainStart(l)
	if isPath(text) {
		return p.readMatchesUnder(l)
	}
	if file, _ := cutMatch(text); file == "" {
		return false
	}
	for ; p.more(); l = p.peek() {
		text = p.plainStart(l)
		file, role := cutMatch(text)
		if text == "--" {
			role = Detail
		} else if file == "" {
			break
		}
		p.add(l, Search, role, None)
	}
	return true
}

func (p *parser) readMatchesUnder(name line) bool {
	roleOf := func(l line) (Role, bool) {
		text := p.plainStart(l)
		switch digits := countDigits(text); {
		case text == "--":
			return Detail, true
		case digits == 0 || digits == len(text):
			return Content, false
		case text[digits] == '-':
			return Context, true
		default:
			return Content, text[digits] == ':'
		}
	}
	if role, ok := roleOf(p.lineAt(name.next)); !ok || role == Detail {
		return false
	}
	file := p.add(name, Search, Opener, None)
	for {
		l := p.peek()
		role, ok := roleOf(l)
		if !ok {
			return true
		}
		p.add(l, Search, role, file)
	}
}

// readListing reads a directory of ls -R, or a run of paths, of ls -l's rows or of one-line commits.
func (p *parser) readListing(l line) bool {
	const leastRun = 4
	if p.startsDirectory(l) {
		directory := p.add(l, Listing, Opener, None)
		for l = p.peek(); l.text != "" && !strings.Contains(l.text, ": "); l = p.peek() { // No entry is a message.
			p.add(l, Listing, entryRole(l.text), directory)
		}
		return true
	}
	format, ok := p.entryFormat(l)
	for next, n := l, 1; ok && n < leastRun; n++ {
		next = p.lineAt(next.next)
		other, isEntry := p.entryFormat(next)
		ok = isEntry && other == format
	}
	for same := ok; same; {
		role := Heading
		if format == Listing {
			role = entryRole(l.text)
		}
		p.add(l, format, role, None)
		l = p.peek()
		other, isEntry := p.entryFormat(l)
		same = isEntry && other == format
	}
	return ok
}

func (p *parser) entryFormat(l line) (Format, bool) {
	if l.text == "" || l.text[0] == ' ' {
		return Lines, false
	}
	text := p.plainStart(l)
	if hash := withoutGraph(text); startsWithHash(hash) && strings.Contains(hash, " ") && hash[countDigits(hash)] != ' ' {
		return Commits, true
	}
	return Listing, isPath(text) || hasFileMode(text)
}

func hasFileMode(text string) bool {
	const length = len("drwxr-xr-x")
	return len(text) > length && strings.IndexByte("-dlcbps", text[0]) >= 0 && text[1] == 'r' && strings.Trim(text[1:length], "-rwxsStT") == ""
}

func entryRole(text string) Role {
	if strings.HasPrefix(text, "total ") || strings.HasSuffix(text, " .") || strings.HasSuffix(text, " ..") {
		return Detail
	}
	return Content
}

// startsDirectory reports whether a line is such as "./docs:", after a blank line, over entries that aren't indented.
func (p *parser) startsDirectory(l line) bool {
	name, ok := strings.CutSuffix(l.text, ":")
	if last := len(p.Pieces) - 1; !ok || last >= 0 && p.Pieces[last].Role != Blank {
		return false
	}
	next := p.lineAt(l.next)
	if strings.HasPrefix(next.text, " ") || strings.HasPrefix(next.text, "\t") {
		return false
	}
	if name == "." || strings.Contains(name, "/") {
		return name == "." || isPath(name)
	}
	// The first directory may be a bare word, which the second then starts with.
	return len(p.Pieces) == 0 && (strings.Contains(p.Source, "\n\n"+name+"/") || strings.Contains(p.Source, "\n\r\n"+name+"/"))
}
