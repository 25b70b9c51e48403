package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// NoValues is the [Column.Learnt] of a column that has only been null.
	NoValues protocol.Kind = "null"
	// MaxLearntColumns is how many columns a stream may have for a field that first appears in its records to become one.
	MaxLearntColumns = 500
	// MaxFlattenDepth is the most names in the path of a column. An object at that depth stays JSON.
	MaxFlattenDepth = 8
)

// Known is what earlier loads have settled about a stream.
type Known struct {
	Dest    protocol.StreamID
	Mode    Mode
	Columns []Column
	// Flattened is [Stream.Flattened]. It also has the fields that have been null so far, and so have no column.
	Flattened []string
	Seen      SeenFields
}

// column returns the zero one if there is none.
func (k Known) column(name, path string) Column {
	if i := slices.IndexFunc(k.Columns, func(c Column) bool { return c.Name == name && c.Path == path }); i >= 0 {
		return k.Columns[i]
	}
	return Column{}
}

// learntKind returns the [Column.Learnt] of a type.
func learntKind(t protocol.Type) protocol.Kind {
	switch {
	case !t.Learnt:
		return ""
	case t.Unknown:
		return NoValues
	}
	return t.Kind
}

// widened returns the kind that holds the values of two learnt ones. The second may be empty.
func widened(a, b protocol.Kind) protocol.Kind {
	switch {
	case b == "" || b == NoValues || a == b:
		return a
	case a == NoValues:
		return b
	}
	return infer.Merge(infer.TypeOf(a), infer.TypeOf(b)).Kind
}

func learntType(kind protocol.Kind) protocol.Type {
	if kind == NoValues {
		kind = ""
	}
	return infer.Learnt(infer.TypeOf(kind))
}

var (
	escapeSegment   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeSegment = strings.NewReplacer("~1", "/", "~0", "~")
)

// columnAt returns the unnamed column of the field that some names lead to.
func columnAt(segments []string) Column {
	c := Column{Name: strings.Join(segments, ".")}
	if len(segments) > 1 {
		for _, segment := range segments {
			c.Path += "/" + escapeSegment.Replace(segment)
		}
	}
	return c
}

// Segments returns the names that lead to the column's field in a record.
func (c Column) Segments() []string {
	if c.Path == "" {
		return []string{c.Name}
	}
	segments := strings.Split(c.Path, "/")[1:]
	for i, segment := range segments {
		segments[i] = unescapeSegment.Replace(segment)
	}
	return segments
}

// Learns reports whether its records may show anything that its next load must know.
func (s *Stream) Learns() bool {
	return s.LearnsColumns() || s.protectsInnerFields() || len(s.TimeKeys) > 0
}

// LearnsColumns reports whether its records may give the stream more columns, or wider types.
func (s *Stream) LearnsColumns() bool { return s.Open || s.HasNestedColumns() }

// A Learner gives a stream the columns and types that its records show. The stream itself is left as it is.
type Learner struct {
	stream  *Stream
	columns []Column
	taken   map[string]bool
	changed bool
	watches []*RenameWatch
	// firstChange describes the first column that was added, or that had values and got another type.
	firstChange string
	// hasPassedOn says that the destination may have records that were observed. hasObserved says that there are any.
	hasPassedOn, hasObserved bool
}

// NewLearner returns one that starts from the stream's columns.
func NewLearner(s *Stream) *Learner {
	l := &Learner{stream: s, columns: slices.Clone(s.Columns), taken: map[string]bool{}}
	for _, c := range s.Columns {
		l.taken[c.As] = true
	}
	return l
}

// Column returns the column at a place. Those of the stream have their places in it.
func (l *Learner) Column(place int) Column { return l.columns[place] }

// IsFull reports whether no more columns can be added.
func (l *Learner) IsFull() bool { return len(l.columns) >= MaxLearntColumns }

// NameFor returns the name that a field with no column would have, which no column has.
func (l *Learner) NameFor(segments []string) string {
	c := columnAt(segments)
	wish := l.stream.claimOf(c)
	if chosen, isRenamed := l.stream.Renames[c.Name]; isRenamed {
		wish.wanted = chosen
	}
	if l.taken[wish.wanted] {
		return wish.fallback()
	}
	return wish.wanted
}

// Add makes a column of a field, and returns its place.
func (l *Learner) Add(segments []string) int {
	c := l.stream.protect(columnAt(segments))
	c.As, c.Learnt = l.NameFor(segments), NoValues
	l.columns = append(l.columns, c)
	l.taken[c.As] = true
	l.changed = true
	l.firstChange = cmp.Or(l.firstChange, fmt.Sprintf("column %q is new at the source", c.Name))
	return len(l.columns) - 1
}

// Observe widens the column's type to hold a JSON value, unless a schema declares that type. It fails if the value must stop the stream.
func (l *Learner) Observe(place int, value []byte) *protocol.Failure {
	c := &l.columns[place]
	if c.Learnt == "" || c.Learnt == protocol.KindString || c.Hash {
		return nil
	}
	l.hasObserved = true
	kind := infer.KindOf(value)
	if wider := widened(c.Learnt, kind); wider != c.Learnt && l.stream.LearnsColumns() {
		l.retype(c, wider)
	}
	if kind != c.Learnt || !isTimestamp(kind) {
		return nil
	}
	if _, isKey := l.stream.TimeKeys[c.Name]; !isKey {
		return nil
	}
	return l.observeKey(c, value)
}

func (l *Learner) retype(c *Column, kind protocol.Kind) {
	if c.Learnt != NoValues && l.firstChange == "" {
		l.firstChange = fmt.Sprintf("column %q was %s, and is now %s", c.Name, c.Learnt, kind)
	}
	c.Learnt = kind
	l.changed = true
}

// FirstChange describes the first way in which records have changed the stream's schema, or is "".
func (l *Learner) FirstChange() string { return l.firstChange }

// TakeChange returns the stream as it now is, or nil if nothing has been learnt since the last call.
// The records so far count as passed on from then.
func (l *Learner) TakeChange() *Stream {
	l.hasPassedOn = l.hasObserved
	if !l.changed && !slices.ContainsFunc(l.watches, func(w *RenameWatch) bool { return w.changed }) {
		return nil
	}
	l.changed = false
	s := *l.stream
	s.Columns = slices.Clone(l.columns)
	for _, w := range l.watches {
		w.changed = false
		s.Seen = s.Seen.with(w.column, slices.Sorted(maps.Keys(w.seen)))
	}
	return &s
}
