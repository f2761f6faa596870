package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/record"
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
		return putAndTouchTexts(tx, head, texts)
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
		err = s.resolveUnknownCommit(context.WithoutCancel(ctx), run, head, write)
	}
	if err == nil {
		s.watchers.Notify(run.Key, change)
	}
	return err
}

func advance(tx Tx, run store.Run, head []byte) error {
	state := int64(run.Head.GetRun().GetState())
	// Most turns don't change the state, and omitting it avoids an index update.
	for _, query := range [...]string{
		`UPDATE runs SET seq = seq + 1, head = $1 WHERE key = $2 AND seq = $3 AND state = $4`,
		`UPDATE runs SET seq = seq + 1, head = $1, state = $4 WHERE key = $2 AND seq = $3`,
	} {
		if changed, err := tx.Exec(query, head, run.Key, run.Seq, state); err != nil || changed > 0 {
			return err
		}
	}
	return errStale(run)
}

// resolveUnknownCommit learns what became of a commit by making it again. The sequence check
// lets at most one of the two through.
func (s *Store) resolveUnknownCommit(ctx context.Context, run store.Run, head []byte, write func(Tx) error) error {
	err := s.db.Write(ctx, write)
	if !fault.Is(err, store.ReasonStale) {
		return err
	}
	return s.db.Read(ctx, func(tx Tx) error {
		var stored []byte
		found, err := queryRow(tx, `SELECT head FROM runs WHERE key = $1 AND seq = $2`, []any{run.Key, run.Seq + 1}, &stored)
		if err == nil && (!found || !bytes.Equal(stored, head)) {
			return errStale(run)
		}
		return err
	})
}

func errStale(run store.Run) error {
	return fault.New(fault.Aborted, store.ReasonStale, "run %q was changed by someone else: read it again", run.Head.GetRun().GetId())
}

func unknownRun(id string) error {
	return fault.New(fault.NotFound, store.ReasonRunNotFound, "there is no run %.200q", id)
}

// UpdateRun implements store.Runs.
func (s *Store) UpdateRun(ctx context.Context, id string, change func(*record.Head) bool) (store.Run, error) {
	var run store.Run
	var written bool
	err := s.db.Write(ctx, func(tx Tx) (err error) {
		if run, err = lockRun(tx, id); err != nil {
			return err
		}
		if written = change(run.Head); !written {
			return nil
		}
		head, err := encode(run.Head)
		if err != nil {
			return err
		}
		err = advance(tx, run, head)
		run.Seq++
		tx.Announce(run.Key, changeOf(run))
		return err
	})
	if err != nil {
		return store.Run{}, err
	}
	if written {
		s.watchers.Notify(run.Key, changeOf(run))
	}
	return run, nil
}

func changeOf(run store.Run) store.Change {
	return store.Change{Seq: run.Seq, State: run.Head.GetRun().GetState()}
}

// lockRun reads a run, and makes other writes to it wait.
func lockRun(tx Tx, id string) (store.Run, error) {
	run := store.Run{Head: &record.Head{}}
	var head []byte
	found, err := queryRow(tx, `UPDATE runs SET seq = seq WHERE id = $1 RETURNING key, seq, head`, []any{[]byte(id)}, &run.Key, &run.Seq, &head)
	if err != nil {
		return run, err
	}
	if !found {
		return run, unknownRun(id)
	}
	return run, decode(head, run.Head)
}
