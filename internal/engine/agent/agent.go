// Package agent runs an unmodified program behind a proxy of its own.
//
// The proxy records each of the program's conversations as a run. The longest is
// copied, as it grows, into the steps of the run that the program is the eval of.
// The others stay beside that run, under Label.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/engine/fit"
	"github.com/lineval/lineval/internal/engine/proxy"
	"github.com/lineval/lineval/internal/engine/recorded"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/provider/command"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Job is one try at an agent's run.
type Job struct {
	Store    store.Store
	Supplier fit.Supplier
	Commands command.Policy
	Logger   *slog.Logger

	Spec *pb.RunSpec
	Call command.Call
	// Head is the run's. The job keeps its steps and usage up to date, and then calls
	// Commit with the steps that have changed, always from the goroutine of Run.
	Head   *record.Head
	Commit func(steps []*record.Step) error
}

// Run returns when the program has ended, by itself or because ctx or a limit stopped it.
func (j Job) Run(ctx context.Context) loop.Result {
	steps := &mirror{Job: j}
	// What an earlier try recorded would pass for this one's own conversations.
	if err := cmp.Or(DeleteConversations(ctx, j.Store, j.Head.GetRun().GetId()), j.Commit(nil)); err != nil {
		return loop.Result{Err: err}
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	g := &gate{spec: j.Spec, limits: j.Head.GetLimits(), key: "lineval-" + rand.Text(), stop: stop, replied: make(chan struct{}, 1)}
	env, closeProxy, err := j.startProxy(running, g)
	if err != nil {
		return loop.Result{Err: err}
	}
	var ran command.Result
	exited := make(chan error)
	go func() {
		var err error
		j.Call.Env = slices.Concat(env, j.Call.Env)
		ran, err = j.Commands.Run(running, j.Call)
		stop(nil)
		closeProxy()
		exited <- err
	}()
	// What was paid for is stored even if the run is being stopped.
	ctx = context.WithoutCancel(ctx)
	for {
		select {
		case <-g.replied:
			if err := steps.update(ctx, g.longest(), g.usage()); err != nil {
				stop(err)
			}
		case err := <-exited:
			result := g.result(ran, err, context.Cause(running))
			result.Err = cmp.Or(steps.finish(ctx, g.usage()), result.Err)
			return result
		}
	}
}

// startProxy returns the variables that lead the usual SDKs to it.
func (j Job) startProxy(ctx context.Context, g *gate) (env []string, closeProxy func(), err error) {
	spec := j.Spec.GetEval().GetAgent()
	endpoint, err := j.Supplier.Models.Endpoint(spec.GetProvider())
	if err != nil {
		return nil, nil, err
	}
	g.upstream = endpoint.Transport
	p, err := proxy.New(proxy.Options{
		Upstream: endpoint.URL, Transport: g, Model: spec.GetModel(), Context: j.Spec.GetContext(), Logger: j.Logger,
		Labels:   map[string]string{Label: j.Head.GetRun().GetId()},
		Recorder: &recorded.Recorder{Store: j.Store, Supplier: j.Supplier, Cost: endpoint.Cost, OnSpend: g.spend},
		OnReply:  g.noteReply, OnUnfitted: g.noteUnfitted,
	})
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, fault.New(fault.Precondition, "AGENT_NOT_STARTED", "the agent's proxy can't listen: %w", err)
	}
	server := &http.Server{Handler: g.admit(p), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }() // Its only error says that it was closed.
	direct := strings.TrimPrefix(cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))+",127.0.0.1", ",")
	env = append(p.BaseURLs("http://"+listener.Addr().String()), "OPENAI_API_KEY="+g.key, "ANTHROPIC_API_KEY="+g.key, "no_proxy="+direct, "NO_PROXY="+direct)
	return env, func() {
		// A request records its turn as it ends.
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	}, nil
}

// result says how the program ended. stopped is why it was stopped, or else context.Canceled.
func (g *gate) result(ran command.Result, err, stopped error) loop.Result {
	g.mu.Lock()
	defer g.mu.Unlock()
	result := loop.Result{Text: ran.Output, Stderr: ran.Stderr, ExitCode: ran.ExitCode, Overflowed: ran.Overflowed, Warnings: g.warnings, Err: err}
	switch limit, atLimit := errors.AsType[limitReached](stopped); {
	case atLimit:
		return loop.Result{Ends: limit.reason, EndsDetail: limit.detail, Warnings: g.warnings}
	case !errors.Is(stopped, context.Canceled):
		result.Err = stopped
	case err == nil && g.refusal != nil:
		// An agent that gives up politely would otherwise be scored as wrong.
		result.Err = g.refusal
	case err == nil && g.calls == 0:
		result.Warnings = append(result.Warnings, "the agent made no model call through its proxy; it must take OPENAI_BASE_URL or ANTHROPIC_BASE_URL from its environment")
	}
	return result
}
