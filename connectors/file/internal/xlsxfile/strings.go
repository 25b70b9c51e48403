package xlsxfile

import (
	"bufio"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/lighterdata/lighter/protocol"
)

// sharedStrings holds the texts that cells refer to by number.
type sharedStrings struct {
	count int64
	// offsets has, in eight bytes each, where each text starts and where the last ends.
	texts, offsets spill
}

func (w *Workbook) readStrings() (*sharedStrings, error) {
	s := &sharedStrings{}
	name := w.related["sharedStrings"]
	if w.parts[strings.ToLower(name)] == nil { // some programs name the part and write none
		return s, nil
	}
	p, err := w.open(name)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if err := s.fill(p); err != nil {
		s.close()
		return nil, invalid(err)
	}
	return s, nil
}

func (s *sharedStrings) fill(p *part) error {
	offset := make([]byte, 8)
	if err := s.offsets.write(offset); err != nil {
		return err
	}
	for d := xml.NewDecoder(p); ; p.renew() {
		token, err := d.RawToken()
		if errors.Is(err, io.EOF) {
			return errors.Join(s.texts.flush(), s.offsets.flush())
		}
		if err != nil {
			return err
		}
		if e, isStart := token.(xml.StartElement); !isStart || e.Name.Local != "si" {
			continue
		}
		text, err := readRichText(d, "si")
		if err != nil {
			return err
		}
		if err := s.texts.write([]byte(text)); err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(offset, uint64(s.texts.size))
		if err := s.offsets.write(offset); err != nil {
			return err
		}
		s.count++
	}
}

func (s *sharedStrings) get(number string) (string, error) {
	i, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return "", errors.New("a cell refers to a text that is not there")
	}
	offsets, err := s.offsets.read(8*i, 8*i+16)
	if err != nil {
		return "", err
	}
	text, err := s.texts.read(int64(binary.LittleEndian.Uint64(offsets)), int64(binary.LittleEndian.Uint64(offsets[8:])))
	return string(text), err
}

func (s *sharedStrings) close() {
	s.texts.close()
	s.offsets.close()
}

// readRichText joins the runs of text up to the end of the element. It leaves out phonetic guides.
func readRichText(d *xml.Decoder, element string) (string, error) {
	var text []byte
	inText, inGuide := false, false
	for {
		token, err := d.RawToken()
		if err != nil {
			return "", unexpected(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			inText = t.Name.Local == "t"
			inGuide = inGuide || t.Name.Local == "rPh"
		case xml.CharData:
			if inText && !inGuide {
				text = append(text, t...)
			}
		case xml.EndElement:
			if t.Name.Local == element {
				return unescape(string(text)), nil
			}
			inText = false
			inGuide = inGuide && t.Name.Local != "rPh"
		}
	}
}

// unexpected is for an error in a place where the XML must go on.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// unescape reads the _x000D_ with which a workbook writes what XML cannot hold.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	const length = len("_x000D_")
	var units []uint16
	for runes := []rune(text); len(runes) > 0; {
		if len(runes) >= length && runes[0] == '_' && runes[1] == 'x' && runes[length-1] == '_' {
			if unit, err := strconv.ParseUint(string(runes[2:length-1]), 16, 16); err == nil {
				units, runes = append(units, uint16(unit)), runes[length:]
				continue
			}
		}
		units, runes = utf16.AppendRune(units, runes[0]), runes[1:]
	}
	return string(utf16.Decode(units))
}

// spillAfter is how many bytes a spill keeps in memory.
const spillAfter = 2 << 20

// A spill is written once and then read at random. It moves to a temporary file when it grows large.
type spill struct {
	size   int64
	memory []byte
	file   *os.File // it has no name, so not even a killed process leaves it behind
	w      *bufio.Writer
}

func (s *spill) write(b []byte) (err error) {
	s.size += int64(len(b))
	if s.file != nil {
		_, err = s.w.Write(b)
		return noRoom(err)
	}
	s.memory = append(s.memory, b...)
	if len(s.memory) <= spillAfter {
		return nil
	}
	if s.file, err = os.CreateTemp("", "lighter-xlsx-"); err != nil {
		return noRoom(err)
	}
	s.w = bufio.NewWriterSize(s.file, 64<<10)
	_, err = s.w.Write(s.memory)
	s.memory = nil
	return noRoom(errors.Join(err, os.Remove(s.file.Name())))
}

func (s *spill) flush() error {
	if s.file == nil {
		return nil
	}
	return noRoom(s.w.Flush())
}

func (s *spill) read(from, to int64) ([]byte, error) {
	if s.file == nil {
		return s.memory[from:to], nil
	}
	b := make([]byte, to-from)
	_, err := s.file.ReadAt(b, from)
	return b, noRoom(err)
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return &protocol.Failure{Message: "hold a workbook's texts in a temporary file", Err: err, Hint: "make room in the temporary folder, or set TMPDIR"}
}
