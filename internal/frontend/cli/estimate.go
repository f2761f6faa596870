package cli

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lineval/lineval/internal/chat/logs"
	"github.com/lineval/lineval/internal/compress/estimate"
	"github.com/lineval/lineval/internal/frontend/savings"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

type estimateFlags struct {
	budgets, rooms        []int
	strategies            []string
	model, provider, html string
}

func newEstimateCommand(app *app) *cobra.Command {
	var f estimateFlags
	cmd := &cobra.Command{
		Use:   "estimate LOG...",
		Short: "Replay an agent's logs, to see what each strategy and budget would cost and keep",
		Long: "Replay logs offline, and print for each strategy and budget the bill for input, and how much the prompts show\n" +
			"of what the agent's next calls used. A log is JSON or JSONL in OpenAI's Chat or Responses format or in\n" +
			"Anthropic's, or one of Claude Code's. A folder stands for the .json and .jsonl files in it.",
		Example: "  lineval estimate ~/.claude/projects/my-project --budget 16000,32000,64000 --html estimate.html",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(app, cmd, args) },
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&f.budgets, "budget", []int{16000, 32000, 64000}, "the budgets to try, in `tokens`")
	flags.IntSliceVar(&f.rooms, "room", nil, "in place of --budget, the `tokens` to allow beside each log's system prompt, tools and first request")
	flags.StringSliceVar(&f.strategies, "strategy", []string{"window", "mask", "distance"}, "the strategies to try, by `name`")
	flags.StringVar(&f.model, "model", "", "take the prices of this `model` from --config (default: the model that each log names)")
	flags.StringVar(&f.provider, "provider", "", "the `name` of that model's provider in --config")
	flags.StringVar(&f.html, "html", "", "also write a chart to this `file`")
	cmd.MarkFlagsMutuallyExclusive("budget", "room")
	return cmd
}

func (f *estimateFlags) run(app *app, cmd *cobra.Command, paths []string) error {
	report, err := f.newReport()
	if err != nil {
		return err
	}
	all, err := readLogs(paths)
	if err != nil {
		return err
	}
	prices, err := f.prices(app.configFile, all)
	if err != nil {
		return err
	}
	report.InDollars = prices != nil
	if err := replayAll(report, all, prices, cmd.ErrOrStderr()); err != nil {
		return err
	}
	if report.Whole.Steps == 0 {
		return usageError("the logs hold no reply by the assistant, so there is no prompt to replay")
	}
	if f.html != "" {
		if err := writeTo(f.html, report.WriteHTML); err != nil {
			return err
		}
	}
	if app.json {
		return report.WriteJSON(cmd.OutOrStdout())
	}
	return report.WriteText(cmd.OutOrStdout())
}

func writeTo(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return usageError("%w", err)
	}
	return cmp.Or(write(file), file.Close())
}

func (f *estimateFlags) newReport() (*savings.Report, error) {
	report, sizes, flag := &savings.Report{ByRoom: len(f.rooms) > 0}, f.budgets, "--budget"
	if report.ByRoom {
		sizes, flag = f.rooms, "--room"
	}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(sizes))) {
		// "16,000" would be read as 16 and 0.
		const least = 100
		if size < least {
			return nil, usageError("%s: %d is under %d tokens; write 16000, since a comma parts two values", flag, size, least)
		}
		for _, name := range f.strategies {
			if estimate.Strategies[name] == nil {
				return nil, usageError("--strategy: must be window, mask or distance, and is %q", name)
			}
			report.Rows = append(report.Rows, savings.Row{Strategy: name, Tokens: size})
		}
	}
	if len(report.Rows) == 0 {
		return nil, usageError("--strategy: name at least one")
	}
	return report, nil
}

// readLogs reads files, and the logs in folders.
func readLogs(paths []string) (all []logs.Log, err error) {
	read := func(path string) error {
		data, err := readFile(path)
		if err != nil {
			return err
		}
		found, err := logs.Read(data)
		if err != nil {
			return usageError("%s: %w", path, err)
		}
		for _, log := range found {
			log.Path = path
			all = append(all, log)
		}
		return nil
	}
	for _, path := range paths {
		before := len(all)
		if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
			err = read(path)
		} else {
			err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
				if ending := strings.ToLower(filepath.Ext(name)); err != nil || entry.IsDir() || ending != ".json" && ending != ".jsonl" {
					return err
				}
				return read(filepath.Join(path, name))
			})
		}
		if err != nil {
			return nil, err
		}
		if len(all) == before {
			return nil, usageError("%s has no .json or .jsonl file", path)
		}
	}
	return all, nil
}

// prices returns each log's, in dollars, or nil unless they are all configured.
func (f *estimateFlags) prices(configFile string, all []logs.Log) ([]estimate.Price, error) {
	config, err := model.LoadConfig(configFile)
	if err != nil {
		return nil, err
	}
	api := config.Providers[cmp.Or(f.provider, model.DefaultProvider)].API
	prices := make([]estimate.Price, len(all))
	for i, log := range all {
		name := cmp.Or(f.model, log.Model)
		settings := config.Settings(&pb.ModelEval{Name: name, Provider: f.provider})
		switch priced := settings.InputPrice != nil; {
		case !priced && f.model+f.provider != "":
			return nil, usageError("--model: the config file has no prices for %q", name)
		case !priced:
			return nil, nil
		}
		// Other providers fill their caches for free.
		chargesWrites := settings.CacheWritePrice != nil || api == model.APIAnthropic
		prices[i] = func(tokens, cached int) float64 {
			usage := &pb.Usage{InputTokens: int64(tokens), CachedInputTokens: int64(cached)}
			if chargesWrites {
				usage.CacheWriteTokens = int64(tokens - cached)
			}
			return *settings.Cost(usage)
		}
	}
	return prices, nil
}

// replayAll fills in a report. It sums in order, so that the figures are the same each time.
func replayAll(report *savings.Report, all []logs.Log, prices []estimate.Price, progress io.Writer) error {
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(runtime.GOMAXPROCS(0))
	bar, done, total := newProgressBar(progress), 0, len(all)*len(report.Rows)
	defer bar.end()
	wholes, results := make([]estimate.Whole, len(all)), make([][]estimate.Result, len(all))
	for i, log := range all {
		group.Go(func() error {
			price := estimate.UsualPrice
			if prices != nil {
				price = prices[i]
			}
			replay, err := estimate.New(log, price)
			if err != nil {
				return err
			}
			wholes[i] = replay.Whole
			for _, row := range report.Rows {
				if report.ByRoom {
					row.Tokens += replay.Head
				}
				result, err := replay.Run(estimate.Strategies[row.Strategy], row.Tokens, nil)
				if err != nil {
					return err
				}
				results[i] = append(results[i], result)
				mu.Lock()
				if done++; bar.due() {
					bar.draw(done, total, fmt.Sprintf("%s/%s replays", grouped(done), grouped(total)))
				}
				mu.Unlock()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i := range all {
		report.Add(wholes[i], results[i])
	}
	return nil
}
