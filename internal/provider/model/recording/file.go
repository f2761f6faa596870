package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/chat"
)

const (
	format = 1
	header = `{"lineval_recording":1}` + "\n"
)

// line is where an entry is in the file, without its line ending.
type line struct{ offset, size int64 }

// scan visits each entry in order. It returns where the last whole line ends:
// what follows is a write that a crash cut short, or nothing.
func scan(file io.Reader, path string, visit func(*entry, line)) (end int64, err error) {
	reader := bufio.NewReaderSize(file, 64<<10)
	sawHeader := false
	for number := 1; ; number++ {
		raw, err := reader.ReadBytes('\n')
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return 0, unusable(err)
		}
		data := bytes.TrimRight(raw, " \t\r\n")
		switch {
		case len(data) == 0:
		case !sawHeader:
			if err := checkHeader(data, path); err != nil {
				return 0, err
			}
			sawHeader = true
		case last && !json.Valid(data):
			return end, nil
		default:
			e, err := parseEntry(data)
			if err != nil {
				return 0, invalid("%s: line %d isn't a recorded call: %v", path, number, err)
			}
			visit(e, line{end, int64(len(data))})
		}
		if sawHeader || !last {
			end += int64(len(raw))
		}
		if last && !sawHeader {
			return 0, nil
		} else if last {
			return end, nil
		}
	}
}

func checkHeader(data []byte, path string) error {
	var found struct {
		Format int `json:"lineval_recording"`
	}
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &found); {
	case err != nil || found.Format < 1:
		return invalid("%s isn't a lineval recording: line 1 must be %s, in UTF-8", path, header[:len(header)-1])
	case found.Format > format:
		return invalid("%s is a recording of format %d: upgrade lineval to read it", path, found.Format)
	}
	return nil
}

func parseEntry(data []byte) (*entry, error) {
	e := &entry{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(e); err != nil {
		return nil, err
	}
	isCall := e.Request != nil && (e.Error != nil) != (e.Reply != nil && e.Reply.Text != nil && e.Usage != nil)
	switch {
	case decoder.InputOffset() < int64(len(data)):
		return nil, errors.New("something follows the entry")
	case isCall == (e.ModelInfo != nil):
		return nil, errors.New("it needs a request, and either a reply with its text and usage or an error")
	case isCall && e.Error == nil && len(e.Reply.Messages) > 0:
		_, err := e.Reply.messages()
		return e, err
	}
	return e, nil
}

func encode(e *entry) ([]byte, error) {
	line, err := chat.EncodeJSON(e)
	return []byte(line + "\n"), err
}

// writeSorted copies the lines of from to a new file beside it, and returns its name.
func writeSorted(from *os.File, lines map[key]line) (name string, err error) {
	info, err := from.Stat()
	if err != nil {
		return "", err
	}
	to, err := os.CreateTemp(filepath.Dir(from.Name()), "."+filepath.Base(from.Name())+".*")
	if err != nil {
		return "", err
	}
	// The writer keeps its first error for Flush.
	out := bufio.NewWriterSize(to, 64<<10)
	_, _ = out.WriteString(header)
	for _, k := range slices.SortedFunc(maps.Keys(lines), key.compare) {
		if _, err = out.ReadFrom(io.NewSectionReader(from, lines[k].offset, lines[k].size)); err != nil {
			break
		}
		_ = out.WriteByte('\n')
	}
	if err = errors.Join(err, out.Flush(), to.Chmod(info.Mode().Perm()), to.Sync(), to.Close()); err != nil {
		_ = os.Remove(to.Name())
	}
	return to.Name(), err
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "INVALID_RECORDING", format, args...)
}

func unusable(err error) error {
	return invalid("can't use the recording: %w", err)
}
