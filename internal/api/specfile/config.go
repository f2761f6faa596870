package specfile

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// DecodeConfig is Decode for a configuration file. Its errors quote no value, since one might
// be a key. The file may be empty, may be YAML under any name, and may say yes and no.
func DecodeConfig(data []byte, name string, into proto.Message) (*Source, error) {
	d := newDecoder(data, name)
	d.isConfig = true
	root, err := parse(data, "")
	if errors.Is(err, errEmpty) {
		return d.Source, nil
	}
	return d.file(root, err, into)
}

var errEmpty = errors.New("the file is empty")

// valueError is a scalar of the wrong type.
type valueError struct{ want, found string }

func (e valueError) Error() string { return fmt.Sprintf("expected %s, found %.40q", e.want, e.found) }
