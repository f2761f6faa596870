package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lineval/lineval/bench/internal/corpus"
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
	files, err := corpus.Files(name)
	if err != nil {
		return nil, err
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
