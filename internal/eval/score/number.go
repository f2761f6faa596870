package score

import (
	"math/big"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// Longer runs of digits are no answer, and would take long to convert.
const maxNumberBytes = 2000

// A number is one that a text holds, with its spelling there.
type number struct {
	text string
	// value is nil for one that is part of a formula, such as 2^n or √2.
	value *big.Rat
}

var numberNormalizer = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		"−", "-", "–", "-", "‐", "-", "‑", "-", "⁄", "/",
		"{,}", ",", `,\!`, ",", `\$`, "$", // LaTeX.
		`\,`, "\u2009", "\u00A0", "\u2009", "\u202F", "\u2009",
	)
})

var latexFraction = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\[dt]?frac\{(-?\d+)\}\{(\d+)\}`)
})

var (
	superscripts    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d⁻?[⁰¹²³⁴-⁹]+`) })
	vulgarFractions = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d?[¼-¾⅐-⅞]|\d\\[dt]?frac`) })
)

// plainNotation rewrites typeset numbers in ASCII.
func plainNotation(text string) string {
	text = superscripts().ReplaceAllStringFunc(width.Fold.String(text), func(power string) string {
		return power[:1] + "^" + norm.NFKC.String(power[1:])
	})
	text = vulgarFractions().ReplaceAllStringFunc(text, func(mixed string) string {
		fraction := strings.TrimLeft(mixed, "0123456789")
		if whole := strings.TrimSuffix(mixed, fraction); whole != "" {
			return whole + " " + norm.NFKC.String(fraction)
		}
		return norm.NFKC.String(fraction)
	})
	return latexFraction().ReplaceAllString(numberNormalizer().Replace(text), "$1/$2 ")
}

// numberCandidate matches digits and whatever joins them, to be taken apart afterwards.
var numberCandidate = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\.?\d+(?:[.,/]\d+|['\x{2009}]\d{3}\b)*(?:[eE][-+]?\d{1,3}\b)?`)
})

// wellFormed matches one number: grouped by thousands or lakhs, plain, or a fraction.
var wellFormed = sync.OnceValue(func() *regexp.Regexp {
	const whole = `(?:[1-9]\d{0,2}(?:[,'\x{2009}]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d+)`
	return regexp.MustCompile(`^(?:(?:` + whole + `(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|` + whole + `/` + whole + `)$`)
})

// numbers returns the numbers in a text, in order.
func numbers(text string) []number {
	text = plainNotation(text)
	var found []number
	read := 0
	for _, span := range numberCandidate().FindAllStringIndex(text, -1) {
		if span[0] < read {
			continue
		}
		before, digits := text[:span[0]], text[span[0]:span[1]]
		if last := lastRune(before); digits[0] == '.' && (last == '.' || isWordEnd(last)) {
			before, digits = text[:span[0]+1], digits[1:] // The end of a sentence, or "Rs.500".
		}
		if len(digits) > maxNumberBytes || isPartOfName(before) {
			continue
		}
		parts := []string{digits}
		if !wellFormed().MatchString(digits) {
			parts = strings.Split(digits, ",") // A list such as 1,2,3. A date or a version gives nothing.
		}
		for i, part := range parts {
			n, ok := parse(part)
			if !ok {
				continue
			}
			if i == len(parts)-1 {
				read = len(text) - len(n.extend(text[span[1]:]))
			}
			if isUnderRoot(before) {
				n.value = nil
			}
			if n.value != nil && i == 0 && isNegative(before) {
				n.text, n.value = "-"+n.text, n.value.Neg(n.value)
			}
			found = append(found, n)
		}
	}
	return found
}

func parse(digits string) (number, bool) {
	if !wellFormed().MatchString(digits) {
		return number{}, false
	}
	plain := strings.Map(func(r rune) rune {
		if r == ',' || r == '\'' || r == '\u2009' {
			return -1
		}
		return r
	}, digits)
	// Each half is read alone: within a fraction, a leading zero would mean octal.
	top, bottom, isFraction := strings.Cut(plain, "/")
	value, ok := new(big.Rat).SetString(top)
	if ok && isFraction {
		divisor, _ := new(big.Rat).SetString(bottom)
		if ok = divisor.Sign() != 0; ok {
			value.Quo(value, divisor)
		}
	}
	return number{digits, value}, ok
}

// isPartOfName reports whether digits after this text belong to a unit or a
// name, as in m^2 or CO2. Capitals may also be a currency, as in USD20.
func isPartOfName(before string) bool {
	if strings.HasSuffix(strings.TrimRight(before, "{(-"), "^") {
		return true
	}
	word := before[len(strings.TrimRightFunc(before, isLatin)):]
	switch word {
	case "", "USD", "EUR", "GBP", "INR", "Rs":
		return false
	}
	return true
}

func isUnderRoot(before string) bool {
	before = strings.TrimRight(before, "{(")
	return strings.HasSuffix(before, "sqrt") || strings.HasSuffix(before, "√")
}

// isNegative reports whether the text ends in a minus sign, rather than the
// hyphen of 3-5 or COVID-19.
func isNegative(before string) bool {
	before = strings.TrimRightFunc(before, func(r rune) bool { return unicode.Is(unicode.Sc, r) })
	before, hyphen := strings.CutSuffix(before, "-")
	last := lastRune(before)
	return hyphen && last != '-' && last != '%' && !isWordEnd(last)
}

func isWordEnd(r rune) bool { return isLatin(r) || unicode.IsDigit(r) || r == ')' }

// isLatin leaves out the scripts that put no space between a word and a number.
func isLatin(r rune) bool { return unicode.Is(unicode.Latin, r) }

func lastRune(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}
