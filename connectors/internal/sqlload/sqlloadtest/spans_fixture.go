package sqlloadtest

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// This file has the streams, records and checks that the tests of mode history share.

const isCurrent = " WHERE _lighter_valid_to IS NULL"

// second returns a time in the tests' own past.
func second(n int) time.Time { return time.Date(2024, 7, 1, 0, 0, n, 0, time.UTC) }

// instant returns a literal that the database compares with the columns of a span.
func (db *DB) instant(t time.Time) string {
	return "'" + t.Format(pick(db, time.RFC3339Nano, "2006-01-02T15:04:05.999999+00:00", "2006-01-02 15:04:05.999999")) + "'"
}

// asOf returns the WHERE clause for the versions that held at a time.
func (db *DB) asOf(t time.Time) string {
	return fmt.Sprintf(" WHERE _lighter_valid_from <= %s AND (_lighter_valid_to IS NULL OR _lighter_valid_to > %[1]s)", db.instant(t))
}

// hasVersions requires the table t, whose key is id, to have sound spans and these versions in their order.
// Each ends in "current" or "closed".
func (db *DB) hasVersions(columns string, want ...string) {
	db.t.Helper()
	db.hasSoundSpans()
	require.Equal(db.t, want, db.Rows("SELECT id, "+columns+
		", CASE WHEN _lighter_valid_to IS NULL THEN 'current' ELSE 'closed' END FROM t ORDER BY coalesce(id, 0), _lighter_valid_from"))
}

// hasSoundSpans requires each span of the table t to have a length, and to end before its key's next one begins.
func (db *DB) hasSoundSpans() {
	db.t.Helper()
	db.has(`SELECT id FROM (SELECT id, _lighter_valid_from AS began, _lighter_valid_to AS ended,
			lead(_lighter_valid_from) OVER (PARTITION BY id ORDER BY _lighter_valid_from) AS next_began FROM t) AS spans
		WHERE began IS NULL OR ended <= began OR ended > next_began OR ended IS NULL AND next_began IS NOT NULL`)
}

func logged(mode string, columns ...string) stream {
	return newStream("t", mode, append([]string{"id:integer*", "v:string", "_ab_cdc_updated_at:timestamptz", "_ab_cdc_deleted_at:timestamptz"}, columns...)...)
}

// changedAt returns a log's record with these fields.
func changedAt(n int, fields string) string {
	return fmt.Sprintf(`{%s,"_ab_cdc_updated_at":%q}`, fields, second(n).Format(time.RFC3339))
}

func deletedAt(n int, id any) string {
	return changedAt(n, fmt.Sprintf(`"id":%v,"_ab_cdc_deleted_at":%q`, id, second(n).Format(time.RFC3339)))
}

func truncatedAt(n int) string { return deletedAt(n, "null") + ` meta {"lighter_truncate":true}` }

const (
	copied = ` meta {"lighter_copied":true}`
	moved  = ` meta {"lighter_unchanged":["big"],"lighter_moved":true}`
)

func compared(columns ...string) stream {
	return newStream("t", "full-history", append([]string{"id:integer*"}, columns...)...)
}

func byCursor(mode string, columns ...string) stream {
	s := newStream("t", mode, append([]string{"id:integer*", "v:string", "at:timestamptz"}, columns...)...)
	s.CursorField = []string{"at"}
	return s
}

func rowAt(n, id int, v string) string {
	return fmt.Sprintf(`{"id":%d,"v":%q,"at":%q}`, id, v, second(n).Format(time.RFC3339))
}

// options returns the stream with other options.
func (s stream) options(edit func(*protocol.StreamOptions)) stream {
	s.Lighter = new(*s.Lighter)
	edit(s.Lighter)
	return s
}

func (s stream) reloaded() stream {
	return s.options(func(o *protocol.StreamOptions) { o.KeepHistory = true })
}

func (s stream) replacing() stream {
	s.GenerationID, s.MinimumGenerationID = 2, 2
	return s
}
