// Command bare is the least that the benchmark's loop can be with go-openai. It
// stores nothing, and sizes its window by the usage that the server reports, or
// with -count by counting each reply once.
//
//	bare [-count] [-stream] [-tool function|command] RUNS STEPS PARALLEL WINDOW INPUT
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
	"github.com/sashabaranov/go-openai"
)

func main() {
	count := flag.Bool("count", false, "count each reply's tokens")
	stream := flag.Bool("stream", false, "read each reply as a stream")
	tool := flag.String("tool", "", "answer each reply's call with a function or a command")
	flag.Parse()
	size := func(reply *openai.ChatCompletionResponse) int { return reply.Usage.CompletionTokens }
	if *count {
		tiktoken.SetBpeLoader(loader.NewOfflineLoader())
		encoding, err := tiktoken.GetEncoding("o200k_base")
		if err != nil {
			log.Fatal(err)
		}
		size = func(reply *openai.ChatCompletionResponse) int {
			return len(encoding.EncodeOrdinary(reply.Choices[0].Message.Content))
		}
	}
	runs, steps, parallel, window := argument(0), argument(1), argument(2), argument(3)
	config := openai.DefaultConfig(os.Getenv("OPENAI_API_KEY"))
	config.BaseURL = os.Getenv("OPENAI_BASE_URL")
	config.HTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: parallel}}
	client := openai.NewClientWithConfig(config)

	complete := client.CreateChatCompletion
	if *stream {
		complete = streamed(client)
	}

	var started atomic.Int64
	var workers sync.WaitGroup
	for range parallel {
		workers.Go(func() {
			for started.Add(1) <= int64(runs) {
				if *tool != "" {
					runWithTool(complete, flag.Arg(4), steps, window, tools[*tool])
				} else {
					run(complete, flag.Arg(4), steps, window, size)
				}
			}
		})
	}
	workers.Wait()

	// The harness reads this process's peak memory before it closes standard input.
	fmt.Println("done")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type completer = func(context.Context, openai.ChatCompletionRequest) (openai.ChatCompletionResponse, error)

func streamed(client *openai.Client) completer {
	return func(ctx context.Context, request openai.ChatCompletionRequest) (reply openai.ChatCompletionResponse, err error) {
		request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
		stream, err := client.CreateChatCompletionStream(ctx, request)
		if err != nil {
			return reply, err
		}
		defer stream.Close()
		var text strings.Builder
		for {
			chunk, err := stream.Recv()
			switch {
			case errors.Is(err, io.EOF):
				reply.Choices = []openai.ChatCompletionChoice{{Message: openai.ChatCompletionMessage{Content: text.String()}}}
				return reply, nil
			case err != nil:
				return reply, err
			case chunk.Usage != nil:
				reply.Usage = *chunk.Usage
			default:
				text.WriteString(chunk.Choices[0].Delta.Content)
			}
		}
	}
}

func run(complete completer, input string, steps, window int, size func(*openai.ChatCompletionResponse) int) {
	texts, sizes, total := []string{input}, []int{}, 0
	for range steps {
		reply, err := complete(context.Background(), openai.ChatCompletionRequest{
			Model:    "instant",
			Messages: []openai.ChatCompletionMessage{{Role: "user", Content: strings.Join(texts, "\n")}},
		})
		if err != nil {
			log.Fatal(err)
		}
		texts, sizes = append(texts, reply.Choices[0].Message.Content), append(sizes, size(&reply))
		for total += sizes[len(sizes)-1]; window > 0 && total > window; {
			total -= sizes[0]
			texts, sizes = texts[1:], sizes[1:]
			texts[0] = input
		}
	}
}

func argument(i int) int {
	n, err := strconv.Atoi(flag.Arg(i))
	if err != nil {
		log.Fatal(err)
	}
	return n
}
