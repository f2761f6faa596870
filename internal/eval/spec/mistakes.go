package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/text/template"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// LiteralTemplates calls warn for each text inside root that looks like a
// template, and would be used as it is.
func LiteralTemplates(root proto.Message, warn func(path, message string)) {
	check := func(path, field, text string) {
		if found := template.Unsupported(text); found != "" {
			warn(path+"."+field, fmt.Sprintf("%.60s is sent as it is: a template has only {{name}} and {{vars.name}}", found))
		}
	}
	_ = Each(root, func(path string, m *pb.ModelEval) error {
		check(path, "system", m.GetSystem())
		check(path, "prompt", m.GetPrompt())
		return nil
	})
	_ = Each(root, func(path string, c *pb.ClientEval) error {
		check(path, "system", c.GetSystem())
		check(path, "prompt", c.GetPrompt())
		return nil
	})
	_ = Each(root, func(path string, j *pb.Judge) error {
		check(path, "question", j.GetQuestion())
		return nil
	})
	_ = Each(root, func(path string, u *pb.UserEval) error {
		check(path, "persona", u.GetPersona())
		return nil
	})
	_ = Each(root, func(path string, w *pb.Workspace) error {
		for _, name := range slices.Sorted(maps.Keys(w.GetFiles())) {
			check(path, "files."+name, w.GetFiles()[name])
		}
		return nil
	})
	placeholder := regexp.MustCompile(`\{\{\s*(vars\b|input|previous|output|answer|target|step)[^{}]*\}\}`)
	checkProgram := func(path, stdin string, argv []string) error {
		check(path, "stdin", stdin)
		for i, word := range argv {
			if found := placeholder.FindString(word); found != "" {
				warn(fmt.Sprintf("%s.argv[%d]", path, i), fmt.Sprintf("%.60s is passed as it is: argv is no template, so give values on standard input", found))
			}
		}
		return nil
	}
	_ = Each(root, func(path string, c *pb.CommandEval) error { return checkProgram(path, c.GetStdin(), c.GetArgv()) })
	_ = Each(root, func(path string, a *pb.AgentEval) error { return checkProgram(path, a.GetStdin(), a.GetArgv()) })
}

// Dropped returns the paths of the settings of base's models and commands that a
// variant loses by giving its own without them, unless it clears them on purpose.
func Dropped(base *pb.RunSpec, variant *pb.Variant) []string {
	var paths []string
	for name, pair := range map[string][2]*pb.Eval{
		"eval":     {base.GetEval(), variant.GetOverrides().GetEval()},
		"feedback": {base.GetFeedback(), variant.GetOverrides().GetFeedback()},
	} {
		old, replacement := pair[0].ProtoReflect(), pair[1].ProtoReflect()
		kind := old.WhichOneof(old.Descriptor().Oneofs().ByName("kind"))
		if kind == nil || kind.Message() == nil || pair[0].GetScript() != nil || !replacement.Has(kind) {
			continue
		}
		old.Get(kind).Message().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
			path := fmt.Sprintf("%s.%s.%s", name, kind.Name(), field.Name())
			cleared := slices.ContainsFunc(variant.GetClear(), func(c string) bool { return strings.HasPrefix(path+".", c+".") })
			if !cleared && !replacement.Get(kind).Message().Has(field) {
				paths = append(paths, path)
			}
			return true
		})
	}
	slices.Sort(paths)
	return paths
}

// Unlimited returns how many steps a run of a model takes if nothing but the
// default limit would end it, and otherwise zero.
func Unlimited(s *pb.RunSpec) int {
	ends := s.GetStop() != nil || proto.Size(s.GetLimits()) > 0 || s.GetFeedback().GetScript() != nil || s.GetFeedback().GetClient() != nil
	answers := IsConversation(s) && (s.GetFeedback() == nil || s.GetFeedback().GetUser() != nil)
	if ends || answers || s.GetEval().GetModel() == nil {
		return 0
	}
	return defaultMaxSteps
}
