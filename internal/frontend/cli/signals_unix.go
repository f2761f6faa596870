//go:build unix

package cli

import (
	"os"
	"syscall"
)

// userSignals mean something only to a command, so they are passed on to one.
var userSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
