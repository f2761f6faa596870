package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/limit"
)

// ReadFile looks for a name in the workspace at a path, and follows no link out of it.
// With withText, it finds only a regular file, and reads it.
func ReadFile(path, name string, withText bool) (text string, found bool, err error) {
	if err := CheckPath(path); err != nil {
		return "", false, err
	}
	if text, err = readFile(path, name, withText); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", false, nil
	} else if err != nil {
		return "", false, fault.New(fault.Precondition, "WORKSPACE_FAILED", "the workspace can't be read: %w", err)
	}
	return text, true, nil
}

func readFile(path, name string, withText bool) (string, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	switch info, err := root.Stat(name); {
	case err != nil || !withText:
		return "", err
	case !info.Mode().IsRegular(): // Opening a pipe would wait for ever.
		return "", fs.ErrNotExist
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit.MaxOutputBytes+1))
	if len(data) > limit.MaxOutputBytes {
		return "", fmt.Errorf("%s has more than 16 MiB", name)
	}
	return string(data), err
}
