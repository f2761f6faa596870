package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

// maxStatements is far above the number of constant queries. It bounds those
// that are built from a filter.
const maxStatements = 128

// conn is a connection with its prepared statements, for one goroutine at a
// time. Statements get no context, which would cost a goroutine each.
type conn struct {
	sql        *sql.Conn
	statements map[string]*sql.Stmt
	// interrupted, if set, is asked before each row.
	interrupted func() error
	// dirty says that a statement may have changed something.
	dirty bool
}

func connect(ctx context.Context, pool *sql.DB, pragmas string) (*conn, error) {
	raw, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{sql: raw, statements: map[string]*sql.Stmt{}}
	if err = raw.Raw(checkWritable); err == nil {
		err = c.script(pragmas)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// checkWritable comes before any read. SQLite quietly opens for reading what it
// can't write, and would leave read-only side files that block later writers.
func checkWritable(driverConn any) error {
	only, err := driverConn.(interface{ IsReadOnly(string) (bool, error) }).IsReadOnly("main")
	if only {
		return &fs.PathError{Op: "open", Err: fs.ErrPermission}
	}
	return err
}

// script runs statements that aren't worth keeping.
func (c *conn) script(statements string) error {
	_, err := c.sql.ExecContext(context.Background(), statements)
	return err
}

func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := c.statements[query]; ok {
		return statement, nil
	}
	if len(c.statements) >= maxStatements {
		c.forgetStatements()
	}
	statement, err := c.sql.PrepareContext(context.Background(), query)
	if err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *conn) forgetStatements() {
	for _, statement := range c.statements {
		_ = statement.Close() // It only repeats the statement's last error.
	}
	clear(c.statements)
}

func (c *conn) close() error {
	c.forgetStatements()
	return c.sql.Close()
}

// Exec implements sqlstore.Tx.
func (c *conn) Exec(query string, args ...any) (changed int64, err error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err == nil {
		changed, err = result.RowsAffected()
	}
	c.dirty = c.dirty || changed > 0 || err != nil
	return changed, err
}

// Query implements sqlstore.Tx.
func (c *conn) Query(query string, args []any, each func(sqlstore.Row) error) (err error) {
	// A query that returns a row may be a write with RETURNING.
	defer func() { c.dirty = c.dirty || err != nil }()
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		c.dirty = true
		if c.interrupted != nil {
			if err := c.interrupted(); err != nil {
				return err
			}
		}
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// LockLineage has nothing to do, since writes never overlap.
func (*conn) LockLineage() error { return nil }

// Announce has nothing to do, since other processes poll.
func (*conn) Announce(int64, store.Change) {}

func (c *conn) scan(query string, into ...any) error {
	return c.Query(query, nil, func(row sqlstore.Row) error { return row.Scan(into...) })
}

// transact commits if body succeeds, and otherwise leaves no transaction open.
func (c *conn) transact(begin string, body func() error) error {
	if _, err := c.Exec(begin); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_, _ = c.Exec("ROLLBACK") // It fails where SQLite has rolled back by itself.
		}
	}()
	if err := body(); err != nil {
		return err
	}
	_, err := c.Exec("COMMIT")
	committed = err == nil
	return err
}
