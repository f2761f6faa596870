// Package spool holds a stream of any size until it has been dealt with.
package spool

import (
	"bytes"
	"io"
	"os"
)

// memoryLimit is the size past which a spool moves to a temporary file.
const memoryLimit = 4 << 20

// Spool keeps all that is written to it: in a temporary file once that is much,
// and in memory if the disk is full or read-only. The zero value is empty.
type Spool struct {
	file    *os.File
	inFile  int64
	noDisk  bool
	pending []byte // What follows the file's part.
}

// Write never fails.
func (s *Spool) Write(data []byte) (int, error) {
	s.pending = append(s.pending, data...)
	if len(s.pending) > memoryLimit && !s.noDisk {
		s.noDisk = s.flush() != nil
	}
	return len(data), nil
}

func (s *Spool) flush() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "lineval-*")
		if err != nil {
			return err
		}
		s.file = file
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(file.Name())
	}
	if _, err := s.file.Write(s.pending); err != nil {
		return err
	}
	s.inFile += int64(len(s.pending))
	s.pending = s.pending[:0]
	return nil
}

// Size returns how many bytes have been written.
func (s *Spool) Size() int64 { return s.inFile + int64(len(s.pending)) }

// Reader reads the spool from its start. It is valid until the next Write.
func (s *Spool) Reader() io.Reader {
	if s.inFile == 0 {
		return bytes.NewReader(s.pending)
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.inFile), bytes.NewReader(s.pending))
}

// Close empties the spool, and frees its memory and its file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	*s = Spool{}
}
