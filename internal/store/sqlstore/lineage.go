package sqlstore

import (
	"context"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
)

// segment is a stretch of a run's steps that is stored under one key.
type segment struct {
	key         int64
	first, last int32
}

// sharedSegments leaves out ancestors that add no steps.
func sharedSegments(head *record.Head) (shared []segment, firstOwn int32) {
	firstOwn = 1
	for _, ancestor := range head.GetAncestors() {
		if last := ancestor.GetLastStep(); last >= firstOwn {
			shared = append(shared, segment{ancestor.GetKey(), firstOwn, last})
			firstOwn = last + 1
		}
	}
	return shared, firstOwn
}

// checkShared makes sure that a fork's steps are there, and stay until it commits.
func checkShared(tx Tx, head *record.Head) error {
	shared, _ := sharedSegments(head)
	if len(shared) == 0 {
		return nil
	}
	if err := tx.LockLineage(); err != nil {
		return err
	}
	for _, part := range shared {
		held, err := lastReferencedStep(tx, part.key)
		if err != nil {
			return err
		}
		if held < part.last {
			return fault.New(fault.NotFound, store.ReasonRunNotFound, "run %q was deleted before it could be forked", head.GetRun().GetParentRunId())
		}
	}
	return nil
}

// lastReferencedStep returns the last step under a key that some run still needs.
func lastReferencedStep(tx Tx, key int64) (last int32, err error) {
	_, err = queryRow(tx, `SELECT CASE WHEN EXISTS (SELECT 1 FROM runs WHERE key = $1) THEN $2
		ELSE (SELECT coalesce(max(last_step), 0) FROM shares WHERE ancestor = $1) END`, []any{key, int64(maxStep)}, &last)
	return last, err
}

func share(tx Tx, fork store.Run) error {
	shared, _ := sharedSegments(fork.Head)
	for _, part := range shared {
		_, err := tx.Exec(`INSERT INTO shares (ancestor, fork, last_step) VALUES ($1, $2, $3)`, part.key, fork.Key, int64(part.last))
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteRun implements store.Runs.
func (s *Store) DeleteRun(ctx context.Context, run store.Run) error {
	change := store.Change{Seq: run.Seq + 1, Deleted: true}
	err := s.db.Write(ctx, func(tx Tx) error {
		if err := tx.LockLineage(); err != nil {
			return err
		}
		var stored []byte
		found, err := queryRow(tx, `DELETE FROM runs WHERE key = $1 AND seq = $2 RETURNING head`, []any{run.Key, run.Seq}, &stored)
		if err != nil {
			return err
		}
		if !found {
			return errStale(run)
		}
		head := &record.Head{}
		if err := decode(stored, head); err != nil {
			return err
		}
		tx.Announce(run.Key, change)
		return release(tx, run.Key, head)
	})
	if err == nil {
		s.watchers.Notify(run.Key, change)
	}
	return err
}

// release removes what only a deleted run held.
func release(tx Tx, key int64, head *record.Head) error {
	for name, value := range head.GetRun().GetLabels() {
		if _, err := tx.Exec(`DELETE FROM labels WHERE label = $1 AND run = $2`, labelKey(name, value), key); err != nil {
			return err
		}
	}
	shared, _ := sharedSegments(head)
	for _, part := range shared {
		if _, err := tx.Exec(`DELETE FROM shares WHERE ancestor = $1 AND fork = $2`, part.key, key); err != nil {
			return err
		}
		if err := trimSteps(tx, part.key); err != nil {
			return err
		}
	}
	return trimSteps(tx, key)
}

func trimSteps(tx Tx, key int64) error {
	held, err := lastReferencedStep(tx, key)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`DELETE FROM steps WHERE place > $1 AND place <= $2`, stepKey(key, held), stepKey(key, maxStep))
	return err
}
