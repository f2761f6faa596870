// Command lineval runs multi-step evals, and serves them over gRPC.
package main

import (
	"os"

	"github.com/lineval/lineval/internal/frontend/cli"
)

var run = cli.Main

func main() { os.Exit(run(os.Args[1:])) }
