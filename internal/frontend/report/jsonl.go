package report

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lineval/lineval/client"
)

// WriteJSONL writes each run's whole result on a line, with every field under its name in the proto.
func (s *Suite) WriteJSONL(ctx context.Context, w io.Writer, c *client.Client) error {
	for run, err := range c.WholeResults(ctx, s.GetSuite().GetId()) {
		if err != nil {
			return err
		}
		data, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(run)
		if err != nil {
			return err
		}
		var line bytes.Buffer
		if err := json.Compact(&line, data); err != nil { // protojson varies its spacing on purpose.
			return err
		}
		line.WriteByte('\n')
		if _, err := line.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}
