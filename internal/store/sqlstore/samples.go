package sqlstore

import (
	"context"
	"errors"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// maxSampleBatchBytes ends a batch of samples early.
const maxSampleBatchBytes = 8 << 20

var errBatchFull = errors.New("the batch is full")

// Samples implements store.Suites.
func (s *Store) Samples(ctx context.Context, key int64, from, limit int) (samples []*pb.Sample, err error) {
	err = s.db.Read(ctx, func(tx Tx) error {
		samples = nil
		size := 0
		err := tx.Query(`SELECT sample FROM samples WHERE suite = $1 AND number >= $2 ORDER BY number LIMIT $3`,
			[]any{key, int64(from), int64(limit)}, func(row Row) error {
				var data []byte
				if err := row.Scan(&data); err != nil {
					return err
				}
				if size += len(data); size > maxSampleBatchBytes && len(samples) > 0 {
					return errBatchFull
				}
				samples = append(samples, &pb.Sample{})
				return decode(data, samples[len(samples)-1])
			})
		if errors.Is(err, errBatchFull) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return samples, nil
}

// Outcomes implements store.Suites.
func (s *Store) Outcomes(ctx context.Context, key int64, from, limit int) (outcomes []store.Outcome, err error) {
	err = s.db.Read(ctx, func(tx Tx) error {
		outcomes = nil
		return tx.Query(`SELECT number, outcome FROM outcomes WHERE suite = $1 AND number >= $2 ORDER BY number LIMIT $3`,
			[]any{key, int64(from), int64(limit)}, func(row Row) error {
				var position int64
				var data []byte
				if err := row.Scan(&position, &data); err != nil {
					return err
				}
				outcome := store.Outcome{Position: int(position), Record: &record.Outcome{}}
				outcomes = append(outcomes, outcome)
				return decode(data, outcome.Record)
			})
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

// suiteTx implements store.SuiteTx.
type suiteTx struct {
	tx  Tx
	key int64
}

func (t suiteTx) SetSpec(spec *pb.SuiteSpec) error {
	data, err := encode(spec)
	if err != nil {
		return err
	}
	_, err = t.tx.Exec(`INSERT INTO suite_specs (suite, spec) VALUES ($1, $2) ON CONFLICT (suite) DO UPDATE SET spec = excluded.spec`, t.key, data)
	return err
}

func (t suiteTx) AddSamples(from int, samples []*pb.Sample) error {
	for i, sample := range samples {
		data, err := encode(sample)
		if err != nil {
			return err
		}
		added, err := t.tx.Exec(`INSERT INTO samples (suite, number, id, sample) VALUES ($1, $2, $3, $4) ON CONFLICT (suite, id) DO NOTHING`,
			t.key, int64(from+i), []byte(sample.GetId()), data)
		if err != nil {
			return err
		}
		if added == 0 {
			return fault.New(fault.Invalid, store.ReasonSampleExists, "sample %d has the id %q, and so has an earlier one", from+i+1, sample.GetId())
		}
	}
	return nil
}

func (t suiteTx) Outcome(position int) (*record.Outcome, error) {
	var data []byte
	found, err := queryRow(t.tx, `SELECT outcome FROM outcomes WHERE suite = $1 AND number = $2`, []any{t.key, int64(position)}, &data)
	if err != nil || !found {
		return nil, err
	}
	outcome := &record.Outcome{}
	return outcome, decode(data, outcome)
}

func (t suiteTx) PutOutcome(outcome store.Outcome) error {
	data, err := encode(outcome.Record)
	if err != nil {
		return err
	}
	_, err = t.tx.Exec(`INSERT INTO outcomes (suite, number, outcome) VALUES ($1, $2, $3) ON CONFLICT (suite, number) DO UPDATE SET outcome = excluded.outcome`,
		t.key, int64(outcome.Position), data)
	return err
}
