package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

const (
	beginWrite    = "BEGIN ISOLATION LEVEL READ COMMITTED"
	beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

	// reconnectTimeout is how long a call waits for a server that is restarting.
	reconnectTimeout = 15 * time.Second
	commitTimeout    = 30 * time.Second
)

// database is a sqlstore.DB.
type database struct {
	pool    *pgxpool.Pool
	name    string // For messages, so with no password.
	channel string
	closed  atomic.Bool
}

// Read implements sqlstore.DB.
func (db *database) Read(ctx context.Context, read func(sqlstore.Tx) error) error {
	return db.withRetries(ctx, "", read)
}

// Snapshot implements sqlstore.DB.
func (db *database) Snapshot(ctx context.Context, read func(sqlstore.Tx) error) error {
	return db.withRetries(ctx, beginSnapshot, read)
}

// Write implements sqlstore.DB.
func (db *database) Write(ctx context.Context, write func(sqlstore.Tx) error) error {
	return db.withRetries(ctx, beginWrite, write)
}

// Shrink leaves the work to autovacuum.
func (*database) Shrink(context.Context) error { return nil }

// withRetries tries again for as long as that is safe and may help.
func (db *database) withRetries(ctx context.Context, begin string, body func(sqlstore.Tx) error) error {
	var deadline time.Time
	for pause := 5 * time.Millisecond; !db.closed.Load(); pause = min(2*pause, 500*time.Millisecond) {
		err := db.attempt(ctx, begin, func(t *tx) error { return body(t) })
		if err == nil || !isTransient(err) {
			return db.toFault(err)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(reconnectTimeout)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause)):
		}
		if time.Now().After(deadline) {
			return db.toFault(err)
		}
	}
	return errClosed
}

func (db *database) attempt(ctx context.Context, begin string, body func(*tx) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return errConnectionLost(ctx, err)
	}
	defer conn.Release()
	t := &tx{ctx: ctx, conn: conn.Conn()}
	if begin == "" {
		return body(t)
	}
	defer t.rollBack()
	if _, err := t.Exec(begin); err != nil {
		return err
	}
	if err := body(t); err != nil || begin == beginSnapshot {
		return err
	}
	return t.commit(db.channel)
}

// tx is a sqlstore.Tx.
type tx struct {
	ctx           context.Context
	conn          *pgx.Conn
	announcements []string
}

// failed marks an error that cost the connection.
func (t *tx) failed(err error) error {
	if err != nil && t.conn.IsClosed() {
		return errConnectionLost(t.ctx, err)
	}
	return err
}

// Exec implements sqlstore.Tx.
func (t *tx) Exec(query string, args ...any) (int64, error) {
	tag, err := t.conn.Exec(t.ctx, query, args...)
	return tag.RowsAffected(), t.failed(err)
}

// Query implements sqlstore.Tx.
func (t *tx) Query(query string, args []any, each func(sqlstore.Row) error) error {
	rows, err := t.conn.Query(t.ctx, query, args...)
	if err != nil {
		return t.failed(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return t.failed(rows.Err())
}

// LockLineage implements sqlstore.Tx.
func (t *tx) LockLineage() error {
	_, err := t.Exec(`SELECT pg_advisory_xact_lock($1)`, lineageLock)
	return err
}

// Announce implements sqlstore.Tx.
func (t *tx) Announce(key int64, change store.Change) {
	t.announcements = append(t.announcements, notifyPayload(key, change))
}

// commit goes on after its context has ended, to learn the outcome.
func (t *tx) commit(channel string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), commitTimeout)
	defer cancel()
	// NOTIFY comes after COMMIT, in the same round trip. Inside the transaction it
	// would hold a server-wide lock during the flush, which serializes commits.
	var batch pgx.Batch
	batch.Queue("COMMIT")
	for _, payload := range t.announcements {
		batch.Queue(`SELECT pg_notify($1, $2)`, channel, payload)
	}
	results := t.conn.SendBatch(ctx, &batch)
	tag, err := results.Exec()
	_ = results.Close() // Listeners make up for a lost notification.
	switch {
	case err != nil && t.conn.IsClosed():
		return fmt.Errorf("%w: %s", sqlstore.ErrOutcomeUnknown, err.Error())
	case err == nil && tag.String() != "COMMIT":
		return pgx.ErrTxCommitRollback
	}
	return err
}

// rollBack ends a transaction that is still open. If it can't, the pool drops the connection.
func (t *tx) rollBack() {
	if t.conn.IsClosed() || t.conn.PgConn().TxStatus() == 'I' {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), time.Second)
	defer cancel()
	_, _ = t.conn.Exec(ctx, "ROLLBACK")
}
