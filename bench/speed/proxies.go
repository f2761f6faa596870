//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// proxy is a running one, ours or a peer's.
type proxy struct {
	*process
	name, url, database string
}

// startProxy gives a proxy an empty home folder and none of this program's variables.
func (b *bench) startProxy(name string, env []string, argv func(host, port, home string) []string) (*proxy, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(b.scratch, "home")
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	p := &proxy{name: name, url: "http://" + address, database: filepath.Join(home, "runs.db")}
	if p.process, err = startWith(append(env, "HOME="+home), argv(host, port, home)...); err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, p.stdout) }()
	if err := awaitListener(address, 5*time.Minute); err != nil {
		p.stop()
		return nil, fmt.Errorf("%s didn't start: %w\n%s", name, err, &p.stderr)
	}
	return p, nil
}

func (p *proxy) stop() used {
	// Some die of the signal, which is no failure here.
	u, _ := p.end(func() error { return p.cmd.Process.Signal(syscall.SIGTERM) })
	return u
}

func (b *bench) ourProxy(upstream string, budget int) (*proxy, error) {
	return b.startProxy("lineval", []string{"LINEVAL_PROFILES=" + os.Getenv("LINEVAL_PROFILES")}, func(host, port, home string) []string {
		return []string{b.lineval, "proxy", "--upstream", upstream, "--budget", strconv.Itoa(budget), "--listen", host + ":" + port, "--db", filepath.Join(home, "runs.db")}
	})
}

func (b *bench) validProxy(upstream string) (*proxy, error) {
	return b.startProxy("`json.Valid`", nil, func(host, port, _ string) []string {
		return []string{b.tool("validproxy"), host + ":" + port, upstream}
	})
}

// offline keeps a Python peer from fetching anything. LiteLLM, which both install, carries tiktoken's vocabularies.
func (b *bench) offline(peer string) []string {
	vocabularies, _ := filepath.Glob(b.tool(peer, "lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))
	env := []string{"DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1", "LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True", "HEADROOM_OFFLINE=1", "HEADROOM_BEACON=off"}
	for _, folder := range vocabularies {
		env = append(env, "TIKTOKEN_CACHE_DIR="+folder)
	}
	return env
}

func (b *bench) liteLLM(upstream string) (*proxy, error) {
	config := filepath.Join(b.scratch, "litellm.yaml")
	err := os.WriteFile(config, fmt.Appendf(nil, `
model_list: [{model_name: %[1]s, litellm_params: {model: openai/%[1]s, api_base: "%[2]s/v1", api_key: %[3]s}}]
general_settings: {master_key: %[3]s}
`, proxiedModel, upstream, madeUpKey), 0o600)
	if err != nil {
		return nil, err
	}
	return b.startProxy("LiteLLM", b.offline("litellm"), func(host, port, _ string) []string {
		return []string{b.tool("litellm", "bin", "litellm"), "--config", config, "--host", host, "--port", port, "--telemetry", "False"}
	})
}

// headroom has two modes: cache leaves earlier messages as they were sent, and token may rewrite them.
func (b *bench) headroom(upstream, mode string) (*proxy, error) {
	return b.startProxy("Headroom, `"+mode+"` mode", b.offline("headroom"), func(host, port, _ string) []string {
		return []string{b.tool("headroom", "bin", "headroom"), "proxy", "--host", host, "--port", port, "--mode", mode,
			"--openai-api-url", upstream, "--anthropic-api-url", upstream, "--no-telemetry", "--no-rate-limit", "--no-subscription-tracking"}
	})
}
