//go:build unix

package soak

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lineval/lineval/internal/testkit/modeltest"
)

const (
	badShare = 0.3
	// patience is how long a caller waits on a provider that has stalled.
	patience = time.Second
)

// chaos is a provider with bad replies, which also paces the kills. It answers only so many
// calls in each of a process's lives, so every kill finds work under way on a machine of any speed.
type chaos struct {
	t      *testing.T
	script func(modeltest.Request) modeltest.Response

	mu sync.Mutex
	// tries counts each call's requests, and answered holds the calls that have had a good reply.
	tries             map[[sha256.Size]byte]int
	answered          map[[sha256.Size]byte]bool
	quota             int
	kills, bad, total int
}

func newChaos(t *testing.T, script func(modeltest.Request) modeltest.Response) *chaos {
	return &chaos{t: t, script: script, tries: map[[sha256.Size]byte]int{}, answered: map[[sha256.Size]byte]bool{}}
}

func (c *chaos) reply(req modeltest.Request) modeltest.Response {
	for call := fingerprint(req); req.Context.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if random, bad := c.admit(call); bad {
			return spoil(c.script(req), req, random)
		} else if random != nil {
			return c.script(req)
		}
	}
	return modeltest.Response{Reset: true}
}

// admit returns nil while the quota is used up. Which replies are bad follows from the
// seed and the call, whatever order calls come in.
func (c *chaos) admit(call [sha256.Size]byte) (random *rand.Rand, bad bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.answered) >= c.quota {
		return nil, false
	}
	c.total++
	c.tries[call]++
	random = rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, call, *seed, c.tries[call]))))
	if bad = random.Float64() < badShare; bad {
		c.bad++
	} else {
		c.answered[call] = true
	}
	return random, bad
}

// spoil turns a reply into an error, a broken body or a stall.
func spoil(reply modeltest.Response, req modeltest.Request, random *rand.Rand) modeltest.Response {
	spoiled := []modeltest.Response{
		{Status: 429, Header: http.Header{"Retry-After": {"0.01"}}}, {Status: 500}, {Status: 529},
		{Reset: true}, {Hang: true}, {RawBody: `{"choices":[{"mess`},
	}
	if req.Stream {
		cut, stalled, failed, at := reply, reply, reply, 1+random.IntN(3)
		cut.BeforeEvent = func(index int) bool { return index < at }
		stalled.BeforeEvent = func(index int) bool {
			if index == at {
				<-req.Context.Done()
			}
			return true
		}
		failed.StreamError = "overloaded"
		spoiled = append(spoiled, cut, stalled, failed)
	}
	return spoiled[random.IntN(len(spoiled))]
}

// allow sets the quota, and returns how many calls have been answered.
func (c *chaos) allow(quota int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quota = quota
	return len(c.answered)
}

// killOften spreads a test's third of the kills over work of so many calls.
func (c *chaos) killOften(calls int, restart func()) {
	c.kills = (*kills + 2) / 3
	require.Greater(c.t, calls, c.kills, "too few runs or steps for so many kills")
	random := rand.New(rand.NewPCG(*seed, 0))
	for kill := range c.kills {
		before, quota := kill*calls/(c.kills+1), (kill+1)*calls/(c.kills+1)
		moment := before + random.IntN(quota-before) + 1
		for deadline := time.Now().Add(2 * time.Minute); c.allow(quota) < moment; time.Sleep(time.Millisecond) {
			require.True(c.t, time.Now().Before(deadline), "the work hangs after %d kills", kill)
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		restart()
	}
	c.allow(math.MaxInt)
}

// refusals leaves out the requests that a kill cut short.
func refusals(fake *modeltest.Server) []string {
	return slices.DeleteFunc(fake.Refusals(), func(message string) bool {
		return message == io.ErrUnexpectedEOF.Error() || strings.HasSuffix(message, syscall.ECONNRESET.Error())
	})
}

func (c *chaos) report(calls int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	require.Positive(c.t, c.bad)
	c.t.Logf("%d kills over %d model calls; %d of %d replies were bad, and %d good ones were for a call that had had one",
		c.kills, calls, c.bad, c.total, c.total-c.bad-calls)
}
