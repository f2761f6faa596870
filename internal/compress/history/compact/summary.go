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
func (j *job) summary() Outcome {
	limit := share(summaryShare, j.Room) - j.estimate(layout.Summary(j.Layout.Entries[0].First, j.newest().Last, layout.Written{}))
	if j.NoModel || limit < 1 {
		return j.distance(j.Layout.Entries)
	}
	entries := slices.Clone(j.Layout.Entries)
	newest, request := j.fitNewest(entries, false)
	if request != nil {
		return Outcome{Request: request}
	}
	entries[len(entries)-1] = newest
	recent, spent := len(entries)-1, j.estimate(newest)
	for recent > 0 && !entries[recent-1].IsFold() && spent+j.estimate(entries[recent-1]) <= share(recentShare, j.Room) {
		recent--
		spent += j.estimate(entries[recent])
	}
	older := entries[:recent]
	for slices.ContainsFunc(older, func(e *layout.Entry) bool { return !e.IsFold() }) {
		batch := older[:j.batchSize(older)]
		first, last := batch[0].First, batch[len(batch)-1].Last
		q := notes.Question{Purpose: notes.PurposeSummary, Key: last.Key, Limit: limit}
		answer, written := j.Answers.find(q)
		if answer == nil {
			subject := fmt.Sprintf("the summary up to step %d", last.Step)
			return Outcome{Request: j.askToWrite(q, subject, j.transcript(batch), last.Step, limit)}
		}
		if answer.Failed() {
			return j.distance(slices.Concat(older, entries[recent:]))
		}
		older = append([]*layout.Entry{layout.Summary(first, last, written)}, older[len(batch):]...)
	}
	if entries = slices.Concat(older, entries[recent:]); !j.fits(entries) {
		return j.distance(entries)
	}
	return Outcome{Layout: layout.Layout{Entries: entries}}
}

func (j *job) newest() *layout.Entry { return j.Layout.Entries[len(j.Layout.Entries)-1] }

// batchSize returns how many entries a model is given at once: always an item.
func (j *job) batchSize(entries []*layout.Entry) int {
	read, items := 0, 0
	for i, e := range entries {
		if !e.IsFold() {
			e = e.Item.Whole()
			items++
		}
		if read += e.Tokens(j.Meter); read > j.readingLimit() && items > 1 {
			return i
		}
	}
	return len(entries)
}

func (j *job) transcript(entries []*layout.Entry) string {
	texts := make([]string, len(entries))
	for i, e := range entries {
		if texts[i] = e.Text; !e.IsFold() {
			texts[i] = e.Item.Heading() + "\n" + j.readable(e.Item)
		}
	}
	return strings.Join(texts, "\n")
}
