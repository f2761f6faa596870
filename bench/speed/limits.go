//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"golang.org/x/sys/unix"

	engine "github.com/lineval/lineval/internal/engine/proxy"
)

// The caps that a process is held to while it takes a request at one of its limits.
const capBytes, capSeconds = 2 << 30, 60

func (p *process) applyCaps() error {
	limit := func(resource int, most uint64) error {
		return unix.Prlimit(p.cmd.Process.Pid, resource, &unix.Rlimit{Cur: most, Max: most}, nil)
	}
	return cmp.Or(limit(unix.RLIMIT_DATA, capBytes), limit(unix.RLIMIT_CPU, capSeconds))
}

// repeated joins so many texts with commas, each with its number for every #.
func repeated(count int, text string) string {
	all := make([]string, count)
	for i := range all {
		all[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(all, ",")
}

func (b *bench) proxyLimits() error {
	const (
		user = `{"role":"user","content":"Go."}`
		call = `{"id":"c#","type":"function","function":{"name":"read","arguments":"{\"n\":#}"}}`
		tool = `{"type":"function","function":{"name":"read#"}}`
		line = `file_#.go:12: checked item_# against rule 7\n`
	)
	result := func(text string) string { return `{"role":"tool","tool_call_id":"c#","content":"` + text + `"}` }
	turn := func(text string) string { return `{"role":"assistant","tool_calls":[` + call + `]},` + result(text) }
	request := func(tools int, messages string) string {
		return `{"model":"m","tools":[` + repeated(tools, tool) + `],"messages":[` + user + `,` + messages + `]}`
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"choices":[{"message":{"role":"assistant","content":"Done."}}]}`)
	}))
	defer upstream.Close()
	for _, limit := range []struct{ name, body string }{
		{"a body of 63 MiB, in one result", request(1, repeated(1, turn(repeated(1_155_000, line))))},
		{"a body of 63 MiB, in 10,000 results", request(1, repeated(10_000, turn(strings.Repeat(line, 127))))},
		{"100,000 messages", request(1, repeated(49_999, turn(line))+","+user)},
		{"10,000 tools", request(10_000, repeated(1, turn(line)))},
		{"2,000 calls in a reply", request(1, `{"role":"assistant","tool_calls":[`+repeated(2000, call)+`]},`+repeated(2000, result(strings.Repeat(line, 20))))},
		{"nesting 128 deep", request(1, `{"role":"user","content":"Go.","more":`+strings.Repeat("[", 127)+strings.Repeat("]", 127)+`}`)},
	} {
		if err := b.tryLimit(upstream.URL, limit.name, limit.body); err != nil {
			return fmt.Errorf("%s: %w", limit.name, err)
		}
	}
	return nil
}

func (b *bench) tryLimit(upstream, name, body string) error {
	// 10,000 tools need a budget as large as this.
	p, err := b.ourProxy(upstream, 200_000)
	if err != nil {
		return err
	}
	defer p.stop()
	if err := p.applyCaps(); err != nil {
		return err
	}
	res, err := http.Post(p.url+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if notice := res.Header.Get(engine.NoticeHeader); res.StatusCode != http.StatusOK || notice != "" {
		return fmt.Errorf("%d bytes weren't fitted and stored: %s %s", len(body), res.Status, notice)
	}
	cpu := p.cpuSoFar()
	b.report.add("The proxy at its limit of "+name, "fitted and stored in %.1f s of CPU and %s", cpu.Seconds(), mebibytes(float64(p.stop().peakBytes)))
	return nil
}
