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
)

type verdictPatterns struct{ labelled, opening, closing *regexp.Regexp }

var verdicts = sync.OnceValue(func() verdictPatterns {
	return verdictPatterns{
		labelled: regexp.MustCompile(`(?i)\b(?:verdict|answer|judge?ment|decision)[*_"']*(?:\s*[:=>]| is:?)[\s*_"'` + "`" + `]*` + verdictWord + verdictEnd),
		opening:  regexp.MustCompile(`(?i)^[^\pL\pN]*` + verdictWord + verdictEnd),
		closing:  regexp.MustCompile(`(?i)(?:\n|[.!?] |\b(?:so|therefore|overall),? )[^\pL\pN\n]*` + verdictWord + `[^\pL\pN?]*$`),
	}
})

// ReadVerdict reads a judge's reply: a yes or no that opens it, closes it or is
// labelled as the verdict. With none, or with both, the verdict stays unset.
func ReadVerdict(reply string) *pb.Judgement {
	patterns := verdicts()
	said := map[bool]bool{}
	for _, pattern := range []*regexp.Regexp{patterns.labelled, patterns.opening, patterns.closing} {
		for _, match := range pattern.FindAllStringSubmatch(reply, -1) {
			said[strings.EqualFold(match[1], "yes") || strings.EqualFold(match[1], "true")] = true
		}
	}
	judgement := &pb.Judgement{Reply: reply}
	if len(said) == 1 {
		judgement.Verdict = new(said[true])
	}
	return judgement
}
