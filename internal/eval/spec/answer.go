package spec

import (
	"regexp"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Extractor picks the answer out of an output, as answer_pattern and answer_match say.
type Extractor struct {
	pattern *regexp.Regexp
	match   string
}

// NewExtractor checks a spec's answer_pattern and answer_match.
func NewExtractor(s *pb.RunSpec) (Extractor, error) {
	e := Extractor{match: s.GetAnswerMatch()}
	if !slices.Contains([]string{"", "first", "last"}, e.match) {
		return e, fault.Field("answer_match", "must be first or last, not %.40q", e.match)
	}
	var err error
	if s.GetAnswerPattern() != "" {
		e.pattern, err = regexp.Compile(s.GetAnswerPattern())
	}
	return e, fault.Under("answer_pattern", err)
}

// Answer returns the chosen match, or the whole output if there is none.
func (e Extractor) Answer(output string) string {
	most := 1
	if e.match == "last" {
		most = -1
	}
	if found := e.matches(output, most); len(found) > 0 {
		return found[len(found)-1]
	}
	return output
}

// Rival returns the last match that differs from the answer, unless the spec
// says which match counts.
func (e Extractor) Rival(output string) (rival string, found bool) {
	if e.match != "" {
		return "", false
	}
	all := e.matches(output, -1)
	for _, match := range slices.Backward(all) {
		if match != all[0] && match != "" {
			return match, true
		}
	}
	return "", false
}

// matches returns each match's first group, or all of it if the pattern has no group.
func (e Extractor) matches(output string, most int) (texts []string) {
	if e.pattern == nil {
		return nil
	}
	for _, match := range e.pattern.FindAllStringSubmatch(output, most) {
		texts = append(texts, match[min(1, len(match)-1)])
	}
	return texts
}
