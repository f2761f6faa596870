package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/lineval/lineval/internal/fault"
	"github.com/lineval/lineval/internal/record"
	"github.com/lineval/lineval/internal/store"
)

// CreateRun implements store.Runs.
func (s *Store) CreateRun(ctx context.Context, head *record.Head, texts []store.Text) (store.Run, error) {
	encoded, err := encode(head)
	if err != nil {
		return store.Run{}, err
	}
	run := store.Run{Seq: 1, Head: head}
	err = s.db.Write(ctx, func(tx Tx) error {
		if err := checkShared(tx, head); err != nil {
			return err
		}
		if run.Key, err = insertRun(tx, head, encoded); err != nil {
			return err
		}
		if err := share(tx, run); err != nil {
			return err
		}
		return keepNamed(tx, head, texts)
	})
	if err != nil {
		return store.Run{}, err
	}
	return run, nil
}

func insertRun(tx Tx, head *record.Head, encoded []byte) (key int64, err error) {
	id := head.GetRun().GetId()
	inserted, err := queryRow(tx,
		`INSERT INTO runs (id, seq, state, head) VALUES ($1, 1, $2, $3) ON CONFLICT (id) DO NOTHING RETURNING key`,
		[]any{[]byte(id), int64(head.GetRun().GetState()), encoded}, &key)
	if err != nil {
		return 0, err
	}
	if !inserted {
		return 0, fault.New(fault.AlreadyExists, store.ReasonRunExists, "there is already a run %q", id)
	}
	for name, value := range head.GetRun().GetLabels() {
		if _, err := tx.Exec(`INSERT INTO labels (label, run) VALUES ($1, $2)`, labelKey(name, value), key); err != nil {
			return 0, err
		}
	}
	return key, nil
}

func labelKey(name, value string) []byte {
	return digest(fmt.Sprintf("%d:%s%s", len(name), name, value))
}

// digest stands for a string of any length in an index.
func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:16]
}

// Commit implements store.Runs.
func (s *Store) Commit(ctx context.Context, run store.Run, turn store.Turn) error {
	// Encoding comes first, because writes may be taking turns on one connection.
	head, err := encode(run.Head)
	if err != nil {
		return err
	}
	steps, err := encodeSteps(run.Key, turn.Steps)
	if err != nil {
		return err
	}
	change := store.Change{Seq: run.Seq + 1, State: run.Head.GetRun().GetState()}
	write := func(tx Tx) error {
		if err := advance(tx, run, head); err != nil {
			return err
		}
		if err := putSteps(tx, steps); err != nil {
			return err
		}
		tx.Announce(run.Key, change)
		return putTexts(tx, turn.Texts)
	}
	err = s.db.Write(ctx, write)
	if errors.Is(err, ErrOutcomeUnknown) {
		err = s.settle(context.WithoutCancel(ctx), run, head, write)
	}
	if err == nil {
		s.watchers.Notify(run.Key, change)
	}
	return err
}

func advance(tx Tx, run store.Run, head []byte) error {
	state := int64(run.Head.GetRun().GetState())
	// Most turns keep the state, and leaving it out spares its index.
	for _, query := range [...]string{
		`UPDATE runs SET seq = seq + 1, head = $1 WHERE key = $2 AND seq = $3 AND state = $4`,
		`UPDATE runs SET seq = seq + 1, head = $1, state = $4 WHERE key = $2 AND seq = $3`,
	} {
		if changed, err := tx.Exec(query, head, run.Key, run.Seq, state); err != nil || changed > 0 {
			return err
		}
	}
	return stale(run)
}

// settle learns what became of a commit by making it again. The sequence check
// lets at most one of the two through.
func (s *Store) settle(ctx context.Context, run store.Run, head []byte, write func(Tx) error) error {
	err := s.db.Write(ctx, write)
	if !fault.Is(err, store.ReasonStale) {
		return err
	}
	return s.db.Read(ctx, func(tx Tx) error {
		var stored []byte
		found, err := queryRow(tx, `SELECT head FROM runs WHERE key = $1 AND seq = $2`, []any{run.Key, run.Seq + 1}, &stored)
		if err == nil && (!found || !bytes.Equal(stored, head)) {
			return stale(run)
		}
		return err
	})
}

func stale(run store.Run) error {
	return fault.New(fault.Aborted, store.ReasonStale, "run %q was changed by someone else: read it again", run.Head.GetRun().GetId())
}

// GetRun implements store.Runs.
func (s *Store) GetRun(ctx context.Context, id string) (store.Run, error) {
	runs, err := s.queryRuns(ctx, `SELECT key, seq, head FROM runs WHERE id = $1`, []any{[]byte(id)})
	if err != nil {
		return store.Run{}, err
	}
	if len(runs) == 0 {
		return store.Run{}, fault.New(fault.NotFound, store.ReasonRunNotFound, "there is no run %.200q", id)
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
	// With labels, one label's index leads, which is in the order of keys too.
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
