package texts

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"github.com/lineval/lineval/internal/api/fault"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

const checksumBytes = 8

// position is a place in a text. The zero value is no place.
type position struct {
	// number is the unit's, from 1.
	number int64
	// offset is in bytes: from the text's start for lines, and from the unit's
	// for records and sentences.
	offset int64
	// inside is set past a unit's start, where it has matched the pattern already.
	inside bool
}

// bookmark is what a page token holds, so that any server can carry on from it.
type bookmark struct {
	position
	// total is how many units the text had at this size.
	total, size int64
}

func (b bookmark) token(req *pb.PeekRequest) string {
	var inside int64
	if b.inside {
		inside = 1
	}
	var data []byte
	for _, field := range []int64{b.number, b.offset, inside, b.total, b.size} {
		data = binary.AppendVarint(data, field)
	}
	return base64.RawURLEncoding.EncodeToString(append(tokenChecksum(req, data), data...))
}

func readPageToken(req *pb.PeekRequest) (bookmark, error) {
	if req.GetPageToken() == "" {
		return bookmark{}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
	if err != nil || len(data) < checksumBytes || !bytes.Equal(data[:checksumBytes], tokenChecksum(req, data[checksumBytes:])) {
		return bookmark{}, wrongPageToken()
	}
	var b bookmark
	var inside int64
	fields := bytes.NewReader(data[checksumBytes:])
	for _, field := range []*int64{&b.number, &b.offset, &inside, &b.total, &b.size} {
		if *field, err = binary.ReadVarint(fields); err != nil || *field < 0 {
			return bookmark{}, wrongPageToken()
		}
	}
	if b.number < 1 || b.number > b.total || b.offset > b.size {
		return bookmark{}, wrongPageToken()
	}
	b.inside = inside != 0
	return b, nil
}

// tokenChecksum ties a token to the part of a request that says what is read.
func tokenChecksum(req *pb.PeekRequest, fields []byte) []byte {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %d %d %q %d %x", req.GetHandle(), req.GetFirstLine(), req.GetLastLine(), req.GetPattern(),
		max(req.GetUnit(), pb.TextUnit_TEXT_UNIT_LINE), fields)
	if req.GetPath() != "" || req.GetAround() != 0 || req.GetFirstChar() != 0 {
		fmt.Fprintf(sum, " %q %d %d", req.GetPath(), req.GetAround(), req.GetFirstChar())
	}
	return sum.Sum(nil)[:checksumBytes]
}

func wrongPageToken() error {
	return fault.Field("page_token", "is not a next_page_token of this request: keep every field but page_size and raw the same between pages")
}
