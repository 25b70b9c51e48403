package hook

import (
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// guardScript waits for EOF on a pipe that only the runner holds, which comes when the runner dies, and then stops its process group.
const guardScript = `trap '' TERM HUP; read -r _; kill -s TERM 0; sleep "$1"; kill -s KILL 0`

// guard sees that a hook does not outlive a runner that is killed, and so overlap with the next run's.
// It does nothing where there is no shell.
func guard(group int, grace time.Duration) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "lighter-guard", strconv.Itoa(int(grace.Seconds())))
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	_, err := cmd.StdinPipe() // cmd keeps it open until it has been waited for
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill() // it may have gone with its group
		_ = cmd.Wait()
	}
}
