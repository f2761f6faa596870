package suites

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/testkit/agenttest"
)

// TestMain makes the test binary an agent too. AGENT_DOES lists what it does, in order.
func TestMain(m *testing.M) {
	actions, isAgent := os.LookupEnv("AGENT_DOES")
	if !isAgent {
		os.Exit(m.Run())
	}
	if err := act(context.Background(), strings.Fields(actions)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func act(ctx context.Context, actions []string) error {
	request, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	format := map[string]chat.Format{"": chat.OpenAI, "chat": chat.OpenAI, "responses": chat.Responses, "anthropic": chat.Anthropic}[os.Getenv("AGENT_API")]
	start := func(request string) *agenttest.Agent {
		a := agenttest.New(os.Getenv("ANTHROPIC_BASE_URL"), format, request)
		a.Key, a.Stream = os.Getenv("OPENAI_API_KEY"), format != chat.OpenAI
		return a
	}
	for _, action := range actions {
		switch a := start(string(request)); action {
		case "work":
			err = a.Steps(ctx, 100)
		case "work-quietly":
			_ = a.Steps(ctx, 100)
		case "delegate":
			a = start("Do a part.")
			err = a.Steps(ctx, 2)
		case "refer-back":
			a.Fields = map[string]string{"previous_response_id": `"resp_1"`}
			_, _ = a.Ask(ctx)
		case "use-wrong-key":
			a.Key = "another"
			_, refusal := a.Ask(ctx)
			fmt.Println(refusal)
		case "upload":
			upload := a.Request(ctx, "{}")
			upload.URL.Path = "/v1/files"
			var res *http.Response
			if res, err = http.DefaultClient.Do(upload); err == nil {
				fmt.Println(res.Status)
				err = res.Body.Close()
			}
		case "print-keys":
			fmt.Println(os.Getenv("OPENAI_API_KEY"), os.Getenv("ANTHROPIC_API_KEY"))
		case "write":
			err = os.WriteFile("result.txt", request, 0o600)
		case "crash":
			err = errors.New("out of ideas")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
