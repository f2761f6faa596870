package report

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"strings"
	"sync"
)

//go:embed page/*.js page/style.css
var files embed.FS

// modules are the page's scripts, each after those that it imports.
var modules = [...]string{"dom", "data", "charts", "tiers", "summary", "samples", "run", "main"}

// A page is the data that the scripts draw. page/data.js describes its fields.
type page struct {
	Title    string          `json:"title"`
	Size     string          `json:"size,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Variants []pageVariant   `json:"variants,omitempty"`
	Samples  []pageSample    `json:"samples,omitempty"`
	Runs     []*pageRun      `json:"runs"`
	// fallback is for a viewer that runs no scripts.
	fallback string
}

type pageVariant struct {
	Name   string `json:"name"`
	Budget int32  `json:"budget"`
	// MeanSizes and MaxSizes are of the prompts at each step, over the runs that reached it.
	MeanSizes []int32 `json:"meanSizes"`
	MaxSizes  []int32 `json:"maxSizes"`
}

type pageSample struct {
	ID     string `json:"id"`
	Input  string `json:"input"`
	Target string `json:"target"`
}

type pageRun struct {
	ID      string      `json:"id"`
	Sample  int         `json:"sample"`
	Variant int         `json:"variant"`
	Epoch   int32       `json:"epoch"`
	Verdict verdict     `json:"verdict,omitempty"`
	Status  string      `json:"status"`
	Error   string      `json:"error,omitempty"`
	Answer  string      `json:"answer,omitempty"`
	Scores  []pageScore `json:"scores,omitempty"`
	Tokens  int64       `json:"tokens"`
	Cost    string      `json:"cost"`
	Budget  int32       `json:"budget"`
	Sizes   []int32     `json:"sizes"`
	Command string      `json:"command,omitempty"`
	// packed is the run's detail as gzipped JSON, or nil if the page leaves it out.
	packed []byte
}

type pageScore struct {
	Value  *float64 `json:"value"`
	Detail string   `json:"detail,omitempty"`
}

var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func pack(detail *runDetail) ([]byte, error) {
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	var packed bytes.Buffer
	compressor.Reset(&packed)
	if err := json.NewEncoder(compressor).Encode(detail); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return packed.Bytes(), err
}

// write writes the page. Users' text is in it only as JSON, in which
// encoding/json escapes "<", or as base64, or escaped. The policy is a second
// guard: it lets nothing load, and no script run but the page's own.
func (p *page) write(w io.Writer) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	script, style := bundle(), source("style.css")
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '%s'; style-src '%s'">
<title>%s · lineval</title>
<style>%s</style>
<main id="page"><noscript><p>The charts and prompts need JavaScript.</p><pre>%s</pre></noscript></main>
<script id="data" type="application/json">%s</script>
`, digest(script), digest(style), html.EscapeString(p.Title), style, html.EscapeString(p.fallback), data)
	for i, run := range p.Runs {
		if run.packed != nil {
			fmt.Fprintf(out, "<script id=\"run-%d\" type=\"application/gzip\">%s</script>\n", i, base64.StdEncoding.EncodeToString(run.packed))
		}
	}
	fmt.Fprintf(out, "<script type=\"module\">%s</script>\n</html>\n", script)
	return out.Flush()
}

// bundle joins the modules into one, which leaves nothing to import.
func bundle() string {
	var script strings.Builder
	for _, name := range modules {
		for line := range strings.Lines(source(name + ".js")) {
			if !strings.HasPrefix(line, "import ") {
				script.WriteString(line)
			}
		}
	}
	return script.String()
}

// source has the line ends that a browser hashes, however git checked it out.
func source(name string) string {
	data, _ := files.ReadFile("page/" + name) // Embedded, so it can't fail.
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
