package split

import "strings"

// nestLines gives parents to the lines that no reader took, if together they
// are code, indented data, a tree or a document.
func (p *parser) nestLines() {
	format := p.guessFormat()
	if format == Lines {
		p.nestLists()
		return
	}
	for i := range p.Pieces {
		// Code has runs of lines that pass for paths and tables.
		if piece := &p.Pieces[i]; p.isLoose(i) || format == Code && piece.Container == None && (piece.Format == Search || piece.Format == Listing) {
			piece.Format = format
		}
	}
	if format == Document {
		p.nestSections()
		p.nestLists()
	} else {
		p.nestByIndent(format)
	}
}

// isLoose reports whether piece i is a line that no reader took.
func (p *parser) isLoose(i int) bool {
	piece := &p.Pieces[i]
	return piece.Format == Lines && piece.Container == None && (piece.Role == Content || piece.Role == Blank)
}

// lineCounts says how many lines of a sample look like each thing.
type lineCounts struct{ all, log, code, definitions, keys, items, branches, headings, indented int }

func (p *parser) guessFormat() Format {
	const sample = 400
	var n lineCounts
	// The sample is runs of lines from all over the text, and its end, where a log has its verdict.
	const run = 20
	step := max(1, len(p.Pieces)/sample)
	for i := range p.Pieces {
		if (i/run%step == 0 || i >= len(p.Pieces)-run) && p.Pieces[i].Role == Content && p.isLoose(i) {
			n.add(p.Text(i))
		}
	}
	switch {
	case n.all < 3:
		return Lines
	case 2*n.branches > n.all && 20*n.log < n.all && !p.endsInVerdict():
		return Listing
	case strings.HasPrefix(p.Text(0), "#!"):
		return Code
	case p.startsAsDocument():
		return Document
	case !p.numbered && (150*n.log > n.all || p.endsInVerdict()):
		return Lines
	case n.indented > 0 && n.definitions == 0 && 4*n.keys > n.all && (10*(n.keys+n.items) > 7*n.all || 10*n.indented > 7*n.all && 4*n.code < n.all):
		return Indented
	case 40*n.headings > n.all && 4*n.code < n.all && 50*n.definitions < n.all:
		return Document
	case n.indented > 0 && (3*n.code > n.all || 25*n.definitions > n.all || p.numbered && n.definitions > 0):
		return Code
	}
	return Lines
}

// startsAsDocument recognises Markdown, however much code or output it quotes.
func (p *parser) startsAsDocument() bool {
	const top = 12
	for i := range min(len(p.Pieces)-1, top) {
		if headingLevel(p.Text(i)) > 0 && p.Pieces[i+1].Role == Blank && (i == 0 || p.Pieces[i-1].Role == Blank) {
			return strings.Contains(p.Source, "## ") && (strings.Contains(p.Source, "```") || strings.Contains(p.Source, " **"))
		}
	}
	return false
}

// endsInVerdict recognises a log by how it ends, however much it prints that looks like something else.
func (p *parser) endsInVerdict() bool {
	const last, longest = 20, 120
	for i := max(len(p.Pieces)-last, 0); i < len(p.Pieces); i++ {
		text := p.Text(i)
		if key, _ := cutKey(text); !p.isLoose(i) || key != "" || text == "" || len(text) > longest || !isLetter(text[0]) || isCode(trimSpace(text)) {
			continue
		}
		for _, words := range [...]string{"exited with", "exit code", "exit status", " failed"} {
			if strings.Contains(strings.ToLower(text), words) {
				return true
			}
		}
	}
	return false
}

func (n *lineCounts) add(raw string) {
	text := strings.TrimSpace(raw)
	if text == "" {
		return
	}
	n.all++
	count := func(counter *int, is bool) {
		if is {
			*counter++
		}
	}
	key, _ := cutKey(strings.TrimPrefix(text, "- "))
	count(&n.log, isLogLine(raw, text))
	count(&n.indented, isSpace(raw[0]))
	count(&n.branches, strings.Contains(text, "── ") || strings.Contains(text, "-- ") && hasAnyPrefix(text, "|", "`"))
	count(&n.headings, headingLevel(raw) > 0 || isUnderline(raw))
	count(&n.keys, key != "")
	count(&n.items, key == "" && (strings.Trim(text, "{}[],") == "" || hasAnyPrefix(text, "- ", `"`, "#")))
	count(&n.definitions, isDefinition(text))
	count(&n.code, isCode(text))
}

func isCode(text string) bool {
	return strings.IndexByte("{};(),[>", text[len(text)-1]) >= 0 && !isLongSentence(text) && !endsInAside(text) || text == "end" ||
		hasAnyPrefix(text, "//", "/*", "return ", "import ", "self.", "if ", `"""`, "#include") || strings.Contains(text, " = ")
}

// endsInAside tells "passed (0.2 s)" from a call.
func endsInAside(text string) bool {
	open := strings.LastIndexByte(text, '(')
	return text[len(text)-1] == ')' && open > 0 && text[open-1] == ' '
}

func isLongSentence(text string) bool { return strings.Count(text, " ") > 9 }

// isLogLine reports whether a line is one that programs print, and source files seldom hold.
func isLogLine(raw, text string) bool {
	if strings.IndexByte(raw, escape) >= 0 || hasAnyPrefix(raw, "FAIL", "PASS", "ok  ", "--- FAIL", "=== RUN", "E   ", "Traceback (",
		"panic: ", "goroutine ", "npm ", "[INFO", "[WARN", "[ERROR", "ERROR:", "ERROR ", "error: ", "error[", "warning: ", "Error: ", "make: ", "Exit code") ||
		hasAnyPrefix(text, "× ", "✖ ", "✗ ", "✓ ", "● ", "^^") {
		return true
	}
	stamp := strings.TrimPrefix(raw, "[")
	return strings.HasPrefix(text, "at ") && strings.HasSuffix(text, ")") && strings.Contains(text, ":") ||
		len(stamp) > 16 && countDigits(stamp) == 4 && stamp[13] == ':' || strings.Contains(raw, ": error") && !isSpace(raw[0])
}

// definitionWord returns the keyword with which a line defines something, or "".
func definitionWord(text string) string {
	for {
		word, rest, _ := strings.Cut(text, " ")
		switch word {
		case "func", "def", "fn", "function", "fun", "sub", "defp", "class", "struct", "enum", "interface", "trait", "impl",
			"type", "module", "defmodule", "namespace", "mod", "object", "record", "protocol", "extension":
			if rest == "" || !isLetter(rest[0]) && rest[0] != '(' && rest[0] != '_' {
				return ""
			}
			return word
		case "export", "default", "pub", "pub(crate)", "public", "private", "protected", "internal", "static", "async", "abstract",
			"final", "sealed", "data", "override", "unsafe", "typedef", "local", "declare", "partial":
			text = rest
		default:
			if strings.HasPrefix(word, "impl<") {
				return "impl"
			}
			return ""
		}
	}
}

// isDefinition leaves out prose that happens to start with a keyword.
func isDefinition(text string) bool {
	return definitionWord(text) != "" && (strings.ContainsAny(text, "({") || strings.Count(text, " ") < 4) && !strings.HasSuffix(text, ".")
}

// indentOf returns a line's depth and what follows it. A tree's branches count as indentation.
func indentOf(text string, format Format) (int, string) {
	const tabWidth = 8
	depth := 0
	for at, r := range text {
		switch {
		case r == '\t':
			depth += tabWidth
		case r == ' ', format == Listing && strings.ContainsRune("│├└─┬|`-+\u00a0", r):
			depth++
		case format == Indented && strings.HasPrefix(text[at:], "- "):
			return depth + 1, text[at:] // A list may be as deep as its key.
		default:
			return depth, text[at:]
		}
	}
	return depth, ""
}

// block is a line that others may be indented under.
type block struct {
	piece  int32
	indent int
}

func (p *parser) nestByIndent(format Format) {
	var open []block
	lastNumber := 0
	quote := "" // What ends the string of several lines that is open.
	for i := range p.Pieces {
		piece := &p.Pieces[i]
		if piece.Body > piece.Start || p.Text(i) == "--" {
			// Where lines were left out, as grep leaves them, what is open is unknown.
			number, _ := lineNumber(p.Source[piece.Start:piece.Body])
			if number != lastNumber+1 {
				open, quote = open[:0], ""
			}
			lastNumber = number
		}
		if piece.Role == Blank || i > 0 && p.Source[piece.Start-1] != '\n' {
			continue
		}
		quoted := quote != ""
		if format == Code {
			quote = openQuote(strings.TrimSpace(p.lineAt(int(piece.Start)).text), quote)
		}
		if piece.Container != None {
			continue
		}
		indent, text := indentOf(p.Text(i), format)
		role := Content
		switch {
		case text == "" || hasAnyPrefix(text, "}", ")", "]", "</") || text == "end" || format == Code && text == "{":
			role = Detail
		case quoted || format != Listing && hasAnyPrefix(text, "//", "/*", "* ", "*/", "#", "-- ", `"""`) || text == "*":
			role = Context
		}
		// A comment or a label at the margin doesn't end a block, nor does the ") {" that ends a long signature.
		inside := quoted || format == Code && indent == 0 && (role == Context || isLabel(text))
		depth := len(open)
		for depth > 0 && (open[depth-1].indent > indent || open[depth-1].indent == indent && role != Detail) && !quoted {
			depth--
		}
		if depth > 0 {
			p.nestIn(int32(i), open[depth-1].piece, format, role != Detail)
		}
		if piece.Format == format {
			if piece.Role = role; format == Code && role == Content && isDefinition(text) {
				piece.Role = Heading
			}
		}
		if !inside && role != Context {
			if open = open[:depth]; role == Content && piece.Format == format {
				open = append(open, block{int32(i), indent})
			}
		}
	}
}

func isLabel(text string) bool {
	return strings.HasSuffix(text, ":") && !strings.ContainsAny(text, " (") && text != "try:" && text != "else:"
}

// openQuote returns what ends the string that is open after a line, or "".
func openQuote(text, quote string) string {
	if quote == "" && hasAnyPrefix(text, "//", "#", "*") {
		return ""
	}
	for _, mark := range [...]string{`"""`, "`"} {
		if (quote == "" || quote == mark) && strings.Count(text, mark)%2 == 1 {
			if before, _, _ := strings.Cut(text, mark); quote == "" && strings.Count(before, `"`)%2 == 0 && strings.Count(before, "'")%2 == 0 {
				return mark
			}
			return ""
		}
	}
	return quote
}

// nestIn puts piece i under a line. In code, only definitions and outermost blocks are parents.
func (p *parser) nestIn(i, container int32, format Format, isBody bool) {
	above := &p.Pieces[container]
	p.Pieces[i].Container, p.Pieces[i].Parent = container, container
	switch {
	case above.Role != Content:
	case format == Listing:
		above.Role = Heading
	case format == Indented, isGroup(p.Text(int(container))):
		above.Role = Opener
	case isBody && p.headsDefinition(container):
		above.Role = Heading
	case above.Container != None:
		p.Pieces[i].Parent = above.Parent
	}
}

func isGroup(text string) bool { return text == "import (" || text == "const (" || text == "var (" }

// headsDefinition reports whether a line with a block under it defines something without a keyword, as a method may.
func (p *parser) headsDefinition(i int32) bool {
	const enough = 200
	text := p.Text(int(i))
	text = strings.TrimSpace(text[:min(len(text), enough)])
	switch text[:len(text)-len(strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz"))] {
	case "if", "else", "elif", "for", "while", "switch", "case", "try", "catch", "except", "finally", "return", "with", "do", "import", "from", "defer":
		return false
	case "describe", "it", "test":
		return true
	}
	container := p.Pieces[i].Container
	if container == None || strings.HasPrefix(text, "<") {
		return true
	}
	outer := p.Text(int(container))
	switch definitionWord(strings.TrimSpace(outer[:min(len(outer), enough)])) {
	case "", "func", "def", "fn", "function", "fun", "sub", "defp":
		// Outside any class that the text shows, a method is known by its shape.
		name, _, called := strings.Cut(text, "(")
		return called && strings.HasSuffix(text, "{") && !strings.ContainsAny(name, ".=") && !strings.Contains(text, "=>") && !strings.Contains(text, "func")
	}
	name, _, called := strings.Cut(text, "(")
	return called && !strings.ContainsAny(name, "@=") || strings.HasSuffix(text, "=> {")
}

// headingLevel returns the level of a Markdown heading or an INI section, or 0.
func headingLevel(text string) int {
	const deepest = 6
	if level := len(text) - len(strings.TrimLeft(text, "#")); level > 0 && level <= deepest && strings.HasPrefix(text[level:], " ") {
		return level
	}
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' && !strings.ContainsAny(text, " ,(") {
		return deepest + 1
	}
	return 0
}

func isUnderline(text string) bool {
	return len(text) > 3 && strings.IndexByte("=-~", text[0]) >= 0 && strings.Trim(text, text[:1]) == ""
}

func (p *parser) nestSections() {
	var open []block
	fenced := false
	for i := range p.Pieces {
		piece := &p.Pieces[i]
		if piece.Container != None || piece.Role == Blank {
			continue
		}
		text, level := p.Text(i), 0
		switch {
		case piece.Format != Document:
		case hasAnyPrefix(strings.TrimLeft(text, " "), "```"):
			fenced, piece.Role = !fenced, Detail
		case fenced:
			piece.Role = Context
		case isUnderline(text):
			piece.Role = Detail
		case i+1 < len(p.Pieces) && isUnderline(p.Text(i+1)) && len(p.Text(i+1)) >= len(text)/2:
			level = 1 + strings.IndexByte("=-~", p.Text(i + 1)[0])
		default:
			level = headingLevel(text)
		}
		for level > 0 && len(open) > 0 && open[len(open)-1].indent >= level {
			open = open[:len(open)-1]
		}
		if len(open) > 0 {
			piece.Parent, piece.Container = open[len(open)-1].piece, open[len(open)-1].piece
		}
		if level > 0 {
			piece.Role, open = Heading, append(open, block{int32(i), level})
		}
	}
}
