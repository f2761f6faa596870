package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"google.golang.org/grpc/codes"

	"github.com/lineval/lineval/internal/api/limit"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// CopyFiles reads the files and folders that a workspace's `copy` names, relative
// to dir, into its `contents`. Run does so itself, relative to the working
// directory. A nil workspace is left alone.
func CopyFiles(workspace *pb.Workspace, dir string) error {
	if len(workspace.GetCopy()) == 0 {
		return nil
	}
	c := copier{dir: dir}
	for i, name := range workspace.GetCopy() {
		err := errors.New("must be a path below the spec's folder, since the copy keeps it")
		if filepath.IsLocal(name) {
			err = fs.WalkDir(os.DirFS(dir), path.Clean(filepath.ToSlash(name)), c.add)
		}
		if err != nil {
			field := fmt.Sprintf("workspace.copy[%d]", i)
			return &Error{Code: codes.InvalidArgument, Reason: "INVALID_FIELD", Field: field, Message: fmt.Sprintf("%s: %v", field, err)}
		}
	}
	workspace.Copy, workspace.Contents = nil, append(c.files, workspace.GetContents()...)
	return nil
}

type copier struct {
	dir   string
	files []*pb.WorkspaceFile
	bytes int64
}

// add copies a link as the file that it leads to.
func (c *copier) add(name string, entry fs.DirEntry, err error) error {
	if err != nil || entry.IsDir() {
		return err
	}
	full := filepath.Join(c.dir, name)
	info, err := os.Stat(full)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is no file, nor a link to one", name)
	}
	if c.bytes += info.Size(); c.bytes > limit.MaxWorkspaceBytes || len(c.files) == limit.MaxWorkspaceFiles {
		return limit.ErrWorkspaceTooLarge
	}
	data, err := os.ReadFile(full)
	c.files = append(c.files, &pb.WorkspaceFile{Path: name, Data: data, Executable: info.Mode()&0o100 != 0})
	return err
}
