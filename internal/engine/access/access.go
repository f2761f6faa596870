// Package access decides who may call a listener: those with its token, and no
// web page but its own.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lineval/lineval/internal/api/fault"
)

// Token is a listener's secret. The empty one lets everybody in.
type Token string

// Is compares digests, which takes constant time whatever the lengths.
func (t Token) Is(given string) bool {
	want, got := sha256.Sum256([]byte(t)), sha256.Sum256([]byte(strings.TrimSpace(given)))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// CheckBearer takes the values of a request's Authorization header.
func (t Token) CheckBearer(headers []string) error {
	if t == "" {
		return nil
	}
	if len(headers) == 0 {
		return fault.New(fault.Unauthenticated, "TOKEN_MISSING",
			`the server needs its token: set LINEVAL_TOKEN, or send "authorization: Bearer TOKEN"`)
	}
	if scheme, given, _ := strings.Cut(headers[0], " "); !t.Is(given) || !strings.EqualFold(scheme, "Bearer") {
		return fault.New(fault.Unauthenticated, "TOKEN_WRONG",
			"the server refused the token; use the one that it was started with (--token-file or LINEVAL_TOKEN)")
	}
	return nil
}

// Hosts are the names that a listener answers to, beside localhost and its own
// address. Ports are ignored.
type Hosts []string

// Check refuses what another site's page has a browser send. Such a request has
// that site's Origin, or, if the site has pointed its name at this machine, its Host.
func (h Hosts) Check(r *http.Request) error {
	if name := hostName(r.Host); !h.lists(name) && !isLocal(name, r) {
		return fault.New(fault.Denied, "HOST_REFUSED", "the Host %.100q isn't this server's; if it should be, start it with --allow-host", r.Host)
	}
	for _, origin := range r.Header.Values("Origin") {
		// A reverse proxy may rewrite the Host, so a listed name is an origin too.
		page, err := url.Parse(origin)
		if err != nil || !strings.EqualFold(page.Host, r.Host) && !h.lists(hostName(page.Host)) {
			return fault.New(fault.Denied, "ORIGIN_REFUSED", "a page from %.100q may not call this server", origin)
		}
	}
	return nil
}

func (h Hosts) lists(name string) bool {
	return name != "" && slices.ContainsFunc(h, func(allowed string) bool { return hostName(allowed) == name })
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func isLocal(name string, r *http.Request) bool {
	address, err := netip.ParseAddr(name)
	if err != nil {
		return name == "localhost"
	}
	reached, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return address.IsLoopback() || address.IsUnspecified() || reached.AddrPort().Addr().Unmap() == address.Unmap()
}
