//go:build unix

package plainhttp

import (
	"errors"
	"net"
	"syscall"
)

const supported = true

// isQuiet reports, without waiting, that the server has neither closed an idle
// connection nor written to it.
func isQuiet(c net.Conn) (quiet bool) {
	socket, ok := c.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Read(func(fd uintptr) bool {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
		return true
	})
	return quiet && err == nil
}
