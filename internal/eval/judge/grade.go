package judge

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const defaultScorePattern = `\[\[\s*(-?\d+(?:\.\d+)?)\s*\]\]`

// A scale says what grades a judge may give, and where in its reply one stands.
type scale struct {
	lowest, highest float64
	pattern         *regexp.Regexp
}

// newScale returns nil for a judge that says yes or no.
func newScale(j *pb.Judge) (*scale, error) {
	ends := j.GetRange()
	switch {
	case len(ends) == 0 && j.GetScorePattern() != "":
		return nil, fault.Field("range", "score_pattern needs the lowest and the highest grade, as [1, 10]")
	case len(ends) == 0:
		return nil, nil
	case len(ends) != 2 || !(ends[0] < ends[1]) || math.Abs(ends[0])+math.Abs(ends[1]) > 1e100:
		return nil, fault.Field("range", "give the lowest grade and then the highest, as [1, 10]")
	}
	pattern, err := regexp.Compile(cmp.Or(j.GetScorePattern(), defaultScorePattern))
	return &scale{ends[0], ends[1], pattern}, fault.Under("score_pattern", err)
}

func (s *scale) instruction() string {
	text := fmt.Sprintf("Give your reasons briefly, and then a grade from %g (worst) to %g (best).", s.lowest, s.highest)
	if s.pattern.String() == defaultScorePattern {
		text += " End your reply with the grade in double square brackets, as [[N]]."
	}
	return text
}

func (s *scale) read(reply string) (float64, error) {
	matches := s.pattern.FindAllStringSubmatch(reply, -1)
	if len(matches) == 0 {
		return 0, fmt.Errorf("the judge's reply has no grade that matches `%s`", s.pattern)
	}
	last := matches[len(matches)-1]
	text := strings.TrimSpace(last[min(1, len(last)-1)])
	grade, err := strconv.ParseFloat(text, 64)
	if err != nil || !(grade >= s.lowest && grade <= s.highest) {
		return 0, fmt.Errorf("the judge's grade, %.40q, is no number from %g to %g", text, s.lowest, s.highest)
	}
	return grade, nil
}
