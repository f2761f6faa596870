package command

import (
	"os/exec"
	"syscall"
)

// EndWithParent has a command killed if this process dies, even by kill -9.
func EndWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
