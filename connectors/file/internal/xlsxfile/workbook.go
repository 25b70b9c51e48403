// Package xlsxfile reads the sheets of an Excel workbook (.xlsx) as tables, in bounded memory.
//
// A sheet is read twice, as a CSV file is. [Workbook.Scan] finds its header and the types
// of its columns, and a [Reader] then turns its rows into records.
//
// The XML is read here, with excelize's parser of number formats. excelize 2.11 itself would give wrong values or take too much memory:
//
//   - It gives a cell's type, style and merged range only from a sheet that is loaded whole, at 730 MiB for a million cells.
//   - Its streaming reader gives none of those, and ends a sheet at malformed XML as if that were the end, with no error.
//   - Its texts lose a character that is escaped as a surrogate pair, and a formula's text keeps escapes such as _x000D_.
//   - Its conversion of dates drops milliseconds, and refuses days before the epoch.
//   - Its list of sheets, date system and styles are right, but come only from opening a workbook. That unpacks every part,
//     pictures into memory and sheets into temporary files that a kill leaves behind. A run lists the sheets of each
//     workbook in a folder or a bucket, even if none has changed.
package xlsxfile

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/protocol"
)

// A Workbook is not for concurrent use.
type Workbook struct {
	// Sheets leaves out those that are only a chart.
	Sheets []Sheet

	parts    map[string]*zip.File // by name, in lower case
	date1904 bool
	// related holds, by the last word of their type, the names of the workbook's other parts.
	related map[string]string

	// These are loaded when the first sheet is read.
	formats []format // by style
	strings *sharedStrings
}

// A Sheet is one of a workbook's tabs.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// Open reads the list of sheets.
func Open(archive *zip.Reader) (*Workbook, error) {
	w := &Workbook{parts: map[string]*zip.File{}, related: map[string]string{}}
	for _, f := range archive.File {
		w.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	roots, err := w.relationships("")
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		if path.Base(root.Type) == "officeDocument" {
			return w, w.readSheets(root.Target)
		}
	}
	return nil, invalid(errors.New("it has no main part"))
}

func (w *Workbook) readSheets(main string) error {
	var book struct {
		XMLName    xml.Name `xml:"workbook"`
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(main, &book); err != nil {
		return err
	}
	w.date1904 = book.Properties.Date1904
	relationships, err := w.relationships(main)
	if err != nil {
		return err
	}
	sheetParts := map[string]string{}
	for _, r := range relationships {
		w.related[path.Base(r.Type)] = r.Target
		if path.Base(r.Type) == "worksheet" {
			sheetParts[r.ID] = r.Target
		}
	}
	for _, s := range book.Sheets {
		if part := sheetParts[s.ID]; part != "" {
			w.Sheets = append(w.Sheets, Sheet{Name: unescape(s.Name), Hidden: s.State != "" && s.State != "visible", part: part})
		}
	}
	return nil
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// relationships returns those of a part, or of the whole file for "". Each target is a part's full name.
func (w *Workbook) relationships(part string) ([]relationship, error) {
	var all struct {
		List []relationship `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := w.decode(folder+"_rels/"+name+".rels", &all)
	for i, r := range all.List {
		full, isAbsolute := strings.CutPrefix(r.Target, "/")
		if !isAbsolute {
			full = path.Join(folder, r.Target)
		}
		all.List[i].Target = full
	}
	return all.List, err
}

// load reads what the cells of all sheets refer to.
func (w *Workbook) load() (err error) {
	if w.strings != nil {
		return nil
	}
	if w.formats, err = w.readFormats(); err != nil {
		return err
	}
	w.strings, err = w.readStrings()
	return err
}

// Close frees the temporary files.
func (w *Workbook) Close() {
	if w.strings != nil {
		w.strings.close()
	}
}

// A part is one XML file of a workbook.
type part struct {
	io.ReadCloser
	// left is how much may still be read for the current row or string, which must fit in memory.
	left int
}

func (w *Workbook) open(name string) (*part, error) {
	f := w.parts[strings.ToLower(name)]
	if f == nil {
		return nil, invalid(fmt.Errorf("it lacks the part %s", name))
	}
	r, err := f.Open()
	if err != nil {
		return nil, invalid(err)
	}
	return &part{ReadCloser: r, left: window.MaxRow}, nil
}

// renew starts the count for the next row or string.
func (p *part) renew() { p.left = window.MaxRow }

func (p *part) Read(b []byte) (int, error) {
	if p.left <= 0 {
		return 0, protocol.Configf("a row or the list of styles is larger than the limit of %d MiB", window.MaxRow>>20).WithHint("save the sheet as CSV")
	}
	n, err := p.ReadCloser.Read(b)
	p.left -= n
	return n, err
}

func (w *Workbook) decode(name string, into any) error {
	p, err := w.open(name)
	if err != nil {
		return err
	}
	defer p.Close()
	return invalid(xml.NewDecoder(p).Decode(into))
}

// invalid puts an error down to the file, unless it is nil or has been described.
func invalid(err error) error {
	if _, described := errors.AsType[*protocol.Failure](err); err == nil || described {
		return err
	}
	return protocol.Configf("not a valid workbook: %v", err).WithHint("open it in a spreadsheet program, and save it as .xlsx")
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
