package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/lineval/lineval/internal/engine/access"
	"github.com/lineval/lineval/internal/engine/setup"
	"github.com/lineval/lineval/internal/provider/model"
)

// serveMetrics serves until parts are closed, with the API's token and TLS. It
// returns the address that it bound, or none if it was given none.
func serveMetrics(address string, parts *setup.Server) (string, error) {
	if address == "" {
		return "", nil
	}
	listener, err := openListener("--metrics-listen", address, parts.Token)
	if err != nil {
		return "", err
	}
	metrics := parts.Telemetry.Handler()
	_, stop := serveHTTP(listener, parts.TLS, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := access.Token(parts.Token).CheckBearer(r.Header.Values("Authorization")); err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		metrics.ServeHTTP(w, r)
	}))
	parts.OnClose(stop)
	return listener.Addr().String(), nil
}

// reportRetries prints providers' retries, rate-limited, so that a long wait is explained.
func reportRetries(out io.Writer) model.Option {
	sometimes := &rate.Sometimes{Interval: 10 * time.Second}
	return model.OnRetry(func(_ context.Context, retry model.Retry) {
		if retry.Routine() {
			return
		}
		sometimes.Do(func() {
			fmt.Fprintf(out, "provider %q failed attempt %d (%s); trying again in %v\n",
				retry.Provider, retry.Attempt, retry.Cause, retry.Wait.Round(100*time.Millisecond))
		})
	})
}
