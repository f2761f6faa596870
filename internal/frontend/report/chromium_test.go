//go:build browser

package report_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "keep screenshots in this folder")

// A browser is one tab of headless Chromium. Its methods fail the test on an error.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// problems holds the page's exceptions, policy violations and dialogs, and
	// requests every address that it loaded.
	problems, requests []string
}

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "this test needs Chromium; .ci/browser installs it")
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// The sandbox can't start as root, which CI is. No name resolves, so the browser calls no one.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	b := &browser{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, b.record))
	b.resize(1280, 900)
	return b
}

func (b *browser) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, fmt.Sprintf("%s %+v", event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		b.problems = append(b.problems, event.Entry.Text)
	case *page.EventJavascriptDialogOpening:
		b.problems = append(b.problems, "a dialog: "+event.Message)
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	}
}

func do[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	b.mu.Lock()
	defer b.mu.Unlock()
	require.Empty(b.t, b.problems)
	require.NoError(b.t, err)
	return result
}

func call[P, R any](b *browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	require.NoError(b.t, err)
	return result
}

func (b *browser) resize(width, height int64) { do(b, chromedp.EmulateViewport(width, height)) }

// open loads a page, waits for an element of it, and checks that nothing else was loaded.
func (b *browser) open(html []byte, selector string) {
	path := filepath.Join(b.t.TempDir(), "report.html")
	require.NoError(b.t, os.WriteFile(path, html, 0o600))
	do(b, chromedp.Navigate("file://"+path))
	b.await(selector)
	b.mu.Lock()
	defer b.mu.Unlock()
	require.Len(b.t, b.requests, 1)
}

// eval returns a script's value. In it, $ and $$ find one element and all.
func eval[T any](b *browser, script string) T {
	b.t.Helper()
	const finders = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
	return do(b, chromedp.Evaluate[T]("{"+finders+script+"}", chromedp.EvalAwaitPromise))
}

func (b *browser) metric(name string) float64 {
	eval[any](b, "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
	for _, m := range call(b, performance.GetMetrics, cdp.Empty{}).Metrics {
		if m.Name == name {
			return m.Value
		}
	}
	require.FailNow(b.t, "no such metric", name)
	return 0
}

func (b *browser) await(selector string) {
	b.t.Helper()
	do(b, chromedp.Poll[bool](fmt.Sprintf("!!document.querySelector(%q)", selector)))
}

func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, fmt.Sprintf("$$(%q).map((e) => e.textContent)", selector))
}

// click presses the mouse on an element, at a share of its width.
func (b *browser) click(selector string, across float64) {
	b.t.Helper()
	at := eval[[2]float64](b, fmt.Sprintf(
		`const e = $(%q); e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); [r.left + r.width * %g, r.top + r.height / 2]`, selector, across))
	do(b, chromedp.MouseClickXY(at[0], at[1]))
}

// set gives a field a value, as typing or choosing would.
func (b *browser) set(selector, value string) {
	b.t.Helper()
	eval[any](b, fmt.Sprintf(`const e = $(%q); e.value = %q; for (const kind of ["input", "change"]) e.dispatchEvent(new Event(kind))`, selector, value))
}

// screenshot also checks that nothing sticks out of the page's width.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	size := eval[[2]int](b, "scrollTo(0, 0); [innerWidth, document.documentElement.scrollWidth]")
	require.LessOrEqual(b.t, size[1], size[0], name)
	if *screenshots == "" {
		return
	}
	picture := do(b, chromedp.FullScreenshot(100))
	require.NoError(b.t, os.MkdirAll(*screenshots, 0o777))
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o666))
}
