package main

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ulikunitz/xz"
)

// buildLog is a failed build's log, with the lines that explain the failure.
type buildLog struct {
	ID      string `json:"id"`
	File    string `json:"file"`
	Project string `json:"project"`
	Lines   []int  `json:"lines"`
	text    string
}

// load reads cilogs.tar.xz, or a folder that it was unpacked into.
func load(name string) ([]buildLog, error) {
	read := readArchive
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		read = readFolder
	}
	files, err := read(name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	var logs []buildLog
	for labels := json.NewDecoder(strings.NewReader(files["labels.jsonl"])); labels.More(); {
		var log buildLog
		if err := labels.Decode(&log); err != nil {
			return nil, fmt.Errorf("labels.jsonl, entry %d: %w", len(logs)+1, err)
		}
		if log.text = files[log.File]; log.text == "" || len(log.Lines) == 0 {
			return nil, fmt.Errorf("labels.jsonl, entry %d: no text or no labelled lines for %q", len(logs)+1, log.File)
		}
		logs = append(logs, log)
	}
	if len(logs) == 0 {
		return nil, fmt.Errorf("%s has no labels.jsonl, or an empty one", name)
	}
	return logs, nil
}

func readArchive(name string) (map[string]string, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unpacked, err := xz.NewReader(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		files[path.Clean(header.Name)] = string(data)
	}
}

func readFolder(name string) (map[string]string, error) {
	names, err := fs.Glob(os.DirFS(name), "logs/*")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, file := range append(names, "labels.jsonl") {
		data, err := os.ReadFile(filepath.Join(name, file))
		if err != nil {
			return nil, err
		}
		files[file] = string(data)
	}
	return files, nil
}
