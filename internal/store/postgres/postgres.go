// Package postgres is the store in a PostgreSQL database, which processes on any
// machine may share. Only lineval-cluster links it.
package postgres

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

const defaultConnections = 16

// Store is a store.Store.
type Store struct {
	*sqlstore.Store
	id    string
	close func()
}

var _ store.Store = (*Store)(nil)

// IsURL tells a PostgreSQL URL from a file's path.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open connects to a postgres:// URL, and creates or upgrades the tables in the
// first schema of its search path.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &database{pool: pool, name: nameOf(config.ConnConfig)}
	id, err := db.migrate(ctx)
	if err != nil {
		pool.Close()
		return nil, err
	}
	db.channel = "lineval_" + id
	listener := &listener{config: config.ConnConfig, channel: db.channel}
	listener.watchers = sqlstore.NewWatchers(db, listener.missed)
	stopListening := listener.start()
	return &Store{
		Store: sqlstore.New(db, listener.watchers),
		id:    id,
		close: sync.OnceFunc(func() {
			db.closed.Store(true)
			stopListening()
			listener.watchers.Close()
			pool.Close()
		}),
	}, nil
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || !IsURL(url) {
		// The parser's own message could repeat a password.
		return nil, fault.New(fault.Invalid, "INVALID_DATABASE_URL",
			"can't read the database's URL, or a file that it names: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "lineval"
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// Commits must be durable, and a frozen process must not hold a run's row for ever.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '60s';
			SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	}
	return config, nil
}

// ID is a random name that the database was given when its tables were made.
func (s *Store) ID() string { return s.id }

// Close waits for the reads and writes under way. Later ones fail.
func (s *Store) Close() error {
	s.close()
	return nil
}
