package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/client"
	"github.com/lineval/lineval/client/embedded"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/compress/estimate"
	"github.com/lineval/lineval/internal/testkit/wirecheck"
	"github.com/lineval/lineval/internal/text/tokens"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// checkAll replays each history through Compress in each format, turn by turn, and
// fails at a list that a provider would refuse or that is over its budget.
func checkAll(all []history) (err error) {
	folder, err := os.MkdirTemp("", "conversations")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	c, err := embedded.Open(context.Background(), embedded.Options{Database: filepath.Join(folder, "check.db")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	for _, format := range chat.Formats {
		for _, room := range []int{1500, 8000, 32000} {
			lists := 0
			for _, h := range all {
				n, err := check(c, h, format, room)
				if lists += n; err != nil {
					return fmt.Errorf("%s as %s in %d tokens, turn %d: %w", h.name, format, room, n+1, err)
				}
			}
			fmt.Printf("%-9s  room %5d  %d histories, %d lists: all valid and within budget\n", format, room, len(all), lists)
		}
	}
	return nil
}

func check(c *client.Client, h history, format chat.Format, room int) (lists int, err error) {
	if format == chat.Anthropic && h.Messages[0].Role == chat.System {
		h.System, h.Messages = h.Messages[0].Text(), h.Messages[1:]
	}
	messages, counter := format.Convert(h.Messages), counted{}
	req := &pb.CompressRequest{Context: proto.CloneOf(estimate.Strategies["distance"]), Format: string(format), System: h.System}
	for i, m := range messages {
		if i == 0 || m.Role != chat.Assistant || !chat.StartsReply(messages, i) {
			continue
		}
		if req.MessagesJson = format.Write(messages[:i]); lists == 0 {
			head, err := counter.recount(format, req.GetSystem(), req.GetMessagesJson())
			if req.Context.TokenBudget = int32(head + room); err != nil {
				return lists, err
			}
		}
		res, err := c.Compress(context.Background(), req)
		if err != nil {
			return lists, err
		}
		count, err := counter.recount(format, req.GetSystem(), res.GetMessagesJson())
		if err = errors.Join(err, wirecheck.Check(string(format), res.GetMessagesJson())); err != nil {
			return lists, err
		}
		if count != int(res.GetPrompt().GetTokenCount()) || count > int(req.GetContext().GetTokenBudget()) {
			return lists, fmt.Errorf("the list has %d tokens, and the reply says %d", count, res.GetPrompt().GetTokenCount())
		}
		req.State, lists = res.GetState(), lists+1
	}
	return lists, nil
}

// counted has the tokens of messages by their JSON.
type counted map[string]int

// recount counts a list from its bytes.
func (c counted) recount(format chat.Format, system string, list []byte) (int, error) {
	counter, err := tokens.Get(tokens.Default)
	if err != nil {
		return 0, err
	}
	perMessage, total := counter.Overhead()
	if system != "" {
		total += perMessage + counter.Count(system)
	}
	elements, err := chat.Split(list)
	for _, raw := range elements {
		if _, known := c[raw]; !known {
			read, err := format.ReadEach([]string{raw})
			if err != nil {
				return 0, err
			}
			c[raw] = read[0].Tokens(counter)
		}
		total += c[raw]
	}
	return total, err
}
