package sqlstore

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
)

const (
	stepBits = 24
	maxStep  = 1<<stepBits - 1
	// stepsPerQuery bounds what a list that ends early has fetched in vain.
	stepsPerQuery = 128
)

// stepKey makes one integer key of two, which SQLite packs and finds best.
func stepKey(run int64, step int32) int64 { return run<<stepBits | int64(step) }

// stepRow has the handles in columns, for joins, and not again in the record.
type stepRow struct {
	stepKey          int64
	output, feedback textKey
	record           []byte
}

func encodeSteps(run int64, steps []*record.Step) ([]stepRow, error) {
	rows := make([]stepRow, len(steps))
	for i, step := range steps {
		number := step.GetStep().GetNumber()
		if number < 1 || number > maxStep {
			return nil, fmt.Errorf("can't store a step numbered %d", number)
		}
		row, rest := &rows[i], proto.CloneOf(step)
		row.stepKey, rest.Step.Number = stepKey(run, number), 0
		if row.output = finishedKey(rest.Step.GetOutputHandle()); row.output != nil {
			rest.Step.OutputHandle = ""
		}
		if row.feedback = finishedKey(rest.Step.GetFeedbackHandle()); row.feedback != nil {
			rest.Step.FeedbackHandle = ""
		}
		var err error
		if row.record, err = encode(rest); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (r stepRow) decode() (*record.Step, error) {
	step := &record.Step{}
	if err := decode(r.record, step); err != nil {
		return nil, err
	}
	if step.GetStep() == nil {
		return nil, errCorrupt("a step's record is empty")
	}
	step.Step.Number = int32(r.stepKey & maxStep)
	if r.output != nil {
		step.Step.OutputHandle = handleOf(r.output)
	}
	if r.feedback != nil {
		step.Step.FeedbackHandle = handleOf(r.feedback)
	}
	return step, nil
}

func putSteps(tx Tx, rows []stepRow) error {
	for _, row := range rows {
		_, err := tx.Exec(`INSERT INTO steps (place, output, feedback, record) VALUES ($1, $2, $3, $4)
			ON CONFLICT (place) DO UPDATE SET output = excluded.output, feedback = excluded.feedback, record = excluded.record`,
			row.stepKey, nullable(row.output), nullable(row.feedback), row.record)
		if err != nil {
			return err
		}
	}
	return nil
}

func nullable(data []byte) any {
	if data == nil {
		return nil
	}
	return data
}

// Steps implements store.Runs.
func (s *Store) Steps(ctx context.Context, run store.Run, span store.StepSpan) ([]store.Step, error) {
	segments, firstOwn := sharedSegments(run.Head)
	segments = append(segments, segment{run.Key, firstOwn, maxStep})
	var list stepList
	err := s.db.Snapshot(ctx, func(tx Tx) error {
		list = stepList{span: span}
		for _, part := range segments {
			part.first, part.last = max(part.first, span.First), min(part.last, span.Last)
			if err := list.addSegment(tx, part); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list.steps, nil
}

// stepList collects the steps of a span until they pass its size.
type stepList struct {
	span  store.StepSpan
	steps []store.Step
	bytes int64
}

func (l *stepList) full() bool { return l.span.MaxBytes > 0 && l.bytes > int64(l.span.MaxBytes) }

func (l *stepList) addSegment(tx Tx, part segment) error {
	for part.first <= part.last && !l.full() {
		rows, err := l.fetch(tx, part)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := l.add(tx, row); err != nil || l.full() {
				return err
			}
		}
		if len(rows) < stepsPerQuery {
			break
		}
		part.first = int32(rows[len(rows)-1].stepKey&maxStep) + 1
	}
	return nil
}

type joinedStep struct {
	stepRow
	outputText, feedbackText textRow
}

func (l *stepList) fetch(tx Tx, part segment) (rows []joinedStep, err error) {
	query := `SELECT place, output, feedback, record, o.size, o.data, f.size, f.data FROM steps
		LEFT JOIN texts o ON o.handle = output LEFT JOIN texts f ON f.handle = feedback
		WHERE place BETWEEN $1 AND $2 ORDER BY place LIMIT $3`
	if l.span.NoTexts {
		query = `SELECT place, output, feedback, record FROM steps WHERE place BETWEEN $1 AND $2 ORDER BY place LIMIT $3`
	}
	err = tx.Query(query, []any{stepKey(part.key, part.first), stepKey(part.key, part.last), int64(stepsPerQuery)}, func(row Row) error {
		var step joinedStep
		into := []any{&step.stepKey, &step.output, &step.feedback, &step.record}
		if !l.span.NoTexts {
			into = append(into, &step.outputText.size, &step.outputText.data, &step.feedbackText.size, &step.feedbackText.data)
		}
		err := row.Scan(into...)
		rows = append(rows, step)
		return err
	})
	return rows, err
}

func (l *stepList) add(tx Tx, row joinedStep) (err error) {
	var step store.Step
	if step.Record, err = row.decode(); err != nil {
		return err
	}
	if !l.span.NoTexts {
		if step.Output, err = row.outputText.whole(tx, row.output); err != nil {
			return err
		}
		if step.Feedback, err = row.feedbackText.whole(tx, row.feedback); err != nil {
			return err
		}
		if step.Texts, err = l.longMessages(tx, step.Record); err != nil {
			return err
		}
	}
	l.steps = append(l.steps, step)
	l.bytes += int64(proto.Size(step.Record) + len(step.Output) + len(step.Feedback))
	return nil
}

// longMessages reads the messages that a step's record holds by handle.
func (l *stepList) longMessages(tx Tx, step *record.Step) (texts map[string]string, err error) {
	messages := slices.Clip(step.GetMessages())
	for _, call := range step.GetCalls() {
		messages = append(messages, call.GetResult()...)
	}
	for _, message := range messages {
		name := message.GetHandle()
		if name == "" {
			continue
		}
		var row textRow
		if _, err := queryRow(tx, `SELECT size, data FROM texts WHERE handle = $1`, []any{keyOf(name)}, &row.size, &row.data); err != nil {
			return nil, err
		}
		if texts == nil {
			texts = map[string]string{}
		}
		if texts[name], err = row.whole(tx, keyOf(name)); err != nil {
			return nil, err
		}
		l.bytes += int64(len(texts[name]))
	}
	return texts, nil
}
