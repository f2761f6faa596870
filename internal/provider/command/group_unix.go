//go:build unix

package command

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

func ownGroup(cmd *exec.Cmd) {
	watchdog()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	EndWithParent(cmd)
}

// guardGroup has a group killed when end is called, or else when this process dies.
// A death in the instant between the leader's start and this call ends only the leader.
func guardGroup(leader *os.Process) (end func()) {
	fmt.Fprintln(watchdog(), "add", leader.Pid)
	return func() {
		// It fails only if the group is already empty.
		_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
		fmt.Fprintln(watchdog(), "drop", leader.Pid)
	}
}

// watchdogScript keeps a list of process groups, and kills them when its input ends.
const watchdogScript = `trap '' HUP INT TERM
groups=' '
while read -r verb id; do
	if [ "$verb" = add ]; then groups="$groups$id "; else groups="${groups%% $id *} ${groups#* $id }"; fi
done
for id in $groups; do kill -s KILL -- "-$id"; done`

// watchdog returns the input of a process that outlives this one by a moment. Nothing in a
// process can act after kill -9, and Linux's signal for a parent's death reaches no grandchild.
// An image with no shell has only that signal.
var watchdog = sync.OnceValue(func() io.Writer {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "lineval-watchdog")
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return io.Discard
	}
	return input
})

// exitCode reports a death by signal as shells do.
func exitCode(state *os.ProcessState) int32 {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(state.ExitCode())
}
