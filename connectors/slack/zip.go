package slack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"path"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/flate"

	"github.com/lighterdata/lighter/protocol"
)

// A zipTree reads a zip's directory as a stream. Package archive/zip holds all
// of it in memory, and an export has a file for each day of each channel.
type zipTree struct {
	file          io.ReaderAt
	start, length int64 // of the directory
	compressed    *bufio.Reader
	inflater      io.Reader
}

var (
	le         = binary.LittleEndian
	errNotZip  = errors.New("it is not a zip, or was not downloaded to its end")
	errDamaged = errors.New("the zip is damaged")
)

// Signatures and fixed lengths of a zip's records.
const (
	endSignature, endLen         = "PK\x05\x06", 22
	locatorSignature, locatorLen = "PK\x06\x07", 20
	end64Signature, end64Len     = "PK\x06\x06", 56
	entrySignature, entryLen     = "PK\x01\x02", 46
	localSignature, localLen     = "PK\x03\x04", 30
)

func readRecord(file io.ReaderAt, offset int64, signature string, length int) ([]byte, bool) {
	record := make([]byte, length)
	n, _ := file.ReadAt(record, offset)
	return record, n == length && string(record[:4]) == signature
}

func newZipTree(file io.ReaderAt, size int64) (*zipTree, error) {
	tail := make([]byte, min(size, endLen+math.MaxUint16))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	i := bytes.LastIndex(tail[:max(0, len(tail)-endLen+len(endSignature))], []byte(endSignature))
	if i < 0 {
		return nil, errNotZip
	}
	t := &zipTree{file: file, length: int64(le.Uint32(tail[i+12:])), start: int64(le.Uint32(tail[i+16:])), compressed: bufio.NewReaderSize(nil, 32<<10)}
	if locator, found := readRecord(file, size-int64(len(tail)-i)-locatorLen, locatorSignature, locatorLen); found {
		end, found := readRecord(file, int64(le.Uint64(locator[8:])), end64Signature, end64Len)
		if !found {
			return nil, errDamaged
		}
		t.length, t.start = int64(le.Uint64(end[40:])), int64(le.Uint64(end[48:]))
	}
	if t.start < 0 || t.length < 0 || t.length > size-t.start {
		return nil, errDamaged
	}
	t.inflater = flate.NewReader(t.compressed)
	return t, nil
}

// A zipEntry is what the directory says of a file.
type zipEntry struct {
	flags, method        uint16
	crc                  uint32
	size, packed, offset uint64
}

func (t *zipTree) walk(f func(entry) error) error {
	directory := bufio.NewReaderSize(io.NewSectionReader(t.file, t.start, t.length), 64<<10)
	var header [entryLen]byte
	for {
		if _, err := io.ReadFull(directory, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || string(header[:4]) != entrySignature {
			break
		}
		nameLen, extraLen := int(le.Uint16(header[28:])), int(le.Uint16(header[30:]))
		rest := make([]byte, nameLen+extraLen+int(le.Uint16(header[32:])))
		if _, err := io.ReadFull(directory, rest); err != nil {
			break
		}
		z := zipEntry{
			flags: le.Uint16(header[8:]), method: le.Uint16(header[10:]), crc: le.Uint32(header[16:]),
			packed: uint64(le.Uint32(header[20:])), size: uint64(le.Uint32(header[24:])), offset: uint64(le.Uint32(header[42:])),
		}
		z.widen(rest[nameLen : nameLen+extraLen])
		name := path.Clean(strings.ReplaceAll(string(rest[:nameLen]), `\`, "/"))
		digest := xxhash.Sum64(le.AppendUint32([]byte(path.Base(name)), z.crc))
		if err := f(entry{name, digest, func(read func(io.Reader) error) error { return t.read(z, read) }}); err != nil {
			return err
		}
	}
	return protocol.Configf("the export's zip is damaged").WithHint("download it again")
}

// widen takes the numbers that do not fit in 32 bits from the Zip64 extra field.
func (z *zipEntry) widen(extra []byte) {
	for len(extra) >= 4 {
		id, length := le.Uint16(extra), min(int(le.Uint16(extra[2:])), len(extra)-4)
		field := extra[4 : 4+length]
		extra = extra[4+length:]
		for _, n := range []*uint64{&z.size, &z.packed, &z.offset} {
			if id == 1 && *n == math.MaxUint32 && len(field) >= 8 {
				*n, field = le.Uint64(field), field[8:]
			}
		}
	}
}

// read hands a file's content to f, and then checks its checksum.
func (t *zipTree) read(z zipEntry, f func(io.Reader) error) error {
	const encrypted, stored, deflated = 1, 0, 8
	local, found := readRecord(t.file, int64(z.offset), localSignature, localLen)
	switch {
	case !found || max(z.packed, z.size) > math.MaxInt64/2:
		return errDamaged
	case z.flags&encrypted != 0 || z.method != stored && z.method != deflated:
		return errors.New("it is encrypted or packed in an unusual way; unpack the zip and give its folder")
	}
	start := int64(z.offset) + localLen + int64(le.Uint16(local[26:])) + int64(le.Uint16(local[28:]))
	t.compressed.Reset(io.NewSectionReader(t.file, start, int64(z.packed)))
	var content io.Reader = t.compressed
	if z.method == deflated {
		_ = t.inflater.(flate.Resetter).Reset(t.compressed, nil) // it cannot fail
		content = t.inflater
	}
	sum := crc32.NewIEEE()
	content = io.TeeReader(io.LimitReader(content, int64(z.size)), sum)
	if err := f(content); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, content); err != nil || sum.Sum32() != z.crc {
		return errDamaged
	}
	return nil
}
