package split_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/text/split"
)

const (
	gitDiff = "diff --git a/a.go b/a.go\nindex 1..2 100644\n--- a/a.go\n+++ b/a.go\n@@ -1,2 +1,2 @@ func A\n same\n--- dashes\n+new\n" +
		"diff --git a/b.go b/b.go\n--- a/b.go\n+++ b/b.go\n@@ -5 +5 @@\n-old\n+wanted\n"
	gitLog = "commit 0123abcd\nAuthor: A\nDate: today\n\n    First\n\ncommit 4567abcd\nAuthor: B\n\n    Second\n\n    Why.\n\n"
	pods   = `{"items":[{"metadata":{"name":"a"},"status":{"phase":"Running"}},{"status":{"phase":"wanted"},"metadata":{"name":"b"}}]}`
)

var padding = strings.Repeat("x", 250)

// Each text has one piece with the word "wanted", whose parents are given in the text's order.
var parentCases = map[string]struct {
	text    string
	format  split.Format
	parents []string
}{
	"diff":          {gitDiff, split.Diff, []string{"diff --git a/b.go b/b.go", "@@ -5 +5 @@"}},
	"diff, CRLF":    {strings.ReplaceAll(gitDiff, "\n", "\r\n"), split.Diff, []string{"diff --git a/b.go b/b.go", "@@ -5 +5 @@"}},
	"diff, colour":  {"\x1b[1m--- a\x1b[m\n\x1b[1m+++ b\x1b[m\n\x1b[36m@@ -1 +1 @@\x1b[m\n\x1b[32m+wanted\x1b[m\n", split.Diff, []string{"+++ b", "@@ -1 +1 @@"}},
	"diff, cut":     {"--- a\n+++ b\n@@ -1,90 +1,90 @@\n same\n--- c\n+++ d\n@@ -1,9 +1,9 @@\n+wanted", split.Diff, []string{"+++ d", "@@ -1,9 +1,9 @@"}},
	"diff in a log": {strings.Repeat("building a thing\n", 9) + gitDiff + "FAIL\n", split.Lines, []string{"diff --git a/b.go b/b.go", "@@ -5 +5 @@"}},
	"log with diff": {gitLog + gitDiff, split.Diff, []string{"commit 4567abcd", "Second", "diff --git a/b.go b/b.go", "@@ -5 +5 @@"}},
	"author":        {strings.Replace(gitLog, "B", "wanted", 1), split.Commits, []string{"commit 4567abcd", "Second"}},
	"JSON":          {pods, split.JSON, []string{"{", `"items":[`, "{", `"status":{`, `"metadata":{`, `"name":"b"}}]}`}},
	"JSON, prose":   {"Got: {\n  \"id\": 7,\n  \"a\": 1,\n  \"b\": \"wanted\"\n}\n", split.JSON, []string{"Got:", "{", `"id": 7,`}},
	"JSON lines":    {"{\"id\":1,\"v\":2}\n{\"id\":2,\"v\":\"wanted\"}\n", split.JSON, []string{"{", `"id":2,`}},
	"JSON, quoted":  {`{"text":"{\"name\":\"n\",\"p\":\"` + padding + `\",\"v\":\"wanted\"}"}`, split.JSON, []string{"{", `"text":"`, "{", `\"name\":\"n\",`}},
	"JSON, cut":     {"[\n  {\n    \"name\": \"n\",\n    \"a\": 1,\n    \"v\": \"wanted\",\n    \"b", split.Indented, []string{"[", "{", `"name": "n",`}},
	"YAML":          {"items:\n- kind: Pod\n  metadata:\n    name: a\n  status:\n    phase: wanted\n", split.Indented, []string{"items:", "- kind: Pod", "metadata:", "name: a", "status:"}},
	"CSV":           {"id,note\n1,a\n2,\"b,c\"\n3,d\n4,e\n5,\"two\nwanted\"\n", split.Table, []string{"id,note", `5,"two`}},
	"TSV":           {"id\tnote\n1\ta\n2\tb\n3\tc\n4\twanted\n", split.Table, []string{"id\tnote"}},
	"aligned":       {"NAME  READY  AGE\na     1/1    1d\nb     1/1    1d\nc     1/1    1d\nd     0/1    wanted\n", split.Table, []string{"NAME  READY  AGE"}},
	"Markdown":      {"# Title\n\nSome words.\n\n## Part\n\n```sh\n# comment\n```\n\n| a | b |\n|---|---|\n| wanted | 2 |\n", split.Document, []string{"# Title", "## Part", "| a | b |"}},
	"go test":       {"?   \ta/b\t[no test files]\nok  \ta/c\t1s\nok  \ta/d\t1s\nok  \ta/e\t1s\nFAIL\twanted\t1s\n", split.Lines, nil},
	"grep -n":       {"3:func A() {\n4-\tx()\n--\n90:\twanted()\n91-\ty()\n", split.Code, nil},
	"grep":          {"a/b.go:1:x\na/b.go-2-y\n--\nMakefile:3:wanted\n", split.Search, nil},
	"rg":            {"a/b.go\n1:x\n2-y\n\nc.go\n3:wanted\n", split.Search, []string{"c.go"}},
	"ls -R":         {"src:\na\nb\n\nsrc/a:\nwanted\n", split.Listing, []string{"src/a:"}},
	"tree":          {".\n├── a\n│   └── x\n└── b\n    └── wanted\n", split.Listing, []string{".", "└── b"}},
	"Go, numbered":  {"     9→func A(\n    10→\tx int,\n    11→) {\n    12→\tif x {\n    13→\t\twanted()\n    14→\t}\n    15→}\n", split.Code, []string{"func A("}},
	"Python":        {"1\tclass A:\n2\t    def f(self):\n3\t        x = \"\"\"\n4\tmargin\n5\t\"\"\"\n6\t        return wanted\n", split.Code, []string{"class A:", "def f(self):"}},
	"C#":            {"class A\n{\n  void F()\n  {\n    x();\n  }\n  void G()\n  {\n    wanted();\n  }\n}\n", split.Code, []string{"class A", "void G()"}},
}

func TestParents(t *testing.T) {
	for name, c := range parentCases {
		t.Run(name, func(t *testing.T) {
			o := split.Parse(c.text)
			checkOutline(t, o)
			wanted := slices.IndexFunc(o.Pieces, func(p split.Piece) bool { return strings.Contains(c.text[p.Start:p.End], "wanted") })
			var got []string
			for _, parent := range slices.Sorted(o.Parents(wanted)) {
				got = append(got, strings.TrimSpace(split.Plain(o.Text(parent))))
			}
			if !slices.Equal(got, c.parents) || o.Format != c.format {
				t.Errorf("format %d with parents %q, want %d with %q", o.Format, got, c.format, c.parents)
			}
		})
	}
}

func TestOverwrittenFrames(t *testing.T) {
	o := split.Parse("1%\r50%\r100%\r\x1b[K\r\nplain\r\n")
	var overwritten []string
	for i, piece := range o.Pieces {
		if piece.Role == split.Overwritten {
			overwritten = append(overwritten, o.Text(i))
		}
	}
	if !slices.Equal(overwritten, []string{"1%", "50%"}) {
		t.Errorf("overwritten: %q", overwritten)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range parentCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkOutline(t, split.Parse(text)) })
}

// checkOutline checks that the pieces are in order, lose nothing, and have parents that end.
func checkOutline(t *testing.T, o *split.Outline) {
	t.Helper()
	end := int32(0)
	checkGap := func(to int32) {
		if gap := o.Source[end:to]; strings.Trim(gap, " \t\r\n\uFEFF") != "" && !strings.Contains(gap, `\`) {
			t.Fatalf("%q is in no piece", gap)
		}
	}
	for i, p := range o.Pieces {
		if p.Start < end || p.Body < p.Start || p.End < p.Body || int(p.Container) >= i || strings.Contains(o.Text(i), "\n") {
			t.Fatalf("piece %d is %+v, after offset %d", i, p, end)
		}
		checkGap(p.Start)
		end = p.End
		steps := 0
		for range o.Parents(i) {
			if steps++; steps > len(o.Pieces) {
				t.Fatalf("the parents of piece %d go round", i)
			}
		}
	}
	checkGap(int32(len(o.Source)))
}

func TestAListsItemIsUnderTheItemAboveIt(t *testing.T) {
	const list = "Flights:\n\n1. HAT175\n   - Arrives at 20:00\n\n2. HAT266\n   - Arrives at 16:00\nWhich one?\n  - Neither\n"
	for _, text := range []string{list, "## Options\n\n" + list} {
		outline, parents := split.Parse(text), map[string]string{}
		for i, piece := range outline.Pieces {
			if piece.Parent != split.None && outline.Text(int(piece.Parent)) != "## Options" {
				parents[strings.TrimSpace(outline.Text(i))] = outline.Text(int(piece.Parent))
			}
		}
		require.Equal(t, map[string]string{"- Arrives at 20:00": "1. HAT175", "- Arrives at 16:00": "2. HAT266"}, parents)
	}
}
