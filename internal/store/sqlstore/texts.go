package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/handle"
	"github.com/lineval/lineval/internal/store"
)

// chunkSize is part of the format. A finished text up to this size is in its own row.
const chunkSize = 32 << 10

// textKey is a handle as stored: a finished text's in binary, a capture's as it is.
type textKey = []byte

// finishedKey returns nil for anything but a finished text's handle.
func finishedKey(name string) textKey {
	if len(name) != 2*handle.Size || strings.ToLower(name) != name {
		return nil
	}
	key, err := hex.DecodeString(name)
	if err != nil {
		return nil
	}
	return key
}

// keyOf returns nil for what can't be a handle.
func keyOf(name string) textKey {
	if isCapture(name) {
		return textKey(name)
	}
	return finishedKey(name)
}

func handleOf(key textKey) string {
	if len(key) == handle.Size {
		return hex.EncodeToString(key)
	}
	return string(key)
}

func unknownHandle(name string) error {
	return fault.New(fault.NotFound, store.ReasonHandleNotFound, "nothing is stored under the handle %.100q", name)
}

// bytesOf avoids copying a large text. Drivers only read their arguments.
func bytesOf(text string) []byte {
	if text == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// PutTexts implements store.Texts.
func (s *Store) PutTexts(ctx context.Context, texts ...store.Text) error {
	if len(texts) == 0 {
		return nil
	}
	return s.db.Write(ctx, func(tx Tx) error { return putTexts(tx, texts) })
}

func putTexts(tx Tx, texts []store.Text) error {
	if len(texts) > 1 {
		// Writes that take rows in one order can't deadlock.
		texts = slices.SortedFunc(slices.Values(texts), func(a, b store.Text) int { return strings.Compare(a.Handle, b.Handle) })
	}
	for _, text := range texts {
		key := finishedKey(text.Handle)
		if key == nil {
			return fmt.Errorf("can't store a text under %q, which is no handle", text.Handle)
		}
		if err := putText(tx, key, bytesOf(text.Data)); err != nil {
			return err
		}
	}
	return nil
}

func putText(tx Tx, key textKey, data []byte) error {
	var inline, chunked []byte
	if len(data) <= chunkSize {
		inline = data
	} else {
		chunked = data
	}
	// It takes a second round only if garbage collection came in between.
	for range 8 {
		inserted, err := tx.Exec(`INSERT INTO texts (handle, written, size, data) VALUES ($1, $2, $3, $4) ON CONFLICT (handle) DO NOTHING`,
			key, time.Now().UnixNano(), int64(len(data)), nullable(inline))
		if err != nil {
			return err
		}
		if inserted > 0 {
			return putChunks(tx, key, 0, chunked)
		}
		if found, err := touchText(tx, key); found || err != nil {
			return err
		}
	}
	return errCorrupt("the text %s can be neither added nor found", handleOf(key))
}

// touchText always changes `written`, whatever the clock does: that is how garbage
// collection knows that a text was used after it looked.
func touchText(tx Tx, key textKey) (found bool, err error) {
	changed, err := tx.Exec(`UPDATE texts SET written = CASE WHEN written < $1 THEN $1 ELSE written + 1 END WHERE handle = $2`,
		time.Now().UnixNano(), key)
	return changed > 0, err
}

func putChunks(tx Tx, key textKey, number int64, data []byte) error {
	for chunk := range slices.Chunk(data, chunkSize) {
		_, err := tx.Exec(`INSERT INTO chunks (handle, number, data) VALUES ($1, $2, $3)
			ON CONFLICT (handle, number) DO UPDATE SET data = excluded.data`, key, number, chunk)
		if err != nil {
			return err
		}
		number++
	}
	return nil
}

// ReadText implements store.Texts.
func (s *Store) ReadText(ctx context.Context, name string, offset, length int64) (data string, size int64, err error) {
	key := keyOf(name)
	if key == nil {
		return "", 0, unknownHandle(name)
	}
	err = s.db.Snapshot(ctx, func(tx Tx) error {
		var row textRow
		found, err := queryRow(tx, `SELECT size, data FROM texts WHERE handle = $1`, []any{key}, &row.size, &row.data)
		if err != nil {
			return err
		}
		if !found {
			return unknownHandle(name)
		}
		size = row.size.Int64
		start, end := min(max(offset, 0), size), size
		if length >= 0 && length < end-start {
			end = start + length
		}
		data, err = row.read(tx, key, start, end)
		return err
	})
	if err != nil {
		return "", 0, err
	}
	return data, size, nil
}

// textRow is a row of texts, or the lack of one in a join.
type textRow struct {
	size sql.NullInt64
	data []byte
}

func (r textRow) whole(tx Tx, key textKey) (string, error) {
	if key == nil {
		return "", nil
	}
	if !r.size.Valid {
		return "", errCorrupt("the text %s is missing", handleOf(key))
	}
	return r.read(tx, key, 0, r.size.Int64)
}

func (r textRow) read(tx Tx, key textKey, start, end int64) (string, error) {
	if size := r.size.Int64; size < 0 || size > store.MaxCaptureBytes {
		return "", errCorrupt("the text %s claims %d bytes", handleOf(key), size)
	}
	if int64(len(r.data)) == r.size.Int64 {
		return string(r.data[start:end]), nil
	}
	return readChunks(tx, key, start, end)
}

func readChunks(tx Tx, key textKey, start, end int64) (string, error) {
	if start == end {
		return "", nil
	}
	var text strings.Builder
	text.Grow(int(end - start))
	err := tx.Query(`SELECT number, data FROM chunks WHERE handle = $1 AND number BETWEEN $2 AND $3 ORDER BY number`,
		[]any{key, start / chunkSize, (end - 1) / chunkSize}, func(row Row) error {
			var number int64
			var chunk rawBytes
			if err := row.Scan(&number, &chunk); err != nil {
				return err
			}
			from, to := start+int64(text.Len())-number*chunkSize, min(end-number*chunkSize, int64(len(chunk)))
			if from >= 0 && from < to {
				text.Write(chunk[from:to])
			}
			return nil
		})
	if err == nil && int64(text.Len()) != end-start {
		err = errCorrupt("part of the text %s is missing", handleOf(key))
	}
	return text.String(), err
}

// rawBytes is a column that is not copied, and is valid until the next row.
type rawBytes []byte

// Scan implements sql.Scanner.
func (b *rawBytes) Scan(column any) error {
	*b, _ = column.([]byte)
	return nil
}

// CachedAnswer implements store.Texts.
func (s *Store) CachedAnswer(ctx context.Context, key string) (answer []byte, err error) {
	err = s.db.Read(ctx, func(tx Tx) error {
		answer = nil
		_, err := queryRow(tx, `SELECT answer FROM answers WHERE question = $1`, []any{digest(key)}, &answer)
		return err
	})
	return answer, err
}

// CacheAnswer implements store.Texts.
func (s *Store) CacheAnswer(ctx context.Context, key string, answer []byte) error {
	if answer == nil {
		answer = []byte{}
	}
	return s.db.Write(ctx, func(tx Tx) error {
		_, err := tx.Exec(`INSERT INTO answers (question, written, answer) VALUES ($1, $2, $3)
			ON CONFLICT (question) DO UPDATE SET written = excluded.written, answer = excluded.answer`,
			digest(key), time.Now().UnixNano(), answer)
		return err
	})
}
