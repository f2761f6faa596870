package sqlstore

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/store"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const capturePrefix = "cap-"

func isCapture(name string) bool {
	// The length keeps a capture's key apart from a finished text's.
	return strings.HasPrefix(name, capturePrefix) && len(name) > 16
}

// AppendCapture implements store.Texts.
func (s *Store) AppendCapture(ctx context.Context, req *pb.AppendCaptureRequest) (*pb.AppendCaptureResponse, error) {
	if req.GetOffset() < 0 {
		return nil, fault.Field("offset", "must not be negative")
	}
	reply := &pb.AppendCaptureResponse{Handle: req.GetHandle()}
	open := openCapture
	if reply.Handle == "" {
		reply.Handle, open = capturePrefix+strings.ToLower(rand.Text()), startCapture
	}
	err := s.db.Write(ctx, func(tx Tx) error {
		size, err := open(tx, reply.Handle)
		if err != nil {
			return err
		}
		key := textKey(reply.Handle)
		fresh, err := dataPastEnd(tx, key, size, req)
		if err != nil {
			return err
		}
		reply.Size = size + int64(len(fresh))
		return extend(tx, key, size, fresh)
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func startCapture(tx Tx, name string) (size int64, err error) {
	_, err = tx.Exec(`INSERT INTO texts (handle, written, size) VALUES ($1, $2, 0)`, textKey(name), time.Now().UnixNano())
	return 0, err
}

// openCapture also makes other appends to it wait.
func openCapture(tx Tx, name string) (size int64, err error) {
	key := keyOf(name)
	if key == nil {
		return 0, unknownHandle(name)
	}
	found, err := touchText(tx, key)
	switch {
	case err != nil:
		return 0, err
	case !found:
		return 0, unknownHandle(name)
	case !isCapture(name):
		return 0, fault.New(fault.Precondition, store.ReasonNotACapture,
			"%s is a finished text, which never changes: leave the handle empty to start a capture", name)
	}
	_, err = queryRow(tx, `SELECT size FROM texts WHERE handle = $1`, []any{key}, &size)
	return size, err
}

// dataPastEnd returns the part of a request's data that lies past the capture's end.
func dataPastEnd(tx Tx, key textKey, size int64, req *pb.AppendCaptureRequest) ([]byte, error) {
	if req.Offset == nil {
		return req.GetData(), nil
	}
	offset, data := req.GetOffset(), req.GetData()
	if offset > size {
		return nil, fault.New(fault.OutOfRange, store.ReasonCaptureGap,
			"offset %d would leave a gap: the capture holds %d bytes, so send from there", offset, size)
	}
	overlap := min(size-offset, int64(len(data)))
	stored, err := readChunks(tx, key, offset, offset+overlap)
	if err != nil {
		return nil, err
	}
	if stored != string(data[:overlap]) {
		return nil, fault.New(fault.Aborted, store.ReasonCaptureConflict,
			"the capture already holds other bytes at offset %d, and ends at %d", offset, size)
	}
	return data[overlap:], nil
}

func extend(tx Tx, key textKey, size int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	grown := size + int64(len(data))
	if grown > store.MaxCaptureBytes {
		return fault.New(fault.Exhausted, store.ReasonCaptureTooLarge,
			"a capture holds at most 1 GiB, and this would make it %d bytes: start another", grown)
	}
	number := size / chunkSize
	if used := size % chunkSize; used > 0 {
		tail, err := readChunks(tx, key, size-used, size)
		if err != nil {
			return err
		}
		room := min(int(chunkSize-used), len(data))
		if err := putChunks(tx, key, number, append([]byte(tail), data[:room]...)); err != nil {
			return err
		}
		number, data = number+1, data[room:]
	}
	if err := putChunks(tx, key, number, data); err != nil {
		return err
	}
	_, err := tx.Exec(`UPDATE texts SET size = $1 WHERE handle = $2`, grown, key)
	return err
}
