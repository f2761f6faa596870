//go:build unix

package cli

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/enginetest"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

func TestGrpcurlNeedsNoFiles(t *testing.T) {
	t.Parallel()
	grpcurl := enginetest.Grpcurl(t)
	server := enginetest.NewCLI(t).Serve()
	try := func(method, request string) (string, error) {
		output, err := exec.Command(grpcurl, "-plaintext", "-d", request, server.Address, method).CombinedOutput()
		return string(output), err
	}
	call := func(method, request string) string {
		output, err := try(method, request)
		require.NoError(t, err, output)
		return output
	}
	const evaluate, f = "lineval.v1.EvalService/Evaluate", `"input": "x", "eval": {"expression": "'f(' + previous + ')'"}`
	runOf := func(request string) *pb.Run {
		return parsed(t, call(evaluate, request), &pb.EvaluateResponse{}).GetRun()
	}

	for steps, want := range map[int]string{1: "f(x)", 2: "f(f(x))", 5: "f(f(f(f(f(x)))))"} {
		assert.Equal(t, want, runOf(fmt.Sprintf(`{"spec": {%s, "limits": {"max_steps": %d}}}`, f, steps)).GetOutput())
	}

	runOf(`{"run_id": "s", "spec": {` + f + `, "context": {"simple": {}}, "limits": {"max_steps": 3}}}`)
	prompt := parsed(t, call("lineval.v1.EvalService/GetPrompt", `{"run_id": "s", "step": 3}`), &pb.GetPromptResponse{})
	assert.Equal(t, "f(x)\nf(f(x))", prompt.GetPrompt().GetContext())

	held := runOf(`{"spec": {` + f + `, "stop": {"equals": "x"}, "check_input": true}}`)
	assert.Equal(t, []any{int32(0), "x"}, []any{held.GetStepCount(), held.GetOutput()})

	assert.Contains(t, call("grpc.health.v1.Health/Check", `{"service": "lineval.v1.EvalService"}`), `"SERVING"`)
	output, err := try(evaluate, `{"spec": {"eval": {"expression": "1 +"}}}`)
	require.Error(t, err)
	assert.Regexp(t, `(?s)InvalidArgument.*"field": "spec.eval.expression"`, output)
}
