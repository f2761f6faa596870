package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"runtime/debug"
)

// reader is a connection with a goroutine of its own. SQLite needs a deep stack,
// and a run that had read on its own would keep that while it waits for a model.
type reader struct {
	conn  *conn
	reads chan func(*conn) error
	done  chan error
}

// openReader returns no reader with an error.
func openReader(ctx context.Context, pool *sql.DB) (*reader, error) {
	r := &reader{reads: make(chan func(*conn) error), done: make(chan error)}
	go func() {
		var err error
		r.conn, err = connect(ctx, pool, readerPragmas)
		if r.done <- err; err != nil {
			return
		}
		for read := range r.reads {
			r.done <- r.catchPanic(read)
		}
		r.done <- r.conn.close()
	}()
	if err := <-r.done; err != nil {
		return nil, err
	}
	return r, nil
}

// do returns when read has. Its rows stop coming when ctx ends.
func (r *reader) do(ctx context.Context, read func(*conn) error) error {
	r.conn.interrupted = ctx.Err
	r.reads <- read
	err := <-r.done
	r.conn.interrupted = nil
	return err
}

func (r *reader) catchPanic(read func(*conn) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic in a read: %v\n%s", value, debug.Stack())
		}
	}()
	return read(r.conn)
}

func (r *reader) close() error {
	close(r.reads)
	return <-r.done
}
