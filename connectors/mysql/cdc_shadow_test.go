package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// shadowOfDocs and swapDocs are the two halves of an online schema change.
const (
	shadowOfDocs = "CREATE TABLE _docs_new LIKE docs; ALTER TABLE _docs_new "
	swapDocs     = "RENAME TABLE docs TO _docs_old, _docs_new TO docs; DROP TABLE _docs_old; "
)

// createLookalikes makes more tables with the columns of docs than a state has room for.
func createLookalikes(server *testenv.MySQLDB) {
	for i := range maxShadows + 1 {
		server.Must(fmt.Sprintf("CREATE TABLE other%d LIKE docs", i))
	}
}

func TestAProtectedColumnIsFollowedThroughShadows(t *testing.T) {
	const renameEmail = shadowOfDocs + "RENAME COLUMN email TO old, ADD email text"
	tests := map[string]func(server *testenv.MySQLDB){
		"among many like tables": func(server *testenv.MySQLDB) {
			server.Must(renameEmail)
			createLookalikes(server)
			server.Must(swapDocs)
		},
		"in a second swap": func(server *testenv.MySQLDB) {
			server.Must(shadowOfDocs + "ADD a int;" + swapDocs + "ALTER TABLE docs ADD b int")
			server.Must(renameEmail + ", DROP b;" + swapDocs)
		},
	}
	for name, migrate := range tests {
		t.Run(name, func(t *testing.T) {
			server := testenv.LoggingMySQL(t, testenv.MariaDB)
			server.Must("CREATE TABLE docs (id int PRIMARY KEY, email text)")
			m := newMirror(captureOf(t, server), "docs")
			m.Lighter.Protection = protocol.Protection{Names: []string{"email"}, Hashed: []string{"email"}}
			m.Run()
			migrate(server)
			m.rediscover()
			failure := m.Try()
			require.NotNil(t, failure)
			assert.Contains(t, failure.Message, `was renamed to "old"`)
		})
	}
}

func TestAShadowFromBeforeTheFirstRunIsFoundAmongManyLikeTables(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, a int);" + shadowOfDocs + "ADD b int")
	createLookalikes(server)
	m := newMirror(captureOf(t, server), "docs")
	m.Lighter.Versions = true
	m.Run()
	server.Must(swapDocs + "INSERT INTO docs VALUES (1, 2, 3); DELETE FROM docs; ALTER TABLE docs DROP a")
	m.rediscover()
	assert.Contains(t, m.Run()[0], `"id":1,"b":3,`)
}

func TestAShadowKnowsUnderWhichNameTheLastRunSentAColumn(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, a text)")
	m := newMirror(captureOf(t, server), "docs")
	m.Lighter.Versions = true
	m.Run()
	server.Must("ALTER TABLE docs RENAME COLUMN a TO b;" + shadowOfDocs + "ADD c int")
	m.rediscover()
	m.Run()
	server.Must(swapDocs + "INSERT INTO docs VALUES (1, 'kept', 3); ALTER TABLE docs DROP b")
	m.rediscover()
	m.Lighter.Dropped = map[string]protocol.Kind{"b": protocol.KindString}
	assert.Contains(t, m.Run()[0], `"b":"kept"`)
}

func TestAColumnThatASwapHasFilledIsCopiedOnceItIsSelected(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY)")
	m := newMirror(captureOf(t, server), "docs")
	m.Run()
	server.Must("ALTER TABLE docs ADD a int;" + shadowOfDocs + "FORCE; INSERT INTO _docs_new VALUES (1, 2);" + swapDocs)
	m.Run()
	m.check("with the new column")
}

func TestJSONStaysJSONInAShadowThatWasMadeFromTheDefinition(t *testing.T) {
	server := testenv.LoggingMySQL(t, testenv.MariaDB)
	server.Must("CREATE TABLE docs (id int PRIMARY KEY, a json, b json)")
	m := newMirror(captureOf(t, server), "docs")
	m.Lighter.Versions = true
	m.Run()
	definition := strings.Replace(server.Rows("SHOW CREATE TABLE docs")[0], "docs|CREATE TABLE `docs`", "CREATE TABLE _docs_new", 1)
	server.Must(definition + ";" + swapDocs + "INSERT INTO docs VALUES (1, '[1]', '[2]');" + shadowOfDocs + "DROP b;" + swapDocs)
	m.rediscover()
	m.Lighter.Dropped = map[string]protocol.Kind{"b": protocol.KindJSON}
	record := m.Run()[0]
	assert.Contains(t, record, `"a":[1]`)
	assert.Contains(t, record, `"b":[2]`)
}
