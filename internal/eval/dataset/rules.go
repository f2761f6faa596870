package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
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
	remove(sample.GetVars(), r.targetField)
	var err error
	for i, target := range sample.GetTargets() {
		if sample.Targets[i], err = r.pick(target); err != nil {
			return err
		}
	}
	if len(sample.GetTargets()) == 0 {
		sample.Target, err = r.pick(sample.GetTarget())
	} else if sample.GetTarget() == "" || r.pattern != nil {
		sample.Target = chat.CompactJSON(sample.GetTargets())
	}
	if err != nil {
		return err
	}
	return r.CheckTargets(sample)
}

func (r *Rules) pick(target string) (string, error) {
	if r.pattern == nil {
		return target, nil
	}
	match := r.pattern.FindStringSubmatch(target)
	if match == nil {
		return "", fmt.Errorf("dataset.target_pattern doesn't match the target %.80q", target)
	}
	return match[min(1, len(match)-1)], nil
}

// Targets returns all of a sample's right answers.
func Targets(sample *pb.Sample) []string {
	if len(sample.GetTargets()) > 0 || sample.GetTarget() == "" {
		return sample.GetTargets()
	}
	return []string{sample.GetTarget()}
}

// CheckTargets refuses a sample whose final targets the scorers can't use.
func (r *Rules) CheckTargets(sample *pb.Sample) error {
	if r.checkTarget == nil {
		return nil
	}
	targets := Targets(sample)
	if len(targets) == 0 || slices.ContainsFunc(targets, func(target string) bool { return strings.TrimSpace(target) == "" }) {
		return fmt.Errorf("the field %q is missing or empty, and the scorers need a target", r.targetField)
	}
	for _, target := range targets {
		if err := r.checkTarget(target); err != nil {
			return err
		}
	}
	return nil
}
