package judge

import (
	"regexp"
	"strings"
	"sync"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const (
	verdictWord = `(yes|no|true|false)`
	// A word is a verdict only where it stands alone or opens a clause: the
	// "no" of "no idea" or "no errors" is none, and neither is "yes/no".
	verdictEnd = `(?:[*_"'` + "`" + `]*[ \t]*(?:$|[\r\n.,;:!)\]}<—–]|- )|[*_]* (?:it|this|that|the|they|there|i|because|since|as)\b)`
	labelled   = `(?:verdict|answer|judge?ment|decision)[*_"']*(?:\s*[:=>]| is:?)[\s*_"'` + "`" + `]*(?:(?:a|clear|clearly|definite|definitely|firm) )*` + verdictWord + verdictEnd
	// ownWords is the start of a sentence or a JSON field, where no one else is being reported.
	ownWords = `(?:^|[\n{]|[.!?] |,\s*"|\b(?:so|therefore|thus|hence|overall),? )[^\pL\pN\n]*(?:(?:i think|i believe|in short,|in conclusion,|my|our|the|final|overall)[ _])*`
)

type verdictPatterns struct {
	// stated are the places where a verdict counts.
	stated []*regexp.Regexp
	// mentioned may be another's verdict, so it can only put one in doubt.
	mentioned *regexp.Regexp
	quoted    *regexp.Regexp
}

var verdicts = sync.OnceValue(func() verdictPatterns {
	return verdictPatterns{
		stated: []*regexp.Regexp{
			regexp.MustCompile(`(?i)^[^\pL\pN]*` + verdictWord + verdictEnd),
			regexp.MustCompile(`(?i)(?:\n|[.!?] |\b(?:so|therefore|overall),? )[^\pL\pN\n]*` + verdictWord + `[^\pL\pN?]*$`),
			regexp.MustCompile(`(?i)` + ownWords + labelled),
		},
		mentioned: regexp.MustCompile(`(?i)\b` + labelled),
		quoted:    regexp.MustCompile("(?sm)```.*?```|`[^`\n]+`|" + `"(?:[^"\\]|\\.)*"|“[^”]*”|«[^»]*»|^[ \t]*>[^\n]*`),
	}
})

// ReadVerdict reads a judge's reply: a yes or no that opens it, closes it or is
// labelled as the verdict at the start of a sentence. What the judge quotes
// doesn't count. With no verdict, or with both, it stays unset.
func ReadVerdict(reply string) *pb.Judgement {
	patterns, own := verdicts(), withoutQuotations(reply)
	said := map[bool]bool{}
	note := func(pattern *regexp.Regexp) {
		for _, match := range pattern.FindAllStringSubmatch(own, -1) {
			said[strings.EqualFold(match[1], "yes") || strings.EqualFold(match[1], "true")] = true
		}
	}
	for _, pattern := range patterns.stated {
		note(pattern)
	}
	if len(said) > 0 {
		note(patterns.mentioned)
	}
	judgement := &pb.Judgement{Reply: reply}
	if len(said) == 1 {
		judgement.Verdict = new(said[true])
	}
	return judgement
}

// withoutQuotations keeps a quoted word, which may be a verdict or its JSON key.
// Marks around the whole reply quote no one.
func withoutQuotations(reply string) string {
	const marks = "`\"“”«»> \t\r\n"
	quoted := verdicts().quoted
	if reply = strings.TrimSpace(reply); quoted.FindString(reply) == reply {
		reply = strings.Trim(reply, marks)
	}
	return quoted.ReplaceAllStringFunc(reply, func(quotation string) string {
		inline := !strings.HasPrefix(quotation, "```") && !strings.HasPrefix(strings.TrimSpace(quotation), ">")
		if inline && !strings.ContainsAny(quotation, " :\n") {
			return quotation
		}
		return "[quotation]"
	})
}
