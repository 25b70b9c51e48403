package testenv

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// SaveFiles copies the data folder of an idle server to dir, as a snapshot of its disk would.
func (s *PostgresServer) SaveFiles(t testing.TB, dir string) {
	t.Helper()
	require.NoError(t, s.admin("CHECKPOINT"))
	_, err := output(exec.Command("cp", "-a", s.Dir, dir))
	require.NoError(t, err)
}

// RestoreFiles restarts the server on what [PostgresServer.SaveFiles] copied.
func (s *PostgresServer) RestoreFiles(t testing.TB, dir string) {
	t.Helper()
	s.run(t, "", "pg_ctl", "stop", "--mode=immediate")
	require.NoError(t, os.RemoveAll(s.Dir))
	_, err := output(exec.Command("cp", "-a", dir, s.Dir))
	require.NoError(t, err)
	s.serve(t)
}
