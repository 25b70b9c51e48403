package mysql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// loggedValues go with [randomValues]. They are the types and values that are easy to read wrongly from the log.
var loggedValues = []randomValue{
	{"tinyint", "? * 256 - 128"}, {"tinyint unsigned", "? * 255"}, {"smallint unsigned", "? * 65535"},
	{"mediumint", "(? - 0.5) * 16e6"}, {"mediumint unsigned", "? * 16e6"}, {"int unsigned", "? * 4.29e9"},
	{"bit(1)", "? < 0.5"}, {"bit(64)", "CAST(? * 9e18 AS UNSIGNED) * 2"}, {"year", "elt(1 + ? * 2, 0, 1901, 2155)"},
	{"decimal(65,30)", "(? - 0.5) * pow(10, ? * 60 - 30)"}, {"decimal(9,9)", "? - 0.5"}, {"decimal(18,0)", "(? - 0.5) * pow(10, ? * 18)"},
	{"double(30,17)", "? - 0.5"}, {"double", "-0e0 * ?"},
	{"date", "elt(1 + ? * 3, '0000-00-00', '2025-00-15', '2025-02-31', '9999-12-31')"},
	{"datetime", "elt(1 + ? * 2, '0000-00-00', '2025-02-00 23:59:59', '9999-12-31 23:59:59')"},
	{"datetime(1)", "from_unixtime(? * 2e9)"}, {"datetime(4)", "from_unixtime(? * 2e9)"},
	{"timestamp NULL", "IF(? < 0.5, 0, from_unixtime(1e6 + ? * 2e9))"}, {"timestamp(6) NULL", "from_unixtime(1e6 + ? * 2e9)"},
	{"time", "sec_to_time((? - 0.5) * 6e6)"}, {"time(1)", "sec_to_time(? * 4 - 2)"}, {"time(4)", "sec_to_time(? * 4 - 2)"}, {"time(6)", "sec_to_time((? - 0.5) * 6e6)"},
	{"char(255) CHARSET utf8mb4", "repeat('🎩 ', ? * 127)"}, {"varchar(300)", "repeat('é ', ? * 150)"}, {"tinytext", "repeat('x', ? * 9)"},
	{"mediumblob", "repeat(0x00ff, ? * 9)"}, {"varbinary(9)", "repeat(0x2000, ? * 4)"}, {"binary(3)", "elt(1 + ? * 2, '', 'a ', 0x000100)"},
	{`enum('', 'it''s', 'a\\b', '🎩', 'é,') CHARSET utf8mb4`, "floor(? * 6)"}, {"set('', '🎩', 'é', '👒') CHARSET utf8mb4", "floor(? * 16)"},
	{"json", `json_array(? * pow(10, floor(? * 44 - 22)), floor(? * 1e5), CAST(? * 9e18 AS UNSIGNED) * 2, -floor(? * 1e10), true, null, '"\\\n\t\Z/é', json_object(), 1.50)`},
	{"json", `json_object('bb', TIME '-12:00:01', 'a', DATE '2024-02-29', 'c', TIMESTAMP '2024-02-29 01:02:03.5', 'long', repeat('x', IF(? < 0.02, 70000, 1)), 'n', 70000)`},
	{"json", `elt(1 + ? * 3, 'null', '"a"', '1e300', '[[[]]]')`},
	{"geometry", "st_geomfromtext('LINESTRING(0 0, 1 2)', 4326)"},
}

var ownValues = map[testenv.Flavor][]randomValue{
	testenv.MariaDB: {
		{"uuid", "md5(?)"}, {"uuid", "concat(left(md5(?), 12), '4000a', repeat('0', 15))"}, {"inet4", "inet_ntoa(floor(? * 65536) * 65536)"},
		{"inet6", "unhex(concat(" + strings.Repeat("elt(1 + ? * 3, '0000', '0000', 'ffff', '0a01'), ", 8) + "''))"},
		{"inet6", "elt(1 + ? * 4, '::', '::1', '::1.2.3.4', '::ffff:1.2.3.4', '1::')"},
		{"text COMPRESSED", "repeat('é', ? * 400)"}, {"varchar(500) COMPRESSED", "repeat('ab', ? * 200)"}, {"blob UNIQUE", "sha2(?, 256)"},
	},
	testenv.OracleMySQL: {
		{"vector(2)", "string_to_vector(concat('[', ?, ', 1]'))"}, {"json", "json_array(unhex(repeat(sha2(?, 256), ? * 5)), b'101')"},
	},
}

func TestALoggedValueEqualsThatOfASnapshot(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		create, fill := randomTable(slices.Concat(randomValues, loggedValues, ownValues[server.Server.Flavor]), 300)
		server.Must("SET NAMES utf8mb4, sql_mode = 'ALLOW_INVALID_DATES';" + create)
		if !isMariaDB(server) {
			server.Must("CREATE INDEX hidden ON t ((id + 1))")
		}
		m := newMirror(captureOf(t, server), "t")
		m.check("empty")
		server.Must(fill)
		assert.Equal(t, 300, m.check("inserted"))
		if isMariaDB(server) {
			setGlobal(t, server, "log_bin_compress", "ON")
			setGlobal(t, server, "log_bin_compress_min_len", "10")
		} else {
			setGlobal(t, server, "binlog_row_metadata", "FULL")
			server.Must("SET binlog_transaction_compression = ON")
		}
		server.Must("UPDATE t SET id = -id; ALTER TABLE t DROP c0; DELETE FROM t WHERE id = -1")
		assert.Equal(t, 601, m.check("compressed"))
	})
}

func TestEveryCharacterSetIsReadAsTheServerDoes(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		var columns, values []string
		for _, name := range server.Rows("SELECT character_set_name FROM information_schema.character_sets") {
			columns = append(columns, fmt.Sprintf("c_%s char(40) CHARSET %[1]s, t_%[1]s text CHARSET %[1]s, b_%[1]s tinytext CHARSET %[1]s", name))
			values = append(values, fmt.Sprintf("CONVERT(letters USING %s), CONVERT(letters USING %[1]s), bytes", name))
		}
		server.Must("SET sql_mode = ''; CREATE TABLE seeds (id int, letters text CHARSET utf8mb4, bytes blob)")
		server.Must("CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
		m := newMirror(captureOf(t, server), "t")
		m.check("empty")
		random := rand.New(rand.NewPCG(1, 2))
		blocks := [][2]int{{0, 0x80}, {0xa0, 0x600}, {0xe00, 0x1100}, {0x2000, 0x2700}, {0x3000, 0x3100}, {0x4e00, 0xa000}, {0xac00, 0xd700}, {0xff00, 0xfff0}, {0x1f300, 0x1f600}}
		var seeds []string
		for id := range 128 {
			var letters []rune
			for range 20 {
				block := blocks[random.IntN(len(blocks))]
				letters = append(letters, rune(block[0]+random.IntN(block[1]-block[0])))
			}
			seeds = append(seeds, fmt.Sprintf("(%d, X'%x20', X'%02x%02x%02x41')", id, string(letters), id, 128+id, 128+random.IntN(128)))
		}
		server.Must("INSERT INTO seeds VALUES " + strings.Join(seeds, ", ") + "; INSERT INTO t SELECT id, " + strings.Join(values, ", ") + " FROM seeds")
		assert.Equal(t, 128, m.check("inserted"))
	})
}

func TestPartialJSONUpdatesGiveWholeDocuments(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.OracleMySQL)
	document := `{"a": [1, 2, 3, {"b": "some text"}], "k y": {"é": "more text", "n": 1}, "z": "` + strings.Repeat("x", 500) + `"}`
	server.Must("SET NAMES utf8mb4, binlog_row_value_options = PARTIAL_JSON; CREATE TABLE t (id int PRIMARY KEY, other json, doc json)")
	m := newMirror(captureOf(t, server), "t")
	m.check("empty")
	random := rand.New(rand.NewPCG(3, 4))
	paths := []string{"$.a", "$.a[0]", "$.a[last]", "$.a[last-1]", "$.a[3].b", "$.a[9]", `$."k y"."é"`, `$."k y".n`, `$."k y".n[0]`, `$."k y".new`, "$.b"}
	values := []string{"7", "'x'", "NULL", "1.5", "json_array()"}
	for id := range 100 {
		server.Must(fmt.Sprintf("INSERT INTO t VALUES (%d, '[]', '%s')", id, document))
		for range 2 {
			edit := "doc"
			for range 1 + random.IntN(3) {
				path, value := paths[random.IntN(len(paths))], values[random.IntN(len(values))]
				edit = fmt.Sprintf([]string{"json_set(%s, '%s', %s)", "json_replace(%s, '%s', %s)", "json_remove(%[1]s, '%[2]s')"}[random.IntN(3)], edit, path, value)
			}
			server.Must(fmt.Sprintf("UPDATE t SET doc = %s WHERE id = %d", edit, id))
		}
	}
	m.check("edited")
	assert.False(t, m.replaced)
}

func TestAFilterJudgesALoggedRowAsItWouldAStoredOne(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		create, fill := randomTable(randomValues, 300)
		server.Must(create)
		var mirrors []*mirror
		for _, where := range []string{
			"c1 > 9223372036854775807 AND t.c0 < 0", "c3 & 1 OR c4 = 2000 OR c5 > 1e9", "c7 > 1 AND c9 IS NOT NULL", "c13 > '5000-1-1' OR c15 < '2000-01-01' OR c16 < '-100:00'",
			"c17 LIKE 'É%' OR c18 = 'A'", "c20 = 'A' AND find_in_set('b', c21)", "c22 > 0x05 AND length(c23) = 32", "json_extract(c25, '$.n') > 0.5 -- a comment",
		} {
			m := newMirror(captureOf(t, server), "t")
			m.Lighter.Where = where
			m.check(where)
			mirrors = append(mirrors, m)
		}
		server.Must(fill)
		for _, m := range mirrors {
			records := m.check(m.Lighter.Where)
			assert.True(t, 0 < records && records < 300 && !m.replaced, "%s: %d", m.Lighter.Where, records)
		}
		m := newMirror(captureOf(t, server), "t")
		m.Lighter.Where = "c20 = 1"
		require.ErrorContains(t, m.Try(), "as a number")
	})
}
