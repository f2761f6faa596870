// Package sqlstore is the store's logic, in the SQL that SQLite and PostgreSQL
// have in common. The packages sqlite and postgres give it a DB.
//
// Queries are constants with $1-style parameters, and are prepared once. Users'
// strings are passed as []byte, since PostgreSQL's text can't hold a NUL.
package sqlstore

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

// DB runs functions against a database, and turns its driver's errors into
// faults. It may call a function again after undoing it, so a function must
// start by resetting whatever results it collects.
type DB interface {
	// Read is for a single query.
	Read(ctx context.Context, read func(Tx) error) error
	// Snapshot shows every query the same moment.
	Snapshot(ctx context.Context, read func(Tx) error) error
	// Write is atomic and durable. Writes may overlap, and one that changes a
	// row holds it until the end, as under READ COMMITTED.
	Write(ctx context.Context, write func(Tx) error) error
	// Shrink gives free space back to the file system.
	Shrink(ctx context.Context) error
}

// Tx is one use of a connection.
type Tx interface {
	// Exec returns the number of rows changed.
	Exec(query string, args ...any) (int64, error)
	// Query calls each for every row. each must not use the Tx.
	Query(query string, args []any, each func(Row) error) error
	// LockLineage makes other writes that call it wait for this one's end.
	LockLineage() error
	// Announce tells other processes of a change, if this write is committed.
	Announce(key int64, change store.Change)
}

// Row is one result of a query.
type Row interface {
	Scan(into ...any) error
}

// ErrOutcomeUnknown is in the error of a Write that may have been committed.
var ErrOutcomeUnknown = errors.New("the connection broke during a commit")

// Store is a store.Store, less Close.
type Store struct {
	db       DB
	watchers *Watchers
}

// New returns the store on a database of the latest format.
func New(db DB, watchers *Watchers) *Store { return &Store{db: db, watchers: watchers} }

// queryRow scans a query's only row, and reports whether there was one.
func queryRow(tx Tx, query string, args []any, into ...any) (found bool, err error) {
	err = tx.Query(query, args, func(row Row) error {
		found = true
		return row.Scan(into...)
	})
	return found, err
}

// encode never returns nil, which would be stored as NULL.
func encode(message proto.Message) ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, message)
	if err != nil {
		return nil, fmt.Errorf("encoding a record: %w", err)
	}
	return data, nil
}

func decode(data []byte, into proto.Message) error {
	if err := proto.Unmarshal(data, into); err != nil {
		return errCorrupt("a record can't be read (%v)", err)
	}
	return nil
}

func errCorrupt(format string, args ...any) error {
	return fault.New(fault.DataLoss, store.ReasonCorrupt,
		"the database is damaged: %s; restore it from a backup", fmt.Sprintf(format, args...))
}
