package strategies

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func peekingRun(t *testing.T) *driver {
	return newDriver(t, parseSpec(t, `{"input": "Go.", "feedback": {"script": {}},
		"context": {"distance": {"allow_peek": true}, "token_budget": 800, "tokenizer": "chars"}}`))
}

func page(t *testing.T, lookup *Lookup, raw string, found bool) string {
	require.NotNil(t, lookup)
	var pages *pb.CutPagesResponse
	if req := lookup.Cut(raw, found); req != nil {
		var err error
		pages, err = CutPages(req)
		require.NoError(t, err)
	}
	return lookup.Page(pages)
}

func TestLookupReadsRequestsAndNothingElse(t *testing.T) {
	history := peekingRun(t).history
	for request, want := range map[string]string{
		"PEEK step 7 output lines 2-3":     "[… step 7 output, lines 2-3 of 4]\nb\nc",
		"`peek 7 feedback 3–2`\n":          "[… step 7 feedback, lines 2-3 of 4]\nb\nc",
		"PEEK [… step 7 line 4]":           "[… step 7 feedback, lines 4-4 of 4]\nd",
		"PEEK steps 7-9":                   "[… step 7 feedback, lines 1-4 of 4]\na\nb\nc\nd",
		"PEEK step 7 lines 3-999999999999": "[… step 7 feedback, lines 3-4 of 4]\nc\nd",
		"PEEK step 7 lines 5-6":            "[… step 7 feedback has only 4 lines]",
	} {
		assert.Equal(t, want, page(t, history.Lookup(request), "a\nb\nc\nd\n", true), request)
	}
	assert.Equal(t, "[… step 99 feedback does not exist]", page(t, history.Lookup("PEEK step 99"), "", false))
	for _, text := range []string{"", "PEEK", "I will PEEK step 7", "PEEK step 7\nand then answer"} {
		assert.Nil(t, history.Lookup(text), text)
	}
	assert.Nil(t, newDriver(t, parseSpec(t, `{}`)).history.Lookup("PEEK step 1"))
}

func TestFollowingThePagesReadsTheWholeItem(t *testing.T) {
	var raw strings.Builder
	for n := range 60 {
		fmt.Fprintf(&raw, "line %d %s\n", n, strings.Repeat("語", n/59*900))
	}
	d := peekingRun(t)
	d.finish("Show it.", raw.String())
	assert.Contains(t, d.fit().Prompt.GetMessages()[0].GetContent(), "reply with only: PEEK step")
	more := regexp.MustCompile(`\n\[… for more: (.*)\]$`)
	var read strings.Builder
	for request := "PEEK step 1"; request != ""; {
		text := page(t, d.history.Lookup(request), raw.String(), true)
		d.finish(request, text)
		assert.True(t, strings.HasSuffix(d.fit().Prompt.GetContext(), text), "a page is shown whole")
		if request = ""; more.MatchString(text) {
			request = more.FindStringSubmatch(text)[1]
		}
		_, lines, _ := strings.Cut(more.ReplaceAllString(text, ""), "\n")
		if read.WriteString(lines); !strings.Contains(request, "from") {
			read.WriteString("\n")
		}
	}
	assert.Equal(t, raw.String(), read.String())
}
