//go:build !unix && !windows

package llamacpp

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
)

func startSupervised(*exec.Cmd, string) (release func(), err error) {
	return nil, fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)
}
