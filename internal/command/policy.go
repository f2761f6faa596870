package command

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/lineval/lineval/internal/fault"
)

// Policy says which commands may run, and what they must not see. The zero
// Policy refuses every command.
type Policy struct {
	// Any allows every command, for specs that are the user's own.
	Any     bool
	Allowed [][]string
	// SecretVariables are left out of a command's environment, and so is any
	// other variable with the same value.
	SecretVariables []string
}

// Check refuses an argv that isn't allowed, word for word.
func (p Policy) Check(argv []string) error {
	if p.Any || slices.ContainsFunc(p.Allowed, func(allowed []string) bool { return slices.Equal(allowed, argv) }) {
		return nil
	}
	return fault.New(fault.Denied, "COMMAND_NOT_ALLOWED",
		"this server doesn't allow the command; start it with --allow-command %.2000s", quote(Join(argv)))
}

func (p Policy) environment(all []string) []string {
	var secrets []string
	for _, variable := range all {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(p.SecretVariables, name) {
			secrets = append(secrets, value)
		}
	}
	return slices.DeleteFunc(all, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		// Local servers take placeholder keys such as "1", which other variables share.
		const shortestRealKey = 8
		return slices.Contains(p.SecretVariables, name) || len(value) >= shortestRealKey && slices.Contains(secrets, value)
	})
}

// Split cuts a command line into words as a POSIX shell does, with its quotes
// and backslashes, and expands nothing.
func Split(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var open rune
	inWord, escaped := false, false
	for _, r := range line {
		switch {
		case escaped:
			if open == '"' && !strings.ContainsRune("\"\\$`", r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
			escaped = false
		case r == '\\' && open != '\'':
			escaped, inWord = true, true
		case open != 0 && r == open:
			open = 0
		case open == 0 && (r == '\'' || r == '"'):
			open, inWord = r, true
		case open == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
		default:
			word.WriteRune(r)
			inWord = true
		}
	}
	if open != 0 || escaped {
		return nil, errors.New("a quote or a backslash is left open")
	}
	if inWord {
		words = append(words, word.String())
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

// Join is the reverse of Split. Its result is safe to paste into a shell.
func Join(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:=@%+,", r)
	}
	switch {
	case word != "" && !strings.ContainsFunc(word, special):
		return word
	case strings.Contains(word, "'") && !strings.ContainsAny(word, "\"\\$`!"):
		return `"` + word + `"`
	default:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
}
