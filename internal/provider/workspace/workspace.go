// Package workspace keeps the folders that runs work in.
package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// namePrefix keeps List from returning a folder that isn't a workspace.
const namePrefix = "run-"

// Root is the absolute path of the folder that holds one database's workspaces.
type Root string

// ErrNoRoot is for a process whose Root is empty.
var ErrNoRoot error = fault.New(fault.Precondition, "WORKSPACE_MISSING", "this process has no folder for workspaces; start it with --workspaces")

// NewName returns a name that no other workspace has.
func NewName() string { return namePrefix + strings.ToLower(rand.Text()[:16]) }

// Path returns where a workspace is.
func (r Root) Path(name string) string { return filepath.Join(string(r), name) }

// Check fails if a workspace that was made isn't here.
func (r Root) Check(name string) error {
	if r == "" {
		return ErrNoRoot
	}
	return CheckPath(r.Path(name))
}

// CheckPath is Check for a workspace's path.
func CheckPath(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fault.New(fault.Precondition, "WORKSPACE_MISSING",
			"the workspace isn't here (%w); put the folder back, or share it between the workers, and resume", err)
	}
	return nil
}

// Create makes a workspace, in place of any that an earlier try left. It holds a copy
// of the workspace source, if one is named, and then these files.
func (r Root) Create(name, source string, files []*pb.WorkspaceFile) error {
	if source != "" {
		if err := r.Check(source); err != nil {
			return err
		}
	}
	return r.fill(name, func(into *os.Root) error {
		if source != "" {
			if err := copyFolder(r.Path(source), into); err != nil {
				return err
			}
		}
		for _, file := range files {
			path, mode := filepath.FromSlash(file.GetPath()), fs.FileMode(0o644)
			if file.GetExecutable() {
				mode = 0o755
			}
			if err := errors.Join(into.MkdirAll(filepath.Dir(path), 0o755), into.RemoveAll(path)); err != nil {
				return err
			}
			if err := write(into, path, mode, bytes.NewReader(file.GetData())); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyFolder copies files, folders and links. It follows no link.
func copyFolder(source string, into *os.Root) error {
	from, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer from.Close()
	return filepath.WalkDir(source, func(full string, entry fs.DirEntry, err error) error {
		if path, _ := filepath.Rel(source, full); err == nil {
			err = copyEntry(from, into, path, entry)
		}
		// A parent that still runs may remove a file meanwhile.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func copyEntry(from, into *os.Root, path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return into.MkdirAll(path, info.Mode().Perm()|0o700)
	case entry.Type() == fs.ModeSymlink:
		target, err := from.Readlink(path)
		if err != nil {
			return err
		}
		return into.Symlink(target, path)
	case !entry.Type().IsRegular():
		return nil
	}
	file, err := from.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(into, path, info.Mode().Perm(), file); err != nil {
		return err
	}
	// Build tools go by these times.
	return into.Chtimes(path, time.Time{}, info.ModTime())
}

func (r Root) fill(name string, addFiles func(*os.Root) error) error {
	if r == "" {
		return ErrNoRoot
	}
	path := r.Path(name)
	err := remove(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(path)
	}
	if err == nil {
		err = errors.Join(addFiles(root), root.Close())
	}
	if err != nil {
		return fault.New(fault.Precondition, "WORKSPACE_FAILED", "the workspace can't be made: %w", err)
	}
	return nil
}

func write(into *os.Root, path string, mode fs.FileMode, data io.Reader) error {
	if mode&0o100 != 0 {
		// A child that is forked while the file is open holds it open, and running it then fails as "busy".
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	file, err := into.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, data)
	return errors.Join(err, file.Close())
}

// List returns the workspaces that were last changed before a time.
func (r Root) List(before time.Time) ([]string, error) {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), namePrefix) && info.ModTime().Before(before) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Size returns the bytes in a workspace's files.
func (r Root) Size(name string) (size int64) {
	// What can't be read counts as nothing.
	_ = filepath.WalkDir(r.Path(name), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// Remove deletes a workspace.
func (r Root) Remove(name string) error { return remove(r.Path(name)) }

// remove also takes read-only folders, such as Go's module cache has.
func remove(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	// The second RemoveAll reports whatever this can't mend.
	_ = filepath.WalkDir(path, func(inside string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(inside, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
