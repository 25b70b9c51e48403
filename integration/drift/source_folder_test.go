package drift

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// A folder is a source of CSV or JSON lines, with a record of what is in it.
type folder struct {
	w *world
	// columns are those that the next file gets.
	columns []column
	// files are oldest first: by the numbers in their names, or else by when they were last written.
	files      []*file
	lastID     int
	lastExport int
}

type file struct {
	// name is its path in the folder.
	name    string
	columns []column
	rows    []row
	// isAway says that it has been taken out of the folder for a while.
	isAway bool
}

func newFolderSource(w *world) source {
	// The names soon pass from one digit to two.
	f := &folder{w: w, columns: firstColumns(timestamp), lastExport: 6}
	f.add(f.newRows(3))
	f.add(f.newRows(3))
	w.folder = f
	return f
}

func (f *folder) endpoint() endpoint {
	config := map[string]any{"path": f.path("")}
	if f.w.has("splits") {
		config["split_bytes"] = 1
	}
	return endpoint{Use: "builtin:source-file", Config: config}
}

func (f *folder) contents(string) contents {
	var c contents
	for _, file := range f.present() {
		c.rows = append(c.rows, file.rows...)
		c.columns = append(c.columns, where(file.columns, func(col column) bool { return !slices.Contains(c.columns, col) })...)
	}
	return c
}

func (f *folder) path(name string) string { return filepath.Join(f.w.path(streamName), name) }

func (f *folder) present() []*file {
	return where(f.files, func(file *file) bool { return !file.isAway })
}

func (f *folder) pick() *file { return oneOf(f.w.random, f.present()) }

func (f *folder) newRows(count int) []row {
	var rows []row
	for range count {
		f.lastID++
		version := f.w.next()
		changedAt := time.Date(2024, 1, 1, 0, version, 0, 0, time.UTC)
		rows = append(rows, newRow(f.columns, f.lastID, version).with(timeColumn, timeCell(changedAt, timestamp)))
	}
	return rows
}

func (f *folder) add(rows []row) *file {
	f.lastExport++
	stem, extension := fmt.Sprint("export_", f.lastExport), ".csv"
	if f.w.has("unnumbered") {
		stem = strings.Map(digitAsLetter, stem)
	}
	if f.w.has("json-lines") {
		extension = ".jsonl"
	}
	added := &file{name: stem + extension, columns: f.columns}
	f.files = append(f.files, added)
	f.save(added, rows)
	return added
}

// digitAsLetter gives the higher digits the earlier letters, so that names sort against their age.
func digitAsLetter(r rune) rune {
	if unicode.IsDigit(r) {
		return 'z' - (r - '0')
	}
	return r
}

// save writes a file with the rows' values in its own columns.
func (f *folder) save(saved *file, rows []row) {
	saved.rows = nil
	for _, r := range rows {
		cells := map[string]cell{}
		for _, c := range saved.columns {
			cells[c.id] = r.cells[c.id]
		}
		r.cells = cells
		saved.rows = append(saved.rows, r)
	}
	if f.w.has("unnumbered") {
		f.files = append(where(f.files, func(other *file) bool { return other != saved }), saved)
	}
	f.writeText(saved.name, saved.text(), time.Now())
}

func (f *folder) writeText(name, text string, modified time.Time) {
	f.w.log("%s:\n%s", name, text)
	content := []byte(text)
	if strings.HasSuffix(name, ".gz") {
		content = compress(content)
	}
	must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(os.WriteFile(f.path(name), content, 0o644))
	// The file system's own clock is too coarse to order two writes.
	must(os.Chtimes(f.path(name), modified, modified))
}

func (f *file) text() string {
	var text strings.Builder
	if strings.Contains(f.name, ".jsonl") {
		for _, r := range f.rows {
			must(json.NewEncoder(&text).Encode(jsonObject(f.columns, r, timeLayout)))
		}
		return text.String()
	}
	writeLine := func(field func(column) string) {
		var fields []string
		for _, c := range f.columns {
			fields = append(fields, field(c))
		}
		text.WriteString(strings.Join(fields, ",") + "\n")
	}
	writeLine(func(c column) string { return c.name })
	for _, r := range f.rows {
		writeLine(func(c column) string { return r.cells[c.id].text })
	}
	return text.String()
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(content)
	must(err)
	must(writer.Close())
	return compressed.Bytes()
}
