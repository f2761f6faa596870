package store

import (
	"context"
	"time"

	"github.com/lineval/lineval/internal/api/handle"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// MaxCaptureBytes is the most that a capture may hold.
const MaxCaptureBytes = 1 << 30

// Texts keeps finished texts, growing captures and Distill's cache. A text may
// hold any bytes. An unknown handle is ReasonHandleNotFound.
type Texts interface {
	// PutTexts stores each text once. Storing one again renews its age.
	PutTexts(ctx context.Context, texts ...Text) error
	// ReadText returns up to length bytes of a text or capture from offset on,
	// or all of them if length is negative, and the size of the whole. It reads
	// little more than it returns, and makes one copy of that.
	ReadText(ctx context.Context, handle string, offset, length int64) (data string, size int64, err error)
	// AppendCapture does what the RPC of that name says.
	AppendCapture(ctx context.Context, req *pb.AppendCaptureRequest) (*pb.AppendCaptureResponse, error)
	// CachedAnswer returns what CacheAnswer stored under key, or nil.
	CachedAnswer(ctx context.Context, key string) ([]byte, error)
	CacheAnswer(ctx context.Context, key string, answer []byte) error
	// CollectGarbage deletes the captures and cached answers last written before
	// the cutoff, and the texts that old which no head, ancestor or step names.
	CollectGarbage(ctx context.Context, cutoff time.Time, dryRun bool) (*pb.CollectGarbageResponse, error)
}

// Text is a finished text under its handle.
type Text struct {
	Handle string
	Data   string
}

// NewText gives a text its handle.
func NewText(data string) Text { return Text{Handle: handle.Of(data), Data: data} }
