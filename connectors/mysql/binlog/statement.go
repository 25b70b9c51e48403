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
	// IsUTF8 says that the session used utf8mb4, so that its strings mean what they show.
	IsUTF8 bool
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
	s.readSettings(c.take(settingsLength))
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

// readSettings takes a session's sql_mode and character set. The server writes only a few other settings before them.
func (s *Statement) readSettings(settings []byte) {
	const flagsCode, modeCode, autoIncrementCode, charsetCode, catalogCode = 0, 1, 3, 4, 6
	c := cursor{data: settings}
	for len(c.data) > 0 && !c.isDamaged {
		switch c.number(1) {
		case flagsCode, autoIncrementCode:
			c.take(4)
		case catalogCode:
			c.take(int(c.number(1)))
		case modeCode:
			mode := c.number(8)
			s.ANSIQuotes, s.NoBackslashEscapes, s.Strict = mode&modeANSIQuotes != 0, mode&modeNoBackslashEscapes != 0, mode&modeStrict != 0
		case charsetCode:
			client := c.number(2)
			connection := c.number(2)
			s.IsUTF8 = isUTF8MB4(client) && isUTF8MB4(connection)
			return
		default:
			return
		}
	}
}

// isUTF8MB4 reports whether a collation is among the usual ones of that character set. Those from 2304 on are MariaDB's.
func isUTF8MB4(id uint64) bool {
	return id == 45 || id == 46 || 224 <= id && id <= 247 || 255 <= id && id <= 323 || 2304 <= id && id < 2560
}
