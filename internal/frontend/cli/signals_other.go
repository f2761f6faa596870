//go:build !unix

package cli

import "os"

var userSignals []os.Signal
