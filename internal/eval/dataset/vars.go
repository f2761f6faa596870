package dataset

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/internal/eval/spec"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// VarsUsed returns the vars that a suite's templates, expressions and scripts name.
func VarsUsed(suite *pb.SuiteSpec) []string {
	withoutSamples := &pb.SuiteSpec{Run: suite.GetRun(), Variants: suite.GetVariants(), Scorers: suite.GetScorers()}
	var names []string
	_ = spec.Each(withoutSamples, func(_ string, script *pb.ScriptEval) error { // It never fails.
		names = append(names, script.GetOutputsVar())
		return nil
	})
	// A name found by mistake does no harm: it only settles a field's letter case.
	text, _ := protojson.Marshal(withoutSamples)
	mention := regexp.MustCompile(`\{\{[ \t]*vars\.([^{}]+)\}\}|vars\.\??(\w+)|vars\[\??\\?["']([^"'\\]+)`)
	for _, match := range mention.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.TrimSpace(strings.Join(match[1:], "")))
	}
	return names
}
