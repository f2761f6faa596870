// Package sqlite is the store in one SQLite file, which processes on one machine
// may share.
package sqlite

import (
	"context"
	"errors"
	"sync"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

// Store is a store.Store and a store.Presence.
type Store struct {
	*sqlstore.Store
	*presence
	close func() error
}

var (
	_ store.Store    = (*Store)(nil)
	_ store.Presence = (*Store)(nil)
)

// Open creates the file and its folder if they are missing, and upgrades a
// database of an older format.
func Open(ctx context.Context, path string) (*Store, error) {
	return OpenFormat(ctx, path, sqlstore.LatestFormat())
}

// OpenFormat is Open as the release with this format did it, for testing upgrades.
func OpenFormat(ctx context.Context, path string, format int) (*Store, error) {
	path, err := prepareFile(path)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, path, format)
	if err != nil {
		return nil, err
	}
	owners, err := registerPresence(path + "-owners")
	if err != nil {
		return nil, errors.Join(toFault(path, err), db.close())
	}
	watchers := sqlstore.NewWatchers(db, db.writer.othersWrote)
	return &Store{
		Store:    sqlstore.New(db, watchers),
		presence: owners,
		close: sync.OnceValue(func() error {
			watchers.Close()
			defer owners.unregister()
			return db.close()
		}),
	}, nil
}

// Close waits for the reads and writes under way. Later ones fail.
func (s *Store) Close() error { return s.close() }
