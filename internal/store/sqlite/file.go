package sqlite

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

// minDatabaseBytes is SQLite's smallest page. It would take a one-byte file for
// an empty database, and overwrite it.
const minDatabaseBytes = 512

// creating keeps this process from opening a new file before its creator has
// closed it: closing any descriptor drops all of a process's POSIX locks on a file.
var creating sync.Mutex

// prepareFile makes sure that there is a file that may be written, and returns
// the one path that every process knows it by.
func prepareFile(path string) (string, error) {
	if path == "" {
		return "", fault.New(fault.Invalid, store.ReasonUnavailable, "the database's path is empty")
	}
	if scheme, _, isURL := strings.Cut(path, "://"); isURL && len(scheme) > 1 && !strings.ContainsAny(scheme, `/\`) {
		// The rest may hold a password, so it isn't repeated.
		return "", fault.New(fault.Invalid, "INVALID_DATABASE_URL",
			"--db takes the path of a SQLite file, not a %s:// URL; for PostgreSQL, start lineval-cluster and call it with --server", scheme)
	}
	info, err := statOrCreate(path)
	switch {
	case err != nil:
		return "", toFault(path, err)
	case !info.Mode().IsRegular():
		return "", fault.New(fault.Precondition, store.ReasonForeign, "%s is not a regular file: name a database file with --db", path)
	case info.Size() > 0 && info.Size() < minDatabaseBytes:
		return "", notADatabase(path)
	case info.Mode().Perm()&0o222 == 0:
		// Root could write all the same, but whoever set the mode meant it.
		return "", readOnly(path)
	}
	// Links are resolved on both sides of Abs, which would misread "link/..".
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil && !filepath.IsAbs(resolved) {
		var here string
		if here, err = os.Getwd(); err == nil {
			here, err = filepath.EvalSymlinks(here)
		}
		resolved = filepath.Join(here, resolved)
	}
	return resolved, toFault(path, err)
}

func statOrCreate(path string) (fs.FileInfo, error) {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	if folder, _ := filepath.Split(path); folder != "" {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

// fileURI escapes what SQLite would read as a query or a fragment.
func fileURI(path string) string {
	path = filepath.ToSlash(path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path // A Windows drive.
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw"}).String()
}
