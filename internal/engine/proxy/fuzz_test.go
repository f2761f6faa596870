package proxy

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/provider/model/wire"
)

// The scanner takes the lists that encoding/json does, and cuts them at the same places.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`[]`, ` [ {"a": "]\\", "b": [1e3, null]} , "\"" ] `, `[1,]`, `[1 2]`, `["a`, "[\"\xff\"]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		if strings.Count(list, "[")+strings.Count(list, "{") > maxNesting {
			return
		}
		s, got := scanner{list}, []json.RawMessage{}
		err := s.each("[", "]", func() error {
			raw, err := s.value()
			got = append(got, json.RawMessage(raw))
			return err
		})
		var want []json.RawMessage
		isList := json.Unmarshal([]byte(list), &want) == nil && want != nil && utf8.ValidString(list)
		require.Equal(t, isList, err == nil && strings.Trim(s.rest, " \t\r\n") == "")
		if isList {
			require.Equal(t, want, got)
		}
	})
}

// However a stream arrives, its frames give the events of a plain reading, and join to the same bytes.
func FuzzFrames(f *testing.F) {
	for _, seed := range []string{"data: a\n\n: ping\n\nevent: e\r\ndata: b\r\ndata: c\r\n\r\n", "data: a\r\rdata: cut", "\uFEFFdata:\n\n\n"} {
		f.Add(seed, true)
	}
	eventsOf := func(stream io.Reader, after func()) (events []event) {
		for e, err := range wire.Events(stream) {
			if err == nil {
				events = append(events, event{e.Type, e.Data})
				after()
			}
		}
		return events
	}
	f.Fuzz(func(t *testing.T, stream string, byteByByte bool) {
		if strings.LastIndex(stream, "\uFEFF") > 0 {
			return // The parser never sees leading comments, so it takes a byte-order mark after those for the stream's.
		}
		var upstream io.Reader = strings.NewReader(stream)
		if byteByByte {
			upstream = iotest.OneByteReader(upstream)
		}
		var relayed strings.Builder
		framed := &frames{upstream: bufio.NewReader(upstream), client: bufio.NewWriter(&relayed)}
		pass := func() { _, _ = framed.client.Write(framed.take()) }
		require.Equal(t, eventsOf(strings.NewReader(stream), func() {}), eventsOf(framed, pass))
		pass()
		require.NoError(t, framed.client.Flush())
		require.Equal(t, stream, relayed.String())
	})
}
