//go:build browser

package viewer_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "keep screenshots in this folder")

// A browser is one tab of headless Chromium. Its methods fail the test on an error.
type browser struct {
	t   testing.TB
	ctx context.Context

	mu sync.Mutex
	// problems holds the page's exceptions, policy violations and dialogs, and
	// requests every address that it loaded.
	problems, requests []string
}

// chromium is the one browser that all tests open their tabs in.
var chromium context.Context

func TestMain(m *testing.M) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		panic("these tests need Chromium; .ci/browser installs it")
	}
	// The sandbox can't start as root, which CI is. No name resolves, so the browser calls no one.
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer stop()
	chromium, _ = chromedp.NewContext(ctx)
	if _, err := chromedp.Run(chromium, chromedp.Navigate("about:blank")); err != nil {
		panic(err)
	}
	m.Run()
}

func newBrowser(t testing.TB) *browser {
	ctx, closeTab := chromedp.NewContext(chromium)
	t.Cleanup(closeTab)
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
		if event.Entry.Source != "network" { // The page handles a call that fails.
			b.problems = append(b.problems, event.Entry.Text)
		}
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

// onAPhoneAtNight makes the window 390 px wide, and asks for dark colours.
func (b *browser) onAPhoneAtNight() {
	b.resize(390, 800)
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
}

// open loads a page afresh, and waits for an element of it.
func (b *browser) open(url, selector string) {
	b.t.Helper()
	do(b, chromedp.Navigate("about:blank"))
	do(b, chromedp.Navigate(url))
	b.await(selector)
}

// requireNoOtherSite checks that all that was loaded came from one address.
func (b *browser) requireNoOtherSite(site string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, url := range b.requests {
		require.True(b.t, strings.HasPrefix(url, site) || strings.HasPrefix(url, "data:") || url == "about:blank", url)
	}
}

// eval returns a script's value. In it, $ and $$ find one element and all.
func eval[T any](b *browser, script string) T {
	b.t.Helper()
	const finders = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
	return do(b, chromedp.Evaluate[T]("{"+finders+script+"}", chromedp.EvalAwaitPromise))
}

// until waits for a script to be true, and for the page to have drawn its address.
func (b *browser) until(script string) {
	b.t.Helper()
	const drawn = `new Promise((done) => setTimeout(() => done($("main")?.ariaBusy === "false" && !!(%s)), 5))`
	for deadline := time.Now().Add(time.Minute); !eval[bool](b, fmt.Sprintf(drawn, script)); {
		if time.Now().After(deadline) {
			require.FailNow(b.t, "never true: "+script, "%.3000s", eval[string](b, "location.hash + document.body.innerText"))
		}
	}
}

func (b *browser) await(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("$(%q)", selector))
}

func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("$(%q)?.textContent.includes(%q)", selector, text))
}

func (b *browser) focused() string { return eval[string](b, "document.activeElement.id") }

// requireOnScreen checks that an element's top left corner can be seen, and is under nothing else.
func (b *browser) requireOnScreen(selector string) {
	b.t.Helper()
	const script = `const e = $(%q), r = e.getClientRects()[0]; r.right <= innerWidth && e.contains(document.elementFromPoint(r.left + 9, r.top + 9))`
	require.True(b.t, eval[bool](b, fmt.Sprintf(script, selector)), "%s is off screen", selector)
}

// press reaches an element with the Tab key alone, types any text there, and presses Enter.
func (b *browser) press(selector string, text ...string) {
	b.t.Helper()
	where := fmt.Sprintf(`const e = $(%q), at = document.activeElement; e === at ? 0 : at !== document.body && e.compareDocumentPosition(at) & 4 ? -1 : 1`, selector)
	for tabs := 0; ; tabs++ {
		require.Less(b.t, tabs, 300, "Tab doesn't reach %s", selector)
		switch eval[int](b, where) {
		case 1:
			do(b, chromedp.KeyEvent(kb.Tab))
		case -1:
			do(b, chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
		default:
			eval[any](b, "document.activeElement.select?.()")
			do(b, chromedp.KeyEvent(strings.Join(text, "")+kb.Enter))
			b.until("true")
			return
		}
	}
}

func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, fmt.Sprintf("$$(%q).map((e) => e.textContent)", selector))
}

// faintText finds a text whose contrast with what is behind it is under WCAG's 4.5.
const faintText = `
	const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = (e) => (getComputedStyle(e).backgroundColor.startsWith("rgb(") ? getComputedStyle(e).backgroundColor : behind(e.parentElement));
	$$("main :not(.unseen, svg *)").filter((e) => [...e.childNodes].some((n) => n.data?.trim()))
		.find((e) => Math.abs(Math.log(light(getComputedStyle(e).color) / light(behind(e)))) < Math.log(4.5))?.outerHTML ?? ""`

// look checks that nothing sticks out of the window or is too faint to read, and keeps a picture if asked to.
func (b *browser) look(name string) {
	b.t.Helper()
	if *screenshots != "" {
		b.picture(filepath.Join(*screenshots, strings.ReplaceAll(b.t.Name(), "/", "-")+"-"+name+".png"))
	}
	require.Empty(b.t, eval[[]string](b, `$$("html, .scroll, .pane").filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.outerHTML.slice(0, 200))`), name)
	require.Empty(b.t, eval[string](b, faintText), name)
}

func (b *browser) picture(path string) {
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(b.t, os.WriteFile(path, do(b, chromedp.CaptureScreenshot()), 0o666))
}
