package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Tool is a local function that a run's eval may call. NewTool makes one.
type Tool struct {
	name, description string
	parameters        func() (*structpb.Struct, error)
	call              func(ctx context.Context, arguments string) (any, error)
}

// NewTool makes a tool of a function. Its schema comes from Args, a struct: a field
// is required unless its json tag says omitempty, and a jsonschema tag describes it.
//
// The model reads a string as it is, and any other result as JSON; a *pb.ToolResult
// can also hold images. An error is a result too, and the run goes on. A step's
// calls run at the same time, unless the spec sets parallel_tool_calls to false.
func NewTool[Args, Result any](name, description string, call func(context.Context, Args) (Result, error)) Tool {
	return Tool{name: name, description: description, parameters: schemaOf[Args], call: func(ctx context.Context, arguments string) (any, error) {
		var args Args
		if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(arguments), "{}")), &args); err != nil {
			return nil, err
		}
		return call(ctx, args)
	}}
}

func schemaOf[Args any]() (*structpb.Struct, error) {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	parameters := &structpb.Struct{}
	return parameters, parameters.UnmarshalJSON(data)
}

// useTools adds each tool that the spec doesn't declare itself.
func useTools(spec *pb.RunSpec, tools []Tool) error {
	declared := spec.GetTools()
	for _, tool := range tools {
		at := slices.IndexFunc(declared, func(t *pb.Tool) bool { return t.GetName() == tool.name })
		if at >= 0 && declared[at].GetClient() != nil {
			continue
		}
		parameters, err := tool.parameters()
		if err != nil {
			return &Error{Code: codes.InvalidArgument, Reason: "INVALID_FIELD", Field: "spec.tools", Message: fmt.Sprintf("the tool %q has no schema: %v", tool.name, err)}
		}
		spec.Tools = append(spec.Tools, &pb.Tool{
			Name: tool.name, Description: tool.description, Parameters: parameters, Kind: &pb.Tool_Client{Client: &pb.ClientTool{}},
		})
	}
	return nil
}

// answerCalls runs the pending calls that the tools can answer, and sends each
// result as it comes. It reports false if there are none.
func (c *Client) answerCalls(ctx context.Context, run *pb.Run, tools []Tool) (_ *pb.Run, answered bool, err error) {
	pending := run.GetPending()
	results, started := make(chan *pb.ToolResult, len(pending.GetToolCalls())), 0
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, call := range pending.GetToolCalls() {
		if at := slices.IndexFunc(tools, func(t Tool) bool { return t.name == call.GetName() }); at >= 0 {
			started++
			calls.Go(func() { results <- tools[at].answer(ctx, call) })
		}
	}
	for range started {
		req := &pb.AdvanceRequest{RunId: run.GetId(), Step: pending.GetStep(), Role: pb.Role_ROLE_TOOL, ToolResults: []*pb.ToolResult{<-results}}
		// Once ctx has ended this sends nothing, so an interrupted call is made again on resume.
		resp, err := withReconnect(ctx, c, c.Advance, req)
		if err != nil {
			return run, false, err
		}
		run = resp.GetRun()
	}
	return run, started > 0, nil
}

func (t Tool) answer(ctx context.Context, call *pb.ToolCall) *pb.ToolResult {
	start := time.Now()
	value, err := t.call(ctx, call.GetArguments())
	result := &pb.ToolResult{}
	switch value := value.(type) {
	case *pb.ToolResult:
		proto.Merge(result, value)
	case string:
		result.Text = value
	default:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = cmp.Or(err, encoder.Encode(value))
		result.Text = strings.TrimSuffix(text.String(), "\n")
	}
	if err != nil {
		result = &pb.ToolResult{Text: "Error: " + err.Error(), IsError: true}
	}
	// The server would cut it anyway, and refuses a very large request.
	result.Text = strings.ToValidUTF8(limit.Prefix(result.GetText(), 2*limit.MaxResultBytes), "\uFFFD")
	result.CallId, result.Duration = call.GetId(), durationpb.New(time.Since(start))
	return result
}
