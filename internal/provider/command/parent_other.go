//go:build unix && !linux

package command

import "syscall"

// dieWithParent needs a signal that only Linux has.
func dieWithParent(*syscall.SysProcAttr) {}
