package sqlite

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/lineval/lineval/internal/store/sqlstore"
)

// writer commits together the writes that arrived during the last commit. It has
// no goroutine: the first caller in line leads, so a lone write wakes nobody.
type writer struct {
	mu      sync.Mutex
	waiting []*write
	led     bool
	// expectedWrites is how many writes the leader expects, and batchFull is closed when they have come.
	expectedWrites int
	batchFull      chan struct{}

	connMu      sync.Mutex
	conn        *conn // nil once closed
	dataVersion int64
}

type write struct {
	apply func(sqlstore.Tx) error
	err   error
	// lead receives true if it is this caller's turn to lead, or false once it is done.
	lead chan bool
}

var errPartialWrite = errors.New("a write failed half way")

func (w *writer) do(apply func(sqlstore.Tx) error) error {
	own := &write{apply: apply, lead: make(chan bool, 1)}
	w.mu.Lock()
	w.waiting = append(w.waiting, own)
	follow := w.led
	w.led = true
	if w.batchFull != nil && len(w.waiting) >= w.expectedWrites {
		close(w.batchFull)
		w.batchFull = nil
	}
	w.mu.Unlock()
	if follow && !<-own.lead {
		return own.err
	}

	batch := w.nextBatch()
	w.commit(batch)
	for _, done := range batch {
		done.lead <- false
	}

	w.mu.Lock()
	w.expectedWrites = len(batch) + len(w.waiting)
	if w.led = len(w.waiting) > 0; w.led {
		w.waiting[0].lead <- true
	}
	w.mu.Unlock()
	return own.err
}

// maxBatchDelay bounds what a write waits for others to share its commit.
const maxBatchDelay = 3 * time.Millisecond

// nextBatch takes the waiting writes. Where the last commit showed that many are
// busy, it first gives them a moment to come back, since a commit costs the same
// for few as for many.
func (w *writer) nextBatch() []*write {
	const minWritesToWaitFor = 4
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.expectedWrites >= minWritesToWaitFor && len(w.waiting) < w.expectedWrites {
		full, timer := make(chan struct{}), time.NewTimer(maxBatchDelay)
		w.batchFull = full
		w.mu.Unlock()
		select {
		case <-full:
		case <-timer.C:
		}
		timer.Stop()
		w.mu.Lock()
	}
	batch := w.waiting
	w.waiting, w.batchFull = nil, nil
	return batch
}

// commit sets each write's error. Savepoints would slow every write, so if one
// fails half way, the batch is rolled back and each write is retried alone.
func (w *writer) commit(batch []*write) {
	w.connMu.Lock()
	defer w.connMu.Unlock()
	err := w.commitBatch(batch)
	if err == nil {
		return
	}
	for i, one := range batch {
		// After a lock timeout, retrying each write would only wait again.
		if len(batch) > 1 && !isBusy(err) {
			err = w.commitBatch(batch[i : i+1])
		}
		if err != nil && !errors.Is(err, errPartialWrite) {
			one.err = err
		}
	}
}

func (w *writer) commitBatch(batch []*write) error {
	if w.conn == nil {
		return errClosed
	}
	return w.conn.transact("BEGIN IMMEDIATE", func() error {
		for _, one := range batch {
			w.conn.dirty = false
			if one.err = one.run(w.conn); one.err != nil && w.conn.dirty {
				return errPartialWrite
			}
		}
		return nil
	})
}

// run catches a panic, which would otherwise leave every other writer waiting.
func (w *write) run(c *conn) (err error) {
	defer func() {
		if value := recover(); value != nil {
			c.dirty = true
			err = fmt.Errorf("panic in a write: %v\n%s", value, debug.Stack())
		}
	}()
	return w.apply(c)
}

func (w *writer) withConn(use func(*conn) error) error {
	w.connMu.Lock()
	defer w.connMu.Unlock()
	if w.conn == nil {
		return errClosed
	}
	return use(w.conn)
}

// othersWrote reports whether another connection has committed since the last
// call. It reads no table.
func (w *writer) othersWrote() (wrote bool) {
	err := w.withConn(func(c *conn) error {
		before := w.dataVersion
		err := c.scan("PRAGMA data_version", &w.dataVersion)
		wrote = w.dataVersion != before
		return err
	})
	return wrote || err != nil
}

// checkpoint moves the log into the database, as far as readers allow.
func (w *writer) checkpoint() error {
	return w.withConn(func(c *conn) error { return c.script("PRAGMA wal_checkpoint(PASSIVE)") })
}

func (w *writer) close() error {
	return w.withConn(func(c *conn) error {
		w.conn = nil
		return c.close()
	})
}
