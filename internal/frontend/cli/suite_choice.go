package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/internal/engine/suites"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The labels by which a command knows its suite again.
const (
	reservedLabels = "lineval."
	labelContent   = "lineval.content"
	labelRuns      = "lineval.runs"
	labelRecording = "lineval.recording"
)

// suiteChoice says which stored suite, if any, a command goes on with.
type suiteChoice struct {
	id                         string
	anew, retryFailed, rescore bool
	labels                     []string
}

func (f *suiteChoice) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.id, "id", "", "the suite's `id`; the same suite under it again is resumed, or shown if it has finished")
	cmd.Flags().BoolVar(&f.anew, "new", false, "start anew even if this suite was interrupted")
	cmd.Flags().BoolVar(&f.retryFailed, "retry-failed", false, "go back to this suite's last results, and try only the runs that failed or got no score")
	cmd.Flags().BoolVar(&f.rescore, "rescore", false, "score this suite's last finished runs with the file's scorers and answer_pattern, running nothing again")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "set a label, as `name=value` (repeatable); only a suite that has it is resumed")
	cmd.MarkFlagsMutuallyExclusive("new", "retry-failed", "rescore")
	cmd.MarkFlagsMutuallyExclusive("new", "id")
}

// open returns the suite to go on with, and says which that is unless it is new.
func (f *suiteChoice) open(ctx context.Context, notes io.Writer, c *client.Client, file *suiteFile, recording recordingFlags) (*pb.Suite, error) {
	req := &pb.CreateSuiteRequest{Spec: file.spec, SuiteId: f.id, Labels: map[string]string{}}
	err := setPairs(&req.Labels, "--label", f.labels)
	if err != nil {
		return nil, err
	}
	for name := range req.GetLabels() {
		if strings.HasPrefix(name, reservedLabels) {
			return nil, usageError("--label: names that start with %q are lineval's own", reservedLabels)
		}
	}
	if req.Labels[labelContent], req.Labels[labelRuns], err = file.digests(); err != nil {
		return nil, err
	}
	if label := recording.label(); label != "" {
		req.Labels[labelRecording] = label
	}
	var found *pb.Suite
	if f.id != "" {
		found, err = f.named(ctx, c, req)
	} else {
		found, req.SuiteId, err = f.latest(ctx, c, req, file.name(), recording.replay != "")
	}
	switch {
	case err != nil:
		return nil, err
	case found == nil && f.goesBack():
		return nil, usageError("there are no stored results of this suite to go back to: its run, variants, epochs, samples, labels and --record must be as they were")
	case found == nil:
		return c.UploadSuite(ctx, req)
	case found.GetState() == pb.SuiteState_SUITE_STATE_CREATED:
		return uploadAgain(ctx, c, req, found.GetId())
	}
	fmt.Fprintln(notes, f.describe(found))
	return found, nil
}

func (f *suiteChoice) goesBack() bool { return f.rescore || f.retryFailed }

// isSame reports whether a stored suite is the one that a request would make. One
// that the command goes back to may have picked its answers another way.
func (f *suiteChoice) isSame(stored *pb.Suite, req *pb.CreateSuiteRequest) bool {
	has, want := stored.GetLabels(), req.GetLabels()
	own := maps.Clone(want)
	maps.DeleteFunc(own, func(name, _ string) bool { return strings.HasPrefix(name, reservedLabels) })
	sameRuns := f.goesBack() && cmp.Or(has[labelRuns], has[labelContent]) == want[labelRuns]
	return suites.HasLabels(stored, own) && (sameRuns || has[labelContent] == want[labelContent])
}

// uploadAgain completes a suite whose upload was cut short. It was made with the scorers of that time.
func uploadAgain(ctx context.Context, c *client.Client, req *pb.CreateSuiteRequest, id string) (*pb.Suite, error) {
	req.SuiteId = id
	suite, err := c.UploadSuite(ctx, req)
	if status.Code(err) != codes.AlreadyExists {
		return suite, err
	}
	if _, err := c.DeleteSuite(ctx, &pb.DeleteSuiteRequest{SuiteId: id}); err != nil {
		return nil, err
	}
	return c.UploadSuite(ctx, req)
}

func (f *suiteChoice) named(ctx context.Context, c *client.Client, req *pb.CreateSuiteRequest) (*pb.Suite, error) {
	reply, err := c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: req.GetSuiteId()})
	labels, recording := reply.GetSuite().GetLabels(), req.GetLabels()[labelRecording]
	switch {
	case status.Code(err) == codes.NotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case !f.isSame(reply.GetSuite(), req):
		return nil, usageError("the suite %q has another run, variants, epochs, samples or labels; choose another --id", req.GetSuiteId())
	case recording != "" && labels[labelRecording] != recording:
		return nil, usageError("the suite %q was not begun with this --record or --replay; choose another --id", req.GetSuiteId())
	}
	return reply.GetSuite(), nil
}

// latest returns the earlier suite to go on with, or nil, and an id that is free.
// Ids come from the content, so a replay elsewhere prints the same result, id and all.
func (f *suiteChoice) latest(ctx context.Context, c *client.Client, req *pb.CreateSuiteRequest, name string, replay bool) (*pb.Suite, string, error) {
	base := name + "-" + req.GetLabels()[labelContent][:8]
	prefix := base
	if f.goesBack() {
		prefix = name + "-"
	}
	var same []*pb.Suite
	taken := map[string]bool{}
	for suite, err := range c.Suites(ctx, &pb.ListSuitesRequest{IdPrefix: prefix}) {
		if err != nil {
			return nil, "", err
		}
		taken[suite.GetId()] = true
		if f.isSame(suite, req) {
			same = append(same, suite)
		}
	}
	free := base
	for n := 2; taken[free]; n++ {
		free = fmt.Sprint(base, "-", n)
	}
	i := slices.IndexFunc(same, func(s *pb.Suite) bool {
		if f.rescore {
			return s.GetState() == pb.SuiteState_SUITE_STATE_FINISHED
		}
		return s.GetLabels()[labelRecording] == req.GetLabels()[labelRecording]
	})
	// A replay costs nothing, and its recording may have changed since.
	if i < 0 || !f.goesBack() && (f.anew || replay || same[i].GetState() == pb.SuiteState_SUITE_STATE_FINISHED) {
		return nil, free, nil
	}
	return same[i], free, nil
}

func (f *suiteChoice) describe(suite *pb.Suite) string {
	id, began := printable(suite.GetId()), suite.GetCreateTime().AsTime().Local().Format(time.DateTime)
	switch progress := suite.GetProgress(); {
	case f.rescore:
		return fmt.Sprintf("scoring again the runs of suite %s, begun %s", id, began)
	case f.retryFailed:
		return fmt.Sprintf("retrying what failed in suite %s, begun %s", id, began)
	case suite.GetState() == pb.SuiteState_SUITE_STATE_FINISHED:
		return fmt.Sprintf("suite %s, begun %s, has already finished: these are its stored runs", id, began)
	default:
		return fmt.Sprintf("resuming suite %s, begun %s, with %s of %s runs done (--new starts anew)", id, began, grouped(progress.GetDone()), grouped(progress.GetTotal()))
	}
}

// label tells recordings apart, since a suite resumed with another file would leave both incomplete.
func (f *recordingFlags) label() string {
	switch {
	case f.replay != "":
		return "replayed"
	case f.record == "":
		return ""
	}
	path, err := filepath.Abs(f.record)
	if err != nil {
		path = f.record
	}
	return fmt.Sprintf("recorded %.8x", sha256.Sum256([]byte(path)))
}
