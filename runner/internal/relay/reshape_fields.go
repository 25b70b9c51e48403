package relay

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A field is a name in a record, or in an object that is flattened, with what becomes of its values.
type field struct {
	segments []string
	// place is that of its column in the learner, or noColumn.
	place int
	// key is its column's name as JSON, with the colon.
	key      []byte
	withheld bool
	// hashed says that its whole value is hashed. protector is set if there are rules for the fields inside it.
	hashed    bool
	protector *protector
	// dropped says that it has left the schema. Only the columns that it had get values: its own, if droppedAs names one.
	dropped   bool
	droppedAs string
	// inside has the fields of its objects, if those are flattened.
	inside fields
}

const noColumn = -1

// fields are those of one object.
type fields struct {
	list   []*field
	byName map[string]int
}

func (f *field) name() string { return f.segments[len(f.segments)-1] }

// find returns nil for a name that is not known. Fields usually keep their order, so it first tries the place *next.
func (fs *fields) find(name []byte, next *int) *field {
	i, found := *next, true
	if i >= len(fs.list) || fs.list[i].name() != string(name) {
		i, found = fs.byName[string(name)]
	}
	if !found {
		return nil
	}
	*next = i + 1
	return fs.list[i]
}

func (fs *fields) add(f *field) {
	if fs.byName == nil {
		fs.byName = map[string]int{}
	}
	fs.byName[f.name()] = len(fs.list)
	fs.list = append(fs.list, f)
}

// at returns the field that some names lead to. It adds those on the way that are not known.
func (fs *fields) at(segments []string) (f *field) {
	for depth, name := range segments {
		f = fs.find([]byte(name), new(0))
		if f == nil {
			f = &field{segments: segments[:depth+1], place: noColumn}
			fs.add(f)
		}
		fs = &f.inside
	}
	return f
}

// eachColumn calls visit with the field and all those inside it that have a column.
func (f *field) eachColumn(visit func(*field)) {
	if f.place != noColumn || f.droppedAs != "" {
		visit(f)
	}
	for _, inner := range f.inside.list {
		inner.eachColumn(visit)
	}
}

func keyOf(name string) []byte { return append(protocol.AppendString(nil, name), ':') }

// layOutFields makes the fields that the stream's plan knows.
func (r *reshaper) layOutFields() {
	for place, c := range r.stream.Columns {
		f := r.fields.at(c.Segments())
		f.place, f.key = place, keyOf(c.As)
		f.hashed = c.Hash && c.Path == "" // one inside an object has been hashed by the time that is flattened
	}
	for _, c := range r.stream.Dropped {
		segments := c.Segments()
		for depth := range segments {
			r.fields.at(segments[:depth+1]).dropped = true
		}
		f := r.fields.at(segments)
		f.droppedAs, f.key = c.As, keyOf(c.As)
	}
	for _, name := range r.stream.Flattened {
		r.fields.at([]string{name})
	}
	for _, name := range r.stream.Withheld {
		r.fields.at([]string{name}).withheld = true
	}
	for name := range r.stream.Inner {
		r.fields.at([]string{name}).protector = r.newProtector(name)
	}
	if r.stream.Unconfirmed {
		r.unseenRenames = r.stream.NestedRenames
	}
}

const (
	// maxUndeclaredReported bounds the warnings about one stream's undeclared fields.
	maxUndeclaredReported = 10
	// maxFoundFields bounds the fields that are remembered beyond the plan's, of which not all get a column.
	maxFoundFields = 4 * plan.MaxLearntColumns
)

// admit returns the field for a name that is not known, in parent or at the top level. It returns nil if that may not pass.
func (r *reshaper) admit(parent *field, name []byte) *field {
	f := &field{segments: []string{string(name)}, place: noColumn}
	siblings := &r.fields
	switch {
	case parent != nil && parent.dropped:
		return nil
	case parent != nil:
		f.segments, siblings = append(slices.Clip(parent.segments), f.name()), &parent.inside
		if refusal := r.stream.CheckNewName(f.segments); refusal != nil {
			r.refusal = refusal
			return nil
		}
	case r.stream.Restricted:
		r.warnOnce(f.name(), "stream %s: field %q is not in the source's schema, so it was left out", r.stream.ID(), f.name())
		return nil
	}
	if r.foundFields < maxFoundFields {
		r.foundFields++
		siblings.add(f)
	}
	return f
}

// giveColumn makes a column for the field if the stream may have another, and returns the key that the field is written under.
func (r *reshaper) giveColumn(f *field) []byte {
	isRemembered := r.foundFields < maxFoundFields
	switch {
	case !r.stream.LearnsColumns():
	case r.learner.IsFull() || !isRemembered:
		r.warnOnce("", "stream %s has the most columns that are learnt from records, %d. Field %q and any later ones stay undeclared",
			r.stream.ID(), plan.MaxLearntColumns, strings.Join(f.segments, "."))
	default:
		f.place = r.learner.Add(f.segments)
		f.key = keyOf(r.learner.Column(f.place).As)
		return f.key
	}
	return keyOf(r.learner.NameFor(f.segments))
}

func (r *reshaper) warnOnce(subject, format string, args ...any) {
	if !r.reported[subject] && len(r.reported) < maxUndeclaredReported {
		r.reported[subject] = true
		r.warn(format, args...)
	}
}
