package cli

import (
	"bufio"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lineval/lineval/internal/eval/tasks"
)

func newGenerateCommand() *cobra.Command {
	var options tasks.Options
	cmd := &cobra.Command{
		Use:   "generate " + strings.Join(tasks.Names(), "|"),
		Short: "Print a seeded long-horizon data set, as JSONL",
		Long: "Print a data set in which a model gets reports one step at a time, and then a question. key-recall asks\n" +
			"for a code given many steps earlier, and running-sum for a total that every report changes. The same\n" +
			"flags always give the same bytes. The suites in examples/suites run them.",
		Example:   "  lineval generate key-recall --samples 100 --reports 60 > long.jsonl\n  lineval suite examples/suites/key-recall.yaml --dataset long.jsonl",
		Args:      cobra.ExactArgs(1),
		ValidArgs: tasks.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			samples, err := tasks.Generate(args[0], options)
			if err != nil {
				return usageError("%w", err)
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			encoder := json.NewEncoder(out)
			for s := range samples {
				row := map[string]any{"id": s.GetId(), "input": s.GetInput(), "messages": json.RawMessage(s.GetVars()["messages"]), "target": s.GetTarget()}
				if err := encoder.Encode(row); err != nil {
					return err
				}
			}
			return out.Flush()
		},
	}
	cmd.Flags().Uint64Var(&options.Seed, "seed", 1, "chooses the samples")
	cmd.Flags().IntVar(&options.Samples, "samples", 20, "how many samples")
	cmd.Flags().IntVar(&options.Reports, "reports", 20, "how many reports come before the question")
	cmd.Flags().IntVar(&options.Filler, "filler", 3, "how many lines that don't matter each report has")
	return cmd
}
