package testenv

import (
	"fmt"
	"testing"
)

// Restart shuts a test's own server down as its administrator would, calls meanwhile, and starts it again. It ends all connections.
func (s *PostgresServer) Restart(t testing.TB, meanwhile func()) {
	t.Helper()
	s.run(t, "", "pg_ctl", "stop", "--mode=fast")
	meanwhile()
	s.serve(t)
}

// RestartAt restarts the server with the next transaction id, a multiple of 32768. The rows that are to stay must be frozen.
func (s *PostgresServer) RestartAt(t testing.TB, xid uint64) {
	t.Helper()
	s.Restart(t, func() {
		s.run(t, "", "pg_resetwal", "-e", fmt.Sprint(xid>>32), "-x", fmt.Sprint(uint32(xid)), "-u", fmt.Sprint(uint32(xid)), s.Dir)
	})
}
