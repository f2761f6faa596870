package command

import (
	"os"
	"os/exec"
	"strconv"
)

// ownGroup has a timeout end the whole tree, since Windows has no signal for a group.
func ownGroup(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
		return cmd.Process.Kill()
	}
}

// guardGroup can do nothing: the children of a process that has exited have no tree.
func guardGroup(*os.Process) (end func()) { return func() {} }

func exitCode(state *os.ProcessState) int32 { return int32(state.ExitCode()) }
