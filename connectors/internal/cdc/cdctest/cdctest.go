// Package cdctest is the suite that every source with change data capture passes, and the tools for its own tests.
package cdctest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/protocol"
)

// Sync follows a table for a destination that advertises no feature, and so does what any other would.
func Sync(db readtest.Database, table string, mode protocol.DestinationMode) *readtest.Sync {
	s := db.Sync(table, cdc.FieldLSN)
	require.Equal(db.T, []string{cdc.FieldLSN}, s.Stream.DefaultCursorField, "%s is not captured", table)
	s.DestinationMode, s.PrimaryKey = mode, s.Stream.SourceDefinedKey
	db.T.Cleanup(func() { s.Request(protocol.Request{Command: protocol.CommandRelease}) })
	return s
}

// A Doc is a record of [Suite.DocsTable].
type Doc struct {
	ID, N   int
	Body    *string
	LSN     uint64  `json:"_ab_cdc_lsn"`
	Deleted *string `json:"_ab_cdc_deleted_at"`
}

// DecodeDocs decodes records.
func DecodeDocs(t testing.TB, records []string) []Doc {
	var docs []Doc
	require.NoError(t, json.Unmarshal([]byte("["+strings.Join(records, ",")+"]"), &docs))
	return docs
}

// String is like "1:0:5000" for a row with a body of that length, and "-1" for its delete.
func (d Doc) String() string {
	switch {
	case d.Deleted != nil:
		return fmt.Sprint("-", d.ID)
	case d.Body == nil:
		return fmt.Sprintf("%d:%d:null", d.ID, d.N)
	}
	return fmt.Sprintf("%d:%d:%d", d.ID, d.N, len(*d.Body))
}

// RunDocs reads to the end, and returns the records as one text.
func RunDocs(s *readtest.Sync) string {
	s.T.Helper()
	return fmt.Sprint(DecodeDocs(s.T, s.Run()))
}

// values returns the rows from one id to another, with an n of 0, as INSERT takes them.
func values(from, to int) string {
	var rows []string
	for id := from; id <= to; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 0)", id))
	}
	return "(id, n) VALUES " + strings.Join(rows, ", ")
}

// Alter runs a statement, and gives the sync the stream as it is then.
func Alter(s *readtest.Sync, db readtest.Database, statement string) {
	db.Must(statement)
	s.Stream = s.Discover()[0]
}

// AppendsWhatIsNotLogged changes the columns of docs (id, n, name), whose rows are (1, 0, 'a') and (2, 0, NULL).
// widenName is the statement that makes name a text.
func AppendsWhatIsNotLogged(s *readtest.Sync, db readtest.Database, widenName string) {
	for _, step := range []struct{ statement, appended string }{
		{"ALTER TABLE docs ADD more int; UPDATE docs SET more = 1 WHERE id = 2", "[2:0:null]"},
		{widenName, "[]"},
		{"ALTER TABLE docs RENAME COLUMN name TO title", "[1:0:null]"},
		{"ALTER TABLE docs ADD body varchar(3) DEFAULT 'abc'", "[1:0:3 2:0:3]"},
		{"ALTER TABLE docs DROP body, ADD body text", "[1:0:null 2:0:null]"},
	} {
		Alter(s, db, step.statement)
		require.Equal(s.T, step.appended, RunDocs(s), step.statement)
		require.Empty(s.T, s.Warnings(), step.statement)
	}
}
