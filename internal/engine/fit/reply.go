package fit

import (
	"context"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// cuttable is a text of the reply, and the flag that says it was cut.
type cuttable struct {
	text      *string
	truncated *bool
}

// fitReply cuts texts until the reply is within the limit: first those that the
// caller has or can peek at, and the messages last.
func (c *call) fitReply(ctx context.Context) error {
	if proto.Size(c.res) <= limit.MaxBytes {
		return nil
	}
	prompt := c.res.GetPrompt()
	whole := proto.CloneOf(prompt)
	var raws, forms, messages []cuttable
	for _, item := range c.res.GetItems() {
		raws = append(raws, cuttable{&item.RawData, &item.Truncated})
		if item.GetTier() == pb.Tier_TIER_RAW {
			raws = append(raws, cuttable{&item.Data, &item.Truncated})
			continue
		}
		for _, text := range []*string{&item.Data, &item.Compressed.High, item.Compressed.Low, item.Compressed.Medium} {
			if text != nil {
				forms = append(forms, cuttable{text, &item.Truncated})
			}
		}
	}
	for _, message := range prompt.GetMessages() {
		messages = append(messages, cuttable{&message.Content, &prompt.Truncated})
	}
	values := []cuttable{{&prompt.Previous, &prompt.Truncated}, {&prompt.Context, &prompt.Truncated}}
	if len(prompt.GetPrevious()) > limit.MaxBytes/2 {
		c.cut(append(raws, values[0]))
	}
	for _, texts := range [][]cuttable{raws, values, forms, messages} {
		c.cut(texts)
	}
	if size := proto.Size(c.res); size > limit.MaxBytes {
		return fault.New(fault.Exhausted, "REPLY_TOO_LARGE",
			"the reply would be %d bytes even with its texts cut, and may be 4 MiB: leave out the oldest items, or messages with large parts, or set a lower budget", size)
	}
	if !prompt.GetTruncated() {
		return nil
	}
	data, err := protojson.Marshal(whole)
	if err != nil {
		return err
	}
	text := store.NewText(string(data))
	prompt.Handle = text.Handle
	return c.texts.PutTexts(ctx, text)
}

func (c *call) cut(texts []cuttable) {
	// Each cut sets a flag, which takes two bytes.
	most := limit.MaxBytes - 2*len(texts)
	pointers, lengths := make([]*string, len(texts)), make([]int, len(texts))
	for i, t := range texts {
		pointers[i], lengths[i] = t.text, len(*t.text)
	}
	if proto.Size(c.res) <= limit.MaxBytes || !limit.Cut(c.res, most, pointers...) {
		return
	}
	for i, t := range texts {
		*t.truncated = *t.truncated || len(*t.text) < lengths[i]
	}
}
