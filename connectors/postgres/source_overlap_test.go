package postgres

import (
	"fmt"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func systemAt(t *testing.T, url string) string {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	name, err := system(t.Context(), conn)
	require.NoError(t, err)
	return name
}

func publicTable(name string) protocol.StreamID {
	return protocol.StreamID{Namespace: "public", Name: name}
}

func TestG5ATableIsFoundHoweverItIsRead(t *testing.T) {
	db := testenv.Postgres(t)
	readtest.G5(sourceAt(t, db.URL), systemAt(t, db.URL), "public")
}

func TestG5PartitionsHeirsAndFunctionsAreFollowed(t *testing.T) {
	server := testenv.Postgres(t)
	db, system := sourceAt(t, server.URL), systemAt(t, server.URL)
	db.Must(`CREATE TABLE whole (id int) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF whole DEFAULT;
		CREATE TABLE parent (id int); CREATE TABLE heir () INHERITS (parent); CREATE TABLE "Heir" (id int);
		CREATE MATERIALIZED VIEW kept AS TABLE heir;
		CREATE FUNCTION lows() RETURNS SETOF low STABLE LANGUAGE sql AS 'TABLE low'; CREATE VIEW called AS SELECT * FROM lows()`)
	read := func(stream, sql string) []string {
		return db.TablesRead(system, publicTable(stream), protocol.StreamOptions{SQL: sql}, "whole", "low", "high", "parent", "heir", "Heir")
	}
	assert.Equal(t, []string{"high", "low", "whole"}, read("whole", ""))
	assert.Equal(t, []string{"low", "whole"}, read("q", "TABLE low"))
	assert.Equal(t, []string{"heir", "parent"}, read("parent", ""))
	assert.Equal(t, []string{"heir", "parent"}, read("heir", ""))
	assert.Equal(t, []string{"heir", "parent"}, read("kept", ""))
	assert.Equal(t, []string{"low", "whole"}, read("called", ""))
}

func TestG5AStandbyHasItsPrimarysTablesAndACloneHasNot(t *testing.T) {
	primary := testenv.StartPostgres(t, "fsync=off", "shared_buffers=16MB")
	main, other := primary.Database(t), primary.Database(t)
	main.Must("CREATE TABLE a (id int); CREATE ROLE plain LOGIN PASSWORD 'pw'; GRANT SELECT ON a TO plain")
	other.Must("CREATE TABLE a (id int)")
	standby, clone := primary.Standby(t), primary.Standby(t)
	clone.Connect(t, main.Name).Must("SELECT pg_promote()")
	require.Eventually(t, func() bool { return len(main.Rows("SELECT 1 FROM pg_stat_replication")) == 1 }, time.Minute, 20*time.Millisecond)

	overlaps := func(from, to string) bool {
		db := sourceAt(t, from).With("user", "plain").With("password", "pw")
		return len(db.TablesRead(systemAt(t, to), publicTable("a"), protocol.StreamOptions{}, "a")) > 0
	}
	socket := fmt.Sprintf("postgres://plain:pw@/%s?host=%s&port=%d", main.Name, url.QueryEscape(filepath.Dir(primary.Dir)), primary.Port)
	assert.True(t, overlaps(main.URL, socket))
	assert.True(t, overlaps(standby.URL(main.Name), socket))
	assert.False(t, overlaps(main.URL, other.URL))
	assert.False(t, overlaps(main.URL, clone.URL(main.Name)))
	assert.False(t, overlaps(standby.URL(main.Name), clone.URL(main.Name)))
	assert.False(t, overlaps(clone.URL(main.Name), main.URL))
}
