package access_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/engine/access"
)

func TestOnlyTheServersOwnPagesGetIn(t *testing.T) {
	reached := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.7"), Port: 80})
	for _, c := range []struct{ host, origin, refusal string }{
		{"127.0.0.1:80", "", ""},
		{"LocalHost.:80", "", ""},
		{"[::1]:80", "http://[::1]:80", ""},
		{"192.0.2.7", "http://192.0.2.7", ""},
		{"evals.example:443", "", ""},
		{"127.0.0.1:80", "https://evals.example", ""},
		{"192.0.2.8", "", "HOST_REFUSED"},
		{"other.example:80", "http://other.example:80", "HOST_REFUSED"},
		{"localhost.other.example", "", "HOST_REFUSED"},
		{"", "", "HOST_REFUSED"},
		{"localhost:80", "http://localhost:3000", "ORIGIN_REFUSED"},
		{"localhost:80", "https://other.example", "ORIGIN_REFUSED"},
		{"localhost:80", "null", "ORIGIN_REFUSED"},
	} {
		r := httptest.NewRequestWithContext(reached, http.MethodPost, "/", nil)
		if r.Host = c.host; c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		if err := (access.Hosts{"Evals.example"}).Check(r); c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.True(t, fault.Is(err, c.refusal), "%v: %v", c, err)
		}
	}
}
