package sqlstore

import (
	"embed"
	"io/fs"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
)

// Each file upgrades a database by one format, in the order of their names. To
// change the schema, add a file; a released one never changes. They are written
// for SQLite, with INTEGER and BLOB columns, and package postgres translates them.
//
//go:embed formats/*.sql
var formats embed.FS

// LatestFormat is the format that this build writes.
func LatestFormat() int { return len(formatFiles()) }

func formatFiles() []fs.DirEntry {
	files, _ := formats.ReadDir("formats") // Embedded, so it can't fail.
	return files
}

// Upgrades returns the scripts that take the database called name from one
// format to another. Format 0 is an empty database.
func Upgrades(name string, from, to int) ([]string, error) {
	if from > to {
		return nil, fault.New(fault.Precondition, store.ReasonNewer,
			"%s was written by a newer lineval (format %d, and this one reads up to %d): upgrade lineval, or choose another database with --db",
			name, from, to)
	}
	if from < 0 {
		return nil, errCorrupt("%s claims format %d", name, from)
	}
	var scripts []string
	for _, file := range formatFiles()[from:to] {
		script, err := formats.ReadFile("formats/" + file.Name())
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, nil
}
