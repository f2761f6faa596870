// Package dataset reads samples from JSONL, JSON, CSV and TSV files as people
// save them. A file gives what its clean form would, or an error that names the
// line and the cause.
package dataset

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lineval/lineval/internal/api/textfile"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxUnpackedBytes keeps a small gzip file from filling the memory.
const maxUnpackedBytes = 256 << 20

// A row is one record of a file, with its fields in the file's order.
type row struct {
	line   int
	names  []string
	values []string
	// strings are the fields that were JSON strings, whatever their text looks like.
	strings []string
	// These say how its turns were written, once they have been read.
	hasTurnList, hasTurnText bool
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
	for i := range rows {
		r := &rows[i]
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
	return samples, checkTurnsAlike(rows, spec.GetTurnsField())
}

func readRows(data []byte, spec *pb.Dataset, needs Requirements) ([]row, error) {
	data, err := unpack(data)
	if err != nil {
		return nil, err
	}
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
	lead, _ := leadField(spec)
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(spec.GetPath()), ".gz")) {
	case ".json", ".jsonl", ".ndjson":
		return readJSON(text, lead)
	case ".csv":
		return readTable(text, ",;\t|", spec, needs)
	case ".tsv", ".tab":
		return readTable(text, "\t,;|", spec, needs)
	}
	if start[0] == '{' || start[0] == '[' {
		return readJSON(text, lead)
	}
	return readTable(text, ",\t;|", spec, needs)
}

func unpack(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("\x1F\x8B")) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, maxUnpackedBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("this gzip file is damaged or cut short: %w", err)
	}
	if len(data) > maxUnpackedBytes {
		return nil, errors.New("this gzip file holds more than 256 MiB; unpack it first")
	}
	return data, nil
}

func binaryFormat(data []byte) string {
	switch string(data[:min(4, len(data))]) {
	case "PK\x03\x04", "\xD0\xCF\x11\xE0":
		return "a workbook or an archive"
	case "PAR1":
		return "a Parquet file"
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

func (r *row) sample(spec *pb.Dataset, needs Requirements) (*pb.Sample, error) {
	fields := len(r.names)
	input := r.locate(inputField(spec))
	target := r.locate(targetField(spec))
	id := r.locate(cmp.Or(spec.GetIdField(), "id"))
	switch lead, option := leadField(spec); {
	case r.locate(lead) < 0 && (input < 0 || option == "messages_field"):
		return nil, missing(r.names, lead, option)
	case input < 0 && spec.GetInputField() != "":
		return nil, missing(r.names, inputField(spec), "input_field")
	case target < 0 && (needs.CheckTarget != nil || spec.GetTargetField() != ""):
		return nil, missing(r.names, targetField(spec), "target_field")
	case id < 0 && spec.GetIdField() != "":
		return nil, missing(r.names, spec.GetIdField(), "id_field")
	}
	sample := &pb.Sample{Vars: map[string]string{}}
	// A file may well keep its chat in a field named "input".
	if input >= 0 && !holds(inputField(spec), spec.GetMessagesField()) && !holds(inputField(spec), spec.GetTurnsField()) {
		if input == target || target >= fields && holds(inputField(spec), targetField(spec)) {
			return nil, errTargetShown(r.names[input])
		}
		sample.Input = r.values[input]
	}
	chatFields, err := r.readChat(sample, spec)
	if err != nil {
		return nil, err
	}
	if target >= 0 {
		sample.Target = r.values[target]
		if !slices.Contains(r.strings, r.names[target]) {
			sample.Targets = alternatives(sample.GetTarget(), needs.Numbers)
		}
	}
	if id >= 0 {
		sample.Id = strings.TrimSpace(r.values[id])
	}
	for i, name := range r.names[:fields] {
		if i == input || i == target || slices.Contains(chatFields, i) {
			continue
		}
		if used := find(needs.Vars, name); used >= 0 && find(r.names, needs.Vars[used]) == i {
			name = needs.Vars[used]
		}
		sample.Vars[name] = r.values[i]
	}
	return sample, nil
}

func errTargetShown(field string) error {
	return fmt.Errorf("the field %q is both the input and the target, which the eval must not see", field)
}

// locate returns the index of a field, or -1. What a path leads to is added as a field.
func (r *row) locate(path string) int {
	if i := find(r.names, path); i >= 0 {
		return i
	}
	field, steps := splitPath(path)
	i := find(r.names, field)
	if i < 0 || !json.Valid([]byte(r.values[i])) {
		return -1
	}
	found, ok := descend(r.values[i], steps)
	if !ok {
		return -1
	}
	r.add(path, value{text: found})
	return len(r.names) - 1
}

func (r *row) add(name string, v value) {
	r.names, r.values = append(r.names, name), append(r.values, v.asText())
	if v.text[0] == '"' {
		r.strings = append(r.strings, name)
	}
}

// column is find for a name that may be a path into a field.
func column(names []string, path string) int {
	if i := find(names, path); i >= 0 {
		return i
	}
	field, _ := splitPath(path)
	return find(names, field)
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

// holds reports whether one path leads to a value that another leads into.
func holds(outer, inner string) bool {
	field, steps := splitPath(outer)
	innerField, innerSteps := splitPath(inner)
	return sameName(field, innerField) && len(steps) <= len(innerSteps) && slices.Equal(steps, innerSteps[:len(steps)])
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
