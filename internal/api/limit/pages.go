package limit

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/paging"
)

// FirstPage returns as many of the messages as fit in limit bytes, and at least one.
func FirstPage[M proto.Message](messages []M, limit int) []M {
	const tagAndLength = 6
	size := func(message M) int { return proto.Size(message) + tagAndLength }
	return messages[:paging.First(paging.Lengths(messages, size), limit).Count]
}

// PageSize applies a list's default and its cap.
func PageSize(requested int32, defaultSize, maxSize int) (int, error) {
	switch {
	case requested < 0:
		return 0, fault.Field("page_size", "can't be negative")
	case requested == 0:
		return defaultSize, nil
	}
	return min(int(requested), maxSize), nil
}

// List identifies one listing, so that its page tokens are refused by any other.
type List [4]byte

// ListOf names a listing by the request's fields that choose its items.
func ListOf(filters ...any) List {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", filters))
	return List(sum[:])
}

// Token returns the page token for a position, which must be above zero.
func (l List) Token(position int64) string {
	return base64.RawURLEncoding.EncodeToString(binary.AppendVarint(l[:], position))
}

// Position reads a page token. An empty one is position zero.
func (l List) Position(token string) (int64, error) {
	if token == "" {
		return 0, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil && len(data) > len(l) && List(data) == l {
		if position, size := binary.Varint(data[len(l):]); size == len(data)-len(l) && position > 0 {
			return position, nil
		}
	}
	return 0, fault.Field("page_token", "this isn't a token from a reply to the same request")
}
