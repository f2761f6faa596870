// Package dataset reads samples from JSONL, JSON, CSV and TSV files as people
// save them. A file gives what its clean form would, or an error that names the
// line and the cause.
package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/textfile"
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

// A row is one record of a file, with its fields in the file's order.
type row struct {
	line   int
	names  []string
	values []string
}

// Read returns the samples in the content of the file that spec.path names.
func Read(data []byte, spec *pb.Dataset, needs Requirements) ([]*pb.Sample, error) {
	samples, err := read(data, spec, needs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec.GetPath(), err)
	}
	return samples, nil
}

func read(data []byte, spec *pb.Dataset, needs Requirements) ([]*pb.Sample, error) {
	rules, err := NewRules(spec, needs.CheckTarget)
	if err != nil {
		return nil, err
	}
	rows, err := readRows(data, spec, needs)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("the file has no samples")
	}
	samples := make([]*pb.Sample, len(rows))
	lineOfID := make(map[string]int, len(rows))
	for i, r := range rows {
		sample, err := r.sample(spec, needs)
		if err == nil {
			err = rules.Apply(sample, i)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		if first, taken := lineOfID[sample.GetId()]; taken {
			return nil, fmt.Errorf("line %d: the id %q is also on line %d; make the ids unique, or name another field in dataset.id_field", r.line, sample.GetId(), first)
		}
		lineOfID[sample.GetId()] = r.line
		samples[i] = sample
	}
	return samples, nil
}

func readRows(data []byte, spec *pb.Dataset, needs Requirements) ([]row, error) {
	if format := binaryFormat(data); format != "" {
		return nil, fmt.Errorf("this is %s; save it as JSONL, JSON, CSV or TSV", format)
	}
	text, err := textfile.DecodeDataset(data)
	if err != nil {
		return nil, err
	}
	text = withoutFence(text)
	start := strings.TrimSpace(text)
	if start == "" {
		return nil, errors.New("the file is empty")
	}
	switch strings.ToLower(filepath.Ext(spec.GetPath())) {
	case ".json", ".jsonl", ".ndjson":
		return readJSON(text, inputField(spec))
	case ".csv":
		return readTable(text, ",;\t|", spec, needs)
	case ".tsv", ".tab":
		return readTable(text, "\t,;|", spec, needs)
	}
	if start[0] == '{' || start[0] == '[' {
		return readJSON(text, inputField(spec))
	}
	return readTable(text, ",\t;|", spec, needs)
}

func binaryFormat(data []byte) string {
	switch string(data[:min(4, len(data))]) {
	case "PK\x03\x04", "\xD0\xCF\x11\xE0":
		return "a workbook or an archive"
	case "PAR1":
		return "a Parquet file"
	case "\x1F\x8B\x08\x00", "\x1F\x8B\x08\x08":
		return "a gzip file"
	}
	return ""
}

// withoutFence drops a Markdown code fence around the whole text, and keeps the
// numbers of the lines.
func withoutFence(text string) string {
	trimmed := strings.TrimRight(text, " \t\r\n")
	firstEnd := strings.IndexAny(trimmed, "\r\n")
	if !strings.HasPrefix(trimmed, "```") || firstEnd < 0 || !strings.HasSuffix(trimmed, "\n```") {
		return text
	}
	return strings.TrimSuffix(trimmed[firstEnd:], "```")
}

func inputField(spec *pb.Dataset) string  { return cmp.Or(spec.GetInputField(), "input") }
func targetField(spec *pb.Dataset) string { return cmp.Or(spec.GetTargetField(), "target") }

func (r row) sample(spec *pb.Dataset, needs Requirements) (*pb.Sample, error) {
	input := find(r.names, inputField(spec))
	target := find(r.names, targetField(spec))
	id := find(r.names, cmp.Or(spec.GetIdField(), "id"))
	switch {
	case input < 0:
		return nil, missing(r.names, inputField(spec), "input_field")
	case target < 0 && (needs.CheckTarget != nil || spec.GetTargetField() != ""):
		return nil, missing(r.names, targetField(spec), "target_field")
	case id < 0 && spec.GetIdField() != "":
		return nil, missing(r.names, spec.GetIdField(), "id_field")
	case input == target:
		return nil, fmt.Errorf("the field %q is both the input and the target, which the eval must not see", r.names[input])
	}
	sample := &pb.Sample{Input: r.values[input], Vars: map[string]string{}}
	if target >= 0 {
		sample.Target = r.values[target]
	}
	if id >= 0 {
		sample.Id = strings.TrimSpace(r.values[id])
	}
	for i, name := range r.names {
		if i == input || i == target {
			continue
		}
		if used := find(needs.Vars, name); used >= 0 && find(r.names, needs.Vars[used]) == i {
			name = needs.Vars[used]
		}
		sample.Vars[name] = r.values[i]
	}
	return sample, nil
}

func missing(names []string, field, option string) error {
	return fmt.Errorf("no value for the field %q, only for %s; dataset.%s says which to use", field, list(names), option)
}

// find returns the index of a name, or else of one that a person would take for it, or -1.
func find(names []string, name string) int {
	alike := -1
	for i, n := range names {
		if n == name {
			return i
		}
		if alike < 0 && sameName(n, name) {
			alike = i
		}
	}
	return alike
}

func sameName(a, b string) bool {
	plain := func(name string) string { return strings.ReplaceAll(strings.TrimSpace(name), " ", "_") }
	return strings.EqualFold(plain(a), plain(b))
}

func list(names []string) string {
	const most = 20
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(most, len(names))] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		quoted = append(quoted, strconv.Itoa(len(names)-most)+" more")
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}
