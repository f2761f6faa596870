package secrets

import "strings"

// assignedValues finds the values of names that suggest a secret, as shells,
// JSON, YAML, XML, headers, query strings and command lines write them.
func assignedValues(row string) []span {
	const longestReread = 128
	var spans []span
	for at := 0; at < len(row); {
		name := span{at, skip(row, at, isName)}
		if name.end == at {
			at++
			continue
		}
		at = name.end
		if value := valueOf(row, name); value.end > value.start {
			spans = append(spans, value)
			// A value may itself be a secret's name: "bad key: DB_PASS = x". Reading
			// every long one again would take quadratic time.
			if value.end-value.start > longestReread {
				at = value.end
			}
		}
	}
	return spans
}

// valueOf returns the secret that follows a name, or an empty span.
func valueOf(row string, at span) span {
	name := row[at.start:at.end]
	closed := skip(row, at.end, func(c byte) bool { return isQuote(c) || c == '\\' || c == ']' })
	quoted := closed > at.end
	sign := skip(row, closed, isBlank)
	if sign == len(row) {
		return span{}
	}
	switch rest := row[sign:]; {
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
		return span{}
	case strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, ":="):
		return valueIf(suggests(name) >= mentioned, row, sign+2, isVisible)
	case rest[0] == '=':
		return valueIf(suggests(name) >= mentioned, row, sign+1, isVisible)
	case rest[0] == ':' && quoted:
		return valueIf(suggests(name) >= mentioned, row, sign+1, func(c byte) bool { return isVisible(c) && c != ',' && c != '}' })
	case rest[0] == ':':
		return valueAfterColon(row, at, sign+1)
	case rest[0] == '>' && at.start > 0 && row[at.start-1] == '<':
		return valueIf(suggests(name) == named, row, sign+1, func(c byte) bool { return c != '<' })
	case sign > closed && !quoted:
		return valueAfterSpace(row, name, sign)
	}
	return span{}
}

func valueAfterColon(row string, at span, start int) span {
	name := row[at.start:at.end]
	shouted := name == strings.ToUpper(name) && strings.Contains(name, "_")
	if level := suggests(name); name == "PASS" || level == harmless || level == mentioned && !shouted {
		return span{}
	}
	// A cookie header, and a password in YAML, run on past spaces.
	lower := strings.ToLower(name)
	if strings.HasSuffix(lower, "cookie") || strings.Contains(lower, "pass") && skip(row, 0, isBlank) == at.start {
		return valueIf(true, row, start, func(c byte) bool { return c != '\n' })
	}
	return valueIf(true, row, start, isVisible)
}

// valueAfterSpace is for "--password X", "Bearer X" and "-u user:X".
func valueAfterSpace(row, name string, start int) span {
	const shortestBearer, longestUser = 8, 128
	switch {
	case name == "-u" || name == "--user":
		user := row[start:min(len(row), start+longestUser)]
		colon := skip(user, 0, func(c byte) bool { return isVisible(c) && c != ':' })
		return valueIf(strings.HasPrefix(user[colon:], ":"), row, start+colon+1, isVisible)
	case name[0] == '-':
		return valueIf(row[start] != '-' && suggests(name) == named, row, start, isVisible)
	case strings.EqualFold(name, "bearer"):
		if value := valueIf(true, row, start, isUnquoted); value.end-value.start >= shortestBearer {
			return value
		}
	}
	return span{}
}

// valueIf reads a value: a quoted one whole, and another while its bytes are in a class.
func valueIf(secret bool, row string, start int, class func(byte) bool) span {
	if !secret {
		return span{}
	}
	start = skip(row, start, isBlank)
	for _, quote := range [...]string{`"`, `'`, "`", `\"`, "["} {
		if strings.HasPrefix(row[start:], quote) && !strings.HasPrefix(row[start:], Masked) {
			return quotedValue(row, start+len(quote), strings.Replace(quote, "[", "]", 1))
		}
	}
	end := skip(row, start, class)
	switch strings.ToLower(row[start:end]) {
	case "bearer", "basic", "token", "digest", "negotiate", "apikey":
		end = skip(row, skip(row, end, isBlank), isUnquoted)
	}
	return span{start, end}
}

// quotedValue runs to the end of the row if the quote is never closed.
func quotedValue(row string, start int, quote string) span {
	for i := start; i < len(row); i++ {
		if strings.HasPrefix(row[i:], quote) {
			return span{start, i}
		}
		if row[i] == '\\' {
			i++
		}
	}
	return span{start, len(row)}
}

func isUnquoted(c byte) bool { return isVisible(c) && !isQuote(c) }
