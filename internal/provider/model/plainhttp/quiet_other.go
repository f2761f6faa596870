//go:build !unix

package plainhttp

import "net"

// Elsewhere a closed connection can't be noticed without a goroutine that reads it.
const supported = false

func isQuiet(net.Conn) bool { return false }
