package mysql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func systemAt(t *testing.T, url string) string {
	session, err := Connection{dbconn.Config{URL: url}}.connect(t.Context())
	require.NoError(t, err)
	defer session.Close()
	system, err := session.system(t.Context())
	require.NoError(t, err)
	return system
}

func TestG5ATableIsFoundHoweverItIsRead(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		byOtherName := strings.Replace(db.Server.Database(t).URL, "127.0.0.1", "localhost", 1)
		readtest.G5(sourceOf(t, db), systemAt(t, byOtherName), db.Name)
	})
}

func TestG5CaseCountsOnlyWhereTheServerKeepsIt(t *testing.T) {
	keeps := testenv.MySQL(t, testenv.MariaDB)
	folds := testenv.StartMySQL(t, testenv.MariaDB, "--lower-case-table-names=1").Database(t)
	read := func(from, to *testenv.MySQLDB) []string {
		from.Must("CREATE TABLE IF NOT EXISTS `or``ders` (id int); CREATE OR REPLACE VIEW v AS SELECT * FROM `or``ders`")
		view := protocol.StreamID{Namespace: from.Name, Name: "v"}
		return sourceOf(t, from).TablesRead(systemAt(t, to.URL), view, protocol.StreamOptions{}, "or`ders", "Or`ders")
	}
	assert.Equal(t, []string{"or`ders"}, read(keeps, keeps))
	assert.Equal(t, []string{"Or`ders", "or`ders"}, read(folds, folds))
	assert.Empty(t, read(keeps, folds), "another server")
}

func TestG5AReaderWithFewGrantsIsToldTheSame(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, db *testenv.MySQLDB) {
		other := db.Server.Database(t)
		other.Must("CREATE TABLE `left` (id int); CREATE TABLE orders (id int)")
		db.Must("CREATE TABLE `left` (id int); CREATE TABLE orders (id int); CREATE USER few IDENTIFIED BY 'pw'")
		db.Must("GRANT SELECT ON `left` TO few; GRANT SELECT ON orders TO few; GRANT SELECT ON " + other.Name + ".orders TO few")
		reader, system := sourceOf(t, db).With("user", "few").With("password", "pw"), systemAt(t, db.URL)
		read := func(in *testenv.MySQLDB, sql string) []string {
			return reader.TablesRead(system, protocol.StreamID{Namespace: in.Name, Name: "q"}, protocol.StreamOptions{SQL: sql}, "left", "orders")
		}
		joined := "SELECT orders.id FROM `left` left JOIN " + other.Name + " . orders USING (id)"
		assert.Equal(t, []string{"left"}, read(db, joined))
		assert.Equal(t, []string{"orders"}, read(other, joined))
		assert.Equal(t, []string{"orders"}, read(db, "SELECT left('a', 1) AS `left` FROM orders"))
	})
}
