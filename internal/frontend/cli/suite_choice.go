package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// The labels by which a command knows its suite again.
const (
	labelContent   = "lineval.content"
	labelRecording = "lineval.recording"
)

// suiteChoice says which stored suite, if any, a command goes on with.
type suiteChoice struct {
	id                         string
	anew, retryFailed, rescore bool
}

func (f *suiteChoice) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.id, "id", "", "the suite's `id`; the same suite under it again is resumed, or shown if it has finished")
	cmd.Flags().BoolVar(&f.anew, "new", false, "start anew even if this suite was interrupted")
	cmd.Flags().BoolVar(&f.retryFailed, "retry-failed", false, "go back to this suite's last results, and try only the runs that failed or got no score")
	cmd.Flags().BoolVar(&f.rescore, "rescore", false, "score this suite's last finished runs with the file's scorers, running nothing again")
	cmd.MarkFlagsMutuallyExclusive("new", "retry-failed", "rescore")
	cmd.MarkFlagsMutuallyExclusive("new", "id")
}

// open returns the suite to go on with, and says which that is unless it is new.
func (f *suiteChoice) open(ctx context.Context, notes io.Writer, c *client.Client, file *suiteFile, recording recordingFlags) (*pb.Suite, error) {
	digest, err := file.digest()
	if err != nil {
		return nil, err
	}
	req := &pb.CreateSuiteRequest{Spec: file.spec, SuiteId: f.id, Labels: map[string]string{labelContent: digest}}
	if label := recording.label(); label != "" {
		req.Labels[labelRecording] = label
	}
	var found *pb.Suite
	if f.id != "" {
		found, err = namedSuite(ctx, c, req)
	} else {
		found, req.SuiteId, err = f.latest(ctx, c, req, file.name()+"-"+digest[:8], recording.replay != "")
	}
	switch {
	case err != nil:
		return nil, err
	case found == nil && (f.rescore || f.retryFailed):
		return nil, usageError("there are no stored results of this suite to go back to: its run, variants, epochs, samples and --record must be as they were")
	case found == nil:
		return c.UploadSuite(ctx, req)
	case found.GetState() == pb.SuiteState_SUITE_STATE_CREATED:
		return uploadAgain(ctx, c, req, found.GetId())
	}
	fmt.Fprintln(notes, f.describe(found))
	return found, nil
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

func namedSuite(ctx context.Context, c *client.Client, req *pb.CreateSuiteRequest) (*pb.Suite, error) {
	reply, err := c.GetSuite(ctx, &pb.GetSuiteRequest{SuiteId: req.GetSuiteId()})
	labels, recording := reply.GetSuite().GetLabels(), req.GetLabels()[labelRecording]
	switch {
	case status.Code(err) == codes.NotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case labels[labelContent] != req.GetLabels()[labelContent]:
		return nil, usageError("the suite %q has another run, variants, epochs or samples; choose another --id", req.GetSuiteId())
	case recording != "" && labels[labelRecording] != recording:
		return nil, usageError("the suite %q was not begun with this --record or --replay; choose another --id", req.GetSuiteId())
	}
	return reply.GetSuite(), nil
}

// latest returns the earlier suite to go on with, or nil, and an id that is free.
// Ids come from the content, so a replay elsewhere prints the same result, id and all.
func (f *suiteChoice) latest(ctx context.Context, c *client.Client, req *pb.CreateSuiteRequest, base string, replay bool) (*pb.Suite, string, error) {
	var same []*pb.Suite
	taken := map[string]bool{}
	for suite, err := range c.Suites(ctx, &pb.ListSuitesRequest{IdPrefix: base}) {
		if err != nil {
			return nil, "", err
		}
		taken[suite.GetId()] = true
		if suite.GetLabels()[labelContent] == req.GetLabels()[labelContent] {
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
	if i < 0 || !f.rescore && !f.retryFailed && (f.anew || replay || same[i].GetState() == pb.SuiteState_SUITE_STATE_FINISHED) {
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
