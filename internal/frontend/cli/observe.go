package cli

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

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
	if parts.TLS != nil {
		listener = tls.NewListener(listener, parts.TLS)
	}
	server := &http.Server{Handler: requireToken(parts.Token, parts.Telemetry.Handler()), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // Its only error says that it was closed.
	parts.OnClose(server.Close)
	return listener.Addr().String(), nil
}

func requireToken(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte("Bearer " + token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		if token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, `send the server's token as "Authorization: Bearer TOKEN"`, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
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
