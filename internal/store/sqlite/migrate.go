package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

// applicationID marks a file as lineval's. It spells "LNVL".
const applicationID = 0x4c4e564c

// migrate writes nothing to a file that is someone else's, newer or current.
func migrate(ctx context.Context, c *conn, path string, format int) error {
	var upgrades []string
	err := c.transact("BEGIN", func() (err error) {
		upgrades, err = pendingUpgrades(c, path, format)
		return err
	})
	if err != nil {
		return err
	}
	if len(upgrades) == format {
		// Only an empty database can take this setting.
		if err := c.script("PRAGMA auto_vacuum = INCREMENTAL"); err != nil {
			return err
		}
	}
	if err := useWAL(ctx, c); err != nil || len(upgrades) == 0 {
		return err
	}
	return c.transact("BEGIN IMMEDIATE", func() error {
		// Another process may have migrated it meanwhile.
		upgrades, err := pendingUpgrades(c, path, format)
		if err != nil {
			return err
		}
		for _, script := range upgrades {
			if err := c.script(script); err != nil {
				return err
			}
		}
		return c.script(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, format))
	})
}

func pendingUpgrades(c *conn, path string, format int) ([]string, error) {
	var application, version, tables int
	for query, into := range map[string]*int{
		"PRAGMA application_id":              &application,
		"PRAGMA user_version":                &version,
		"SELECT count(*) FROM sqlite_schema": &tables,
	} {
		if err := c.scan(query, into); err != nil {
			return nil, err
		}
	}
	if empty := application == 0 && version == 0 && tables == 0; !empty && application != applicationID {
		return nil, fault.New(fault.Precondition, store.ReasonForeign,
			"%s is another program's SQLite database, and was left as it is: choose another file with --db", path)
	}
	return sqlstore.Upgrades(path, version, format)
}

// useWAL waits by itself: where two processes switch at once, SQLite fails one
// without asking its busy handler.
func useWAL(ctx context.Context, c *conn) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		err := c.script("PRAGMA journal_mode = WAL")
		if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}
