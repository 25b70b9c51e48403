package binlog

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

const (
	// FirstOffset is where a file's first event is.
	FirstOffset = 4
	// maxEvent is the servers' own limit on an event, with room for its header.
	maxEvent = 1<<30 + 1<<20
	// keptBuffer is the largest buffer that is kept for the next event.
	keptBuffer = 4 << 20
)

// An event is valid until the next is read.
type event struct {
	replication.EventHeader
	body []byte
}

// A stream gives the events of a dump, with those of a compressed transaction in that one's place.
type stream struct {
	*dump
	// file and offset are where the last event ended. fileID is empty until the file's first event has come.
	file, fileID string
	offset       int64
	// start is the offset before which events are passed over.
	start       int64
	hasChecksum bool

	event  event
	header [replication.EventHeaderSize]byte
	buffer []byte

	// packed is the compressed transaction that is being read, or nil.
	packed   *payload
	zstd     *zstd.Decoder
	unpacked *bufio.Reader
}

// A payload is an event that holds others.
type payload struct {
	header replication.EventHeader
	// body adds what is read of it to sum.
	body io.Reader
	sum  hash.Hash32
}

func (s *Server) stream(ctx context.Context, file string, offset int64, gtids mysql.GTIDSet) (*stream, error) {
	asked := offset
	if asked > math.MaxUint32 { // the request has no room for it
		asked = FirstOffset
	}
	d, err := s.dump(ctx, file, uint32(asked), gtids)
	return &stream{dump: d, start: offset}, err
}

func (s *stream) close() {
	s.dump.close()
	if s.zstd != nil {
		s.zstd.Close()
	}
}

func (s *stream) next() (*event, error) {
	for {
		if err := s.read(); err != nil {
			return nil, err
		}
		if s.offset > s.start || s.event.EventType == replication.FORMAT_DESCRIPTION_EVENT || s.event.EventType == replication.HEARTBEAT_EVENT {
			return &s.event, nil
		}
		if s.offset == s.start && s.packed != nil { // it ends further on
			return &s.event, nil
		}
	}
}

func (s *stream) read() error {
	if s.packed != nil {
		return s.readPacked()
	}
	if err := s.nextPacket(); err != nil {
		return err
	}
	if err := s.readHeader(s.dump); err != nil {
		return err
	}
	if s.event.EventType == replication.TRANSACTION_PAYLOAD_EVENT {
		if err := s.unpack(); err != nil {
			return err
		}
		return s.readPacked()
	}
	if err := s.readBody(s.dump); err != nil {
		return err
	}
	if s.event.EventType == replication.FORMAT_DESCRIPTION_EVENT {
		return s.beginFile()
	}
	if err := s.verify(); err != nil {
		return err
	}
	if s.event.EventType != replication.ROTATE_EVENT {
		s.advance(&s.event.EventHeader)
		return nil
	}
	if len(s.event.body) < 8 {
		return ErrDamaged
	}
	if s.file != "" {
		s.start = 0
	}
	s.offset, s.file, s.fileID = int64(little(s.event.body[:8])), string(s.event.body[8:]), ""
	return nil
}

func (s *stream) readHeader(from io.Reader) error {
	if _, err := io.ReadFull(from, s.header[:]); err != nil {
		return unexpected(err)
	}
	if s.event.Decode(s.header[:]) != nil || s.event.EventSize > maxEvent {
		return ErrDamaged
	}
	return nil
}

func (s *stream) readBody(from io.Reader) error {
	size := int(s.event.EventSize) - len(s.header)
	if cap(s.buffer) > keptBuffer {
		s.buffer = nil
	}
	s.buffer = slices.Grow(s.buffer[:0], size)
	s.event.body = s.buffer[:size:size]
	_, err := io.ReadFull(from, s.event.body)
	return unexpected(err)
}

// verify takes the checksum off the event.
func (s *stream) verify() error {
	if !s.hasChecksum {
		return nil
	}
	end := len(s.event.body) - replication.BinlogChecksumLength
	if end < 0 {
		return ErrDamaged
	}
	body, stated := s.event.body[:end:end], binary.LittleEndian.Uint32(s.event.body[end:])
	s.event.body = body
	return s.compare(crc32.Update(crc32.ChecksumIEEE(s.header[:]), crc32.IEEETable, body), stated)
}

func (s *stream) compare(sum, stated uint32) error {
	if sum != stated {
		return fmt.Errorf("the binary log is damaged: the event after offset %d of %s does not match its checksum", s.offset, s.file)
	}
	return nil
}

// beginFile takes the event that describes a file. It is sent also to a reader that starts further on.
func (s *stream) beginFile() error {
	const shortest = 62
	var format replication.FormatDescriptionEvent
	if len(s.event.body) < shortest || format.Decode(s.event.body) != nil {
		return ErrDamaged
	}
	s.hasChecksum = format.ChecksumAlgorithm == replication.BINLOG_CHECKSUM_ALG_CRC32
	s.fileID = fmt.Sprint(s.event.ServerID, "/", s.event.Timestamp)
	s.offset = max(s.offset, int64(s.event.LogPos))
	return nil
}

// advance moves to the end of an event. Its header has only the low 32 bits of that, or
// none. The server leaves some events out, so their sizes would not add up to it.
func (s *stream) advance(h *replication.EventHeader) {
	isBehind := s.offset < math.MaxInt32 && int64(h.LogPos) < s.offset
	switch {
	case h.LogPos == 0 && rowsFormats[h.EventType] != rowsFormat{}:
		s.offset += int64(h.EventSize)
	case h.LogPos != 0 && !isBehind:
		s.offset += int64(h.LogPos - uint32(s.offset))
	}
}

// unpack begins to read a compressed transaction, of which only a window is ever in memory.
func (s *stream) unpack() (err error) {
	p := &payload{header: s.event.EventHeader, sum: crc32.NewIEEE()}
	p.sum.Write(s.header[:])
	size := int64(p.header.EventSize) - replication.EventHeaderSize
	if s.hasChecksum {
		size -= replication.BinlogChecksumLength
	}
	p.body = io.TeeReader(io.LimitReader(s.dump, size), p.sum)
	compression, err := readCompression(p.body)
	if err != nil {
		return err
	}
	if s.zstd == nil {
		s.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return err
		}
		s.unpacked = bufio.NewReaderSize(nil, 32<<10)
	}
	s.packed = p
	switch compression {
	case replication.ZSTD:
		s.unpacked.Reset(s.zstd)
		return s.zstd.Reset(p.body)
	case replication.NONE:
		s.unpacked.Reset(p.body)
		return nil
	}
	return fmt.Errorf("the binary log has a transaction that is compressed in an unknown way (%d)", compression)
}

// readCompression reads the fields before a payload: each a type, a length and a packed number.
func readCompression(from io.Reader) (compression uint64, err error) {
	var field [256]byte
	for {
		if _, err := io.ReadFull(from, field[:1]); err != nil || field[0] == replication.OTW_PAYLOAD_HEADER_END_MARK {
			return compression, unexpected(err)
		}
		kind := field[0]
		if _, err := io.ReadFull(from, field[:1]); err != nil {
			return 0, unexpected(err)
		}
		value := cursor{data: field[:field[0]]}
		if _, err := io.ReadFull(from, value.data); err != nil {
			return 0, unexpected(err)
		}
		if kind == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compression = value.packed()
		}
	}
}

// readPacked verifies the payload before it gives the last event in it, which is the commit.
func (s *stream) readPacked() error {
	if err := s.readHeader(s.unpacked); err != nil {
		return err
	}
	if err := s.readBody(s.unpacked); err != nil {
		return err
	}
	if _, err := s.unpacked.Peek(1); !errors.Is(err, io.EOF) {
		return err
	}
	p := s.packed
	s.packed = nil
	if s.hasChecksum {
		var stated [replication.BinlogChecksumLength]byte
		if _, err := io.ReadFull(s.dump, stated[:]); err != nil {
			return unexpected(err)
		}
		if err := s.compare(p.sum.Sum32(), binary.LittleEndian.Uint32(stated[:])); err != nil {
			return err
		}
	}
	s.advance(&p.header)
	return nil
}
