package postgres

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

const (
	// checkInterval is how often the connection is tested and watched runs are
	// read, in case either it or a notification was lost without a sign.
	checkInterval  = 10 * time.Second
	reconnectPause = 250 * time.Millisecond

	announcementFormat = "%d %d %d %t"
)

func notifyPayload(key int64, change store.Change) string {
	return fmt.Sprintf(announcementFormat, key, change.Seq, change.State, change.Deleted)
}

// listener passes other processes' commits on to the watchers here.
type listener struct {
	config   *pgx.ConnConfig
	channel  string
	watchers *sqlstore.Watchers
	gap      atomic.Bool
}

func (l *listener) missed() bool { return l.gap.Swap(false) }

func (l *listener) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			l.listen(ctx)
			// Watchers poll while LISTEN is down.
			l.gap.Store(true)
			select {
			case <-ctx.Done():
			case <-time.After(reconnectPause):
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// listen returns when its connection fails.
func (l *listener) listen(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, l.config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	for ctx.Err() == nil && l.listenOnce(ctx, conn) {
	}
}

func (l *listener) listenOnce(ctx context.Context, conn *pgx.Conn) (healthy bool) {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	if _, err := conn.Exec(ctx, "LISTEN "+pgx.Identifier{l.channel}.Sanitize()); err != nil {
		return false
	}
	l.gap.Store(true)
	for {
		note, err := conn.WaitForNotification(ctx)
		if err != nil {
			return ctx.Err() != nil && !conn.IsClosed()
		}
		var key int64
		var change store.Change
		if _, err := fmt.Sscanf(note.Payload, announcementFormat, &key, &change.Seq, &change.State, &change.Deleted); err == nil {
			l.watchers.Notify(key, change)
		}
	}
}
