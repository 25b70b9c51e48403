package protocol

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// A frame stands between two lines, and carries binary data in place of JSON. It is sent only under
// [FeatureRows]. Its header is frameMark and three little-endian numbers of 32 bits: the size of the
// body, that size with every bit inverted, and the body's CRC-32C.
const (
	// frameMark starts no text in UTF-8.
	frameMark       = 0xF5
	frameHeaderSize = 13
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errFrameCut = errors.New("a frame of rows is cut off or damaged")

// IsFrame reports whether what a [LineReader] returned is a frame.
func IsFrame(line []byte) bool { return len(line) > 0 && line[0] == frameMark }

// WriteFrame writes a frame whose body is all of the parts.
func WriteFrame(w io.Writer, parts ...[]byte) error {
	var size, sum uint32
	for _, part := range parts {
		size += uint32(len(part))
		sum = crc32.Update(sum, castagnoli, part)
	}
	header := []byte{frameMark}
	for _, n := range []uint32{size, ^size, sum} {
		header = binary.LittleEndian.AppendUint32(header, n)
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// frameSize returns the size of the whole frame that starts with a header.
func frameSize(header []byte) (size int, intact bool) {
	body := binary.LittleEndian.Uint32(header[1:])
	return frameHeaderSize + int(body), ^body == binary.LittleEndian.Uint32(header[5:])
}

// FrameBody returns the body of a frame, if that is as it was written.
func FrameBody(frame []byte) (body []byte, intact bool) {
	if !IsFrame(frame) || len(frame) < frameHeaderSize {
		return nil, false
	}
	size, intact := frameSize(frame)
	body = frame[frameHeaderSize:]
	if !intact || size != len(frame) || crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(frame[9:]) {
		return nil, false
	}
	return body, true
}
