package sqlite

import (
	"errors"
	"io/fs"
	"syscall"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

var errClosed = fault.New(fault.Unavailable, store.ReasonUnavailable, "the database is closed")

// resultCode returns SQLite's extended result code, or 0 for another error.
func resultCode(err error) int {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		return e.Code()
	}
	return 0
}

func isBusy(err error) bool { return resultCode(err)&0xff == lib.SQLITE_BUSY }

// toFault turns an error of SQLite or the file system into a fault that says
// what to do, and leaves any other as it is.
func toFault(path string, err error) error {
	if err == nil {
		return nil
	}
	code := resultCode(err)
	switch code {
	case lib.SQLITE_IOERR_WRITE, lib.SQLITE_IOERR_SHMSIZE, lib.SQLITE_IOERR_TRUNCATE:
		// How a quota or a limit on file size shows.
		return diskFull(path, err)
	}
	switch code & 0xff {
	case lib.SQLITE_FULL:
		return diskFull(path, err)
	case lib.SQLITE_READONLY, lib.SQLITE_PERM:
		return readOnly(path)
	case lib.SQLITE_NOTADB:
		return notADatabase(path)
	case lib.SQLITE_CORRUPT:
		return fault.New(fault.DataLoss, store.ReasonCorrupt,
			"the database %s is corrupt (%w): restore it from a backup, salvage it with sqlite3's .recover, or choose another with --db", path, err)
	case lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_PROTOCOL:
		return fault.New(fault.Unavailable, store.ReasonUnavailable,
			"another process keeps the database %s locked (%w): end its transaction, and try again", path, err)
	case lib.SQLITE_IOERR, lib.SQLITE_CANTOPEN:
		return unusable(path, err)
	}
	return fileFault(path, err)
}

func fileFault(path string, err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); !ok {
		return err
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return diskFull(path, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return readOnly(path)
	}
	return unusable(path, err)
}

func diskFull(path string, err error) error {
	return fault.New(fault.Exhausted, store.ReasonDiskFull,
		"can't write to the database %s, as its disk is full or over a quota (%w): what was stored is intact, so free some space and try again", path, err)
}

func readOnly(path string) error {
	return fault.New(fault.Precondition, store.ReasonReadOnly,
		"the database %s is read-only: make the file and its folder writable, or choose another with --db", path)
}

func notADatabase(path string) error {
	return fault.New(fault.DataLoss, store.ReasonCorrupt,
		"%s is corrupt or not a database, and was left as it is: restore it from a backup, or choose another file with --db", path)
}

func unusable(path string, err error) error {
	return fault.New(fault.Unavailable, store.ReasonUnavailable,
		"can't use the database %s (%w): check its path, its permissions and its disk", path, err)
}
