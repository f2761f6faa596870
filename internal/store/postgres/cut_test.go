//go:build cluster

package postgres_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/store"
	"github.com/lineval/lineval/internal/store/storetest"
	"github.com/lineval/lineval/internal/testkit/clustertest"
)

// cutter is a proxy that breaks a connection once so many more messages have passed.
type cutter struct{ left atomic.Int32 }

type cuttingWriter struct {
	io.Writer
	*cutter
}

func (w cuttingWriter) Write(data []byte) (int, error) {
	if w.left.Add(-1) == 0 {
		return 0, io.ErrClosedPipe
	}
	return w.Writer.Write(data)
}

func (c *cutter) proxy(t *testing.T, database string) string {
	address, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn) {
		defer to.Close()
		defer from.Close()
		_, _ = io.Copy(cuttingWriter{to, c}, from)
	}
	go func(target string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", target); err == nil {
				go pipe(server, client)
				go pipe(client, server)
			}
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String()
}

// The cut moves through every request and reply of a commit, so it also takes
// COMMIT itself and its acknowledgement.
func TestCommitIsStoredOnceWhereverItsConnectionBreaks(t *testing.T) {
	var cut cutter
	db := open(t, cut.proxy(t, clustertest.NewDatabase(t)))
	run := create(t, db)
	step := func() { require.NoError(t, storetest.TakeStep(t.Context(), db, &run, fmt.Sprint(run.Seq-1))) }
	for messages := range int32(24) {
		step() // This one prepares the statements.
		cut.left.Store(messages + 1)
		step()
		cut.left.Store(0)
	}
	requireSteps(t, db, 48)

	run.Seq--
	requireReason(t, db.Commit(t.Context(), run, store.Turn{}), store.ReasonStale)
}
