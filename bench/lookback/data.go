package main

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

type transcript struct {
	ID       string   `json:"id"`
	Input    string   `json:"input"`
	Outputs  []string `json:"outputs"`
	Feedback []string `json:"feedback"`
}

// repository is the part of the id before "__".
func (t *transcript) repository() string {
	name, _, _ := strings.Cut(t.ID, "__")
	return name
}

func load(path, prefix string) ([]*transcript, error) {
	var all []*transcript
	err := eachFile(path, func(name string, r io.Reader) error {
		t := &transcript{}
		if err := json.NewDecoder(r).Decode(t); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if len(t.Outputs) != len(t.Feedback) {
			return fmt.Errorf("%s: %d outputs, but %d feedback", name, len(t.Outputs), len(t.Feedback))
		}
		if strings.HasPrefix(t.ID, prefix) {
			all = append(all, t)
		}
		return nil
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s has no such transcripts", path)
	}
	slices.SortFunc(all, func(a, b *transcript) int { return strings.Compare(a.ID, b.ID) })
	return all, err
}

func eachFile(path string, visit func(name string, r io.Reader) error) error {
	if names, _ := filepath.Glob(filepath.Join(path, "*.json")); len(names) > 0 {
		for _, name := range names {
			if err := eachFile(name, visit); err != nil {
				return err
			}
		}
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if strings.HasSuffix(path, ".json") {
		return visit(path, file)
	}
	unpacked, err := xz.NewReader(bufio.NewReader(file))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && strings.HasSuffix(header.Name, ".json") {
			err = visit(header.Name, archive)
		}
		if err != nil {
			return err
		}
	}
}
