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
	// Last is the start of the last transaction before it, if that is in the file and was read.
	Last Witness `json:"last,omitzero"`
	// HasGTIDs says that GTIDs names all transactions before it.
	HasGTIDs bool   `json:"has_gtids,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`
}

// A Witness is some events by which a file is known again. It starts after a
// transaction's GTID, which the server refuses to send once gtid_mode has been changed.
type Witness struct {
	Offset int64  `json:"offset"`
	Events int    `json:"events"`
	Sum    uint32 `json:"sum"`
}

// witnessEvents is the most events in a [Witness].
const witnessEvents = 8

// add leaves out rows and SQL, since a stored sum of those would let a protected value be guessed.
func (w *Witness) add(e *event) {
	if w.Events == witnessEvents || e.EventType == replication.HEARTBEAT_EVENT {
		return
	}
	w.Events++
	w.Sum = crc32.Update(w.Sum^e.Timestamp, crc32.IEEETable, []byte{byte(e.EventType)})
	if e.EventType == replication.XID_EVENT || e.EventType == replication.TABLE_MAP_EVENT {
		w.Sum = crc32.Update(w.Sum, crc32.IEEETable, e.body)
	}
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

// Identify returns the position with the FileID and the Last that the server's file has now.
func (s *Server) Identify(ctx context.Context, at Position) (Position, error) {
	saved := at.Last
	at.FileID, at.Last = "", Witness{Offset: saved.Offset}
	events, err := s.stream(ctx, at.File, max(saved.Offset, FirstOffset), nil)
	if err != nil {
		return at, err
	}
	defer events.close()
	for at.FileID == "" || at.Last.Events < saved.Events {
		isReached := events.offset >= saved.Offset
		if err := events.read(); err != nil {
			return at, err
		}
		switch events.event.EventType {
		case replication.FORMAT_DESCRIPTION_EVENT:
			at.FileID = cmp.Or(at.FileID, events.fileID)
		case replication.ROTATE_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
		case replication.HEARTBEAT_EVENT: // the log has no more
			return at, nil
		default:
			if isReached {
				at.Last.add(&events.event)
			}
		}
	}
	return at, nil
}

// WithLast gives a position that was not reached by reading its Last, for which it reads the file up to there.
// A FileID alone does not show that a running machine was put back to an earlier moment.
func (s *Server) WithLast(ctx context.Context, at Position) (Position, error) {
	if at.Last.Offset != 0 {
		return at, nil
	}
	r, err := s.Open(ctx, Position{File: at.File, Offset: FirstOffset}, Options{})
	if err != nil {
		return at, err
	}
	defer r.Close()
	r.purpose = searches
	err = r.Read(ctx, &looking{end: at})
	at.Last = r.last
	return at, err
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
