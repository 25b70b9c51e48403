package binlog

import (
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// A Statement is SQL as a client sent it.
type Statement struct {
	// Database is that of names which have none.
	Database  string
	SQL       []byte
	Committed time.Time
	// Failed says that it ended in an error, after it had done some of its work.
	Failed bool
	// UsesTemporary says that a name in it may be that of a temporary table.
	UsesTemporary bool
	// These are parts of the session's sql_mode.
	ANSIQuotes, NoBackslashEscapes, Strict bool
}

// Bits of sql_mode.
const (
	modeANSIQuotes         = 1 << 2
	modeNoBackslashEscapes = 1 << 20
	modeStrict             = 1<<21 | 1<<22
)

func parseStatement(e *event) (s Statement, err error) {
	c := cursor{data: e.body}
	c.take(8) // the thread, and how long it ran
	databaseLength := int(c.number(1))
	s.Failed = c.number(2) != 0
	settingsLength := int(c.number(2))
	if e.EventType == replication.EXECUTE_LOAD_QUERY_EVENT {
		c.take(13) // where the name of the file is
	}
	mode := sqlMode(c.take(settingsLength))
	s.ANSIQuotes, s.NoBackslashEscapes, s.Strict = mode&modeANSIQuotes != 0, mode&modeNoBackslashEscapes != 0, mode&modeStrict != 0
	s.Database = string(c.take(databaseLength))
	c.take(1)
	s.SQL = slices.Clip(c.data)
	s.UsesTemporary = e.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
	if e.EventType == replication.MARIADB_QUERY_COMPRESSED_EVENT && !c.isDamaged {
		s.SQL, err = mysql.DecompressMariadbData(s.SQL)
		return s, err
	}
	return s, c.err()
}

// sqlMode finds that among a session's settings, where only the flags may come before it.
func sqlMode(settings []byte) uint64 {
	const flagsCode, modeCode = 0, 1
	c := cursor{data: settings}
	code := c.number(1)
	if code == flagsCode {
		c.take(4)
		code = c.number(1)
	}
	if code != modeCode {
		return 0
	}
	return c.number(8)
}
