package compact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/compress/history/layout"
	"github.com/lineval/lineval/internal/compress/history/notes"
)

// The shares of the room for the summary, and for the newest items after it.
const (
	summaryShare = 0.3
	recentShare  = 0.4
)

// summary has a model rewrite its summary to take in all but the newest items.
func (c *compaction) summary() Outcome {
	limit := share(summaryShare, c.Room) - c.estimate(layout.Summary(c.Layout.Entries[0].First, c.newest().Last, layout.Written{}))
	if c.NoModel || limit < 1 {
		return c.distance(c.Layout.Entries)
	}
	entries := slices.Clone(c.Layout.Entries)
	recent, spent := len(entries)-1, 0
	if len(c.Items) > 0 {
		step := c.fitStep(share(wholeShare, c.Room))
		recent, spent = c.newestStart(entries), c.Cost(step)
		if entries[recent].IsFold() {
			return c.distance(entries)
		}
		entries = append(entries[:recent], step.Entries...)
	} else {
		newest, request := c.fitNewest(entries, false)
		if request != nil {
			return Outcome{Request: request}
		}
		entries[recent], spent = newest, c.estimate(newest)
	}
	for recent > 0 && !entries[recent-1].IsFold() && spent+c.estimate(entries[recent-1]) <= share(recentShare, c.Room) {
		recent--
		spent += c.estimate(entries[recent])
	}
	older := entries[:recent]
	for slices.ContainsFunc(older, func(e *layout.Entry) bool { return !e.IsFold() }) {
		batch := older[:c.batchSize(older)]
		first, last := batch[0].First, batch[len(batch)-1].Last
		q := notes.RequestKey{Purpose: notes.PurposeSummary, Key: last.Key, Limit: limit}
		answer, written := c.Answers.find(q)
		if answer == nil {
			subject := fmt.Sprintf("the summary up to step %d", last.Step)
			return Outcome{Request: c.askToWrite(q, subject, c.transcript(batch), last.Step, limit)}
		}
		if answer.Failed() {
			return c.distance(slices.Concat(older, entries[recent:]))
		}
		older = append([]*layout.Entry{layout.Summary(first, last, written)}, older[len(batch):]...)
	}
	if entries = slices.Concat(older, entries[recent:]); !c.fits(entries) {
		return c.distance(entries)
	}
	return Outcome{Layout: layout.Layout{Entries: entries}}
}

func (c *compaction) newest() *layout.Entry { return c.Layout.Entries[len(c.Layout.Entries)-1] }

// batchSize returns how many entries a model is given at once: always an item.
func (c *compaction) batchSize(entries []*layout.Entry) int {
	read, items := 0, 0
	for i, e := range entries {
		if !e.IsFold() {
			e = e.Item.Whole()
			items++
		}
		if read += e.Tokens(c.Counter); read > c.readingLimit() && items > 1 {
			return i
		}
	}
	return len(entries)
}

func (c *compaction) transcript(entries []*layout.Entry) string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		if texts[i] = e.Text; !e.IsFold() {
			texts[i] = e.Item.Heading() + "\n" + c.readable(e.Item)
		}
	}
	return strings.Join(texts, "\n")
}
