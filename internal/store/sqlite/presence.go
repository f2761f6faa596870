package sqlite

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/gofrs/flock"
)

// presence is a locked file for each open store, in a folder beside the
// database. The system drops a lock when its process ends, however that happens.
type presence struct {
	folder string
	self   string
	lock   *flock.Flock
}

// ownerName also keeps a stored name from reaching outside the folder.
var ownerName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9]+-[A-Z2-7]{10}$`) })

func registerPresence(folder string) (*presence, error) {
	// Others may remove the folder, or the new file before it is locked.
	for range 100 {
		if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		p := &presence{folder: folder, self: fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:10])}
		p.lock = flock.New(filepath.Join(folder, p.self))
		locked, err := p.lock.TryLock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if _, err := os.Stat(p.lock.Path()); locked && err == nil {
			p.removeDeadOwners()
			return p, nil
		}
		_ = p.lock.Close()
	}
	return nil, &fs.PathError{Op: "lock", Path: folder, Err: errors.New("its files keep being removed")}
}

func (p *presence) removeDeadOwners() {
	files, _ := os.ReadDir(p.folder) // What is left does no harm.
	for _, file := range files {
		p.Alive(file.Name())
	}
}

// Self implements store.Presence.
func (p *presence) Self() string { return p.self }

// Alive implements store.Presence, and removes a dead owner's file.
func (p *presence) Alive(owner string) bool {
	if owner == p.self {
		return p.lock.Locked()
	}
	if !ownerName().MatchString(owner) {
		return false
	}
	// A shared lock, so that two who ask at once don't take each other for the owner.
	probe := flock.New(filepath.Join(p.folder, owner), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if err != nil {
		// If unsure, assume it is alive: two drivers would make each model call twice.
		return !errors.Is(err, fs.ErrNotExist)
	}
	if free {
		removeLocked(probe)
	}
	return !free
}

func (p *presence) unregister() {
	removeLocked(p.lock)
	_ = os.Remove(p.folder) // It stays while others are in it.
}

// removeLocked removes the file first, so that nobody locks one that is about
// to go. Windows allows that only once it is closed.
func removeLocked(lock *flock.Flock) {
	err := os.Remove(lock.Path())
	_ = lock.Close()
	if err != nil {
		_ = os.Remove(lock.Path())
	}
}
