package binlog

import (
	"cmp"
	"context"
	"hash/crc32"
	"path"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// A Position is a place between two transactions.
type Position struct {
	// File is empty while only GTIDs say where it is, as after a failover.
	File   string `json:"file,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// FileID differs for another file of that name, as after a restore.
	FileID string `json:"file_id,omitempty"`
	// Last is the first event of the last transaction before it, if that is in the file and was read.
	Last Witness `json:"last,omitzero"`
	// HasGTIDs says that GTIDs names all transactions before it.
	HasGTIDs bool   `json:"has_gtids,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`
}

// A Witness is an event by which a file is known again.
type Witness struct {
	Offset int64  `json:"offset"`
	Sum    uint32 `json:"sum"`
}

// Compare orders two positions in the files of one server.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(len(p.File), len(other.File)), cmp.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset))
}

// Number rises with the position, in the files of one server.
func (p Position) Number() uint64 {
	file, _ := strconv.ParseUint(strings.TrimPrefix(path.Ext(p.File), "."), 10, 31) // the server gives no file another name
	return file<<32 + uint64(p.Offset)
}

// witness is for the last event that was read.
func (s *stream) witness() Witness {
	sum := crc32.Update(s.event.Timestamp, crc32.IEEETable, s.event.body)
	return Witness{Offset: s.offset - int64(s.event.EventSize), Sum: sum}
}

// Identify returns the position with the FileID and the Last that the server's file has now.
func (s *Server) Identify(ctx context.Context, at Position) (Position, error) {
	events, err := s.stream(ctx, at.File, max(at.Last.Offset, FirstOffset), nil)
	if err != nil {
		return at, err
	}
	defer events.close()
	for {
		e, err := events.next()
		switch {
		case err != nil:
			return at, err
		case e.EventType != replication.FORMAT_DESCRIPTION_EVENT:
			at.Last = events.witness()
			return at, nil
		}
		at.FileID = events.fileID
		if at.Last.Offset == 0 {
			return at, nil
		}
	}
}

func (s *Server) parseGTIDs(text string) (mysql.GTIDSet, error) {
	if s.MariaDB {
		return mysql.ParseMariadbGTIDSet(text)
	}
	return mysql.ParseMysqlGTIDSet(text)
}

// Contains reports whether every transaction in the set of GTIDs part is also in whole.
// For MariaDB, whole has the last GTID of each domain and server, as @@gtid_binlog_state does.
func (s *Server) Contains(whole, part string) (bool, error) {
	wanted, err := s.parseGTIDs(part)
	if err != nil {
		return false, err
	}
	if s.MariaDB {
		return containsLast(whole, wanted.(*mysql.MariadbGTIDSet))
	}
	all, err := s.parseGTIDs(whole)
	return err == nil && all.Contain(wanted), err
}

func containsLast(state string, wanted *mysql.MariadbGTIDSet) (bool, error) {
	for text := range strings.FieldsFuncSeq(state, func(r rune) bool { return r == ',' }) {
		last, err := mysql.ParseMariadbGTID(text)
		if err != nil {
			return false, err
		}
		want := wanted.Sets[last.DomainID]
		if want != nil && want.ServerID == last.ServerID && want.SequenceNumber <= last.SequenceNumber {
			delete(wanted.Sets, last.DomainID)
		}
	}
	return len(wanted.Sets) == 0, nil
}

// HasPassed reports whether a reader whose position has some GTIDs is past all transactions of another position.
func (s *Server) HasPassed(gtids, other string) (bool, error) {
	own, err := s.parseGTIDs(gtids)
	if err != nil {
		return false, err
	}
	earlier, err := s.parseGTIDs(other)
	return err == nil && own.Contain(earlier), err
}
