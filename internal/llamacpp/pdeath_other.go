//go:build unix && !linux

package llamacpp

import "syscall"

func setParentDeathSignal(*syscall.SysProcAttr) bool { return false }
