//go:build unix

package llamacpp

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// supervisorScript waits for EOF on its standard input, then removes the directory
// $1 and kills its own process group.
const supervisorScript = `read -r line; [ -z "$1" ] || command -p rm -rf -- "$1"; kill -s KILL 0`

// startSupervised starts cmd so that cmd is killed and the socket directory dir is removed when this program exits,
// even by SIGKILL. The caller must call release after cmd has exited.
//
// A killed program runs no cleanup code, but the kernel closes its pipes. A supervisor shell therefore reads from a
// pipe that only this program holds, and cmd joins the shell's process group. The separate group also prevents the
// terminal's SIGINT from reaching cmd, so that this program can finish its calls during a graceful shutdown.
func startSupervised(cmd *exec.Cmd, dir string) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	hasDeathSignal := setParentDeathSignal(cmd.SysProcAttr)

	supervisor := exec.Command("/bin/sh", "-c", supervisorScript, "catena-supervisor", dir)
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := supervisor.StdinPipe()
	if err == nil {
		err = supervisor.Start()
	}
	switch {
	case err == nil:
		cmd.SysProcAttr.Pgid = supervisor.Process.Pid
		release = func() {
			_ = pipe.Close()
			_ = supervisor.Wait() // the script kills itself, so Wait always fails
			_ = os.RemoveAll(dir)
		}
	case hasDeathSignal: // no /bin/sh, as in a minimal container
		release = func() { _ = os.RemoveAll(dir) }
	default:
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("starting the supervisor shell: %w", err)
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
