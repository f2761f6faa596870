package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// A private server needs only lineval on PATH.
func ExampleStart() {
	ctx := context.Background()
	c, err := client.Start(ctx, client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	spec, err := client.ParseSpec([]byte(`{input: 1, eval: {expression: "int(previous) * 2"}, limits: {max_steps: 10}}`))
	if err != nil {
		log.Fatal(err)
	}
	run, err := c.Run(ctx, spec, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.GetOutput(), run.GetStopReason())
	// Output: 1024 STOP_REASON_MAX_STEPS
}

// A local function is the eval: it gets each step's prompt, ready for a model.
func ExampleClient_Run() {
	ctx := context.Background()
	c, err := client.Start(ctx, client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	spec := &pb.RunSpec{Input: new("ha"), Stop: &pb.Predicate{Kind: &pb.Predicate_Contains{Contains: "!!!"}}}
	exclaim := func(_ context.Context, prompt *pb.Prompt) (string, error) { return prompt.GetPrevious() + "!", nil }
	run, err := c.Run(ctx, spec, &client.RunOptions{Eval: client.TextFunc(exclaim)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.GetOutput(), run.GetStepCount())
	// Output: ha!!! 3
}

func ExampleClient_Watch() {
	ctx := context.Background()
	c, err := client.Start(ctx, client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	spec, err := client.ParseSpec([]byte(`eval: {script: {outputs: [one, two]}}`))
	if err != nil {
		log.Fatal(err)
	}
	started, err := c.Evaluate(ctx, &pb.EvaluateRequest{Spec: spec, Background: true})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range c.Watch(ctx, started.GetRun().GetId(), 0) {
		if err != nil {
			log.Fatal(err)
		}
		if step := event.GetStep(); step != nil {
			fmt.Println(step.GetNumber(), step.GetOutput())
		}
	}
	// Output:
	// 1 one
	// 2 two
}

func ExampleFit() {
	ctx := context.Background()
	c, err := client.Start(ctx, client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	chat := []map[string]any{{"role": "user", "content": "Search the house."}}
	for room := range 50 {
		chat = append(chat,
			map[string]any{"role": "assistant", "content": fmt.Sprint("open room ", room)},
			map[string]any{"role": "user", "content": strings.Repeat("Only dust here.\n", 20)})
	}
	fitted, reply, err := client.Fit(ctx, c, chat, 500, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.GetPrompt().GetTokenCount() <= 500, fitted[len(fitted)-2]["content"])
	// Output: true open room 49
}

func ExampleError() {
	ctx := context.Background()
	c, err := client.Start(ctx, client.StartOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	_, err = c.Run(ctx, &pb.RunSpec{}, nil)
	if refused, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(refused.Code, refused.Field)
	}
	// Output: InvalidArgument spec.eval
}
