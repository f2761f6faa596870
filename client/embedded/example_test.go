package embedded_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/client/embedded"
)

func ExampleOpen() {
	folder, err := os.MkdirTemp("", "lineval")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	ctx := context.Background()
	c, err := embedded.Open(ctx, embedded.Options{Database: filepath.Join(folder, "runs.db")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	spec, err := client.ParseSpec([]byte(`
input: Count.
eval:
  expression: "'this is step ' + string(step)"
context:
  distance:
  token_budget: 100
limits:
  max_steps: 200
`))
	if err != nil {
		log.Fatal(err)
	}
	run, err := c.Run(ctx, spec, nil)
	if err != nil {
		log.Fatal(err)
	}
	var largest int32
	for step, err := range c.Steps(ctx, run.GetId(), 0) {
		if err != nil {
			log.Fatal(err)
		}
		largest = max(largest, step.GetPromptTokens())
	}
	fmt.Println(run.GetOutput(), largest <= 100)
	// Output: this is step 200 true
}
