package sqlstore

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
)

// GetRun implements store.Runs.
func (s *Store) GetRun(ctx context.Context, id string) (store.Run, error) {
	runs, err := s.queryRuns(ctx, `SELECT key, seq, head FROM runs WHERE id = $1`, []any{[]byte(id)})
	if err != nil {
		return store.Run{}, err
	}
	if len(runs) == 0 {
		return store.Run{}, unknownRun(id)
	}
	return runs[0], nil
}

// ListRuns implements store.Runs.
func (s *Store) ListRuns(ctx context.Context, filter store.RunFilter) ([]store.Run, error) {
	query, args := listQuery(filter)
	return s.queryRuns(ctx, query, args)
}

func listQuery(filter store.RunFilter) (query string, args []any) {
	bind := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args))
	}
	var labels []string
	for name, value := range filter.Labels {
		labels = append(labels, bind(labelKey(name, value)))
	}
	// With labels, scan one label's index, which is also ordered by key.
	from, key := "runs", "key"
	var where []string
	if len(labels) > 0 {
		from, key = "labels CROSS JOIN runs", "labels.run"
		where = append(where, "key = labels.run", "labels.label = "+labels[0])
	}
	if len(labels) > 1 {
		where = append(where, fmt.Sprintf("%d = (SELECT count(*) FROM labels other WHERE other.run = key AND other.label IN (%s))",
			len(labels)-1, strings.Join(labels[1:], ", ")))
	}
	if filter.State != 0 {
		where = append(where, "state = "+bind(int64(filter.State)))
	}
	where = append(where, key+" < "+bind(orUnlimited(filter.BeforeKey)))
	limit := bind(orUnlimited(int64(filter.Limit)))
	return fmt.Sprintf("SELECT key, seq, head FROM %s WHERE %s ORDER BY %s DESC LIMIT %s",
		from, strings.Join(where, " AND "), key, limit), args
}

func orUnlimited(limit int64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return limit
}

func (s *Store) queryRuns(ctx context.Context, query string, args []any) (runs []store.Run, err error) {
	err = s.db.Read(ctx, func(tx Tx) error {
		runs = nil
		return tx.Query(query, args, func(row Row) error {
			run := store.Run{Head: &record.Head{}}
			var head []byte
			if err := row.Scan(&run.Key, &run.Seq, &head); err != nil {
				return err
			}
			runs = append(runs, run)
			return decode(head, run.Head)
		})
	})
	if err != nil {
		return nil, err
	}
	return runs, nil
}
