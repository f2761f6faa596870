//go:build unix

package e2e

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/provider/model"
	"github.com/lineval/lineval/internal/testkit/enginetest"
	"github.com/lineval/lineval/internal/testkit/mcptest"
	"github.com/lineval/lineval/internal/testkit/modeltest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const answered = pb.StopReason_STOP_REASON_ANSWERED

var apis = []string{model.APIChat, model.APIResponses, model.APIAnthropic}

// startStrict allows any command, and has a strict provider under each API's name.
func startStrict(t *testing.T, rules modeltest.Rules, reply func(modeltest.Request) modeltest.Response) (engine, *modeltest.Server) {
	t.Helper()
	fake := modeltest.NewStrict(t, rules, reply)
	config := fake.Config()
	for _, api := range apis {
		provider := config.Providers[model.DefaultProvider]
		provider.API = api
		config.Providers[api] = provider
	}
	return start(t, enginetest.WithProviders(config), enginetest.WithAnyCommand), fake
}

// calling is an eval that makes each list of calls in a step, and then says "done".
func calling(steps ...string) string {
	var replies string
	for _, calls := range steps {
		replies += "{tool_calls: [" + calls + "]}, "
	}
	return "eval: {script: {replies: [" + replies + "{text: done}]}}"
}

// results returns each call's result, in order.
func (e engine) results(id string) (texts []string) {
	e.t.Helper()
	for _, step := range e.steps(id) {
		for _, call := range step.GetToolCalls() {
			texts = append(texts, call.GetResult().GetText())
		}
	}
	return texts
}

func (e engine) warnings(id string) (warnings []string) {
	e.t.Helper()
	for _, step := range e.steps(id) {
		warnings = append(warnings, step.GetWarnings()...)
	}
	return warnings
}

func TestToolsAreAnsweredByACommandOrAnExpression(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	run := e.run(`{input: Add., vars: {unit: kg}, tools: [
		{name: add, description: Adds., expression: 'string(args.a + args.b) + vars.unit', parameters: {properties: {a: {type: integer}}}},
		{name: echo, command: {` + shell(`cat; echo noise >&2`) + `}}], ` +
		calling(`{name: add, arguments: '{"a": 9007199254740992, "b": 1}'}, {name: echo, arguments: {text: "$(x) <b>"}}`) + `}`)
	assert.Equal(t, answered, run.GetStopReason(), run.GetError())
	assert.Equal(t, "done", run.GetOutput())
	assert.Equal(t, []string{"9007199254740993kg", `{"text":"$(x) <b>"}`}, e.results(run.GetId()))
	first := e.steps(run.GetId())[0]
	assert.Positive(t, first.GetToolCalls()[1].GetResult().GetDuration().AsDuration())
	assert.GreaterOrEqual(t, first.GetDuration().AsDuration(), first.GetToolCalls()[1].GetResult().GetDuration().AsDuration())

	shown := e.prompt(run.GetId(), 2)
	assert.Equal(t, []string{"user: Add.", "assistant: ", "tool: 9007199254740993kg", `tool: {"text":"$(x) <b>"}`}, chat(shown.GetPrompt().GetMessages()))
	assert.Equal(t, `{"properties":{"a":{"type":"integer"}},"type":"object"}`, shown.GetPrompt().GetTools()[0].GetParameters())
	assert.Equal(t, e.steps(run.GetId())[1].GetPromptTokens(), shown.GetPrompt().GetTokenCount())
	last := shown.GetItems()[len(shown.GetItems())-1]
	assert.Equal(t, []any{pb.Role_ROLE_TOOL, "echo", "call_1_2", int32(1)}, []any{last.GetRole(), last.GetTool(), last.GetCallId(), last.GetStep()})
}

func TestACallThatGoesWrongIsAResultThatTheModelReads(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	const tools = `tools: [{name: half, expression: '100 / args.n', parameters: {type: object, required: [n], properties: {n: {type: integer}}}},
		{name: hang, command: {argv: [sh, -c, "echo begun; sleep 100"], timeout: 300ms}}, {name: flood, command: {argv: [yes, "a line of a log"]}},
		{name: die, command: {argv: [sh, -c, "echo half; echo why >&2; kill -9 $$"]}}]`
	for call, want := range map[string]string{
		`{name: hang}`:                         "Error: the command timed out after 300ms\nbegun",
		`{name: flood}`:                        "Error: the command was stopped, because its output passed the limit of 4 MiB\na line of a log\n",
		`{name: die}`:                          "Error: the command exited with code 137\nhalf\nwhy",
		`{name: nope}`:                         `Error: there is no tool named "nope". The tools are: half, hang, flood, die.`,
		`{name: half, arguments: '{"n": '}`:    "Error: the arguments must be one JSON object",
		`{name: half, arguments: '[1]'}`:       "Error: the arguments must be one JSON object",
		`{name: half}`:                         "Error: the arguments don't fit the tool's schema: missing property 'n'",
		`{name: half, arguments: {n: "four"}}`: "Error: the arguments don't fit the tool's schema: at '/n': got string, want integer",
		`{name: half, arguments: {n: 0}}`:      "Error: the expression failed: division by zero",
	} {
		run := e.run(`{context: {token_budget: 2000}, ` + tools + `, ` + calling(call) + `}`)
		require.Equal(t, answered, run.GetStopReason(), run.GetError())
		result := e.steps(run.GetId())[0].GetToolCalls()[0].GetResult()
		assert.True(t, result.GetIsError())
		assert.True(t, strings.HasPrefix(result.GetText(), want), "%s gave %.200q", call, result.GetText())
		prompt := e.prompt(run.GetId(), 2).GetPrompt()
		assert.Contains(t, prompt.GetMessages()[2].GetContent(), strings.Split(want, "\n")[0])
		assert.LessOrEqual(t, prompt.GetTokenCount(), int32(2000))
	}
}

func TestAToolThatCannotStartFailsTheRunUntilItCan(t *testing.T) {
	e, program := start(t, enginetest.WithAnyCommand), filepath.Join(t.TempDir(), "tool")
	run := e.run(fmt.Sprintf(`{tools: [{name: t, command: {argv: [%q]}}], %s}`, program, calling(`{name: t}`)))
	assert.Equal(t, "COMMAND_NOT_STARTED", run.GetErrorReason())
	assert.Contains(t, run.GetError(), "step 1, tools: t: the command couldn't start")
	require.NoError(t, os.Symlink("/bin/echo", program))
	assert.Equal(t, answered, e.resume(run.GetId(), nil).GetStopReason())
}

func TestAStepsCallsRunTogetherUnlessTheSpecSaysNotTo(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	tools := `workspace: {}, tools: [{name: first, command: {` + shell(`until [ -e made ]; do sleep 0.01; done; echo saw it`) + `, timeout: %s}},
		{name: second, command: {argv: [touch, made]}}], ` + calling(`{name: first}, {name: second}`)
	assert.Equal(t, []string{"saw it\n", ""}, e.results(e.run("{"+fmt.Sprintf(tools, "1m")+"}").GetId()))
	inOrder := e.run("{parallel_tool_calls: false, " + fmt.Sprintf(tools, "200ms") + "}")
	assert.Equal(t, []string{"Error: the command timed out after 200ms", ""}, e.results(inOrder.GetId()))
}

func TestAfterARestartOnlyTheCallInFlightIsRepeated(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	id := e.background(`{workspace: {}, tools: [{name: quick, command: {` + shell(`echo quick >>log; echo 1`) + `}},
		{name: slow, command: {` + shell(`echo slow >>log; until [ -e go ]; do sleep 0.01; done; echo 2`) + `}}], ` + calling(`{name: slow}, {name: quick}`) + `}`)
	// Another result for a call is refused as such only once the call's own is stored.
	enginetest.Eventually(t, func() bool {
		_, err := e.Advance(t.Context(), &pb.AdvanceRequest{RunId: id, Step: 1, ToolResults: []*pb.ToolResult{{CallId: "call_1_2", Text: "other"}}})
		refusal, _ := errors.AsType[*client.Error](err)
		log, _ := os.ReadFile(filepath.Join(e.get(id).GetWorkspace(), "log"))
		return refusal != nil && refusal.Reason == "ALREADY_ANSWERED" && strings.Contains(string(log), "slow")
	})
	e.Restart(enginetest.WithAnyCommand)
	folder := e.get(id).GetWorkspace()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "go"), nil, 0o600))
	e.await(id, finished)
	assert.Equal(t, []string{"2\n", "1\n"}, e.results(id))
	log, err := os.ReadFile(filepath.Join(folder, "log"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"quick", "slow", "slow"}, strings.Fields(string(log)))
}

func TestTheClientAnswersCallsOneByOne(t *testing.T) {
	e := start(t)
	run := e.run(`{tools: [{name: ask, client: {}, parameters: {required: [q]}}, {name: two, expression: "2"}], ` +
		calling(`{name: ask, arguments: {q: a}}, {name: two}, {name: ask}, {name: ask, arguments: {q: b}}`) + `}`)
	require.Equal(t, pb.Role_ROLE_TOOL, run.GetPending().GetRole())
	require.Len(t, run.GetPending().GetToolCalls(), 2)
	result := func(id, text string) *pb.AdvanceRequest {
		return &pb.AdvanceRequest{RunId: run.GetId(), Step: 1, Role: pb.Role_ROLE_TOOL, ToolResults: []*pb.ToolResult{{CallId: id, Text: text}}}
	}
	for range 2 {
		left := e.advance(result("call_1_4", "B")).GetPending().GetToolCalls()
		require.Len(t, left, 1)
		assert.Equal(t, `{"q":"a"}`, left[0].GetArguments())
	}
	_, err := e.Advance(t.Context(), result("call_1_4", "other"))
	assert.Equal(t, codes.Aborted, status.Code(err))
	_, err = e.Advance(t.Context(), result("call_9", "x"))
	assert.Equal(t, "tool_results[0].call_id", refused(t, err, codes.InvalidArgument).Field)
	_, err = e.Advance(t.Context(), &pb.AdvanceRequest{RunId: run.GetId(), Step: 2, Text: "x"})
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))

	e.Restart()
	for range 2 {
		assert.Equal(t, answered, e.advance(result("call_1_1", "A")).GetStopReason())
	}
	assert.Equal(t, []string{"A", "2", "Error: the arguments don't fit the tool's schema: missing property 'q'", "B"}, e.results(run.GetId()))
}

func TestGoFunctionsAreToolsAndTheEval(t *testing.T) {
	type order struct {
		ID   int64  `json:"id" jsonschema:"the order's number"`
		Note string `json:"note,omitempty"`
	}
	both := make(chan struct{})
	look := client.NewTool("look", "Looks up an order.", func(_ context.Context, o order) (map[string]int64, error) {
		select {
		case both <- struct{}{}:
		case <-both:
		}
		if o.ID == 0 {
			return nil, errors.New("no such order")
		}
		return map[string]int64{"id": o.ID}, nil
	})
	e := start(t)
	run, err := e.Run(t.Context(), &pb.RunSpec{Input: new("Go.")}, &client.RunOptions{
		Tools: []client.Tool{look},
		Eval: func(_ context.Context, prompt *pb.Prompt) (*pb.AdvanceRequest, error) {
			if prompt.GetStep() > 1 {
				return &pb.AdvanceRequest{Text: prompt.GetPrevious()}, nil
			}
			assert.JSONEq(t, `{"type":"object","required":["id"],"additionalProperties":false,
				"properties":{"id":{"type":"integer","description":"the order's number"},"note":{"type":"string"}}}`, prompt.GetTools()[0].GetParameters())
			return &pb.AdvanceRequest{ToolCalls: []*pb.ToolCall{{Name: "look", Arguments: `{"id":0}`}, {Name: "look", Arguments: `{"id":9007199254740993}`}}}, nil
		},
	})
	require.NoError(t, err)
	assert.Equal(t, `{"id":9007199254740993}`, run.GetOutput())
	assert.Equal(t, "Error: no such order", e.results(run.GetId())[0])
}

func TestAPredicateStopsOnACall(t *testing.T) {
	e := start(t)
	spec := `{tools: [{name: a, expression: args.n * 2}, {name: b, expression: "'ok'"}], ` +
		calling(`{name: a, arguments: {n: 1}}`, `{name: a, arguments: {n: 2}}`, `{name: a, arguments: {n: 3}}`, `{name: a}`, `{name: b}`) + `, stop: %s}`
	for stop, steps := range map[string]int32{
		`{tool_call: {name: b}}`:                         5,
		`{tool_call: {arguments: '"n":2'}}`:              2,
		`{tool_call: {name: a, result: "^6$"}}`:          3,
		`{tool_call: {is_error: true}}`:                  4,
		`{expression: 'tool_calls[0].args.n == 3'}`:      3,
		`{any: {of: [{cycle: {}}, {contains: "done"}]}}`: 6,
		`{negate: {contains: x}}`:                        6,
	} {
		run := e.run(fmt.Sprintf(spec, stop))
		assert.Equal(t, pb.StopReason_STOP_REASON_PREDICATE, run.GetStopReason(), stop)
		assert.Equal(t, steps, run.GetStepCount(), stop)
	}
}

// agent thinks and calls tools for a number of steps, with a peek now and then.
func agent(steps int) func(modeltest.Request) modeltest.Response {
	return func(req modeltest.Request) modeltest.Response {
		n := req.Index%steps + 1
		reply := modeltest.Response{Reasoning: fmt.Sprintf("Step %d needs another look at the logs.", n)}
		switch {
		case n == steps:
			reply.Text = "All fixed."
		case n%17 == 0:
			reply.Calls = []modeltest.ToolCall{{Name: "lineval_peek", Arguments: `{"query":"module_3"}`}}
		default:
			for i := range 1 + n%3 {
				reply.Calls = append(reply.Calls, modeltest.ToolCall{Name: "read", Arguments: fmt.Sprintf(`{"n":%d,"lines":%d}`, n+i, 3+n*n%41+n%50/49*900)})
			}
		}
		return reply
	}
}

const agentSpec = `{input: Fix the build., eval: {model: {name: m, provider: %s, system: Be brief.}}, limits: {max_steps: 300},
	context: {distance: {allow_peek: true, recall: true}, token_budget: %d},
	tools: [{name: read, expression: "lists.range(args.lines).map(i, 'module_%%d.go:%%d: unused value_%%d'.format([args.n, i, i * args.n])).join('\\n')"}]}`

func TestALongToolRunPassesAStrictProviderInEachFormat(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			e, fake := startStrict(t, modeltest.Rules{Window: 8400, Mistral: true, DeepSeek: true, Gemini: true}, agent(200))
			run := e.run(fmt.Sprintf(agentSpec, api, 8000))
			require.Equal(t, answered, run.GetStopReason(), run.GetError())
			require.EqualValues(t, 200, run.GetStepCount())
			// Anthropic's check of the open step's signature costs one try, once.
			if refusals := fake.Refusals(); api == model.APIAnthropic {
				require.Len(t, refusals, 1)
				assert.Contains(t, refusals[0], "bound to a different conversation")
			} else {
				assert.Empty(t, refusals)
			}
			compactions, sent := 0, fake.Requests()
			for i, step := range e.steps(run.GetId()) {
				assert.LessOrEqual(t, step.GetPromptTokens(), int32(8000))
				if step.GetCompacted() {
					compactions++
				}
				shown, err := e.GetPrompt(t.Context(), &pb.GetPromptRequest{RunId: run.GetId(), Step: step.GetNumber(), ItemsAfterStep: step.GetNumber()})
				require.NoError(t, err)
				require.Equal(t, step.GetPromptTokens(), shown.GetPrompt().GetTokenCount(), "step %d", i+1)
				require.Equal(t, spoken(sent[i].Messages), spoken(shown.GetPrompt().GetMessages()), "step %d", i+1)
			}
			assert.Greater(t, compactions, 10)
			assert.Contains(t, e.steps(run.GetId())[186].GetToolCalls()[0].GetResult().GetText(), "module_3.go")
			assert.Greater(t, run.GetUsage().GetCachedInputTokens(), run.GetUsage().GetInputTokens()/2)
		})
	}
}

// spoken returns the messages that have a text.
func spoken(messages []*pb.ChatMessage) []string {
	return slices.DeleteFunc(chat(messages), func(line string) bool { return strings.HasSuffix(line, ": ") && !strings.Contains(line, "\n") })
}

func TestAToolRunThatIsResumedAtEveryStepSendsTheSamePrompts(t *testing.T) {
	var sent [2][][]string
	for i := range sent {
		e, fake := startStrict(t, modeltest.Rules{}, agent(30))
		run := e.run(strings.Replace(fmt.Sprintf(agentSpec, model.APIAnthropic, 2500), "300", []string{"300", "1"}[i], 1))
		for run.GetStopReason() == pb.StopReason_STOP_REASON_MAX_STEPS {
			run = e.resume(run.GetId(), &pb.Limits{MaxSteps: run.GetStepCount() + 1})
		}
		require.Equal(t, answered, run.GetStopReason(), run.GetError())
		for _, request := range fake.Requests() {
			sent[i] = append(sent[i], chat(request.Messages))
		}
	}
	assert.Equal(t, sent[0], sent[1])
}

func TestAForkOfAToolRunMayChangeItsProviderToolsOrBudget(t *testing.T) {
	e, fake := startStrict(t, modeltest.Rules{}, agent(1000))
	for _, api := range apis {
		parent := e.run(strings.Replace(fmt.Sprintf(agentSpec, api, 2500), "300", "12", 1))
		before := len(fake.Refusals())
		for _, overrides := range []string{
			``, `context: {token_budget: 50000}`, `tools: [{name: read, expression: "'gone'"}]`, `eval: {model: {name: m, provider: ` + api + `, system: New.}}`,
			`eval: {model: {name: n, provider: chat}}`, `eval: {model: {name: n, provider: responses}}`, `eval: {model: {name: n, provider: anthropic}}`,
		} {
			forked, err := e.ForkRun(t.Context(), &pb.ForkRunRequest{RunId: parent.GetId(), AfterStep: 10, Overrides: enginetest.Spec(t, "{"+overrides+"}")})
			require.NoError(t, err)
			fork := forked.GetRun()
			require.EqualValues(t, 12, fork.GetStepCount(), "%s, %s: %s", api, overrides, fork.GetError())
			for _, step := range []int{10, 11, 12} {
				assert.Equal(t, e.steps(fork.GetId())[step-1].GetPromptTokens(), e.prompt(fork.GetId(), step).GetPrompt().GetTokenCount(), overrides)
			}
			if overrides == "" {
				assert.Equal(t, e.prompt(parent.GetId(), 11).GetPrompt().GetMessagesJson(), e.prompt(fork.GetId(), 11).GetPrompt().GetMessagesJson())
			}
		}
		// Each Anthropic model may refuse the open step's signature once.
		assert.LessOrEqual(t, len(fake.Refusals())-before, 1, "%s: %q", api, fake.Refusals())
	}
}

func TestAProviderWithASmallerWindowLowersAToolRunsBudget(t *testing.T) {
	e, _ := startStrict(t, modeltest.Rules{Window: 2000}, agent(25))
	run := e.run(fmt.Sprintf(agentSpec, model.APIChat, 8000))
	assert.Equal(t, answered, run.GetStopReason(), run.GetError())
	assert.Contains(t, e.warnings(run.GetId())[0], "refused a prompt")

	run = e.run(strings.Replace(fmt.Sprintf(agentSpec, model.APIChat, 900), "distance: {allow_peek: true, recall: true}", "simple: {}", 1))
	assert.Equal(t, pb.StopReason_STOP_REASON_CONTEXT_FULL, run.GetStopReason(), run.GetError())
}

func TestANamedToolIsForcedOnlyAfterTheUsersTurn(t *testing.T) {
	e, fake := startStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
		if req.Body["tool_choice"] != nil {
			return modeltest.Response{Calls: []modeltest.ToolCall{{Name: "t"}}}
		}
		return modeltest.Response{Text: "ok"}
	})
	run := e.run(`{turns: [a, b], eval: {model: {name: m}}, tools: [{name: t, expression: step}], tool_choice: t}`)
	assert.Equal(t, []string{"", "ok", "", "ok"}, e.outputs(run.GetId()))
	assert.Empty(t, fake.Refusals())
}

func TestImagesInMessagesAndResultsReachTheModel(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString(mcptest.PNG())
	for _, api := range apis {
		e, fake := startStrict(t, modeltest.Rules{}, func(req modeltest.Request) modeltest.Response {
			if req.Index == 0 {
				return modeltest.Response{Calls: []modeltest.ToolCall{{Name: "shot"}, {Name: "count"}, {Name: "picture"}}}
			}
			return modeltest.Response{Text: "Three squares."}
		})
		run := e.run(fmt.Sprintf(`{eval: {model: {name: m, provider: %s}}, mcp_servers: [{name: s, argv: %s}],
			messages: [{role: user, content: [{type: text, text: Look.}, {type: image_url, image_url: {url: "data:image/png;base64,%s"}}]}],
			workspace: {files: {a: %[3]q}}, tools: [{name: shot, command: {argv: [sh, -c, "base64 -d <a"]}}]}`, api, mcptest.Argv(t), encoded))
		require.Equal(t, answered, run.GetStopReason(), run.GetError())
		assert.Equal(t, 3, strings.Count(string(fake.Requests()[1].Raw), encoded), api)
		for i, call := range e.steps(run.GetId())[0].GetToolCalls() {
			assert.Len(t, call.GetResult().GetMedia(), []int{1, 0, 1}[i], api)
		}
	}
}

func TestABadSpecOfAConversationNamesItsField(t *testing.T) {
	e, _ := startWithModel(t, say("hi"))
	const eval = "eval: {model: {name: m}}, "
	for spec, field := range map[string]string{
		eval + `tools: [{name: "a b", client: {}}]`:                                                                              "tools[0].name",
		eval + `tools: [{name: a, client: {}}, {name: a, client: {}}]`:                                                           "tools[1].name",
		eval + `tools: [{name: a}]`:                                                                                              "tools[0]",
		eval + `tools: [{name: a, expression: output}]`:                                                                          "tools[0].expression",
		eval + `tools: [{name: a, client: {}, parameters: {type: string}}]`:                                                      "tools[0].parameters.type",
		eval + `tools: [{name: a, client: {}, parameters: {required: 3}}]`:                                                       "tools[0].parameters",
		eval + `tools: [{name: a, command: {argv: [cat], stdin: x}}]`:                                                            "tools[0].command.stdin",
		eval + `tools: [{name: a, command: {argv: [cat], env: {A: "{{step}}"}}}]`:                                                "tools[0].command.env.A",
		eval + `tools: [{name: a, client: {}}], tool_choice: b`:                                                                  "tool_choice",
		eval + `tools: [{name: a, client: {}, description: ` + strings.Repeat("word ", 300) + `}], context: {token_budget: 200}`: "context.token_budget",
		eval + `mcp_servers: [{argv: [x]}]`:                                                                                      "mcp_servers[0].name",
		eval + `mcp_servers: [{name: unknown}]`:                                                                                  "mcp_servers[0].name",
		eval + `messages: [{role: robot, content: x}]`:                                                                           "messages[0].role",
		eval + `messages: [{role: user, content: x}, {role: assistant, content: y}]`:                                             "messages",
		eval + `messages: [{role: user, content: x}, {role: tool, tool_call_id: a, content: y}]`:                                 "messages[1].tool_call_id",
		eval + `messages: [{role: assistant, tool_calls: [{id: a, function: {name: f}}]}], turns: [hi]`:                          "messages[0].tool_calls",
		eval + `feedback: {user: {persona: x}}`:                                                                                  "feedback.user",
		eval + `feedback: {user: {model: {name: m}, persona: "{{vars.none}}"}}`:                                                  "feedback.user.persona",
		eval + `feedback: {script: {replies: [{text: x}]}}`:                                                                      "feedback.script.replies",
		eval + `workspace: {files: {../x: y}}`:                                                                                   "workspace.files.../x",
		eval + `workspace: {files: {/etc/x: y}}`:                                                                                 "workspace.files./etc/x",
		eval + `workspace: {files: {a: x, a/b: y}}`:                                                                              "workspace.files.a/b",
		eval + `workspace: {copy: [x]}`:                                                                                          "workspace.copy",
		eval + `stop: {tool_call: {name: a}}`:                                                                                    "stop.tool_call",
		`eval: {user: {script: [x]}}`:                                                                                            "eval.user",
		`eval: {model: {name: m, system: "{{context}}"}}, turns: [x]`:                                                            "eval.model.system",
		`eval: {script: {replies: [{tool_calls: [{arguments: {}}]}]}}`:                                                           "eval.script.replies[0].tool_calls[0].name",
		`eval: {script: {replies_var: r}}, vars: {r: '[{"txt": 1}]'}`:                                                            "eval.script.replies_var",
	} {
		_, err := e.try("", "{"+spec+"}", false)
		assert.Equal(t, "spec."+field, refused(t, err, codes.InvalidArgument).Field, spec)
	}
}

func TestManyCallsShareTheLimitOfAStep(t *testing.T) {
	e := start(t)
	run := e.run(`{context: {token_budget: 30000}, tools: [{name: ask, client: {}}], ` + calling(strings.Repeat("{name: ask},", 256)) + `}`)
	answer := &pb.AdvanceRequest{RunId: run.GetId(), Step: 1, ToolResults: []*pb.ToolResult{{CallId: "call_1_1", Text: strings.Repeat("line\n", 30_000)}}}
	e.advance(answer)
	for _, call := range e.advance(answer).GetPending().GetToolCalls() {
		answer.ToolResults = append(answer.ToolResults, &pb.ToolResult{CallId: call.GetId(), Text: "short"})
	}
	require.Equal(t, answered, e.advance(answer).GetStopReason())
	kept, note, _ := strings.Cut(e.results(run.GetId())[0], "\n[… ")
	assert.Len(t, kept, 128<<10)
	assert.Equal(t, "cut at the limit of one result, 128 KiB in a step of 256 calls]", note)
}

func TestArgumentsThatNestTooDeepAreAResult(t *testing.T) {
	e := start(t)
	deep := `{"a":` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + "}"
	run := e.run(`{tools: [{name: t, expression: step}], ` + calling(`{name: t, arguments: '`+deep+`'}`) + `}`)
	require.Equal(t, answered, run.GetStopReason(), run.GetError())
	assert.Contains(t, e.results(run.GetId())[0], "exceeded max depth")
}

func TestTheLimitsOfToolsAndCalls(t *testing.T) {
	e := start(t, enginetest.WithAnyCommand)
	tools := func(count int) (list string) {
		for i := range count {
			list += fmt.Sprintf("{name: t%d, command: {argv: [echo, %[1]d]}},", i)
		}
		return "tools: [" + list + "], "
	}
	run := e.run("{" + tools(1024) + calling(strings.Repeat("{name: t1023},", 256), strings.Repeat("{name: t0},", 257)) + "}")
	assert.Equal(t, slices.Repeat([]string{"1023\n"}, 256), e.results(run.GetId()))
	assert.Equal(t, "TOO_MANY_CALLS", run.GetErrorReason())
	_, err := e.try("", "{"+tools(1025)+calling()+"}", false)
	assert.Equal(t, "spec.tools", refused(t, err, codes.InvalidArgument).Field)
}
