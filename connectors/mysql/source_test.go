package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func sourceOf(t testing.TB, db *testenv.MySQLDB) readtest.Database {
	return readtest.Database{T: t, Source: Source, Config: map[string]any{"url": db.URL}, Pool: db.Pool, Timestamp: "datetime(6)"}
}

func eachSource(t *testing.T, test func(readtest.Database)) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) { test(sourceOf(t, db)) })
}

func TestQ1TiesArriveOnce(t *testing.T)     { eachSource(t, readtest.Q1) }
func TestQ2LateCommitArrives(t *testing.T)  { eachSource(t, readtest.Q2) }
func TestQ3NullCursorsLoad(t *testing.T)    { eachSource(t, readtest.Q3) }
func TestS6OnlyTheRangeIsRead(t *testing.T) { eachSource(t, readtest.S6) }
func TestSourcePushesDown(t *testing.T)     { eachSource(t, readtest.Pushdown) }

func TestLookbackIsBound(t *testing.T) {
	eachSource(t, func(db readtest.Database) { readtest.Lookback(db, "events") })
}

func TestSourceChecksItsState(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		readtest.States(db, `{"version":1,"cursor":"at","kind":"timestamp","order":["at"],"seen":"AAoA9f/SpK3L0aXl64ABAQAA//8="}`)
	})
}

func TestModelOfLookback(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		for i, m := range []readtest.Model{{}, {Serial: true}, {Upsert: true}, {Keyless: true}} {
			m.Seed, m.Steps, m.Patience = uint64(i), 240, 12
			m.Run(db.With("lookback_rows", 40))
		}
	})
}

func TestQ4_Q5_Q6_ValuesAreExactOrFlagged(t *testing.T) {
	tests := []struct{ sqlType, value, json, original string }{
		{"bigint", "9007199254740993", "9007199254740993", ""},
		{"bigint unsigned", "18446744073709551615", "18446744073709551615", ""},
		{"decimal(32,12)", "12345678901234567890.123456789012", "12345678901234567890.123456789012", ""},
		{"decimal(6,2) zerofill", "0.5", "0.50", ""},
		{"int(5) zerofill", "42", "42", ""},
		{"tinyint(1)", "5", "5", ""},
		{"bit(64)", "0xffffffffffffffff", "18446744073709551615", ""},
		{"bit(1)", "0", "0", ""},
		{"year", "2024", "2024", ""},
		{"float", "16777215", "16777215", ""},
		{"float", "0.1234567", "0.1234567", ""},
		{"float(7,2)", "1.1", "1.1", ""},
		{"double", "0.30000000000000004", "0.30000000000000004", ""},
		{"double", "1e300", "1e+300", ""},
		{"date NOT NULL", "'0000-00-00'", "null", "0000-00-00"},
		{"date", "'2025-00-15'", "null", "2025-00-15"},
		{"date", "'2025-02-29'", "null", "2025-02-29"},
		{"date", "'2024-02-29'", `"2024-02-29"`, ""},
		{"timestamp NULL", "'0000-00-00'", "null", "0000-00-00 00:00:00"},
		{"timestamp NULL", "'2024-07-01 12:00:00'", `"2024-07-01T10:00:00Z"`, ""},
		{"datetime", "'2024-07-01 12:00:00'", `"2024-07-01T12:00:00"`, ""},
		{"datetime(6)", "'2024-07-01 12:00:10'", `"2024-07-01T12:00:10"`, ""},
		{"datetime(6)", "'2024-07-01 12:00:00.12'", `"2024-07-01T12:00:00.12"`, ""},
		{"time(1)", "'-838:59:58.5'", `"-838:59:58.5"`, ""},
		{"varchar(9) CHARSET latin1", "'Zoë €'", `"Zoë €"`, ""},
		{"text CHARSET utf16", "'🎩'", `"🎩"`, ""},
		{"varchar(9) COLLATE utf8mb4_bin", `'a\0\n'`, `"a\u0000\n"`, ""},
		{"char(3)", "''", `""`, ""},
		{"enum('b','a')", "'a'", `"a"`, ""},
		{"set('b','a')", "'a,b'", `"b,a"`, ""},
		{"varbinary(3)", "0x00ff5c", `"AP9c"`, ""},
		{"blob", "''", `""`, ""},
		{"point", "point(0, 0)", `"AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA=="`, ""},
		{"json", `'{"n": 9007199254740993}'`, `{"n": 9007199254740993}`, ""},
	}
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		var columns, values []string
		for i, tt := range tests {
			columns, values = append(columns, fmt.Sprintf("c%d %s", i, tt.sqlType)), append(values, tt.value)
		}
		server.Must("SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (" + strings.Join(columns, ", ") + "); INSERT INTO t VALUES (" + strings.Join(values, ", ") + ")")
		db := sourceOf(t, server)
		for _, s := range []*readtest.Sync{db.Sync("t", ""), db.Sync("t", "c0"), db.Sync("q", "", protocol.Query{Name: "q", SQL: "SELECT * FROM t"})} {
			var got map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(s.Run()[0]), &got))
			originals := map[string]string{}
			for _, change := range s.Meta()[0].Changes {
				originals[change.Field] = change.Original
			}
			for i, c := range s.Columns() {
				if tt := tests[i]; tt.sqlType != "json" || s.Lighter.SQL == "" || server.Server.Flavor != testenv.MariaDB { // there a query's JSON is text
					assert.Equal(t, tt.json, string(got[c.Name]), tt)
					assert.Equal(t, tt.original, originals[c.Name], tt)
					assert.False(t, c.NotNull)
				}
			}
			assert.Equal(t, 65, s.Columns()[1].Type.Bits)
			s.CodecsAgree()
		}
	})
}

func TestAReadResumesOnAnyKeyAndCursor(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("SET sql_mode = 'ALLOW_INVALID_DATES'")
		for i, key := range [][]string{
			{"varbinary(2)", "0xff00", "0xff01", "0xff", "0x27"},
			{"varchar(9) CHARSET latin1", `'a\\'`, "'B'''", "'é'", "'Z'"},
			{"bigint unsigned", "18446744073709551615", "18446744073709551614", "18446744073709551613", "1"},
			{"enum('z','a','m','b')", "'z'", "'a'", "'m'", "'b'"},
		} {
			table := fmt.Sprint("t", i)
			server.Must(fmt.Sprintf("CREATE TABLE %s (k %s PRIMARY KEY, at datetime NOT NULL)", table, key[0]))
			for _, value := range key[1:] {
				server.Must(fmt.Sprintf("INSERT INTO %s VALUES (%s, '0000-00-00')", table, value))
			}
			db := sourceOf(t, server)
			s := db.With("checkpoint_rows", 1).With("lookback_rows", 1).Sync(table, "at")
			var records []string
			for range 6 {
				records = append(records, s.Cut(func(int) int { return 1 })...)
			}
			assert.ElementsMatch(t, db.Sync(table, "").Run(), records, key[0])
		}
	})
}

func TestS7ADeniedStreamDoesNotStopTheOthers(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must(strings.ReplaceAll(`CREATE TABLE a SELECT 1 id; CREATE TABLE b SELECT 2 id; CREATE TABLE c SELECT 3 id, 'x' private;
			CREATE USER reader IDENTIFIED BY 'pw'; GRANT SELECT ON a TO reader; GRANT INSERT ON b TO reader; GRANT SELECT (id) ON c TO reader`, "reader", server.Name))
		db := sourceOf(t, server).With("user", server.Name).With("password", "pw")
		out := db.Harness().Read(sdktest.Catalog(db.Sync("a", "id").ConfiguredStream, db.Sync("b", "id").ConfiguredStream, db.Sync("c", "id").ConfiguredStream))
		assert.Equal(t, 1, out.Code)
		assert.ErrorContains(t, out.Err(), "SELECT command denied")
		assert.Equal(t, []string{`{"id":1}`, `{"id":3}`}, append(out.Records("a"), out.Records("c")...))
		assert.Len(t, out.States(), 2)

		db.Config["url"] = server.Server.URL("")
		assert.Equal(t, server.Name, db.Sync("a", "").Stream.Namespace)
	})
}

func TestStreamsShareOneSnapshotAndHoldNoLocks(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE a SELECT 1 id; CREATE TABLE b SELECT 1 id; SET lock_wait_timeout = 5")
		db := sourceOf(t, server)
		db.Source = sdk.NewSource(sdk.Info{Name: "source-test"}, func(ctx context.Context, config SourceConfig) (sdk.Streams, error) {
			s, err := openSource(ctx, config)
			require.NoError(t, err)
			t.Cleanup(func() { _ = s.Close() })
			streams, err := s.Streams(ctx)
			read := streams[1].Read
			streams[1].Read = func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
				server.Must("INSERT INTO b VALUES (2); DROP TABLE a")
				assert.NoError(t, s.Scan(ctx, "SELECT @@net_write_timeout > 86400", func(row [][]byte) error {
					assert.Equal(t, "1", string(row[0]), "a slow reader would be cut off")
					return nil
				}))
				return read(ctx, req, out)
			}
			return streams, err
		})
		out := db.Harness().Read(sdktest.Catalog(db.Sync("a", "").ConfiguredStream, db.Sync("b", "").ConfiguredStream))
		require.NoError(t, out.Err())
		assert.Equal(t, []string{`{"id":1}`}, out.Records("b"))
	})
}

func TestALostConnectionFailsTheStream(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE t SELECT 1 n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6")
		var config SourceConfig
		config.URL = server.URL
		s, err := openSource(t.Context(), config)
		require.NoError(t, err)
		defer s.Close()
		killed := false
		err = s.Scan(t.Context(), "SELECT connection_id(), repeat('x', 100000) FROM t a, t b, t c, t d", func(row [][]byte) error {
			if !killed {
				server.Must("KILL " + string(row[0]))
			}
			killed = true
			return nil
		})
		require.Error(t, err)
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(classify(err)).Kind, err)
	})
}

func TestSourceReadsAHugeValue(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		s := db.Sync("q", "", protocol.Query{Name: "q", SQL: "SELECT repeat('x', 64 << 20) v"})
		assert.Equal(db.T, 64<<20+len(`{"v":""}`), len(s.Run()[0]))
	})
}

func TestLargeDocumentsSortByACursorWithNoIndex(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Must(`CREATE TABLE t (id int PRIMARY KEY, n int, doc json);
			INSERT INTO t VALUES (1, 2, json_array(repeat('x', 5000000))), (2, 1, json_array(repeat('y', 5000000)))`)
		assert.Equal(db.T, []int64{2, 1}, readtest.IDs(db.Sync("t", "n").Run()))
	})
}

func TestTLS(t *testing.T) {
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		t.Run(string(flavor), func(t *testing.T) {
			certs := testenv.NewCertificates(t, "mysql")
			server := testenv.StartMySQL(t, flavor, append(testenv.LogOptions(flavor, 1), "--ssl-ca="+certs.CAFile, "--ssl-cert="+certs.CertFile, "--ssl-key="+certs.KeyFile)...).Database(t)
			server.Must("CREATE USER client IDENTIFIED BY 'pw' REQUIRE X509; GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO client")
			client := captureOf(t, server).With("user", "client").With("password", "pw") // whose check also connects to the log
			readtest.TLS(client, certs)
			readtest.TLS(client.With("ssh", testenv.SSH(t).Tunnel()), certs)
		})
	}
}
