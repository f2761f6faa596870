package postgres

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/lineval/lineval/internal/store/sqlstore"
)

// The keys of advisory locks. They spell "LNVL" and a number.
const (
	migrationLock int64 = 0x4c4e564c_00000001
	lineageLock   int64 = 0x4c4e564c_00000002
)

// translate turns a format's script from SQLite's dialect into PostgreSQL's.
func translate(script string) string {
	return strings.NewReplacer(
		"INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
		"INTEGER", "BIGINT",
		"BLOB", "BYTEA",
		" WITHOUT ROWID", "",
	).Replace(script)
}

// migrate upgrades in one transaction, and returns the database's id. It doesn't
// wait for a server that is down, since the likelier cause is a wrong URL.
func (db *database) migrate(ctx context.Context) (id string, err error) {
	err = db.attempt(ctx, beginWrite, func(t *tx) error {
		if _, err := t.Exec(`SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
			return err
		}
		var format int
		if id, format, err = t.identify(); err != nil {
			return err
		}
		upgrades, err := sqlstore.Upgrades(db.name, format, sqlstore.LatestFormat())
		if err != nil || len(upgrades) == 0 {
			return err
		}
		for _, script := range upgrades {
			if _, err := t.Exec(translate(script)); err != nil {
				return err
			}
		}
		_, err = t.Exec(`UPDATE lineval SET format = $1`, sqlstore.LatestFormat())
		return err
	})
	return id, db.toFault(err)
}

// identify reads the table lineval, which it makes if it is missing. A role that
// may not create tables can open a database that is up to date.
func (t *tx) identify() (id string, format int, err error) {
	var exists bool
	err = t.conn.QueryRow(t.ctx, `SELECT EXISTS (SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'lineval')`).Scan(&exists)
	if err != nil {
		return "", 0, err
	}
	if exists {
		err = t.conn.QueryRow(t.ctx, `SELECT id, format FROM lineval`).Scan(&id, &format)
		return id, format, err
	}
	id = strings.ToLower(rand.Text()[:12])
	if _, err = t.Exec(`CREATE TABLE lineval (id TEXT NOT NULL, format INTEGER NOT NULL)`); err == nil {
		_, err = t.Exec(`INSERT INTO lineval (id, format) VALUES ($1, 0)`, id)
	}
	return id, 0, err
}
