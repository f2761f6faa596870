package dataset

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const maxIDBytes = 200

// Rules hold for every sample, whether it came from a file or a request.
type Rules struct {
	targetField string
	pattern     *regexp.Regexp
	checkTarget func(string) error
}

// NewRules compiles a data set's settings. checkTarget is as in Requirements.
func NewRules(spec *pb.Dataset, checkTarget func(string) error) (*Rules, error) {
	rules := &Rules{targetField: targetField(spec), checkTarget: checkTarget}
	if spec.GetTargetPattern() != "" {
		var err error
		if rules.pattern, err = regexp.Compile(spec.GetTargetPattern()); err != nil {
			return nil, fault.Field("dataset.target_pattern", "%w", err)
		}
	}
	return rules, nil
}

// Apply gives the sample at a position, counted from 0, its id and its final
// target, and takes the target's field out of its vars.
func (r *Rules) Apply(sample *pb.Sample, position int) error {
	if sample.GetId() == "" {
		sample.Id = strconv.Itoa(position + 1)
	}
	if len(sample.GetId()) > maxIDBytes {
		return fmt.Errorf("the id %.40q… has more than %d bytes", sample.GetId(), maxIDBytes)
	}
	maps.DeleteFunc(sample.GetVars(), func(name, _ string) bool { return sameName(name, r.targetField) })
	if r.pattern != nil {
		match := r.pattern.FindStringSubmatch(sample.GetTarget())
		if match == nil {
			return fmt.Errorf("dataset.target_pattern doesn't match the target %.80q", sample.GetTarget())
		}
		sample.Target = match[min(1, len(match)-1)]
	}
	return r.CheckTarget(sample.GetTarget())
}

// CheckTarget refuses a final target that the scorers can't use.
func (r *Rules) CheckTarget(target string) error {
	if r.checkTarget == nil {
		return nil
	}
	if strings.TrimSpace(target) == "" {
		return fmt.Errorf("the field %q is missing or empty, and the scorers need a target", r.targetField)
	}
	return r.checkTarget(target)
}
