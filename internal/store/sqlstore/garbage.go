package sqlstore

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lineval/lineval/internal/api/record"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Garbage is found in a snapshot, which holds up no writer, and deleted in short
// writes. That is safe because a write that names a text for the first time also
// renews it, and a text is deleted only if it hasn't been renewed since.

// A sweep's write ends at either of these.
const (
	sweepTexts = 256
	sweepBytes = 16 << 20
)

// roots lists what holds on to texts. A table that names texts adds itself here,
// and stores its rows with putAndTouchTexts.
func roots() []func(tx Tx, keep func(handle string)) error {
	return []func(Tx, func(string)) error{
		recordRoots[record.Head](`SELECT head FROM runs`),
		stepRoots,
	}
}

// recordRoots keeps what the encoded messages that a query selects name.
func recordRoots[M any, P interface {
	*M
	proto.Message
}](query string) func(Tx, func(string)) error {
	return func(tx Tx, keep func(string)) error {
		return tx.Query(query, nil, func(row Row) error {
			var data rawBytes
			if err := row.Scan(&data); err != nil {
				return err
			}
			message := P(new(M))
			err := decode(data, message)
			eachHandle(message.ProtoReflect(), keep)
			return err
		})
	}
}

func stepRoots(tx Tx, keep func(string)) error {
	return tx.Query(`SELECT output, feedback, record FROM steps`, nil, func(row Row) error {
		var stored stepRow
		if err := row.Scan(&stored.output, &stored.feedback, &stored.record); err != nil {
			return err
		}
		step, err := stored.decode()
		if err == nil {
			eachHandle(step.ProtoReflect(), keep)
		}
		return err
	})
}

// eachHandle visits every string field, at any depth, whose name ends in
// "handle" or "handles", so that a field added later can't be forgotten.
func eachHandle(message protoreflect.Message, visit func(handle string)) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		named := strings.HasSuffix(strings.TrimSuffix(string(field.Name()), "s"), "handle")
		one := func(value protoreflect.Value) {
			switch value := value.Interface().(type) {
			case protoreflect.Message:
				eachHandle(value, visit)
			case string:
				if named && value != "" {
					visit(value)
				}
			}
		}
		switch {
		case field.IsList():
			for i := range value.List().Len() {
				one(value.List().Get(i))
			}
		case field.IsMap():
			value.Map().Range(func(_ protoreflect.MapKey, value protoreflect.Value) bool {
				one(value)
				return true
			})
		default:
			one(value)
		}
		return true
	})
}

// putAndTouchTexts stores texts, and renews any other that the message names.
func putAndTouchTexts(tx Tx, message proto.Message, texts []store.Text) error {
	if err := putTexts(tx, texts); err != nil {
		return err
	}
	others := map[string]bool{}
	eachHandle(message.ProtoReflect(), func(name string) { others[name] = true })
	for _, text := range texts {
		delete(others, text.Handle)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		found, err := touchText(tx, keyOf(name))
		if err != nil {
			return err
		}
		if !found {
			return unknownHandle(name)
		}
	}
	return nil
}

type garbage struct{ written, size int64 }

// CollectGarbage implements store.Texts.
func (s *Store) CollectGarbage(ctx context.Context, cutoff time.Time, dryRun bool) (*pb.CollectGarbageResponse, error) {
	before := unixNanos(cutoff)
	var unnamed map[string]garbage
	err := s.db.Snapshot(ctx, func(tx Tx) (err error) {
		unnamed, err = findGarbage(tx, before)
		return err
	})
	if err != nil {
		return nil, err
	}
	freed, err := s.sweepAnswers(ctx, before, dryRun)
	if err != nil {
		return nil, err
	}
	if dryRun {
		for name, text := range unnamed {
			countGarbage(freed, name, text)
		}
		return freed, nil
	}
	for names := slices.Sorted(maps.Keys(unnamed)); len(names) > 0; {
		if names, err = s.sweep(ctx, names, unnamed, freed); err != nil {
			return nil, err
		}
	}
	return freed, s.db.Shrink(ctx)
}

// unixNanos holds for the times at which UnixNano overflows.
func unixNanos(t time.Time) int64 {
	return int64(min(max(t.Sub(time.Unix(0, 0)), 0), math.MaxInt64))
}

func findGarbage(tx Tx, before int64) (map[string]garbage, error) {
	unnamed := map[string]garbage{}
	err := tx.Query(`SELECT handle, written, size FROM texts WHERE written < $1`, []any{before}, func(row Row) error {
		var key textKey
		var text garbage
		err := row.Scan(&key, &text.written, &text.size)
		unnamed[handleOf(key)] = text
		return err
	})
	for _, root := range roots() {
		if err != nil || len(unnamed) == 0 {
			break
		}
		err = root(tx, func(name string) { delete(unnamed, name) })
	}
	return unnamed, err
}

// sweep deletes the first few of names, and returns the rest.
func (s *Store) sweep(ctx context.Context, names []string, unnamed map[string]garbage, freed *pb.CollectGarbageResponse) ([]string, error) {
	count := 0
	for bytes := int64(0); count < min(len(names), sweepTexts) && bytes < sweepBytes; count++ {
		bytes += unnamed[names[count]].size
	}
	var deleted []string
	err := s.db.Write(ctx, func(tx Tx) error {
		deleted = nil
		for _, name := range names[:count] {
			changed, err := tx.Exec(`DELETE FROM texts WHERE handle = $1 AND written = $2`, keyOf(name), unnamed[name].written)
			if err == nil && changed > 0 {
				deleted = append(deleted, name)
				_, err = tx.Exec(`DELETE FROM chunks WHERE handle = $1`, keyOf(name))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	for _, name := range deleted {
		countGarbage(freed, name, unnamed[name])
	}
	return names[count:], err
}

func countGarbage(freed *pb.CollectGarbageResponse, name string, text garbage) {
	if isCapture(name) {
		freed.Captures++
	} else {
		freed.Texts++
	}
	freed.Bytes += text.size
}

func (s *Store) sweepAnswers(ctx context.Context, before int64, dryRun bool) (freed *pb.CollectGarbageResponse, err error) {
	run, query := s.db.Write, `DELETE FROM answers WHERE written < $1 RETURNING length(answer)`
	if dryRun {
		run, query = s.db.Read, `SELECT length(answer) FROM answers WHERE written < $1`
	}
	err = run(ctx, func(tx Tx) error {
		freed = &pb.CollectGarbageResponse{}
		return tx.Query(query, []any{before}, func(row Row) error {
			var size int64
			err := row.Scan(&size)
			freed.CachedAnswers++
			freed.Bytes += size
			return err
		})
	})
	return freed, err
}
