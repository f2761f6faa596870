package dataset

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/eval/score"
	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Requirements are what a suite asks of its samples.
type Requirements struct {
	// CheckTarget refuses a target that the scorers can't use. If it is nil they
	// use none, and the file need have none.
	CheckTarget func(target string) error
	// Numbers says that targets are read as numbers.
	Numbers bool
	// Vars are the names that the spec uses. A field that differs from one only
	// in letter case is given that name.
	Vars []string
}

// Needs returns what a suite asks of its samples.
func Needs(suite *pb.SuiteSpec) Requirements {
	return Requirements{
		CheckTarget: score.TargetCheck(suite.GetScorers()),
		Numbers:     slices.ContainsFunc(suite.GetScorers(), func(s *pb.Scorer) bool { return s.GetNumeric() != nil }),
		Vars:        varsUsed(suite),
	}
}

// varsUsed returns the vars that a suite's templates, expressions, scripts and groups name.
func varsUsed(suite *pb.SuiteSpec) []string {
	withoutSamples := &pb.SuiteSpec{Run: suite.GetRun(), Variants: suite.GetVariants(), Scorers: suite.GetScorers()}
	names := slices.Clone(suite.GetGroupBy())
	_ = spec.Each(withoutSamples, func(_ string, script *pb.ScriptEval) error { // It never fails.
		names = append(names, script.GetOutputsVar())
		return nil
	})
	// A name found by mistake does no harm, as no check rests on this list alone.
	text, _ := protojson.Marshal(withoutSamples)
	mention := regexp.MustCompile(`\{\{[ \t]*vars\.([^{}]+)\}\}|vars\.\??(\w+)|vars\[\??\\?["']([^"'\\]+)`)
	for _, match := range mention.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.TrimSpace(strings.Join(match[1:], "")))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
