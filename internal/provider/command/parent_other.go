//go:build !linux

package command

import "os/exec"

// EndWithParent needs a signal that only Linux has.
func EndWithParent(*exec.Cmd) {}
