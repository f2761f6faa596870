package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"runtime"

	driver "modernc.org/sqlite"

	"github.com/lineval/lineval/internal/store/sqlstore"
)

const (
	readerPragmas = `PRAGMA busy_timeout = 30000; PRAGMA query_only = ON`
	writerPragmas = `PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
		PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 16777216`
)

// database is a sqlstore.DB with one writer, and readers opened when needed.
type database struct {
	path   string
	pool   *sql.DB
	writer *writer
	// A read holds a permit. Closing takes them all, and closes the channel.
	permits chan struct{}
	idle    chan *reader
}

func openDatabase(ctx context.Context, path string, format int) (*database, error) {
	// As durable as fsync, and cheaper. Where it is missing, fsync stays.
	_, _ = driver.Fdatasync(true)
	connector, err := driver.NewConnector(fileURI(path))
	if err != nil {
		return nil, toFault(path, err)
	}
	pool := sql.OpenDB(connector)
	c, err := connect(ctx, pool, writerPragmas)
	if err == nil {
		if err = migrate(ctx, c, path, format); err != nil {
			_ = c.close()
		}
	}
	if err != nil {
		_ = pool.Close()
		return nil, toFault(path, err)
	}
	readers := min(max(4, runtime.GOMAXPROCS(0)), 16)
	db := &database{path: path, pool: pool, writer: &writer{conn: c}, permits: make(chan struct{}, readers), idle: make(chan *reader, readers)}
	for range readers {
		db.permits <- struct{}{}
	}
	return db, nil
}

// Read implements sqlstore.DB.
func (db *database) Read(ctx context.Context, read func(sqlstore.Tx) error) error {
	return db.withReader(ctx, func(c *conn) error { return read(c) })
}

// Snapshot implements sqlstore.DB.
func (db *database) Snapshot(ctx context.Context, read func(sqlstore.Tx) error) error {
	return db.withReader(ctx, func(c *conn) error {
		return c.transact("BEGIN", func() error { return read(c) })
	})
}

func (db *database) withReader(ctx context.Context, read func(*conn) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case _, open := <-db.permits:
		if !open {
			return errClosed
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { db.permits <- struct{}{} }()
	var r *reader
	select {
	case r = <-db.idle:
	default:
		if r, err = openReader(ctx, db.pool); err != nil {
			return toFault(db.path, err)
		}
	}
	defer func() { db.idle <- r }()
	return toFault(db.path, r.do(ctx, read))
}

// Write implements sqlstore.DB.
func (db *database) Write(ctx context.Context, write func(sqlstore.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return toFault(db.path, db.writer.do(write))
}

// Shrink implements sqlstore.DB, a little at a time so that runs go on meanwhile.
func (db *database) Shrink(ctx context.Context) error {
	for freed := true; freed; {
		err := db.Write(ctx, func(tx sqlstore.Tx) error {
			freed = false
			// It returns a row for each page that it frees.
			return tx.Query("PRAGMA incremental_vacuum(2048)", nil, func(sqlstore.Row) error {
				freed = true
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return toFault(db.path, db.writer.checkpoint())
}

func (db *database) close() error {
	for range cap(db.permits) {
		<-db.permits
	}
	close(db.permits)
	var errs []error
	for len(db.idle) > 0 {
		errs = append(errs, (<-db.idle).close())
	}
	return toFault(db.path, errors.Join(append(errs, db.writer.close(), db.pool.Close())...))
}
