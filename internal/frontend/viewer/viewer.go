// Package viewer is the web page that shows runs and suites. Served, it calls the
// HTTP API. Written to a file, it holds the replies that it would have been given.
package viewer

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"strings"
)

//go:embed page/*.js page/style.css
var files embed.FS

// modules are the page's scripts, each after those that it imports.
var modules = [...]string{
	"dom", "format", "route", "server", "entries", "file", "data", "charts", "tiers", "steps", "markers",
	"prompt", "find", "runheader", "run", "compare", "verdict", "scores", "samples", "suite", "lists", "main",
}

// Handler serves the page. In showCommand, which may be empty, RUN stands for a run's id.
func Handler(showCommand string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-cache")
		_ = Page{Title: "Runs", ShowCommand: showCommand}.Write(w) // It fails only if the browser has left.
	})
}

// Page is one self-contained HTML document.
type Page struct {
	Title string `json:"-"`
	// Fallback is for a reader that runs no scripts.
	Fallback    string `json:"-"`
	ShowCommand string `json:"showCommand,omitempty"`
	// File, if set, is what the page shows, and then it calls no server.
	File *File `json:"file,omitempty"`
}

// Write writes the page. Users' text is in it only as JSON, in which encoding/json
// escapes "<", or as base64, or escaped. The policy is a second guard: it lets
// nothing load from elsewhere, and no script run but the page's own.
func (p Page) Write(w io.Writer) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	script, style, calls := bundle(), source("style.css"), "'self'"
	if p.File != nil {
		calls = "'none'"
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '%s'; style-src '%s'; img-src data:; connect-src %s; form-action 'none'; base-uri 'none'">
<title>%s · lineval</title>
<link rel="icon" href="data:,">
<style>%s</style>
<p id="status" role="status"></p>
<main id="page"><noscript><p>This page needs JavaScript.</p><pre>%s</pre></noscript></main>
<script id="data" type="application/json">%s</script>
`, digest(script), digest(style), calls, html.EscapeString(p.Title), style, html.EscapeString(p.Fallback), data)
	if p.File != nil {
		for i, run := range p.File.Runs {
			if run.packed != nil {
				fmt.Fprintf(out, "<script id=\"packed-%d\" type=\"application/gzip\">%s</script>\n", i, base64.StdEncoding.EncodeToString(run.packed))
			}
		}
	}
	fmt.Fprintf(out, "<script type=\"module\">%s</script>\n</html>\n", script)
	return out.Flush()
}

// bundle joins the modules into one, which leaves nothing to import. So no two may declare the same name.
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
