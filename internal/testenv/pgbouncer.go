package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// PgBouncer starts a pooler in front of the database, with settings such as "pool_mode = transaction", and returns the URL through it.
func (db *PostgresDB) PgBouncer(settings ...string) string {
	t := db.t
	t.Helper()
	cmd := exec.Command(Program(t, "pgbouncer", "/usr/sbin"), "pgbouncer.ini")
	port, err := FreePort()
	require.NoError(t, err)
	cmd.Dir, err = TempDir("pgbouncer")
	require.NoError(t, err)
	writePgBouncerFile(t, cmd.Dir, "users.txt", fmt.Sprintf("%q %q", "postgres", PostgresPassword))
	writePgBouncerFile(t, cmd.Dir, "pgbouncer.ini", append([]string{
		"[databases]", fmt.Sprintf("%s = host=127.0.0.1 port=%d", db.Name, db.Server.Port),
		"[pgbouncer]", "listen_addr = 127.0.0.1", fmt.Sprint("listen_port = ", port), "unix_socket_dir =",
		"auth_type = scram-sha-256", "auth_file = users.txt",
	}, settings...)...)
	require.NoError(t, AsUser(cmd, "postgres"))
	require.NoError(t, Serve(cmd, syscall.SIGKILL, func() error { return accepts(fmt.Sprint("127.0.0.1:", port)) }))
	return (&PostgresServer{Port: port}).URL(db.Name)
}

func writePgBouncerFile(t testing.TB, dir, name string, lines ...string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}
