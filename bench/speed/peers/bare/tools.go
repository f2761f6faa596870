package main

import (
	"context"
	"encoding/json"
	"log"
	"os/exec"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"
)

var tools = map[string]func(arguments string) (string, error){
	"function": func(arguments string) (string, error) {
		var args struct{ Text string }
		err := json.Unmarshal([]byte(arguments), &args)
		return args.Text, err
	},
	"command": func(arguments string) (string, error) {
		cat := exec.Command("cat")
		cat.Stdin = strings.NewReader(arguments)
		out, err := cat.Output()
		return string(out), err
	},
}

var echo = []openai.Tool{{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
	Name: "echo", Description: "Returns its text.",
	Parameters: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
}}}

// runWithTool drops its oldest step whenever the server reports a prompt over the window.
func runWithTool(complete completer, input string, steps, window int, tool func(string) (string, error)) {
	messages := []openai.ChatCompletionMessage{{Role: "user", Content: input}}
	for range steps {
		reply, err := complete(context.Background(), openai.ChatCompletionRequest{Model: "instant", Messages: messages, Tools: echo})
		if err != nil {
			log.Fatal(err)
		}
		said := reply.Choices[0].Message
		result, err := tool(said.ToolCalls[0].Function.Arguments)
		if err != nil {
			log.Fatal(err)
		}
		messages = append(messages, said, openai.ChatCompletionMessage{Role: "tool", ToolCallID: said.ToolCalls[0].ID, Content: result})
		if window > 0 && reply.Usage.TotalTokens > window {
			messages = slices.Delete(messages, 1, 3)
		}
	}
}
