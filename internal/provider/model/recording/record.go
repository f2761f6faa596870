package recording

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
	"github.com/lineval/lineval/internal/provider/model"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Recorder is a model.Client that stores each call before it returns it.
type Recorder struct {
	model.Client
	repeats   repeats
	described sync.Map // by modelName
	lock      *flock.Flock

	mu     sync.Mutex
	file   *os.File
	size   int64
	lines  map[key]line
	failed error
}

// Record adds the calls made through inner to the recording at path, which it
// creates if need be. Close it to sort the file; without that it still replays.
func Record(path string, inner model.Client) (*Recorder, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, invalid("can't record to %s, which isn't a regular file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, unusable(err)
	}
	r := &Recorder{Client: inner, lock: flock.New(path + ".lock"), lines: map[key]line{}}
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, unusable(err)
	} else if !locked {
		return nil, invalid("another process is recording to %s", path)
	}
	if err := r.open(path); err != nil {
		_ = r.file.Close()
		r.unlock()
		return nil, err
	}
	return r, nil
}

func (r *Recorder) open(path string) (err error) {
	if r.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return unusable(err)
	}
	if r.size, err = scan(r.file, path, func(e *entry, at line) { r.lines[e.key()] = at }); err != nil {
		return err
	}
	start := "\n" // ends a last line that an editor left open
	if r.size == 0 {
		start = header
	}
	if err := cmp.Or(r.file.Truncate(r.size), r.append([]byte(start))); err != nil {
		return unusable(err)
	}
	return nil
}

// Complete implements model.Client. Faults are recorded too, since a run may
// recover from one and must then replay the same way.
func (r *Recorder) Complete(ctx context.Context, call model.Request) (model.Reply, error) {
	if err := cmp.Or(r.Check(call.Model), r.failure()); err != nil {
		return model.Reply{}, err
	}
	r.Describe(call.Model)
	reply, err := r.Client.Complete(ctx, call)
	if err != nil && ctx.Err() != nil {
		return reply, err
	}
	id := model.IdentityOf(ctx)
	e := newEntry(id, call)
	e.setResult(reply, err)
	k := e.key()
	k.repeat = r.repeats.next(id.Run, k, func(int) bool { return err == nil })
	e.Repeat = k.repeat
	if failed := r.store(k, e); failed != nil {
		return model.Reply{Usage: reply.Usage}, failed
	}
	return reply, err
}

// Describe implements model.Client. Windows and prices change what a run does,
// so a replay needs them too.
func (r *Recorder) Describe(m *pb.ModelEval) model.Info {
	info := r.Client.Describe(m)
	once, _ := r.described.LoadOrStore(nameOf(m), new(sync.Once))
	once.(*sync.Once).Do(func() {
		e := &entry{ModelInfo: &modelInfo{modelName: nameOf(m), Window: info.Window, Priced: info.Priced}}
		if info.Format != chat.OpenAI {
			e.ModelInfo.Format = info.Format
		}
		_ = r.store(e.key(), e) // the next call, or Close, reports it
	})
	return info
}

func (r *Recorder) store(k key, e *entry) error {
	data, err := encode(e)
	r.mu.Lock()
	if err == nil && r.failed == nil {
		at := line{r.size, int64(len(data) - 1)}
		if err = r.append(data); err == nil {
			r.lines[k] = at
		}
	}
	r.mu.Unlock()
	if err == nil {
		err = r.file.Sync() // unlocked, so that concurrent calls share one
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.failed == nil {
		r.failed = fault.New(fault.Precondition, "RECORDING_FAILED", "can't write the recording: %w", err)
	}
	return r.failed
}

func (r *Recorder) append(data []byte) error {
	_, err := r.file.WriteAt(data, r.size)
	if err == nil {
		r.size += int64(len(data))
	}
	return err
}

func (r *Recorder) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed
}

// Close replaces the file with a sorted one, and reports any write that failed.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.lock.Locked() {
		return nil
	}
	defer r.unlock()
	failed := r.failed
	r.failed = fault.New(fault.Precondition, "RECORDING_FAILED", "the recording is closed")
	sorted, err := writeSorted(r.file, r.lines)
	if err = errors.Join(err, r.file.Close()); err == nil {
		err = os.Rename(sorted, r.file.Name())
	}
	if err != nil {
		_ = os.Remove(sorted)
		err = fault.New(fault.Precondition, "RECORDING_FAILED", "can't sort the recording: %w", err)
	}
	return cmp.Or(failed, err)
}

func (r *Recorder) unlock() {
	_ = r.lock.Close()
	_ = os.Remove(r.lock.Path())
}

// Endpoint implements model.Client.
func (r *Recorder) Endpoint(string) (model.Endpoint, error) { return model.Endpoint{}, errAgent() }

func errAgent() error {
	return fault.Field("", "an agent makes its own requests, which can't be recorded or replayed")
}
