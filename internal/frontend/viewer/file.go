package viewer

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// File holds the replies about one suite or one run. page/file.js answers calls from it.
type File struct {
	Suite Reply `json:"suite,omitzero"`
	// Comparisons are of each scorer's two best variants.
	Comparisons []Reply `json:"comparisons,omitempty"`
	Runs        []*Run  `json:"runs"`
}

// Reply is a message that is written as the HTTP API would write it.
type Reply struct{ proto.Message }

// MarshalJSON implements json.Marshaler.
func (r Reply) MarshalJSON() ([]byte, error) { return protojson.Marshal(r.Message) }

// Run is one run of a file.
type Run struct {
	// ID is empty for a suite's run that never began.
	ID     string  `json:"id"`
	Result Reply   `json:"result,omitzero"`
	Sizes  []int32 `json:"sizes,omitempty"`
	// packed is a runDetail as gzipped JSON, or nil if the file leaves it out.
	packed []byte
}

// A text is pairs of numbers: the first of some neighbouring pieces, and how many.
type text []int

// runDetail is what the page unpacks when a run is opened. A run's prompts are
// mostly the same lines, so its replies' JSON is cut into pieces that are kept once.
type runDetail struct {
	Pieces  []string `json:"pieces"`
	Summary text     `json:"summary"`
	Spec    text     `json:"spec"`
	// After is the step before the first that the lists below hold.
	After           int32          `json:"after"`
	Steps           []text         `json:"steps"`
	Prompts         []text         `json:"prompts"`
	Changes         []Reply        `json:"changes"`
	FeedbackPrompts map[int32]text `json:"feedbackPrompts"`

	pieceIndex map[string]int
	err        error
}

func (d *runDetail) add(message proto.Message) (t text) {
	data, err := protojson.Marshal(message)
	if err != nil {
		d.err = err
	}
	for len(data) > 0 {
		piece := data[:pieceEnd(data)]
		data = data[len(piece):]
		index, known := d.pieceIndex[string(piece)]
		if !known {
			index, d.Pieces = len(d.Pieces), append(d.Pieces, string(piece))
			d.pieceIndex[d.Pieces[index]] = index
		}
		if n := len(t); n > 0 && t[n-2]+t[n-1] == index {
			t[n-1]++
		} else {
			t = append(t, index, 1)
		}
	}
	return t
}

// pieceEnd cuts JSON after a line of a string, or after an element of a list.
func pieceEnd(data []byte) int {
	for i := 1; i < len(data); i++ {
		if data[i] == 'n' && data[i-1] == '\\' || data[i] == ',' && data[i-1] == '}' {
			return i + 1
		}
	}
	return len(data)
}

// Read adds a run's last steps, up to most of them, and calls stepRead after each.
func (r *Run) Read(ctx context.Context, c *client.Client, most int, stepRead func()) error {
	brief, err := c.GetRunSummary(ctx, &pb.GetRunSummaryRequest{RunId: r.ID})
	if err != nil {
		return err
	}
	stored, err := c.GetRun(ctx, &pb.GetRunRequest{RunId: r.ID})
	if err != nil {
		return err
	}
	spec, err := c.Spec(ctx, stored)
	if err != nil {
		return err
	}
	count := brief.GetSummary().GetRun().GetStepCount()
	d := &runDetail{After: int32(max(int(count)-most, 0)), FeedbackPrompts: map[int32]text{}, pieceIndex: map[string]int{}}
	d.Summary, d.Spec = d.add(brief.GetSummary()), d.add(spec)
	for step, err := range c.Steps(ctx, r.ID, d.After) {
		if err != nil {
			return err
		}
		if step.GetNumber() <= count { // The run may have gone on.
			d.Steps = append(d.Steps, d.add(step))
		}
	}
	for reply, err := range c.Prompts(ctx, &pb.ReplayPromptsRequest{RunId: r.ID, AfterStep: d.After, LastStep: count + 1, SkipRepeats: true}) {
		if err == nil && brief.GetSummary().GetFeedbackPrompts() {
			err = d.addFeedbackPrompt(ctx, c, r.ID, reply.GetPrompt().GetStep())
		}
		if err != nil {
			return err
		}
		d.Prompts = append(d.Prompts, d.add(reply.GetPrompt()))
		d.Changes = append(d.Changes, Reply{&pb.ReplayPromptsResponse{Changes: reply.GetChanges(), RepeatedMessages: reply.GetRepeatedMessages()}})
		if reply.GetPrompt().GetStep() <= count {
			stepRead()
		}
	}
	r.packed, err = d.pack()
	return err
}

func (d *runDetail) addFeedbackPrompt(ctx context.Context, c *client.Client, run string, step int32) error {
	reply, err := c.Prompt(ctx, &pb.GetPromptRequest{RunId: run, Step: step, Role: pb.Role_ROLE_FEEDBACK, ItemsAfterStep: step})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	if err == nil {
		d.FeedbackPrompts[step] = d.add(&pb.Prompt{Messages: reply.GetPrompt().GetMessages(), TokenCount: reply.GetPrompt().GetTokenCount()})
	}
	return err
}

var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func (d *runDetail) pack() ([]byte, error) {
	if d.err != nil {
		return nil, d.err
	}
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	var packed bytes.Buffer
	compressor.Reset(&packed)
	if err := json.NewEncoder(compressor).Encode(d); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return packed.Bytes(), err
}
