//go:build browser

package report_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
)

var screenshots = flag.String("screenshots", "", "keep screenshots in this folder")

// A browser is one tab of headless Chromium, driven over its DevTools pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// trouble holds the page's exceptions, policy violations and dialogs, and
	// requests every address that it loaded.
	trouble, requests []string
}

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "this test needs Chromium; .ci/browser installs it")
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	profile, err := os.MkdirTemp("", "chromium")
	require.NoError(t, err)
	// The sandbox can't start as root, which CI is. No name resolves, so the browser calls no one.
	cmd := exec.Command(path, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--remote-debugging-pipe", "--user-data-dir="+profile)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	require.NoError(t, cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // Chromium exits when its pipe closes.
		kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		replies.Close()
		_ = os.RemoveAll(profile) // Its helpers may still be writing there.
	})
	require.NoError(t, replies.SetReadDeadline(time.Now().Add(5*time.Minute)))

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.resize(1280, 900)
	return b
}

type object = map[string]any

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	require.NoError(b.t, err)
	for {
		data, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err)
		var message struct {
			ID            int
			Method        string
			Params        struct{ Request struct{ URL string } }
			Result, Error json.RawMessage
		}
		require.NoError(b.t, json.Unmarshal(data[:len(data)-1], &message))
		switch message.Method {
		case "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening":
			b.trouble = append(b.trouble, string(data))
		case "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		}
		if message.ID == b.lastID {
			require.Empty(b.t, string(message.Error), method)
			if result != nil {
				require.NoError(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// open loads a page, waits for an element of it, and checks that nothing else was loaded.
func (b *browser) open(html []byte, selector string) {
	path := filepath.Join(b.t.TempDir(), "report.html")
	require.NoError(b.t, os.WriteFile(path, html, 0o600))
	b.requests = nil
	b.call("Page.navigate", object{"url": "file://" + path}, nil)
	b.await(selector)
	require.Len(b.t, b.requests, 1)
}

// eval returns a script's value. In it, $ and $$ find one element and all.
func eval[T any](b *browser, script string) T {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	const finders = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
	b.call("Runtime.evaluate", object{"expression": "{" + finders + script + "}", "returnByValue": true, "awaitPromise": true}, &reply)
	require.Empty(b.t, string(reply.ExceptionDetails), script)
	require.Empty(b.t, b.trouble)
	return reply.Result.Value
}

func (b *browser) metric(name string) float64 {
	eval[any](b, "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
	var reply struct {
		Metrics []struct {
			Name  string
			Value float64
		}
	}
	b.call("Performance.getMetrics", nil, &reply)
	for _, m := range reply.Metrics {
		if m.Name == name {
			return m.Value
		}
	}
	require.FailNow(b.t, "no such metric", name)
	return 0
}

func (b *browser) await(selector string) {
	b.t.Helper()
	enginetest.Eventually(b.t, func() bool { return eval[bool](b, fmt.Sprintf("!!$(%q)", selector)) })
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
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", object{"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}, nil)
	}
}

// set gives a field a value, as typing or choosing would.
func (b *browser) set(selector, value string) {
	b.t.Helper()
	eval[any](b, fmt.Sprintf(`const e = $(%q); e.value = %q; for (const kind of ["input", "change"]) e.dispatchEvent(new Event(kind))`, selector, value))
}

// screenshot also checks that nothing sticks out of the page's width.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	size := eval[[3]int](b, "scrollTo(0, 0); const d = document.documentElement; [innerWidth, d.scrollWidth, d.scrollHeight]")
	require.LessOrEqual(b.t, size[1], size[0], name)
	if *screenshots == "" {
		return
	}
	var picture struct{ Data []byte }
	clip := object{"x": 0, "y": 0, "width": size[0], "height": min(size[2], 1700), "scale": 1}
	b.call("Page.captureScreenshot", object{"captureBeyondViewport": true, "clip": clip}, &picture)
	require.NoError(b.t, os.MkdirAll(*screenshots, 0o777))
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o666))
}
