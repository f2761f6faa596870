// Command lookback measures whether prompts still showed what an agent went on
// to use, by replaying recorded transcripts under each context strategy.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/lineval/lineval/bench/internal/corpus"
)

func main() {
	data := flag.String("data", "../shared/data/transcripts.tar.xz", "the archive of transcripts, or a folder that it was unpacked into")
	only := flag.String("only", "", "use only the transcripts whose id starts with this")
	train := flag.String("train", "", "fit the extract compressor's weights, and write them to this Go file")
	show := flag.Int("show", 0, "print each transcript's prompt at this step, at 8,000 characters of room")
	tokens := flag.Int("tokens", 0, "report sizes and times under distance at this budget of o200k_base tokens")
	baselines := flag.Bool("baselines", true, "measure window and mask too")
	flag.Parse()
	transcripts, err := corpus.Transcripts(*data, *only)
	switch {
	case err != nil:
	case *train != "":
		err = writeWeights(*train, transcripts)
	case *show > 0:
		err = printPrompts(transcripts, *show)
	case *tokens > 0:
		err = printCosts(transcripts, *tokens)
	default:
		err = printRecall(transcripts, *baselines)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lookback:", err)
		os.Exit(1)
	}
}
