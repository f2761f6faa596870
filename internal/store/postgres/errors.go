package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlstore"
)

var (
	errClosed       = fault.New(fault.Unavailable, store.ReasonUnavailable, "the database is closed")
	errNoConnection = errors.New("no connection")
)

func nameOf(config *pgx.ConnConfig) string {
	return fmt.Sprintf("the database %q at %s:%d", config.Database, config.Host, config.Port)
}

// errConnectionLost is for a connection that couldn't be had or kept, with nothing committed.
func errConnectionLost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// The cause isn't wrapped, so that our own timeout isn't mistaken for the caller's.
	if sqlState(err) == "" {
		return fmt.Errorf("%w: %s", errNoConnection, err.Error())
	}
	return fmt.Errorf("%w: %w", errNoConnection, err)
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// isAccessError is a wrong password, role or database name, or a lack of rights.
func isAccessError(state string) bool {
	return strings.HasPrefix(state, "28") || state == "3D000" || state == "3F000" || state == "42501"
}

// isTransient reports whether trying again is safe, and may help.
func isTransient(err error) bool {
	state := sqlState(err)
	const serializationFailure, deadlock = "40001", "40P01"
	return state == serializationFailure || state == deadlock || errors.Is(err, errNoConnection) && !isAccessError(state)
}

// toFault turns PostgreSQL's error into a fault that says what to do, and leaves
// any other as it is.
func (db *database) toFault(err error) error {
	if err == nil {
		return nil
	}
	say := func(kind fault.Kind, reason, problem, remedy string) error {
		return fault.New(kind, reason, "%s %s (%w): %s", db.name, problem, err, remedy)
	}
	switch state := sqlState(err); {
	case state == "53100":
		return say(fault.Exhausted, store.ReasonDiskFull, "has a full disk", "what was stored is intact, so free some space and try again")
	case state == "25006":
		return say(fault.Precondition, store.ReasonReadOnly, "is read-only", "connect to the primary")
	case state == "42P07":
		return say(fault.Precondition, store.ReasonForeign, "has another program's tables, and was left as it is",
			"use an empty database, or add search_path=SCHEMA to the URL")
	case state == "XX001" || state == "XX002":
		return say(fault.DataLoss, store.ReasonCorrupt, "is corrupt", "restore it from a backup")
	case isAccessError(state):
		return say(fault.Unavailable, store.ReasonUnavailable, "refuses this user", "check the URL, and that the database and schema exist and are the user's")
	case errors.Is(err, sqlstore.ErrOutcomeUnknown):
		return say(fault.Unavailable, store.ReasonUnavailable, "may or may not have stored this", "try again with the same id or offset")
	case isTransient(err) || strings.HasPrefix(state, "53") || strings.HasPrefix(state, "57") || state == "55P03":
		return say(fault.Unavailable, store.ReasonUnavailable, "is unavailable", "check that PostgreSQL is running, and try again")
	}
	return err
}
