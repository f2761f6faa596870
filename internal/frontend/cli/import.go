package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/chat/logs"
	"github.com/lineval/lineval/internal/engine/proxy"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The labels of an imported run: the file that it came from, and a hash of its conversation.
const (
	labelLog     = "lineval.log"
	labelLogHash = "lineval.log_hash"
)

type importFlags struct {
	id     string
	labels []string
}

func newImportCommand(app *app) *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{
		Use:   "import LOG...",
		Short: "Store an agent's logs as runs",
		Long: "Store each conversation of the logs that estimate reads as a finished run, and print its id. Every file is\n" +
			"read before any is stored. A conversation that is already stored keeps its run. Usage is the log's\n" +
			"own in Claude Code's logs, and otherwise an estimate.",
		Example: "  lineval import ~/.claude/projects/my-project --label agent=claude-code",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(app, cmd, args) },
	}
	cmd.Flags().StringVar(&flags.id, "id", "", "the run's `id`, for a log of one conversation (default: made from its content)")
	cmd.Flags().StringArrayVar(&flags.labels, "label", nil, "give the runs this label, as `name=value` (repeatable)")
	return cmd
}

func (f *importFlags) run(app *app, cmd *cobra.Command, paths []string) error {
	labels := map[string]string{}
	if err := setPairs(&labels, "--label", f.labels); err != nil {
		return err
	}
	all, err := readLogs(paths)
	if err != nil {
		return err
	}
	if f.id != "" && len(all) > 1 {
		return usageError("--id names one run, and the logs hold %d conversations", len(all))
	}
	c, err := app.connect(cmd)
	if err != nil {
		return err
	}
	imported := &pb.ListRunsResponse{}
	for _, log := range all {
		run, isNew, err := importLog(cmd.Context(), c, log, f.id, maps.Clone(labels))
		if err != nil {
			return fmt.Errorf("%s: %w", log.Path, err)
		}
		did := "imported"
		if imported.Runs = append(imported.Runs, run); !isNew {
			did = "already imported"
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s, with %s\n", printable(log.Path), did, counted(run.GetStepCount(), "step"))
		if app.json {
			continue
		}
		if err := printText(cmd.OutOrStdout(), run.GetId()); err != nil {
			return err
		}
	}
	if app.json {
		return app.printJSON(cmd, imported)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Read them with: %s\n", app.again("view"))
	return nil
}

// importLog records a conversation a reply at a time, as its agent would have.
func importLog(ctx context.Context, c *client.Client, log logs.Log, id string, labels map[string]string) (run *pb.Run, isNew bool, err error) {
	const hashDigits = 16
	tools := "[" + strings.Join(log.Tools, ",") + "]"
	hash := fmt.Sprintf("%x", sha256.Sum256(append([]byte(log.System+tools), log.Format.Write(log.Messages)...)))[:hashDigits]
	id, labels[labelLog], labels[labelLogHash] = cmp.Or(id, hash), strings.ToValidUTF8(log.Path, "\uFFFD"), hash
	if log.Model != "" {
		labels[proxy.ModelLabel] = log.Model
	}
	if run, err := importedRun(ctx, c, id, hash); run != nil || err != nil {
		return run, false, err
	}
	req := &pb.RecordRequest{RunId: id, Labels: labels, Format: string(log.Format), SystemJson: []byte(log.System), ToolsJson: []byte(tools)}
	for start, end := 0, 1; start < len(log.Messages); start, end = end, end+1 {
		for end < len(log.Messages) && (log.Messages[end].Role != chat.Assistant || !chat.StartsReply(log.Messages, end)) {
			end++
		}
		req.After, req.MessagesJson, req.Model = int32(start), log.Format.Write(log.Messages[start:end]), log.Model
		req.UsageJson = []byte(log.Usage[start])
		if end == len(log.Messages) {
			req.Action = &pb.RecordRequest_Finish{Finish: true}
		}
		reply, err := c.Record(ctx, req)
		if err != nil {
			return nil, false, err
		}
		run, req = reply.GetRun(), &pb.RecordRequest{RunId: id}
	}
	return run, true, nil
}

// importedRun returns the run of an earlier import of a conversation, or nil. It deletes one that was interrupted.
func importedRun(ctx context.Context, c *client.Client, id, hash string) (*pb.Run, error) {
	reply, err := c.GetRunSummary(ctx, &pb.GetRunSummaryRequest{RunId: id})
	switch run := reply.GetSummary().GetRun(); {
	case status.Code(err) == codes.NotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case run.GetLabels()[labelLogHash] != hash:
		return nil, usageError("another run has the id %q; choose another with --id", id)
	case run.GetState() == pb.RunState_RUN_STATE_FINISHED:
		return run, nil
	}
	if _, err := c.CancelRun(ctx, &pb.CancelRunRequest{RunId: id}); err != nil {
		return nil, err
	}
	_, err = c.DeleteRun(ctx, &pb.DeleteRunRequest{RunId: id})
	return nil, err
}
