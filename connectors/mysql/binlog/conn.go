// Package binlog reads the committed transactions in the binary log of MySQL or MariaDB.
//
// go-mysql makes the connection, and decodes the events that mark transactions. Rows are
// decoded here: go-mysql holds a compressed transaction whole, allocates for each value,
// reads only the first edit of a partial JSON update, and lacks MariaDB's compressed columns.
//
// Start at [Server.Open].
package binlog

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/google/uuid"
)

const (
	// heartbeat is how often an idle server gives a sign of life.
	heartbeat = 200 * time.Millisecond
	// silenceLimit is how long a server may send nothing before it is taken for dead.
	silenceLimit = time.Minute
)

// ErrDamaged is for an event or a value that does not have the form that it should.
var ErrDamaged = errors.New("the server sent a binary log event that cannot be read")

// ErrOtherServer is for an address that has led to two servers, whose positions have nothing in common.
var ErrOtherServer = errors.New("two connections to the same address have reached different servers")

// IDSQL returns the query for what tells one server's log from another's.
func IDSQL(mariaDB bool) string {
	if mariaDB {
		return "SELECT concat(@@server_id)"
	}
	return "SELECT @@server_uuid"
}

// A Server is where a log is read from.
type Server struct {
	Dial                    func(ctx context.Context, network, address string) (net.Conn, error)
	Address, User, Password string
	// TLS is nil for a connection in the clear.
	TLS     *tls.Config
	MariaDB bool
	// ID is what [IDSQL] gives on it. A connection that reaches another fails with [ErrOtherServer].
	ID string
	// Files lists the files of the log, oldest first.
	Files func(ctx context.Context) ([]string, error)
}

// A dump is a connection on which the server sends its log. As a reader it gives the present packet.
type dump struct {
	conn    *client.Conn
	in      *bufio.Reader
	unwatch func() bool
	// left is what remains of the present piece of the packet, and continues says that another piece follows.
	left      int
	continues bool
}

// dump asks for the log from an offset in a file, or with no file, for the transactions that are not among gtids.
func (s *Server) dump(ctx context.Context, file string, offset uint32, gtids mysql.GTIDSet) (*dump, error) {
	raw, err := s.Dial(ctx, "tcp", s.Address)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: raw}
	d := &dump{unwatch: context.AfterFunc(ctx, func() { _ = raw.Close() })}
	dialed := func(context.Context, string, string) (net.Conn, error) { return watched, nil }
	d.conn, err = client.ConnectWithDialer(ctx, "tcp", s.Address, s.User, s.Password, "", dialed, func(c *client.Conn) error {
		c.SetTLSConfig(s.TLS)
		return nil
	})
	if err == nil {
		err = s.checkID(d.conn)
	}
	if err == nil {
		err = s.request(d.conn, file, offset, gtids)
	}
	if err != nil {
		d.unwatch()
		_ = raw.Close()
		return nil, watched.explain(err)
	}
	d.in = bufio.NewReaderSize(d.conn.Conn.Conn, 64<<10)
	return d, nil
}

func (s *Server) checkID(conn *client.Conn) error {
	result, err := conn.Execute(IDSQL(s.MariaDB))
	if err != nil {
		return err
	}
	defer result.Close()
	id, err := result.GetString(0, 0)
	if err == nil && id != s.ID {
		return ErrOtherServer
	}
	return err
}

func (s *Server) request(conn *client.Conn, file string, offset uint32, gtids mysql.GTIDSet) error {
	// A reader that a slow destination holds up must not be cut off.
	settings := fmt.Sprintf(`SET net_write_timeout = 2000000, @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @slave_uuid = '%s', @replica_uuid = '%[2]s', @mariadb_slave_capability = 4`,
		heartbeat.Nanoseconds(), uuid.NewString())
	byGTID := file == "" && gtids != nil
	if byGTID && s.MariaDB {
		settings += fmt.Sprintf(", @slave_connect_state = '%s', @slave_gtid_strict_mode = 1", gtids)
	}
	if _, err := conn.Execute(settings); err != nil {
		return err
	}
	// The server ends any other reader that has the same id. People give their replicas low ones.
	readerID := 1<<31 | rand.Uint32()
	const noFlags = 0
	le := binary.LittleEndian
	packet := make([]byte, 4) // for its header
	if byGTID && !s.MariaDB {
		encoded := gtids.Encode()
		packet = le.AppendUint32(le.AppendUint16(append(packet, mysql.COM_BINLOG_DUMP_GTID), noFlags), readerID)
		packet = le.AppendUint64(le.AppendUint32(packet, 0), FirstOffset) // no file
		packet = append(le.AppendUint32(packet, uint32(len(encoded))), encoded...)
	} else {
		packet = le.AppendUint16(le.AppendUint32(append(packet, mysql.COM_BINLOG_DUMP), offset), noFlags)
		packet = append(le.AppendUint32(packet, readerID), file...)
	}
	conn.ResetSequence()
	return conn.WritePacket(packet)
}

func (d *dump) close() {
	d.unwatch()
	_ = d.conn.Close() // nothing is lost with it
}

// nextPacket moves to the packet of the next event. The last one must have been read to its end.
func (d *dump) nextPacket() error {
	if extra, err := io.Copy(io.Discard, d); extra > 0 || err != nil {
		return errors.Join(ErrDamaged, err)
	}
	d.continues = true
	var status [1]byte
	if _, err := io.ReadFull(d, status[:]); err != nil {
		return err
	}
	switch status[0] {
	case mysql.OK_HEADER:
		return nil
	case mysql.ERR_HEADER:
		rest, err := io.ReadAll(d)
		if err != nil || len(rest) < 3 {
			return errors.Join(ErrDamaged, err)
		}
		return asDriverError(d.conn.HandleErrorPacket(append(status[:], rest...)))
	}
	return io.ErrUnexpectedEOF // the server is shutting down
}

func (d *dump) Read(p []byte) (int, error) {
	for d.left == 0 {
		if !d.continues {
			return 0, io.EOF
		}
		header, err := d.in.Peek(4)
		if err != nil {
			return 0, unexpected(err)
		}
		d.left = int(little(header[:3]))
		d.continues = d.left == mysql.MaxPayloadLen
		_, _ = d.in.Discard(4) // they are in the buffer
	}
	n, err := d.in.Read(p[:min(len(p), d.left)])
	d.left -= n
	return n, unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A watchedConn fails a read that the server leaves waiting, and remembers why a read failed.
type watchedConn struct {
	net.Conn
	failure error
}

func (c *watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if err != nil {
		c.failure = err
	}
	return n, err
}

// explain gives back the network's error, of which go-mysql keeps only the text.
func (c *watchedConn) explain(err error) error {
	switch {
	case !errors.Is(err, mysql.ErrBadConn):
		return asDriverError(err)
	case c.failure != nil:
		return c.failure
	}
	return fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err)
}

// asDriverError gives an error of the server the type that it has on a connection for queries.
func asDriverError(err error) error {
	refusal, fromServer := errors.AsType[*mysql.MyError](err)
	if !fromServer {
		return err
	}
	converted := &driver.MySQLError{Number: refusal.Code, Message: refusal.Message}
	copy(converted.SQLState[:], refusal.State)
	return converted
}
