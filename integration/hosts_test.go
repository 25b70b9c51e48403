package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestSFTPOnTheCommandLine(t *testing.T) {
	t.Parallel()
	server, home, remote := testenv.SSH(t), t.TempDir(), t.TempDir()
	w := newWorkspace(t, "HOME="+home, "SSH_AUTH_SOCK=")
	require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh/id_ed25519"), []byte(server.PrivateKey), 0o600))
	w.write("people.csv", "id,name\n1,Ada\n2,Grace\n")
	folder := server.Folder(remote).URL + "/out/"

	refusal := w.run("sync", "people.csv", folder)
	assert.Contains(t, refusal.stderr, ssh.FingerprintSHA256(server.HostKeys[0]))
	line := fmt.Sprintf("[127.0.0.1]:%d %s", server.Port, testenv.KeyLine(server.HostKeys[0]))
	require.Contains(t, refusal.stderr, line)
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh/known_hosts"), []byte(line+"\n"), 0o600))

	w.ok("sync", "people.csv", folder)
	assert.FileExists(t, filepath.Join(remote, "out/people.jsonl"))
	w.ok("verify", "people.csv", folder)
	w.ok("sync", folder, "copy.db")
	w.ok("verify", "people.csv", "copy.db")

	one := filepath.Join(remote, "one.csv")
	require.NoError(t, os.WriteFile(one+".KILLED23.filepart", nil, 0o600))
	for range 2 {
		w.ok("sync", "people.csv", server.Folder(one).URL, "--mode", "full-append")
	}
	appended, err := os.ReadFile(one)
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(string(appended), "Grace"))
	assert.NoFileExists(t, one+".KILLED23.filepart")

	require.NoError(t, os.Symlink("out", filepath.Join(remote, "link")))
	loop := w.run("sync", server.Folder(remote).URL+"/link/", folder, "--name", "loop")
	assert.NotZero(t, loop.code)
	assert.Contains(t, loop.stderr, "reads")

	wrong := w.run("sync", strings.Replace(folder, "@", ":hunter2secret@", 1), "copy.db", "--log-level", "debug")
	assert.Contains(t, wrong.stderr, "refused the login")
	assert.NotContains(t, wrong.stdout+wrong.stderr, "hunter2secret")
}

func TestAConnectionGoesOnWhenATunnelIsAdded(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testenv.Postgres(t)
	db.Must("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
	const file = `endpoints:
  src: {use: builtin:source-postgres, config: {url: %q, schemas: [public], ssh: %s}}
  dst: {use: builtin:destination-postgres, config: {url: %[1]q, schema: copy, ssh: %[2]s}}
  self: {use: builtin:destination-postgres, config: {url: %[1]q}}
connections:
  shop: {source: src, dest: dst, retries: 0, streams: {orders: {mode: append, cursor: id}}}
  loop: {source: src, dest: self, retries: 0, streams: {orders: {mode: overwrite}}}
`
	w.write("lighter.yaml", file, db.URL, "{}")
	w.ok("run", "shop")
	direct := w.run("run", "loop", "--adopt")

	tunnel, err := json.Marshal(testenv.SSH(t).Tunnel())
	require.NoError(t, err)
	w.write("lighter.yaml", file, db.URL, tunnel)
	db.Must("INSERT INTO orders VALUES (2)")
	w.ok("run", "shop")
	w.ok("verify", "shop")
	assert.Equal(t, []string{"1", "2"}, db.Rows("SELECT id FROM copy.orders ORDER BY id"))
	require.NotZero(t, direct.code)
	w.run("run", "loop", "--adopt").exits(direct.code, "reads")
}

func TestM2VerifyAndTheStoreBehindAPooler(t *testing.T) {
	t.Parallel()
	db := testenv.Postgres(t)
	db.Must("CREATE TABLE orders (id int PRIMARY KEY, at interval); INSERT INTO orders VALUES (1, '1 day')")
	db.Must("ALTER DATABASE " + db.Name + " SET IntervalStyle = sql_standard")
	pooled := db.PgBouncer("pool_mode = transaction")
	const key = "LIGHTER_SECRET_KEY=a-key-that-is-long-enough"

	refusal := newWorkspace(t, key, "LIGHTER_STORE="+pooled).run("sync", pooled, "copy.db")
	assert.Contains(t, refusal.stderr, "the store needs a session of its own")
	assert.Empty(t, db.Rows("SELECT 1 FROM pg_namespace WHERE nspname = 'lighter_store'"))

	w := newWorkspace(t, key, "LIGHTER_STORE="+db.PgBouncer("pool_mode = session"))
	other := testenv.Postgres(t)
	for range 2 {
		w.ok("sync", pooled, other.URL, "--stream", "public.orders")
		w.ok("verify", pooled, other.URL, "--stream", "public.orders")
	}
	assert.Equal(t, []string{"orders"}, db.Rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))
	other.Must("UPDATE orders SET at = '2 days'")
	assert.NotZero(t, w.run("verify", pooled, other.URL, "--stream", "public.orders").code)
}

// One server plays each part in turn, under a new server_uuid. So the address stays, as a managed host's does.
func TestM5ACursorReadFollowsAFailover(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.OracleMySQL, "--server-id=1", "--log-bin", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	w, db := newWorkspace(t), server.Database(t)
	db.Must("CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'lost')")
	sync := []string{"sync", db.URL, "copy.db", "--cursor", "id", "--mode", "upsert"}
	w.ok(sync...)

	// The replica never got the last row, and gives its id out again.
	db.Must("SET sql_log_bin = 0; DELETE FROM orders WHERE id = 3")
	db = db.RestartAsAnother()
	db.Must("INSERT INTO orders VALUES (3, 'c'), (4, 'd')")
	w.ok(sync...)
	w.ok("verify", db.URL, "copy.db")

	// A server that has none of the earlier ones' transactions may hold anything.
	db.Must("RESET BINARY LOGS AND GTIDS")
	db.RestartAsAnother()
	stranger := w.run(sync...)
	assert.NotZero(t, stranger.code)
	assert.Contains(t, stranger.stderr, "is not the one that it last ran with")
}
