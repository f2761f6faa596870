package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lineval/lineval/bench/internal/corpus"
)

// inputs gathers real output. It keeps its first error.
type inputs struct {
	revision string
	results  []string
	err      error
}

// toolResults returns the distinct tool results in agents' histories.
func toolResults(name string) ([]string, error) {
	files, err := corpus.Files(name)
	if err != nil {
		return nil, err
	}
	results := map[string]bool{}
	for path, data := range files {
		var messages []struct{ Role, Content string }
		if !strings.HasSuffix(path, ".json") || !strings.HasPrefix(data, "[") {
			continue
		}
		if err := json.Unmarshal([]byte(data), &messages); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, message := range messages {
			if message.Role == "tool" {
				results[message.Content] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(results)), nil
}

func (in *inputs) output(dir, name string, args ...string) string {
	command := exec.Command(name, args...)
	command.Dir = dir
	out, err := command.Output()
	if err != nil && in.err == nil {
		in.err = fmt.Errorf("%s: %w", command, err)
	}
	return string(out)
}

func (in *inputs) goSource() string {
	return filepath.Join(strings.TrimSpace(in.output(".", "go", "env", "GOROOT")), "src")
}

// kind is texts of one kind, and the reader that judges their views.
type kind struct {
	name  string
	read  func(lines []string) reading
	texts []string
}

func (in *inputs) texts() []kind {
	git := func(args ...string) string { return in.output(".", "git", args...) }
	var shows, logs, searches, listings, sources, docs, documents []string
	for i, commit := range strings.Fields(git("rev-list", "-n", "60", in.revision)) {
		shows = append(shows, git("show", "--no-color", commit))
		if i%10 == 0 {
			logs = append(logs, git("log", "-n", "80", commit), git("log", "-n", "15", "--stat", commit), git("log", "-n", "4", "-p", commit))
		}
	}
	src := in.goSource()
	for _, dir := range []string{"net", "crypto", "go", "encoding", "os", "text", "image", "compress", "internal", "testing"} {
		searches = append(searches, in.output(src, "grep", "-rn", "--include=*.go", "err != nil", dir), in.output(src, "grep", "-rn", "-A2", "--include=*.go", "^func New", dir))
		listings = append(listings, in.output(src, "ls", "-R", dir))
		docs = append(docs, in.output(src, "go", "list", "-json", "./"+dir+"/..."))
	}
	for _, dir := range []string{"net/http", "encoding/json", "go/parser", "strings", "time"} {
		files, _ := filepath.Glob(filepath.Join(src, dir, "*.go")) // The pattern is valid.
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				sources = append(sources, in.read(file))
			}
		}
	}
	in.walk(filepath.Join(src, "cmd"), func(path string, _ fs.FileInfo) {
		if strings.HasSuffix(path, ".md") {
			documents = append(documents, in.read(path))
		}
	})
	results := func(pattern string) []string {
		matches := regexp.MustCompile(pattern).MatchString
		return slices.DeleteFunc(slices.Clone(in.results), func(text string) bool { return !matches(text) })
	}
	return []kind{
		{"`git show`", readGit, shows},
		{"`git log`, `--stat`, `-p`", readGit, logs},
		{"Agents' diffs", readGit, results(`^(diff --git|commit \w{40}\n)`)},
		{"`grep -rn`", readSearch, searches},
		{"Agents' searches", readSearch, results(`^[\w/.-]+\.go:\d+:`)},
		{"`ls -R`", readListing, listings},
		{"Go's source", readGo, sources},
		{"Agents' reads of Go, numbered", readGo, slices.DeleteFunc(results(`^ +\d+→(?s:.*)\n +\d+→func `), regexp.MustCompile("→```").MatchString)},
		{"Go's Markdown docs", readMarkdown, documents},
		{"`go list -json`", readIndentedJSON, docs},
	}
}

func (in *inputs) read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil && in.err == nil {
		in.err = err
	}
	return string(data)
}

func (in *inputs) walk(root string, visit func(path string, info fs.FileInfo)) {
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			visit(path, info)
		}
		return err
	})
	if err != nil && in.err == nil {
		in.err = err
	}
}

type record = map[string]any

// recordSet is real records, and the field that names each.
type recordSet struct {
	name, key string
	records   []record
}

// decodeAll returns the objects that have a key, at any depth of a text of JSON values.
func decodeAll(text, key string) (records []record) {
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case record:
			if value[key] != nil {
				records = append(records, value)
				return
			}
			for _, name := range slices.Sorted(maps.Keys(value)) {
				visit(value[name])
			}
		case []any:
			for _, element := range value {
				visit(element)
			}
		}
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.UseNumber()
	for {
		var value any
		if decoder.Decode(&value) != nil {
			return records
		}
		visit(value)
	}
}

func (in *inputs) recordSets() []recordSet {
	src := in.goSource()
	var files, packages []record
	in.walk(filepath.Join(src, "net"), func(path string, info fs.FileInfo) {
		files = append(files, record{
			"path": strings.TrimPrefix(path, src), "bytes": json.Number(fmt.Sprint(info.Size())), "mode": info.Mode().String(), "type": filepath.Ext(path),
		})
	})
	var lock struct{ Packages map[string]record }
	if err := json.Unmarshal([]byte(in.output(".", "git", "show", in.revision+":client/typescript/test/promptfoo/package-lock.json")), &lock); err != nil && in.err == nil {
		in.err = err
	}
	for _, name := range slices.Sorted(maps.Keys(lock.Packages)) {
		lock.Packages[name]["name"] = name
		packages = append(packages, lock.Packages[name])
	}
	fromAgents := func(key string) (records []record) {
		seen := map[any]bool{}
		for _, result := range in.results {
			for _, r := range decodeAll(result, key) {
				if !seen[r[key]] {
					records, seen[r[key]] = append(records, r), true
				}
			}
		}
		return records
	}
	return []recordSet{
		{"`go list -json std`", "ImportPath", decodeAll(in.output(src, "go", "list", "-json", "std"), "ImportPath")},
		{"An npm lock file's packages", "name", packages},
		{"Files and their sizes", "path", files},
		{"Agents' reservations", "reservation_id", fromAgents("reservation_id")},
		{"Agents' flights", "flight_number", slices.DeleteFunc(fromAgents("flight_number"), func(r record) bool { return r["prices"] == nil })},
	}
}
