package score

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNumericReadsTheLastNumberAsAPersonWould(t *testing.T) {
	for answer, target := range map[string]string{
		`10^3`:                      "1000",
		`1 1/2`:                     "1.5",
		`-1 1/2 cups`:               "-1.5",
		`1½`:                        "1.5",
		`2\frac{1}{4}`:              "2.25",
		`3 and 1/2`:                 "3.5",
		`3 \times 10^{8}`:           "300000000",
		`3×10⁸ m/s`:                 "3e8",
		`2.5 x 10^-2`:               "0.025",
		`2^10.`:                     "1024",
		`1/2^3`:                     "0.125",
		`-2^2`:                      "-4",
		`5 s^-1`:                    "5",
		`90^\circ`:                  "90",
		`\boxed{18} for the 3 days`: "18",
		`\boxed{7}, no: \boxed{\frac{1}{2}} of 4`: "0.5",
		`Put it in \boxed{}: 6`:                   "6",
		`1000`:                                    "10^3",
		"1,234":                                   "1234",
		"She makes $18.00 a day":                  "18",
		"-3":                                      "-3",
		"42.":                                     "42",
		"It is (42).":                             "42",
		"$8,000":                                  "8000",
		"8000":                                    "$8,000",
		"First 7, then **1,234,567.5**":           "1234567.50",
		"a loss of -$5":                           "-5",
		"$-5":                                     "−5",
		"x=−2":                                    "-2",
		"pages 3-5":                               "5",
		"10%-20%":                                 "20",
		"(4+1)-2":                                 "2",
		"- 7":                                     "7",
		"so--7":                                   "7",
		"1,2,3":                                   "3",
		"12,3456":                                 "3456",
		"about .5":                                "0.5",
		"Done...5":                                "5",
		"Rs.500":                                  "500",
		"USD20":                                   "20",
		"3/4":                                     "0.75",
		"010/2":                                   "5",
		"007":                                     "7",
		`$\boxed{-\frac{1}{2}}$`:                  "-0.5",
		`\$1{,}250`:                               "1250",
		"1\u202F234":                              "1234",
		"1'234":                                   "1234",
		"₹1,23,456":                               "123456",
		"1.5e3":                                   "1500",
		"12 m^2":                                  "12",
		"12 kg of CO2":                            "12",
		"5th":                                     "5",
		"9, as of 1.2.3 on 1/2/2024":              "9",
		"答案是-４２。":                                 "-42",
		"12345678901234567890":                    "12345678901234567890",
		"-0":                                      "0 apples",
		"7" + strings.Repeat(" ", 1<<17):          "7",
	} {
		right, detail, err := numeric(answer, []string{target}, 0)
		require.NoError(t, err)
		require.True(t, right, "%.40q for %q: %s", answer, target, detail)
	}
	for answer, target := range map[string]string{
		`10^3`:                  "10",
		`1 1/2`:                 "0.5",
		`2^n`:                   "2",
		`7, so \sqrt{2}`:        "7",
		`\sqrt{2}`:              "2",
		`2\pi`:                  "2",
		`(-2)^2`:                "-2",
		`4^0.5`:                 "4",
		`9^9999`:                "9",
		`\boxed{none} of the 3`: "3",
		"25":                    "5",
		"5":                     "-5",
		"-5":                    "5",
		"18, or rather 19":      "18",
		"0.5":                   "5",
		"1/2":                   "2",
		"1/0":                   "0",
		"none":                  "0",
		"12345678901234567891":  "12345678901234567890",
	} {
		right, detail, err := numeric(answer, []string{target}, 0)
		require.NoError(t, err)
		require.False(t, right, "%q for %q: %s", answer, target, detail)
	}
}

func TestToleranceIncludesItsEdge(t *testing.T) {
	for answer, want := range map[string]bool{"1.3": true, "0.7": true, "1.3001": false} {
		right, _, err := numeric(answer, []string{"1"}, 0.3)
		require.NoError(t, err)
		require.Equal(t, want, right, answer)
	}
}

func TestATargetThatIsNotPlainlyOneNumberIsRefused(t *testing.T) {
	for _, target := range []string{"n/a", "NaN", "2,5", "1.234,5", "9*2=18 #### 18", "(3)", "3-", "- 3", "#DIV/0!"} {
		_, err := targetNumber(target)
		require.Error(t, err, target)
	}
}

func TestExactAndIncludes(t *testing.T) {
	require.True(t, exact(" cafe\u0301\r\nnoir\n", "café\nnoir", false))
	require.False(t, exact("Paris", "paris", false))
	require.False(t, exact("Paris.", "Paris", true))
	require.True(t, exact("STRASSE", "straße", true))
	require.True(t, includes("It is Paris.", "Paris ", false))
	require.False(t, includes("It is paris.", "Paris", false))
	require.True(t, includes("It is paris.", "Paris", true))
}

func FuzzNumeric(f *testing.F) {
	f.Add(`-$1,234.5e3 and \frac{1}{0}`)
	f.Add("-1,234.5")
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		right, _, _ := numeric(text, []string{text}, 0)
		if _, refused := targetNumber(text); refused == nil && len(text) < numericTailBytes {
			require.True(t, right, "a target is its own right answer")
		}
	})
}
