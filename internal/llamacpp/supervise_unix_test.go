//go:build unix

package llamacpp

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// macOS has no Pdeathsig and relies on the supervisor. release closes the
// supervisor's pipe while the parent is still running, so only the supervisor can
// kill cmd in this test.
func TestSupervisor_KillsProcessWhenPipeCloses(t *testing.T) {
	cmd, dir := exec.Command("sleep", "60"), t.TempDir()
	release, err := startSupervised(cmd, dir)
	require.NoError(t, err)
	release()
	assert.ErrorContains(t, cmd.Wait(), "killed")
	assert.NoDirExists(t, dir)
}
