package score

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/eval/expr"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func checkFile(f *pb.FileScorer) error {
	if f.GetPath() == "" {
		return fault.Field("path", "name a file of the workspace")
	}
	if _, isAbsent := f.GetCheck().(*pb.FileScorer_Absent); isAbsent && !f.GetAbsent() {
		return fault.Field("absent", "leave it out for a file that must be there")
	}
	_, err := regexp.Compile(f.GetRegex())
	return fault.Under("regex", err)
}

// fileTexts fills in a file scorer's path, and what it compares the file with.
func fileTexts(f *pb.FileScorer, values *expr.Values) (path, want string, err error) {
	if path, err = fill(f.GetPath(), values); err != nil {
		return "", "", fault.Under("path", err)
	}
	if !filepath.IsLocal(path) {
		return "", "", fault.Field("path", "%.200q is no path inside the workspace", path)
	}
	if want, err = fill(cmp.Or(f.GetEquals(), f.GetContains(), f.GetJson()), values); err != nil {
		m := f.ProtoReflect()
		return "", "", fault.Under(string(m.WhichOneof(m.Descriptor().Oneofs().ByName("check")).Name()), err)
	}
	return path, want, nil
}

// file says whether a run left a file as it should have, and if not, why.
func file(f *pb.FileScorer, run Run, calls Calls) (right bool, detail string, err error) {
	path, want, err := fileTexts(f, run.Values)
	if err != nil {
		return false, "", err
	}
	if f.GetJson() != "" && !gjson.Valid(want) {
		return false, "", fault.Field("json", "%.200q is not JSON", want)
	}
	needsText := f.GetCheck() != nil && !f.GetAbsent()
	text, found, err := calls.ReadFile(path, needsText)
	switch {
	case err != nil:
		return false, "", err
	case !found:
		return f.GetAbsent(), "there is no " + path, nil
	case !needsText:
		return !f.GetAbsent(), path + " is there", nil
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	switch f.GetCheck().(type) {
	case *pb.FileScorer_Equals:
		right = exact(text, want, false)
	case *pb.FileScorer_Contains:
		right = includes(text, want, false)
	case *pb.FileScorer_Regex:
		right = regexp.MustCompile(f.GetRegex()).MatchString(text)
	case *pb.FileScorer_Json:
		right = gjson.Valid(text) && sameJSON(gjson.Parse(want), gjson.Parse(text), false)
	}
	if !right {
		detail = fmt.Sprintf("%s holds: %.1000s", path, text)
	}
	return right, detail, nil
}
