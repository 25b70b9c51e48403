package file

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// A position is a place in the order in which a stream's files are read, whether or not a file is there.
type position struct {
	// Group counts the times that the names have started again from a lower one. They do
	// so in a folder of destination-file, as when a stream was appended to under two names.
	Group int    `json:"group,omitempty"`
	Name  string `json:"name"`
}

func comparePositions(a, b position) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
}

// A fileRange is the files from one position up to, but not including, another. A nil end is open.
type fileRange struct {
	From *position `json:"from,omitempty"`
	To   *position `json:"to,omitempty"`
}

// A fileIndex finds the files of a range.
type fileIndex struct {
	files     []*input
	positions []position
}

func newFileIndex(files []*input) *fileIndex {
	index := &fileIndex{files: files, positions: make([]position, len(files))}
	group := 0
	for i, f := range files {
		if i > 0 && f.name <= files[i-1].name {
			group++
		}
		index.positions[i] = position{Group: group, Name: f.name}
	}
	return index
}

// A span is a range with the files that it has now, which are files[start:end] of its index.
type span struct {
	fileRange
	start, end int
	// staged is the range as an earlier plan gave it, or nil.
	staged json.RawMessage
}

func (x *fileIndex) span(r fileRange) span {
	s := span{fileRange: r, end: len(x.files)}
	if r.From != nil {
		s.start, _ = slices.BinarySearchFunc(x.positions, *r.From, comparePositions)
	}
	if r.To != nil {
		s.end, _ = slices.BinarySearchFunc(x.positions, *r.To, comparePositions)
	}
	s.end = max(s.start, s.end)
	return s
}

func (x *fileIndex) filesOf(encoded json.RawMessage) ([]*input, error) {
	var r fileRange
	if err := json.Unmarshal(encoded, &r); err != nil {
		return nil, err
	}
	s := x.span(r)
	return x.files[s.start:s.end], nil
}

// divide returns about count ranges that hold each file once, in order. Among them are the staged ones that still hold a file.
func (x *fileIndex) divide(count int, staged []json.RawMessage) (ranges []any) {
	share := max(totalSize(x.files)/int64(count), 1)
	rest := x.span(fileRange{})
	for _, kept := range x.usable(staged) {
		before := span{fileRange: fileRange{From: rest.From, To: kept.From}, start: rest.start, end: kept.start}
		ranges = append(ranges, x.cut(before, share)...)
		ranges = append(ranges, kept.staged)
		rest.From, rest.start = kept.To, kept.end
	}
	return append(ranges, x.cut(rest, share)...)
}

// usable returns, in order, the staged ranges that hold files and share none.
func (x *fileIndex) usable(staged []json.RawMessage) (usable []span) {
	var spans []span
	for _, encoded := range staged {
		var r fileRange
		if json.Unmarshal(encoded, &r) == nil {
			s := x.span(r)
			s.staged = encoded
			spans = append(spans, s)
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	covered := 0
	for _, s := range spans {
		if covered <= s.start && s.start < s.end {
			usable = append(usable, s)
			covered = s.end
		}
	}
	return usable
}

// cut divides a span into ranges that each have about share bytes, or one larger file.
func (x *fileIndex) cut(s span, share int64) (ranges []any) {
	if s.start == s.end {
		return nil
	}
	from := s.From
	filled := x.files[s.start].size()
	for i := s.start + 1; i < s.end; i++ {
		size := x.files[i].size()
		if filled+size/2 > share { // most of this file would be beyond the share
			ranges = append(ranges, fileRange{From: from, To: &x.positions[i]})
			from, filled = &x.positions[i], 0
		}
		filled += size
	}
	return append(ranges, fileRange{From: from, To: s.To})
}

func totalSize(files []*input) (total int64) {
	for _, f := range files {
		total += f.size()
	}
	return total
}
