package testenv

import "testing"

// Restart shuts a test's own server down as its administrator would, calls meanwhile, and starts it again. It ends all connections.
func (s *PostgresServer) Restart(t testing.TB, meanwhile func()) {
	t.Helper()
	s.run(t, "", "pg_ctl", "stop", "--mode=fast")
	meanwhile()
	s.serve(t)
}
