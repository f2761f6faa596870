package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// madeUpLog is a Travis log whose failure comes after some passing tests.
func madeUpLog(project string, passing int) buildLog {
	text := "travis_fold:start:deps\r\x1b[0K$ make deps\r\nfetched\r\ntravis_fold:end:deps\r\x1b[0K\r\n$ make test\r\n" +
		strings.Repeat("a test is ok\r\n", passing) + "\x1b[31mFAIL total\x1b[0m\r\n  want 42\r\n" + strings.Repeat("a test is ok\r\n", 30) +
		"The command \"make test\" exited with 2.\r\nDone. Your build exited with 1.\r\n"
	return buildLog{ID: project, Project: project, Lines: []int{passing + 5, passing + 6}, text: text}
}

func TestRecallIsTheShareOfLabelledLinesKept(t *testing.T) {
	for budget, want := range map[int32]float64{32: 0, 33: 0.5, 34: 1, 500: 1} {
		scores, err := recalls([]buildLog{madeUpLog("a", 10)}, tail, &pb.DistillRequest{MaxLines: budget})
		require.NoError(t, err)
		assert.Equal(t, []float64{want}, scores)
	}
}

func TestStylesKeepTheLabelsOnTheirLines(t *testing.T) {
	for _, s := range styles() {
		log := s.apply(madeUpLog("a", 10))
		text := split.Split(log.text, lineUnit)
		require.Len(t, log.Lines, 2, s.name)
		assert.Contains(t, text.Unit(log.Lines[0]), "FAIL total", s.name)
		assert.Contains(t, text.Unit(log.Lines[1]), "want 42", s.name)
		assert.NotContains(t, log.text, "travis_", s.name)
	}
}

func TestAProjectsOwnLabelsNeverReachItsModel(t *testing.T) {
	var logs []buildLog
	for i := range 6 {
		logs = append(logs, madeUpLog(fmt.Sprint("project", i), 5+i))
	}
	before := crossValidate(logs, 2)
	logs[0].Lines = []int{2}
	after := crossValidate(logs, 2)
	assert.Equal(t, before["project0"], after["project0"])
	assert.NotEqual(t, before["project1"], after["project1"])
}
