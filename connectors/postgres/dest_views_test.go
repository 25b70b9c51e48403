package postgres

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// destOverwrite loads one row into the table t, whose column v has that kind.
func destOverwrite(t *testing.T, db *testenv.PostgresDB, kind protocol.Kind, value string) {
	stream := protocol.Stream{Name: "t", JSONSchema: protocol.Schema([]protocol.Column{{Name: "v", Type: protocol.Type{Kind: kind}}})}
	catalog := sdktest.Catalog(sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite))
	written := sdktest.New(t, Destination, map[string]any{"url": db.URL}).Write(catalog, sdktest.Record(stream.ID(), `{"v":`+value+`}`), sdktest.Complete(stream.ID()))
	require.NoError(t, written.Err())
}

func TestT5ViewsComeBackAsTheyWereOverANewType(t *testing.T) {
	db := testenv.Postgres(t)
	destOverwrite(t, db, protocol.KindString, `"a"`)
	db.Must(`CREATE SCHEMA "my reports"; GRANT ALL ON SCHEMA "my reports" TO pg_monitor; GRANT SELECT ON t TO pg_monitor;
		CREATE VIEW "my reports".first WITH (security_barrier) AS SELECT v, '100%' AS share FROM t;
		CREATE VIEW second AS SELECT f.v FROM "my reports".first f, t WHERE f.v = t.v;
		ALTER VIEW "my reports".first OWNER TO pg_monitor; GRANT SELECT ON second TO pg_signal_backend WITH GRANT OPTION;
		COMMENT ON VIEW second IS 'it''s mine'; COMMENT ON COLUMN second.v IS 'the value';
		ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC`)
	const views = `SELECT relname, relowner::regrole, coalesce(relacl, acldefault('r', relowner))::text, reloptions::text, pg_get_viewdef(oid),
		obj_description(oid, 'pg_class'), col_description(oid, 1) FROM pg_class WHERE relname IN ('first', 'second') ORDER BY 1`
	before := db.Rows(views)
	destOverwrite(t, db, protocol.KindInteger, "7")
	assert.Equal(t, before, db.Rows(views))
	assert.Equal(t, []string{"7|bigint"}, db.Rows("SELECT v, pg_typeof(v)::text FROM second"))
}

func TestT5AColumnKeepsTheTypeThatTheUsersObjectsNeed(t *testing.T) {
	db := testenv.Postgres(t)
	for _, object := range []string{
		"CREATE VIEW w AS SELECT lower(v) FROM t",
		"CREATE VIEW w AS SELECT v FROM t; CREATE SCHEMA other; CREATE VIEW other.x AS SELECT lower(v) FROM w",
		"CREATE VIEW w AS SELECT v FROM t; GRANT SELECT (v) ON w TO PUBLIC",
		"CREATE MATERIALIZED VIEW w AS SELECT v FROM t",
		"CREATE INDEX ON t (lower(v))",
		"ALTER TABLE t ADD CHECK (v <> '')",
	} {
		destOverwrite(t, db, protocol.KindString, `"a"`)
		db.Must(object)
		destOverwrite(t, db, protocol.KindInteger, "7")
		assert.Equal(t, []string{"7|text"}, db.Rows("SELECT v, pg_typeof(v)::text FROM t"), object)
		db.Must("DROP TABLE t CASCADE")
	}
}
