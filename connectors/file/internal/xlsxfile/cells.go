package xlsxfile

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/protocol"
)

// maxColumns is the most that a sheet can have.
const maxColumns = 16_384

// A cell is empty if it has no text.
type cell struct {
	// kind is empty for an error such as #N/A.
	kind protocol.Kind
	// text is the value as a record spells it, without quotes.
	text string
}

func (c cell) isBlank() bool { return strings.Trim(c.text, " ") == "" }

func (c cell) isError() bool { return c.kind == "" && c.text != "" }

// A row ends with its last cell that is not empty.
type row struct {
	number int64
	cells  []cell
}

func (r *row) at(column int) cell {
	if column >= len(r.cells) {
		return cell{}
	}
	return r.cells[column]
}

func (r *row) set(column int, c cell) {
	for len(r.cells) <= column {
		r.cells = append(r.cells, cell{})
	}
	r.cells[column] = c
}

// A rowScanner yields the rows of a sheet that are not blank.
type rowScanner struct {
	book    *Workbook
	part    *part
	decoder *xml.Decoder
	merges  merges
	// skip is how many rows of the sheet are passed over, whatever they hold.
	skip int64
	// row is valid until the next.
	row row
}

func (w *Workbook) openRows(sheet Sheet, ranges []mergedRange, skip int64) (*rowScanner, error) {
	if err := w.load(); err != nil {
		return nil, err
	}
	p, err := w.open(sheet.part)
	if err != nil {
		return nil, err
	}
	return &rowScanner{book: w, part: p, decoder: xml.NewDecoder(p), merges: merges{ahead: ranges}, skip: skip}, nil
}

// next moves to the next row, or returns [io.EOF].
func (s *rowScanner) next() error {
	for {
		s.part.renew()
		token, err := s.decoder.RawToken()
		if err != nil {
			return invalid(unexpected(err))
		}
		switch t := token.(type) {
		case xml.EndElement:
			if t.Name.Local == "sheetData" {
				return io.EOF
			}
		case xml.StartElement:
			if t.Name.Local != "row" {
				continue
			}
			if err := s.readRow(t); err != nil {
				return invalid(err)
			}
			if slices.ContainsFunc(s.row.cells, func(c cell) bool { return !c.isBlank() }) {
				s.merges.fill(&s.row)
				return nil
			}
		}
	}
}

func (s *rowScanner) readRow(start xml.StartElement) error {
	s.row = row{number: s.row.number + 1, cells: s.row.cells[:0]}
	if number, err := strconv.ParseInt(attribute(start, "r"), 10, 64); err == nil {
		s.row.number = number
	}
	for column := -1; ; {
		token, err := s.decoder.RawToken()
		if err != nil {
			return unexpected(err)
		}
		if end, isEnd := token.(xml.EndElement); isEnd && end.Name.Local == "row" {
			return nil
		}
		e, isStart := token.(xml.StartElement)
		if !isStart || e.Name.Local != "c" || s.row.number <= s.skip {
			continue
		}
		column++
		if name := attribute(e, "r"); name != "" {
			column, _ = parseName(name)
		}
		if column < 0 || column >= maxColumns {
			return errors.New("a cell is outside the sheet")
		}
		c, err := s.readCell(e, column)
		if err != nil {
			return err
		}
		if c.text != "" {
			s.row.set(column, c)
		}
	}
}

// parseName reads a name such as B7. The column counts from 0, and is -1 if there is none.
func parseName(name string) (column int, row int64) {
	for ; name != "" && name[0] >= 'A' && name[0] <= 'Z' && column <= maxColumns; name = name[1:] {
		column = 26*column + int(name[0]-'A') + 1
	}
	row, _ = strconv.ParseInt(name, 10, 64)
	return column - 1, row
}

func (s *rowScanner) readCell(start xml.StartElement, column int) (cell, error) {
	var value string
	inValue, isFormula := false, false
	for {
		token, err := s.decoder.RawToken()
		if err != nil {
			return cell{}, unexpected(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			inValue = t.Name.Local == "v"
			isFormula = isFormula || t.Name.Local == "f"
			if t.Name.Local == "is" {
				text, err := readRichText(s.decoder, "is")
				return cell{kind: protocol.KindString, text: text}, err
			}
		case xml.CharData:
			if inValue {
				value += string(t)
			}
		case xml.EndElement:
			inValue = false
			if t.Name.Local != "c" {
				continue
			}
			if isFormula && value == "" && attribute(start, "t") != "str" {
				return cell{}, window.Errorf(s.row.number, "the formula in column %d has no stored result", column+1).
					WithHint("open the workbook in a spreadsheet program and save it, which calculates its formulas")
			}
			return s.book.cellOf(start, value)
		}
	}
}

// cellOf reads a value by the type and the style of its cell.
func (w *Workbook) cellOf(e xml.StartElement, value string) (cell, error) {
	if value == "" {
		return cell{}, nil
	}
	style, _ := strconv.Atoi(attribute(e, "s")) // the default is 0
	f := asNumber
	if style >= 0 && style < len(w.formats) {
		f = w.formats[style]
	}
	switch attribute(e, "t") {
	case "s":
		text, err := w.strings.get(value)
		return cell{kind: protocol.KindString, text: text}, err
	case "str", "inlineStr":
		return cell{kind: protocol.KindString, text: unescape(value)}, nil
	case "b":
		return cell{kind: protocol.KindBoolean, text: strconv.FormatBool(value == "1" || value == "true")}, nil
	case "e":
		return cell{text: value}, nil
	case "d":
		return isoCell(value, f), nil
	}
	return w.numberCell(strings.TrimSpace(value), f)
}
