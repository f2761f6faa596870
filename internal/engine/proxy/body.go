package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// The limits of a request that is fitted. Past the first it is refused, and past the others it is forwarded unchanged.
const (
	MaxBodyBytes = 64 << 20
	maxNesting   = 128
	maxMessages  = 100_000
	maxFields    = 1_000
	maxTools     = 10_000
	// maxParts bounds the blocks of one message, and the calls of one reply.
	maxParts = 2_000
)

var errTooLarge = fmt.Errorf("the request's body is over the proxy's limit of %d MiB", MaxBodyBytes>>20)

// spareBodies holds the memory of requests that have been read, which would be most of the proxy's garbage.
var spareBodies = make(chan []byte, 4)

// readBody refuses a body that declares too great a length before reading any of it.
func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBodyBytes {
		return nil, errTooLarge
	}
	var spare []byte
	select {
	case spare = <-spareBodies:
	default:
	}
	return readInto(spare, r.Body, r.ContentLength, MaxBodyBytes)
}

// reuseBody takes a body of which nothing holds any part.
func reuseBody(body []byte) {
	const longestKept = 8 << 20
	if cap(body) <= longestKept {
		select {
		case spareBodies <- body[:0]:
		default:
		}
	}
}

// readAtMost fails with errTooLarge past a limit. expected is the length, or -1.
func readAtMost(from io.Reader, expected, limit int64) (string, error) {
	data, err := readInto(nil, from, expected, limit)
	return asText(data), err
}

func readInto(spare []byte, from io.Reader, expected, limit int64) ([]byte, error) {
	// A declared length costs its sender nothing, so only so much is set aside on its word.
	const mostTrusted = 16 << 20
	buffer := bytes.NewBuffer(spare)
	buffer.Grow(int(min(max(expected, 0), mostTrusted)) + bytes.MinRead)
	size, err := buffer.ReadFrom(io.LimitReader(from, limit+1))
	if size > limit {
		return nil, errTooLarge
	}
	return buffer.Bytes(), err
}

// asText makes no copy, so the bytes must not change while the text is in use.
func asText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// unpack undoes a Content-Encoding.
func unpack(body, encoding string) (string, error) {
	var unpacked io.ReadCloser
	var err error
	switch packed := strings.NewReader(body); strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(packed)
	case "deflate":
		unpacked, err = zlib.NewReader(packed)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*MaxBodyBytes)); err == nil {
			unpacked = decoder.IOReadCloser()
		}
	default:
		return "", fmt.Errorf("its Content-Encoding, %.20q, isn't gzip, deflate or zstd", encoding)
	}
	if err == nil {
		defer unpacked.Close()
		body, err = readAtMost(unpacked, -1, MaxBodyBytes)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		err = fmt.Errorf("it isn't valid %s: %w", encoding, err)
	}
	return body, err
}

// pieces are a body in parts. Most are messages that a conversation holds anyway, so a body needs no memory of its own.
type pieces []string

func (p pieces) length() (total int64) {
	for _, piece := range p {
		total += int64(len(piece))
	}
	return total
}

// upload lets go of a body once that is sent, since a transport holds the request for as long as the reply streams.
type upload struct {
	piece string
	rest  pieces
}

func (u *upload) Read(into []byte) (n int, err error) {
	for n < len(into) {
		if u.piece == "" && len(u.rest) == 0 {
			*u = upload{}
			return n, io.EOF
		} else if u.piece == "" {
			u.piece, u.rest = u.rest[0], u.rest[1:]
		}
		copied := copy(into[n:], u.piece)
		u.piece, n = u.piece[copied:], n+copied
	}
	return n, nil
}

func (*upload) Close() error { return nil }

// copyBuffers spares each reply a new buffer to be copied through.
type copyBuffers struct{}

const copyBufferBytes = 16 << 10

var spareBuffers = sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}

func (copyBuffers) Get() []byte       { return spareBuffers.Get().(*[copyBufferBytes]byte)[:] }
func (copyBuffers) Put(buffer []byte) { spareBuffers.Put((*[copyBufferBytes]byte)(buffer)) }
