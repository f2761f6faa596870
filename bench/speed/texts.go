//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/bench/internal/corpus"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
	"github.com/lineval/lineval/strategies/distill"
)

func (b *bench) hasData() bool {
	_, err := os.Stat(b.data)
	if err != nil {
		log.Printf("left out, for want of real texts: %v", err)
	}
	return err == nil
}

// logs returns the CI logs, in order of name.
func (b *bench) logs() (texts []string, err error) {
	files, err := corpus.Files(filepath.Join(b.data, "cilogs.tar.xz"))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, ".log") {
			texts = append(texts, files[name])
		}
	}
	return texts, err
}

// prose is GSM8K's questions and worked answers.
func (b *bench) prose() (texts []string, err error) {
	data, err := os.ReadFile(filepath.Join(b.data, "gsm8k-test.jsonl"))
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(data) {
		var problem struct{ Question, Answer string }
		if err := json.Unmarshal(line, &problem); err != nil {
			return nil, err
		}
		texts = append(texts, problem.Question+"\n"+problem.Answer)
	}
	return texts, nil
}

// code is what a coding agent's commands printed: mostly Python source.
func (b *bench) code() (texts []string, err error) {
	transcripts, err := corpus.Transcripts(filepath.Join(b.data, "transcripts.tar.xz"), "")
	for _, t := range transcripts {
		texts = append(texts, t.Feedback...)
	}
	return texts, err
}

// someLogs is every tenth CI log.
func (b *bench) someLogs() (texts []string, err error) {
	files, err := b.logs()
	for i := 0; i < len(files); i += 10 {
		texts = append(texts, strings.ToValidUTF8(files[i], "\ufffd"))
	}
	return texts, err
}

func (b *bench) countTokens() error {
	counter, err := tokens.Get(tokens.Default)
	if err != nil {
		return err
	}
	_, small := timeCounts(counter, []string{strings.Repeat("a", 1_000_000)})
	_, large := timeCounts(counter, []string{strings.Repeat("a", 10_000_000)})
	b.report.add("Counting 1 MB of one character",
		"%.1f ms; 10 MB %.1f× as long", millis(small), millis(large)/millis(small))
	if !b.hasData() {
		return nil
	}
	for _, kind := range []struct {
		name string
		read func() ([]string, error)
	}{{"prose", b.prose}, {"code", b.code}, {"logs", b.someLogs}} {
		texts, err := kind.read()
		if err != nil {
			return err
		}
		if err := b.compareCounts(counter, kind.name, texts); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareCounts(counter *tokens.Counter, name string, texts []string) error {
	encoded, _ := json.Marshal(texts)
	cmd := exec.Command(b.tool("python", "bin", "python"), b.tool("count.py"), b.tool("vocabularies"), counter.Name())
	cmd.Stdin = bytes.NewReader(encoded)
	var theirs struct {
		Counts  []int
		Seconds float64
	}
	if err := runForJSON(cmd, &theirs); err != nil {
		return err
	}
	counts, took := timeCounts(counter, texts)
	size := 0
	for i, text := range texts {
		if size += len(text); counts[i] != theirs.Counts[i] {
			return fmt.Errorf("text %d of the %s has %d tokens, but %d for tiktoken", i, name, counts[i], theirs.Counts[i])
		}
	}
	ratio := theirs.Seconds / took.Seconds()
	b.report.add(fmt.Sprintf("Counting tokens of %s (%.1f MB), one thread", name, float64(size)/1e6),
		"%.1f× tiktoken's speed (%.0f MB/s), same counts", ratio, float64(size)/1e6/took.Seconds())
	return nil
}

// timeCounts returns the least CPU time of three passes, as count.py does.
func timeCounts(counter *tokens.Counter, texts []string) (counts []int, least time.Duration) {
	counts, least = make([]int, len(texts)), time.Hour
	runtime.GC()
	for range 3 {
		began := ownCPU()
		for i, text := range texts {
			counts[i] = counter.Count(text)
		}
		least = min(least, ownCPU()-began)
	}
	return counts, least
}

func (b *bench) distillLogs() error {
	if !b.hasData() {
		return nil
	}
	logs, err := b.logs()
	if err != nil {
		return err
	}
	megabytes := 0.0
	paths := make([]string, len(logs))
	for i, text := range logs {
		megabytes += float64(len(text)) / 1e6
		paths[i] = filepath.Join(b.scratch, fmt.Sprint(i, ".log"))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			return err
		}
	}
	var ours, greps []used
	for range b.repeats {
		began, cpu := time.Now(), ownCPU()
		if err := distillAll(logs); err != nil {
			return err
		}
		ours = append(ours, used{wall: time.Since(began), cpu: ownCPU() - cpu})
		grep := exec.Command("grep", append([]string{"-ciE", "error|fail"}, paths...)...)
		grep.Env = append(os.Environ(), "LC_ALL=C") // its fastest
		if _, err := grep.Output(); err != nil {    // with no output to write, grep would stop at the first match
			return err
		}
		greps = append(greps, used{cpu: grep.ProcessState.UserTime() + grep.ProcessState.SystemTime()})
	}
	cpu := func(u used) float64 { return u.cpu.Seconds() }
	speed := megabytes / medianOf(ours, func(u used) float64 { return u.wall.Seconds() })
	b.report.add(fmt.Sprintf("Offline Distill of %d CI logs (%.0f MB), two at a time", len(logs), megabytes),
		"%.0f MB/s; %.1f× the CPU time of `grep -ciE 'error\\|fail'`", speed, medianOf(ours, cpu)/medianOf(greps, cpu))
	return nil
}

func distillAll(logs []string) error {
	var group errgroup.Group
	group.SetLimit(2)
	for _, text := range logs {
		group.Go(func() error {
			_, err := distill.Offline(&pb.DistillRequest{Source: &pb.DistillRequest_Data{Data: []byte(text)}})
			return err
		})
	}
	return group.Wait()
}
