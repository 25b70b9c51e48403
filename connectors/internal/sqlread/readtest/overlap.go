package readtest

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// TablesRead returns those of the tables in a system that the source says a stream
// reads. The stream and the tables are in one namespace.
func (db Database) TablesRead(system string, stream protocol.StreamID, options protocol.StreamOptions, tables ...string) []string {
	db.T.Helper()
	req := protocol.Request{Command: protocol.CommandOverlaps, Catalog: &protocol.ConfiguredCatalog{
		Streams: []protocol.ConfiguredStream{{Stream: protocol.Stream{Name: stream.Name, Namespace: stream.Namespace}, Lighter: &options}},
	}}
	for _, table := range tables {
		req.Places = append(req.Places, protocol.Place{System: system, Path: []string{stream.Namespace, table}})
	}
	out, reply := db.Harness().Request(req)
	require.NoError(db.T, out.Err())
	read := []string{}
	for _, o := range reply.Overlaps {
		assert.Equal(db.T, stream, o.Stream)
		read = append(read, tables[o.Place])
	}
	slices.Sort(read)
	return read
}

// G5 checks that the source finds a table however a stream comes to read it.
// system and namespace are those of the database.
func G5(db Database, system, namespace string) {
	db.Must(`CREATE TABLE a (id integer PRIMARY KEY, n integer); CREATE TABLE b (id integer PRIMARY KEY, n integer); CREATE TABLE c (id integer PRIMARY KEY);
		CREATE INDEX by_n ON b (n); INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1);
		CREATE VIEW plain AS SELECT * FROM a; CREATE VIEW grouped AS SELECT n, count(*) AS total FROM b GROUP BY n;
		CREATE VIEW nested AS SELECT plain.id, total FROM plain JOIN grouped ON grouped.n = plain.n`)
	tests := []struct {
		stream, sql, where string
		want               []string
	}{
		{stream: "a", want: []string{"a"}},
		{stream: "plain", want: []string{"a"}},
		{stream: "grouped", want: []string{"b"}},
		{stream: "nested", want: []string{"a", "b"}},
		{stream: "gone", want: []string{}},
		{stream: "a", where: "n > 0 -- FROM b", want: []string{"a"}},
		{stream: "a", where: "id IN (SELECT n FROM b)", want: []string{"a", "b"}},
		{stream: "a", where: "id > (SELECT max(id) FROM c)", want: []string{"a", "c"}},
		{stream: "a", where: "id > (SELECT max(id) FROM b)", want: []string{"a", "b"}},
		{stream: "a", where: "id = (SELECT n FROM b WHERE id = 1)", want: []string{"a", "b"}},
		{stream: "a", where: "id = 7 AND NOT EXISTS (SELECT 1 FROM grouped)", want: []string{"a", "b"}},
		{stream: "a", where: "no such thing", want: []string{"a"}},
		{stream: "a", where: "1 = 1); DELETE FROM a; SELECT (1", want: []string{"a"}},
		{stream: "a", sql: "SELECT 'FROM c' AS text FROM b AS c;", want: []string{"b"}},
		{stream: "q", sql: "SELECT x.n FROM a x JOIN b y ON y.id = x.n WHERE x.id = 1", want: []string{"a", "b"}},
		{stream: "q", sql: "SELECT * FROM a x WHERE id = 7", want: []string{"a"}},
		{stream: "q", sql: "SELECT count(*) AS total, (SELECT count(*) FROM c) AS other FROM a", want: []string{"a", "c"}},
		{stream: "q", sql: "WITH c AS (SELECT DISTINCT id FROM nested) SELECT * FROM c UNION SELECT 1", want: []string{"a", "b"}},
		{stream: "q", sql: "SELECT * FROM a", where: "q.id IN (SELECT id FROM c)", want: []string{"a", "c"}},
	}
	for _, tt := range tests {
		id, options := protocol.StreamID{Namespace: namespace, Name: tt.stream}, protocol.StreamOptions{SQL: tt.sql, Where: tt.where}
		assert.Equal(db.T, tt.want, db.TablesRead(system, id, options, "a", "b", "c", "unmade"), "%+v", tt)
	}
	a := protocol.StreamID{Namespace: namespace, Name: "a"}
	assert.Empty(db.T, db.TablesRead("s3://bucket", a, protocol.StreamOptions{}, "a"))
	assert.Len(db.T, db.Sync("a", "").Run(), 1)
}
