package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConnectAndClassify(t *testing.T) {
	db := testenv.Postgres(t)
	conn, err := Connection{dbconn.Config{
		Host: "127.0.0.1", Port: db.Server.Port, User: "postgres", Password: testenv.PostgresPassword, Database: db.Name,
	}}.connect(t.Context())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	id, err := Connection{}.identify(t.Context(), conn)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("postgres://localhost:%d/%s", db.Server.Port, db.Name), id.Address)
	assert.Regexp(t, `^\d+/\d+$`, id.Instance)

	db.Must("CREATE TABLE t (v text PRIMARY KEY); INSERT INTO t VALUES ('private')")
	for _, statement := range []string{"INSERT INTO t TABLE t", "SELECT v::int FROM t", "DO $$BEGIN RAISE '%', (TABLE t); END$$"} {
		_, err = conn.Exec(t.Context(), statement)
		require.NotEmpty(t, sqlState(classify(err)))
		assert.NotContains(t, classify(err).Error(), "private")
	}
	for range 2 {
		_, err = conn.Exec(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid())")
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(classify(err)).Kind, err)
	}

	for hint, config := range map[string]dbconn.Config{
		"the password":    {URL: db.URL, Password: "s3cret"},
		"database's name": {URL: db.URL, Database: "missing"},
		"turn on ssl":     {URL: db.URL + "?sslmode=disable", TLS: "require"},
		"percent-encode":  {URL: "postgres://u:s3cret/x@127.0.0.1/db"},
		"parameters":      {URL: db.URL + "?connect_timeout=soon", Password: "s3cret"},
		`set "url"`:       {},
	} {
		_, err := Connection{config}.connect(t.Context())
		require.Error(t, err)
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind, err)
		assert.Contains(t, protocol.AsFailure(err).Hint, hint)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestTLS(t *testing.T) {
	certs := testenv.NewCertificates(t, "postgres")
	rules := filepath.Join(filepath.Dir(certs.CAFile), "pg_hba.conf")
	require.NoError(t, os.WriteFile(rules, []byte("host all postgres 127.0.0.1/32 scram-sha-256\nhostssl all client 127.0.0.1/32 cert\n"), 0o644))
	server := testenv.StartPostgres(t, "fsync=off", "hba_file="+rules, "ssl=on", "ssl_ca_file="+certs.CAFile, "ssl_cert_file="+certs.CertFile, "ssl_key_file="+certs.KeyFile)
	db := sourceAt(t, server.URL("postgres"))
	db.Must("CREATE ROLE client LOGIN")
	readtest.TLS(db.With("user", "client"), certs)
	// The certificate is for 127.0.0.1, so it is the database's name that is verified and not the SSH server's.
	tunnel := testenv.SSH(t).Tunnel()
	tunnel["host"] = "localhost"
	readtest.TLS(db.With("user", "client").With("ssh", tunnel), certs)
}
