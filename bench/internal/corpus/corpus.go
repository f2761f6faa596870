// Package corpus reads the real data that the benchmarks run on.
package corpus

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ulikunitz/xz"
)

// Files returns the texts, by relative path, in a .tar.xz archive or a folder.
// Any other file is returned alone, under its own name.
func Files(name string) (map[string]string, error) {
	info, err := os.Stat(name)
	files := map[string]string{}
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		err = readFolder(os.DirFS(name), ".", files)
	case strings.HasSuffix(name, ".xz"):
		err = readArchive(name, files)
	default:
		err = readFolder(os.DirFS(filepath.Dir(name)), filepath.Base(name), files)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return files, nil
}

func readFolder(folder fs.FS, root string, into map[string]string) error {
	return fs.WalkDir(folder, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		into[name] = string(data)
		return err
	})
}

func readArchive(name string, into map[string]string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	unpacked, err := xz.NewReader(bufio.NewReader(file))
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		into[path.Clean(header.Name)] = string(data)
	}
}
