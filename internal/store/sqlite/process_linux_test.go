package sqlite_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/sqlite"
	"github.com/lineval/lineval/internal/store/storetest"
)

// The tests here run themselves again in a child, which finds its path in this variable.
const childVariable = "LINEVAL_TEST_CHILD"

func child(t *testing.T, path string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childVariable+"="+path, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func runChild(t *testing.T, cmd *exec.Cmd) {
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestProcessesCreateOneFileAtOnce(t *testing.T) {
	if folder := os.Getenv(childVariable); folder != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		for i := range 5 {
			create(t, open(t, filepath.Join(folder, fmt.Sprint(i), "lineval.db")), fmt.Sprint(os.Getpid()), 1)
		}
		return
	}
	folder := t.TempDir()
	start, signal, err := os.Pipe()
	require.NoError(t, err)
	defer start.Close()
	var children sync.WaitGroup
	for range 4 {
		cmd := child(t, folder)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = start, t.Output(), t.Output()
		require.NoError(t, cmd.Start())
		children.Go(func() { assert.NoError(t, cmd.Wait()) })
	}
	require.NoError(t, signal.Close())
	children.Wait()
	for i := range 5 {
		require.Equal(t, "4", ask(t, filepath.Join(folder, fmt.Sprint(i), "lineval.db"), "SELECT count(*) FROM runs"))
	}
}

func TestKilledProcessLosesNothingAndIsSeenDead(t *testing.T) {
	if path := os.Getenv(childVariable); path != "" {
		db := open(t, path)
		for run := create(t, db, "a", 0); ; {
			require.NoError(t, storetest.TakeStep(t.Context(), db, &run, output(run.Head.Run.StepCount+1)))
			fmt.Println(db.Self())
		}
	}
	path := newPath(t)
	db := open(t, path)
	// The child knows the file by a relative link in another folder.
	cmd := child(t, "link.db")
	cmd.Dir = t.TempDir()
	require.NoError(t, os.Symlink(path, filepath.Join(cmd.Dir, "link.db")))
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	var owner string
	acknowledged := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged++; acknowledged == 20 {
			owner = lines.Text()
			require.True(t, db.Alive(owner), owner)
			require.NoError(t, cmd.Process.Kill())
		}
	}
	require.Error(t, cmd.Wait())
	require.FileExists(t, filepath.Join(path+"-owners", owner))
	later := open(t, path)
	require.NoFileExists(t, filepath.Join(path+"-owners", owner))
	require.False(t, db.Alive(owner))
	require.GreaterOrEqual(t, requireWhole(t, later, "a"), acknowledged)

	require.True(t, db.Alive(later.Self()) && later.Alive(later.Self()))
	require.NoError(t, later.Close())
	require.False(t, db.Alive(later.Self()))
	require.False(t, db.Alive("") || db.Alive("../lineval.db"))
	require.FileExists(t, path)
}

func TestFileOrFolderOfAnotherUser(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		runChild(t, child(t, "-"))
		return
	}
	if os.Getuid() == 0 {
		const nobody = 65534
		require.NoError(t, syscall.Setuid(nobody))
		t.Setenv("TMPDIR", "/tmp")
	}
	path := newPath(t)
	before := filled(t, path)
	// Others may write these, but their owner may not.
	for _, locked := range []string{path, filepath.Dir(path)} {
		require.NoError(t, os.Chmod(locked, 0o570))
		_, err := sqlite.Open(t.Context(), path)
		require.NoError(t, os.Chmod(locked, 0o700))
		requireReason(t, err, store.ReasonReadOnly)
		require.Equal(t, before, read(t, path))
	}
	create(t, open(t, path), "b", 1)
}

func TestLimitOnFileSize(t *testing.T) {
	path := os.Getenv(childVariable)
	if path == "" {
		runChild(t, child(t, newPath(t)))
		return
	}
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	runOutOfSpace(t, path, func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) })
}

func TestFullOrReadOnlyDisk(t *testing.T) {
	disk := os.Getenv(childVariable)
	if disk == "" {
		runWithOwnMounts(t)
		return
	}
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=4m"); err != nil {
		t.Skipf("can't mount a small disk: %v", err)
	}
	path, ballast := filepath.Join(disk, "lineval.db"), filepath.Join(disk, "ballast")
	write(t, ballast, make([]byte, 3<<20))
	runOutOfSpace(t, path, func() { require.NoError(t, os.Remove(ballast)) })

	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 4<<20), 0o600), syscall.ENOSPC)
	for _, path := range []string{path, filepath.Join(disk, "new.db")} {
		_, err := sqlite.Open(t.Context(), path)
		requireReason(t, err, store.ReasonDiskFull)
		require.NoError(t, os.Truncate(ballast, 0))
		require.NoError(t, open(t, path).Close())
		require.Error(t, os.WriteFile(ballast, make([]byte, 4<<20), 0o600))
	}

	require.NoError(t, syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	for _, path := range []string{path, filepath.Join(disk, "other.db")} {
		_, err := sqlite.Open(t.Context(), path)
		requireReason(t, err, store.ReasonReadOnly)
	}
}

// runWithOwnMounts gives the child mounts that nobody else sees, and that end with it.
func runWithOwnMounts(t *testing.T) {
	cmd := child(t, t.TempDir())
	cmd.Args = append(cmd.Args, "-test.v")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("mounting takes root, and TestLimitOnFileSize stands in: %v %s", err, out)
	}
	require.NoError(t, err, "%s", out)
}

// runOutOfSpace expects about 1 MiB of room until free is called.
func runOutOfSpace(t *testing.T, path string, free func()) {
	db := open(t, path)
	run := create(t, db, "a", 1)
	step := func() error {
		return storetest.TakeStep(t.Context(), db, &run, output(run.Head.Run.StepCount+1))
	}
	var large sync.WaitGroup
	large.Go(func() {
		assert.ErrorContains(t, db.PutTexts(t.Context(), store.NewText(strings.Repeat("x", 2<<20))), "free some space")
	})
	for range 5 {
		require.NoError(t, step(), "a write that fits isn't failed by one that doesn't")
	}
	large.Wait()

	var err error
	for err == nil {
		err = step()
	}
	requireReason(t, err, store.ReasonDiskFull)
	require.EqualValues(t, run.Head.Run.StepCount, requireWhole(t, db, "a"))

	free()
	require.NoError(t, step())
	require.NoError(t, db.Close())
	require.Equal(t, "ok", ask(t, path, "PRAGMA integrity_check"))
	db = open(t, path)
	require.EqualValues(t, run.Head.Run.StepCount, requireWhole(t, db, "a"))
	require.NoError(t, db.Close())
}
