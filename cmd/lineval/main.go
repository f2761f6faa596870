// Command lineval runs multi-step evals, and serves them over gRPC.
package main

import (
	"os"

	"github.com/lineval/lineval/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
