package runs

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/eval/loop"
	"github.com/lineval/lineval/internal/eval/transcript"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/text/split"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// FindText says where a text entered a run, and which prompts held it.
func (e *Engine) FindText(ctx context.Context, req *pb.FindTextRequest) (*pb.FindTextResponse, error) {
	const maxTextBytes, maxMatches, maxRanges = 10_000, 1000, 100_000
	if req.GetText() == "" || len(req.GetText()) > maxTextBytes {
		return nil, fault.Field("text", "give 1 to %d bytes to look for", maxTextBytes)
	}
	run, err := e.getRun(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	resp, wanted := &pb.FindTextResponse{}, newNeedle(req.GetText())
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(req.GetText()))
	err = e.eachText(ctx, run, func(step int32, text runText) error {
		if !wanted.in(text.text) {
			return nil
		}
		if resp.MatchCount++; resp.GetMatchCount() <= maxMatches {
			resp.Matches = append(resp.Matches, &pb.TextMatch{Step: step, Part: text.part, Tool: text.tool, Excerpt: around(text.text, pattern)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	prompts := promptSearch{needle: wanted}
	return resp, e.eachPrompt(ctx, run, 1, loop.MaxSteps+1, func(shown rebuiltPrompt) error {
		resp.LastStep = shown.Prompt.GetStep()
		switch n := len(resp.GetShown()); {
		case !prompts.holds(shown.Prompt):
		case n > 0 && resp.GetShown()[n-1].GetLast() == resp.GetLastStep()-1:
			resp.Shown[n-1].Last++
		case n < maxRanges:
			resp.Shown = append(resp.Shown, &pb.StepRange{First: resp.GetLastStep(), Last: resp.GetLastStep()})
		}
		return nil
	})
}

// A needle is a text to look for, in lower case.
type needle string

func newNeedle(text string) needle { return needle(strings.ToLower(text)) }

func (n needle) in(text string) bool { return strings.Contains(strings.ToLower(text), string(n)) }

// promptSearch remembers the last prompt's texts, since most of them are in the next one.
type promptSearch struct {
	needle
	texts []string
	found []bool
}

func (s *promptSearch) holds(prompt *pb.Prompt) bool {
	n := 0
	search := func(text string, readable func(string) string) {
		if n == len(s.texts) {
			s.texts, s.found = append(s.texts, ""), append(s.found, false)
		}
		if s.texts[n] != text {
			s.texts[n], s.found[n] = text, s.in(readable(text))
		}
		n++
	}
	asItIs := func(text string) string { return text }
	for _, m := range prompt.GetMessages() {
		search(m.GetContent(), asItIs)
		for _, call := range m.GetToolCalls() {
			search(call.GetArguments(), withoutEscapes)
		}
	}
	return slices.Contains(s.found[:n], true)
}

// withoutEscapes adds to JSON its strings as they read, so that a search finds quotes and line breaks.
func withoutEscapes(json string) string {
	if !strings.Contains(json, `\`) {
		return json
	}
	texts := []string{json}
	for _, quoted := range jsonString.FindAllString(json, -1) {
		texts = append(texts, gjson.Parse(quoted).Str)
	}
	return strings.Join(texts, "\n")
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func around(text string, pattern *regexp.Regexp) string {
	const before, most = 60, 240
	at := 0
	if match := pattern.FindStringIndex(text); match != nil {
		at = match[0]
	}
	start := split.RuneStart(text, max(strings.LastIndexByte(text[:at], '\n')+1, at-before))
	line, _, _ := strings.Cut(text[start:], "\n")
	return limit.Clip(strings.TrimSpace(limit.Prefix(line, 2*most)), most)
}

// A runText is one text of a run, named as a TextMatch names it.
type runText struct{ part, tool, text string }

// eachText visits what a run began with, as step 0, and then its steps' texts, until visit returns an error.
func (e *Engine) eachText(ctx context.Context, run store.Run, visit func(step int32, text runText) error) error {
	full, err := e.fullSpec(ctx, run.Head)
	if err != nil {
		return err
	}
	start, err := e.preambleOf(ctx, run, full)
	if err != nil {
		return err
	}
	for _, m := range transcript.Show(append(start.SystemMessages(), start.Messages...)) {
		part := "input"
		if m.GetRole() == "system" {
			part = "system"
		}
		if err := visit(0, runText{part: part, text: m.GetContent()}); err != nil {
			return err
		}
	}
	return e.eachStep(ctx, run, 1, run.Head.GetRun().GetStepCount(), true, func(step store.Step) error {
		texts, err := textsOf(step)
		for i := 0; i < len(texts) && err == nil; i++ {
			err = visit(step.Record.GetStep().GetNumber(), texts[i])
		}
		return err
	})
}

func textsOf(step store.Step) ([]runText, error) {
	shown := step.Record.GetStep()
	texts := []runText{{part: "user", text: shown.GetOpening()}, {part: "reasoning", text: shown.GetReasoning()}, {part: "output", text: step.Output}}
	if step.Record.GetFormat() == "" {
		return append(texts, runText{part: "feedback", text: step.Feedback}), nil
	}
	calls, err := step.Calls()
	for _, call := range transcript.ShowCalls(calls) {
		texts = append(texts, runText{"arguments", call.GetName(), withoutEscapes(call.GetArguments())}, runText{"result", call.GetName(), call.GetResult().GetText()})
	}
	return append(texts, runText{part: "user", text: step.Feedback}), err
}
