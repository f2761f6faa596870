package sqlstore

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// CreateSuite implements store.Suites.
func (s *Store) CreateSuite(ctx context.Context, head *record.SuiteHead, spec *pb.SuiteSpec, samples []*pb.Sample) (store.Suite, error) {
	encoded, err := encode(head)
	if err != nil {
		return store.Suite{}, err
	}
	suite, id := store.Suite{Head: head}, head.GetSuite().GetId()
	err = s.db.Write(ctx, func(tx Tx) error {
		inserted, err := queryRow(tx,
			`INSERT INTO suites (id, state, head) VALUES ($1, $2, $3) ON CONFLICT (id) DO NOTHING RETURNING key`,
			[]any{[]byte(id), int64(head.GetSuite().GetState()), encoded}, &suite.Key)
		if err != nil {
			return err
		}
		if !inserted {
			return fault.New(fault.AlreadyExists, store.ReasonSuiteExists, "there is already a suite %q", id)
		}
		parts := suiteTx{tx, suite.Key}
		if err := parts.SetSpec(spec); err != nil {
			return err
		}
		return parts.AddSamples(0, samples)
	})
	if err != nil {
		return store.Suite{}, err
	}
	return suite, nil
}

// UpdateSuite implements store.Suites.
func (s *Store) UpdateSuite(ctx context.Context, key int64, change func(*record.SuiteHead, store.SuiteTx) error) (store.Suite, error) {
	suite := store.Suite{Key: key}
	err := s.db.Write(ctx, func(tx Tx) error {
		var head []byte
		// Read with an UPDATE, which locks the row.
		found, err := queryRow(tx, `UPDATE suites SET state = state WHERE key = $1 RETURNING head`, []any{key}, &head)
		if err != nil {
			return err
		}
		if !found {
			return fault.New(fault.NotFound, store.ReasonSuiteNotFound, "the suite has been deleted")
		}
		suite.Head = &record.SuiteHead{}
		if err := decode(head, suite.Head); err != nil {
			return err
		}
		if err := change(suite.Head, suiteTx{tx, key}); err != nil {
			return err
		}
		if head, err = encode(suite.Head); err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE suites SET state = $1, head = $2 WHERE key = $3`, int64(suite.Head.GetSuite().GetState()), head, key)
		return err
	})
	if err != nil {
		return store.Suite{}, err
	}
	return suite, nil
}

// GetSuite implements store.Suites.
func (s *Store) GetSuite(ctx context.Context, id string) (store.Suite, error) {
	suites, err := s.querySuites(ctx, `SELECT key, head FROM suites WHERE id = $1`, []byte(id))
	if err != nil {
		return store.Suite{}, err
	}
	if len(suites) == 0 {
		return store.Suite{}, noSuite(id)
	}
	return suites[0], nil
}

// SuiteSpec implements store.Suites.
func (s *Store) SuiteSpec(ctx context.Context, id string) (store.Suite, *pb.SuiteSpec, error) {
	suite, spec := store.Suite{Head: &record.SuiteHead{}}, &pb.SuiteSpec{}
	err := s.db.Read(ctx, func(tx Tx) error {
		var head, encodedSpec []byte
		found, err := queryRow(tx, `SELECT key, head, spec FROM suites JOIN suite_specs ON suite = key WHERE id = $1`,
			[]any{[]byte(id)}, &suite.Key, &head, &encodedSpec)
		if err != nil {
			return err
		}
		if !found {
			return noSuite(id)
		}
		if err := decode(head, suite.Head); err != nil {
			return err
		}
		return decode(encodedSpec, spec)
	})
	if err != nil {
		return store.Suite{}, nil, err
	}
	return suite, spec, nil
}

func noSuite(id string) error {
	return fault.New(fault.NotFound, store.ReasonSuiteNotFound, "there is no suite %.200q", id)
}

// ListSuites implements store.Suites.
func (s *Store) ListSuites(ctx context.Context, filter store.SuiteFilter) ([]store.Suite, error) {
	// Ids are UTF-8, which has no byte 0xFF, and none is empty.
	from, to := []byte(max(filter.IDPrefix, "\x00")), []byte(filter.IDPrefix+"\xFF")
	lastState := orUnlimited(int64(filter.State))
	return s.querySuites(ctx,
		`SELECT key, head FROM suites WHERE id >= $1 AND id < $2 AND state BETWEEN $3 AND $4 AND key < $5 ORDER BY key DESC LIMIT $6`,
		from, to, int64(filter.State), lastState, orUnlimited(filter.BeforeKey), orUnlimited(int64(filter.Limit)))
}

func (s *Store) querySuites(ctx context.Context, query string, args ...any) (suites []store.Suite, err error) {
	err = s.db.Read(ctx, func(tx Tx) error {
		suites = nil
		return tx.Query(query, args, func(row Row) error {
			suite := store.Suite{Head: &record.SuiteHead{}}
			var head []byte
			if err := row.Scan(&suite.Key, &head); err != nil {
				return err
			}
			suites = append(suites, suite)
			return decode(head, suite.Head)
		})
	})
	if err != nil {
		return nil, err
	}
	return suites, nil
}

// DeleteSuite implements store.Suites.
func (s *Store) DeleteSuite(ctx context.Context, key int64) error {
	return s.db.Write(ctx, func(tx Tx) error {
		for _, query := range [...]string{
			`DELETE FROM suites WHERE key = $1`, // First, to wait for an update under way.
			`DELETE FROM suite_specs WHERE suite = $1`,
			`DELETE FROM samples WHERE suite = $1`,
			`DELETE FROM outcomes WHERE suite = $1`,
		} {
			if _, err := tx.Exec(query, key); err != nil {
				return err
			}
		}
		return nil
	})
}
