package llamacpp

import "syscall"

// setParentDeathSignal configures attr so that the kernel kills the process when
// its parent exits. The result reports whether the operating system supports Pdeathsig.
func setParentDeathSignal(attr *syscall.SysProcAttr) bool {
	attr.Pdeathsig = syscall.SIGKILL
	return true
}
