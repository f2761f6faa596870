package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lineval/lineval/client"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// checker sees one run's prompts in order, only through the API.
type checker struct {
	client  *client.Client
	input   string
	budget  int
	history []string
	peeked  map[string]bool

	before    *pb.GetPromptResponse
	compacted bool
}

func (c *checker) count(ctx context.Context, texts ...string) (total int, err error) {
	resp, err := c.client.CountTokens(ctx, &pb.CountTokensRequest{Texts: texts})
	for _, count := range resp.GetCounts() {
		total += int(count)
	}
	return total, err
}

func (c *checker) step(ctx context.Context, step *pb.Step, shown *pb.GetPromptResponse) error {
	defer func() { c.before = shown }()
	c.compacted = c.compacted || step.GetCompacted()
	prompt := shown.GetPrompt()
	switch {
	case !c.compacted && prompt.GetContext() != strings.Join(c.history, "\n"):
		return errors.New("the context isn't the simple one, yet nothing was compacted")
	case !step.GetCompacted() && !strings.HasPrefix(prompt.GetContext(), c.before.GetPrompt().GetContext()):
		return errors.New("the context changed before its end, with no compaction")
	case !strings.HasPrefix(prompt.GetMessages()[0].GetContent(), c.input):
		return errors.New("the input doesn't come first and whole")
	case len(shown.GetItems()) != len(c.history):
		return fmt.Errorf("there are %d items, not %d", len(shown.GetItems()), len(c.history))
	}
	return errors.Join(c.messages(ctx, prompt), c.newest(ctx, shown.GetItems()), c.items(ctx, shown))
}

func (c *checker) messages(ctx context.Context, prompt *pb.Prompt) error {
	var contents []string
	for i, message := range prompt.GetMessages() {
		if message.GetContent() == "" || message.GetRole() != []string{"user", "assistant"}[i%2] || len(prompt.GetMessages())%2 == 0 {
			return fmt.Errorf("message %d is empty or out of turn", i)
		}
		contents = append(contents, message.GetContent())
	}
	count, err := c.count(ctx, contents...)
	if count += 4*len(contents) + 3; err == nil && (count != int(prompt.GetTokenCount()) || count > c.budget) {
		err = fmt.Errorf("the prompt has %d tokens, and says %d", count, prompt.GetTokenCount())
	}
	return err
}

func (c *checker) newest(ctx context.Context, items []*pb.ContextItem) error {
	if len(items) == 0 || items[len(items)-1].GetTier() == pb.Tier_TIER_RAW {
		return nil
	}
	const overhead = 3*4 + 3
	input, errInput := c.count(ctx, c.input)
	newest, err := c.count(ctx, items[len(items)-1].GetRawData())
	if err = errors.Join(errInput, err); err == nil && newest+4 <= (c.budget-input-overhead)/2 {
		err = errors.New("the newest item needs at most half the room, and isn't whole")
	}
	return err
}

func (c *checker) items(ctx context.Context, shown *pb.GetPromptResponse) error {
	items := shown.GetItems()
	for i, item := range items {
		var err error
		switch tier := item.GetTier(); {
		case item.GetRawData() != c.history[i]:
			err = errors.New("its raw text has changed")
		case i >= 2 && min(items[i-2].GetTier(), pb.Tier_TIER_HIGH) < min(tier, pb.Tier_TIER_HIGH):
			err = errors.New("an older item of its role is at a lighter tier")
		case tier == pb.Tier_TIER_FOLDED:
			err = c.peek(ctx, item)
		case i < len(c.before.GetItems()) && c.before.GetItems()[i].GetTier() == pb.Tier_TIER_FOLDED:
			err = errors.New("it was folded, and came back")
		case !strings.Contains(shown.GetPrompt().GetContext(), item.GetData()):
			err = errors.New("its data isn't in the context")
		default:
			err = verbatim(item)
		}
		if err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func verbatim(item *pb.ContextItem) error {
	for line := range strings.SplitSeq(item.GetData(), "\n") {
		marker := strings.HasPrefix(line, "[…") && strings.HasSuffix(line, "]")
		if !marker && !strings.Contains(item.GetRawData(), line) {
			return fmt.Errorf("%q is neither a marker nor a piece of it", line)
		}
	}
	return nil
}

func (c *checker) peek(ctx context.Context, item *pb.ContextItem) error {
	place := fmt.Sprint(item.GetStep(), item.GetRole())
	if c.peeked[place] {
		return nil
	}
	c.peeked[place] = true
	text, err := c.client.Text(ctx, item.GetHandle())
	if err == nil && text != item.GetRawData() {
		err = errors.New("peeking gives another text")
	}
	return err
}
