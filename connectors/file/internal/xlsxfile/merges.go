package xlsxfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

const maxMerges = 1_000_000

// A mergedRange is the first column of cells that are merged across rows.
type mergedRange struct {
	column      int
	first, last int64
}

// readMerges returns a sheet's ranges by their first rows. They come after its cells, so this
// passes over those without parsing them. It reads the part to its end, where its checksum is checked.
func (w *Workbook) readMerges(sheet Sheet) (ranges []mergedRange, err error) {
	p, err := w.open(sheet.part)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	for in := bufio.NewReaderSize(p, 64<<10); ; p.renew() {
		tag, err := in.ReadSlice('<')
		switch {
		case errors.Is(err, io.EOF):
			slices.SortFunc(ranges, func(a, b mergedRange) int { return cmp.Compare(a.first, b.first) })
			return ranges, nil
		case errors.Is(err, bufio.ErrBufferFull): // a long text
		case err != nil:
			return nil, invalid(err)
		case len(ranges) > maxMerges:
			return nil, protocol.Configf("it has more than the limit of %d merged ranges", maxMerges).WithHint("unmerge its cells")
		case bytes.Contains(tag, []byte("mergeCell")):
			if r := parseMerge(tag); r.last > r.first && r.column >= 0 && r.column < maxColumns {
				ranges = append(ranges, r)
			}
		}
	}
}

// parseMerge takes what follows a "<". It returns the zero range for any other tag.
func parseMerge(tag []byte) (r mergedRange) {
	token, _ := xml.NewDecoder(strings.NewReader("<" + string(tag))).RawToken()
	e, isStart := token.(xml.StartElement)
	if isStart && e.Name.Local == "mergeCell" {
		from, to, _ := strings.Cut(attribute(e, "ref"), ":")
		r.column, r.first = parseName(from)
		_, r.last = parseName(to)
	}
	return r
}

// merges repeats the value of a merged cell in each of its rows.
type merges struct {
	ahead []mergedRange
	open  []openMerge
}

type openMerge struct {
	mergedRange
	value cell
}

// fill takes the rows that are not blank, in order.
func (m *merges) fill(r *row) {
	m.open = slices.DeleteFunc(m.open, func(o openMerge) bool { return o.last < r.number })
	for _, o := range m.open {
		r.set(o.column, o.value)
	}
	for ; len(m.ahead) > 0 && m.ahead[0].first <= r.number; m.ahead = m.ahead[1:] {
		begun := m.ahead[0]
		value := r.at(begun.column)
		if begun.first == r.number && value.text != "" && len(m.open) < maxColumns {
			m.open = append(m.open, openMerge{begun, value})
		}
	}
}
