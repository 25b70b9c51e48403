package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// rediscover gives the mirror the table's present columns.
func (m *mirror) rediscover() { m.Stream = m.db.Sync(m.Stream.Name, "").Stream }

func TestARowBetweenTwoAltersHasTheValuesOfItsTime(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE docs (id int PRIMARY KEY, e enum('x', 'y'), t varchar(5), n int)")
		m := newMirror(captureOf(t, server), "docs")
		m.check("the first copy")
		server.Must(`ALTER TABLE docs MODIFY e enum('y', 'x', 'it''s'), MODIFY t varchar(6), MODIFY n bigint;
			INSERT INTO docs VALUES (1, 'x', 'é', -1); DELETE FROM docs;
			ALTER TABLE docs MODIFY e enum('x', 'it''s', 'y'), MODIFY t varchar(6) CHARSET utf8mb4, MODIFY n bigint unsigned`)
		m.rediscover()
		assert.Contains(t, m.Run()[0], `"id":1,"e":"x","t":"é","n":-1,`)
	})
}

func TestAnAppendedRowGetsTheNamesThatItsColumnsHaveLater(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, a text, b text, c text)")
	db := captureOf(t, server)
	read := cdctest.Sync(db, "docs", protocol.Append)
	read.Run()
	server.Must(`INSERT INTO docs VALUES (1, 'a', 'b', 'c'); ALTER TABLE docs RENAME COLUMN a TO b, RENAME COLUMN b TO x;
		INSERT INTO docs VALUES (2, 'a', 'b', 'c'); TRUNCATE docs`)
	cdctest.Alter(read, db, "ALTER TABLE docs DROP c, CHANGE x c text, ADD a text")
	records := read.Run()
	assert.Contains(t, records[0], `"b":"b","c":"c","a":"a"`, "where new columns have taken the old names")
	assert.Contains(t, records[1], `"b":"b","c":"c","a":"a"`, "where the row still has the dropped column whose name one takes")
}

func TestADefaultInAClauseOfItsOwnFillsANewColumn(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must(docsTable + "INSERT INTO docs (id) VALUES (1)")
	m := newMirror(captureOf(t, server), "docs")
	m.check("the first copy")
	server.Must("ALTER TABLE docs ADD c int, ALTER c SET DEFAULT 5")
	m.check("the new column")
}

func TestAProtectedColumnIsFollowedThroughRenames(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, email text, note text); INSERT INTO docs VALUES (1, 'secret', NULL)")
	m := newMirror(captureOf(t, server), "docs")
	m.Lighter.Protection = protocol.Protection{Names: []string{"email"}, Hashed: []string{"email"}}
	m.Run()

	server.Must(`ALTER TABLE docs DROP note, RENAME COLUMN email TO note; INSERT INTO docs VALUES (2, 'secret');
		ALTER TABLE docs RENAME COLUMN note TO email, ADD note text`)
	m.rediscover()
	assert.NotContains(t, strings.Join(m.Run(), ""), `"note":"secret"`)

	server.Must("ALTER TABLE docs RENAME COLUMN email TO old, ADD email text")
	m.rediscover()
	for range 2 {
		failure := m.Try()
		require.NotNil(t, failure)
		assert.Contains(t, failure.Message, `was renamed to "old"`)
	}
	m.Lighter.Protection = protocol.Protection{Names: []string{"email", "old"}, Hashed: []string{"email", "old"}}
	m.check("once it is hashed")

	server.Must("ALTER TABLE docs DROP PRIMARY KEY, ADD PRIMARY KEY (id), CHANGE old older text, ADD old text; ALTER TABLE docs RENAME COLUMN older TO oldest")
	m.rediscover()
	failure := m.Try()
	require.NotNil(t, failure, "in an ALTER that replaces the rows, and after one")
	assert.Contains(t, failure.Message, `was renamed to "oldest"`)
}

func TestAValueIsReadByTheWordsThatDeclaredItsColumn(t *testing.T) {
	declarations := [][2]string{
		{"BOOL", "true"}, {"int8 zerofill", "18446744073709551615"}, {"dec(6, 2)", "-1.5"}, {"float(30)", "0.1"}, {"float", "0.1"},
		{"double precision(8, 2)", "1.256"}, {"bit(9)", "257"}, {"year", "2024"}, {"datetime(3)", "'2024-01-02 03:04:05.6'"},
		{"timestamp NULL", "'2024-01-02 03:04:05'"}, {"time", "'-10:00:00'"}, {"json", `'{"a": "é"}'`}, {"binary(4)", "'a'"},
		{"national char varying(5)", "'é '"}, {"character(5) ascii", "'é '"}, {"char(4) byte", "'a'"}, {"text unicode", "'é'"},
		{"long varbinary", "x'ff00'"}, {"long", "'é'"}, {"varchar(5) collate cp1251_bin", "'я'"}, {"varchar(5) charset binary", "x'ff'"},
		{`enum('a ', 'é', 'b\%') charset latin1`, "3"}, {"set('a ', '🙂') charset utf8mb4", "3"},
	}
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		var columns, values, redeclared []string
		for i, d := range declarations {
			columns, values = append(columns, fmt.Sprintf("ADD c%d %s", i, d[0])), append(values, d[1])
			redeclared = append(redeclared, fmt.Sprintf("MODIFY c%d date", i))
		}
		server.Must("CREATE TABLE docs (id int PRIMARY KEY)")
		m := newMirror(captureOf(t, server), "docs")
		m.Run()
		server.Must("ALTER TABLE docs " + strings.Join(columns, ", ") + "; INSERT INTO docs VALUES (1, " + strings.Join(values, ", ") + ")")
		want, _, _ := strings.Cut(m.db.Sync("docs", "").Run()[0], `,"_ab_cdc`)
		server.Must("DELETE FROM docs; ALTER TABLE docs " + strings.Join(redeclared, ", "))
		m.rediscover()
		assert.Contains(t, m.Run()[0], strings.TrimSuffix(want, "}"))
	})
}

func TestRowsAreReadFromBeforeALongUniqueKeyWasDropped(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, a text, UNIQUE (a))")
	m := newMirror(captureOf(t, server), "docs")
	m.Run()
	server.Must("INSERT INTO docs VALUES (1, 'a'); ALTER TABLE docs DROP KEY a")
	m.check("without the key")
	assert.False(t, m.replaced)
}

func TestALabelThatAStatementShowedIsKnownInLaterRuns(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testenv.MySQLDB) {
		server.Must("CREATE TABLE docs (id int PRIMARY KEY) CHARSET utf8mb4")
		m := newMirror(captureOf(t, server), "docs")
		m.Run()
		server.Must("ALTER TABLE docs ADD e enum('why?', 'ok 🙂')")
		m.check("the new column")
		server.Must("INSERT INTO docs VALUES (1, 1), (2, 2); DELETE FROM docs")
		records := strings.Join(m.Run(), "")
		assert.Contains(t, records, `"e":"why?"`)
		assert.Contains(t, records, `"e":"ok 🙂"`)
	})
}
