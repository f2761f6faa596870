package score

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Larger powers are no answer, and would take long to work out.
const maxPowerBits = 20_000

type suffixPatterns struct{ fraction, power, timesTen, symbolic, unit *regexp.Regexp }

var suffixes = sync.OnceValue(func() suffixPatterns {
	const exponent = `\s?\^\s?(?:\{\s*([-+]?\d+)\s*\}|\(([-+]?\d+)\)|([-+]?\d+(?:\.\d+)?))`
	return suffixPatterns{
		fraction: regexp.MustCompile(`^(?:[ \x{2009}]{1,2}| and )(\d+/\d+(?:[./]\d+)*)`),
		power:    regexp.MustCompile(`^` + exponent),
		timesTen: regexp.MustCompile(`^[\s\x{2009}]*(?:\\times|\\cdot|[×xX*·⋅])[\s\x{2009}]*10` + exponent),
		symbolic: regexp.MustCompile(`^(?:\)?\^|\s?(?:\\pi\b|\\sqrt|[π√]))`),
		unit:     regexp.MustCompile(`^\^\{?(?:\\circ|\\text|\\mathrm|o\b|st\b|nd\b|rd\b|th\b)`),
	}
})

// extend adds to a number what the text after it makes of it, as in 1 1/2, 10^3
// and 3 × 10^8. The value becomes nil if it can't be worked out, as for 2^n.
func (n *number) extend(after string) (rest string) {
	patterns := suffixes()
	take := func(match []string) { n.text, after = n.text+match[0], after[len(match[0]):] }
	if match := patterns.fraction.FindStringSubmatch(after); match != nil && !strings.ContainsAny(n.text, "./") {
		if part, ok := parse(match[1]); ok && part.value.Cmp(big.NewRat(1, 1)) < 0 {
			n.value.Add(n.value, part.value)
			take(match)
		}
	}
	if match := patterns.power.FindStringSubmatch(after); match != nil {
		n.value = raise(n.text, strings.Join(match[1:], ""))
		take(match)
	} else if match := patterns.timesTen.FindStringSubmatch(after); match != nil {
		if factor := raise("10", strings.Join(match[1:], "")); factor != nil {
			n.value.Mul(n.value, factor)
		} else {
			n.value = nil
		}
		take(match)
	}
	if patterns.symbolic.MatchString(after) && !patterns.unit.MatchString(after) {
		n.value = nil
	}
	return after
}

// raise returns a power, or nil. In a fraction the exponent is the divisor's: 1/2^3 is an eighth.
func raise(base, exponent string) *big.Rat {
	top, bottom, isFraction := strings.Cut(base, "/")
	if isFraction {
		dividend, ok := parse(top)
		if divisor := raise(bottom, exponent); ok && divisor != nil && divisor.Sign() != 0 {
			return divisor.Quo(dividend.value, divisor)
		}
		return nil
	}
	n, ok := parse(base)
	times, err := strconv.ParseInt(exponent, 10, 16)
	if !ok || err != nil || times < 0 && n.value.Sign() == 0 {
		return nil
	}
	if times < 0 {
		times = -times
		n.value.Inv(n.value)
	}
	if int64(n.value.Num().BitLen()+n.value.Denom().BitLen())*times > maxPowerBits {
		return nil
	}
	power := func(x *big.Int) *big.Int { return new(big.Int).Exp(x, big.NewInt(times), nil) }
	return new(big.Rat).SetFrac(power(n.value.Num()), power(n.value.Denom()))
}
