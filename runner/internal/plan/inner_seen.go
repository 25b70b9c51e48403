package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// maxSeenFields bounds the fields that are remembered of one column. A further one is new each time.
const maxSeenFields = 2000

// SeenFields has, by the folded name of a column with protected fields inside it, digests of the paths that its
// objects have had. Of an object's protected fields it has only the largest set that came together.
type SeenFields map[string][]string

// A RenameWatch notices a protected field inside one column that the source has renamed. No schema need say which
// fields the column has, so it goes by the records.
//
// An object is complete if it has as many protected fields as any at its path has had. They are counted, and not
// compared by name, so that it is complete again once the user protects the new name too. A new field is in doubt
// until it has come in a complete object.
type RenameWatch struct {
	column string
	rules  *protocol.InnerRules
	// listed has the paths that an allow list names, which the user thereby knows of.
	listed []string
	seen   map[string]bool
	// objects is by path.
	objects map[string]*watchedObject
	// isFirstLoad says that nothing was remembered of the column.
	isFirstLoad bool
	changed     bool
}

// A watchedObject stands for the objects at one path.
type watchedObject struct {
	// expected has the paths of the protected fields of a complete one.
	expected []string
	// protectable has the paths of all its fields that would be protected.
	protectable []string
	// lookalikes has the new fields that have come only without the protected one that they are named like, and that one.
	lookalikes map[string]string
	// plain has the paths of the other fields that are known to be safe. It spares their digests.
	plain map[string]bool
	// doubted has the paths of the new fields that have come only in incomplete ones, and lacking a field that those lacked.
	doubted []string
	lacking string
	history objectHistory
	// fewest is the least number of fields that a complete one has had in this load.
	fewest int
}

// objectHistory says whether objects have lacked their protected fields in this load.
type objectHistory int

const (
	allComplete objectHistory = iota
	// turnedIncomplete is what a rename looks like.
	turnedIncomplete
	// mixed is what optional fields look like. A first load has nothing else to go by, so it then takes every field as safe but the lookalikes.
	mixed
)

func fieldDigest(path string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(path))) }

// protectsInnerFields reports whether a field inside a column is hashed or denied.
func (s *Stream) protectsInnerFields() bool {
	for _, rules := range s.Inner {
		if len(rules.Denied)+len(rules.Hashed) > 0 {
			return true
		}
	}
	return false
}

// rememberedFields returns what earlier loads have seen of the columns that have rules inside them now.
func (b *builder) rememberedFields() SeenFields {
	var seen SeenFields
	for column := range b.Inner {
		if digests, found := b.known.Seen[colname.Fold(column)]; found {
			seen = seen.with(column, digests)
		}
	}
	return seen
}

func (s SeenFields) with(column string, digests []string) SeenFields {
	next := SeenFields{}
	maps.Copy(next, s)
	next[colname.Fold(column)] = digests
	return next
}

// Watch returns the watch over a column with rules inside it. What that sees is part of the learner's changes.
func (l *Learner) Watch(column string) *RenameWatch {
	digests := l.stream.Seen[colname.Fold(column)]
	w := &RenameWatch{
		column: column, rules: l.stream.Inner[column], listed: l.stream.ListedInside[column],
		seen: map[string]bool{}, objects: map[string]*watchedObject{}, isFirstLoad: len(digests) == 0,
	}
	for _, digest := range digests {
		w.seen[digest] = true
	}
	l.watches = append(l.watches, w)
	return w
}

// isProtected reports whether a field is hashed or denied, or has one inside it that is.
func (w *RenameWatch) isProtected(path string) bool {
	isAtOrInside := func(protected string) bool { return protected == path || protocol.IsWithin(protected, path) }
	return slices.ContainsFunc(w.rules.Denied, isAtOrInside) || slices.ContainsFunc(w.rules.Hashed, isAtOrInside)
}

func (w *RenameWatch) objectAt(path string) *watchedObject {
	if o := w.objects[path]; o != nil {
		return o
	}
	o := &watchedObject{plain: map[string]bool{}, lookalikes: map[string]string{}, fewest: math.MaxInt}
	for _, protected := range slices.Concat(w.rules.Denied, w.rules.Hashed) {
		if !protocol.IsWithin(protected, path) {
			continue
		}
		rest := strings.TrimPrefix(protected[len(path):], ".")
		first, _, _ := strings.Cut(rest, ".")
		for _, name := range []string{first, rest} { // a field's own name may have dots
			field := protocol.InnerPath(path, name)
			if name == rest {
				o.protectable = append(o.protectable, field)
			}
			if w.seen[fieldDigest(field)] && !slices.Contains(o.expected, field) {
				o.expected = append(o.expected, field)
			}
		}
	}
	w.objects[path] = o
	return o
}

// Observe takes the paths of the fields of the object at a path.
func (w *RenameWatch) Observe(path string, fields []string) {
	if !w.isProtected(path) {
		return
	}
	o := w.objectAt(path)
	var protected, unknown []string
	for _, field := range fields {
		switch {
		case o.plain[field], slices.Contains(protected, field):
		case w.isProtected(field):
			protected = append(protected, field)
		case w.seen[fieldDigest(field)] || w.isListed(field):
			o.plain[field] = true
		case w.rules.FateOf(field) != protocol.FateLeftOut:
			unknown = append(unknown, field)
		}
	}
	unknown = o.setLookalikesAside(path, unknown, protected)
	isComplete := len(protected) >= len(o.expected)
	if len(protected) > len(o.expected) {
		w.expect(o, protected)
	}
	o.note(isComplete, len(fields))
	switch {
	case w.isFirstLoad && o.history == mixed:
		w.trust(o, slices.Concat(o.doubted, unknown))
	case isComplete:
		w.trust(o, unknown)
	case len(unknown) > 0:
		o.doubt(unknown, protected)
	}
}

func (w *RenameWatch) isListed(field string) bool {
	return slices.ContainsFunc(w.listed, func(path string) bool { return path == field || protocol.IsWithin(path, field) })
}

// note adds an object to the history. A rename leaves it with as many fields as before, and is not undone.
func (o *watchedObject) note(isComplete bool, fields int) {
	switch {
	case o.history == mixed:
	case isComplete && o.history == turnedIncomplete, !isComplete && fields < o.fewest:
		o.history = mixed
	case !isComplete:
		o.history = turnedIncomplete
	case o.history == allComplete:
		o.fewest = min(o.fewest, fields)
	}
}

// expect makes these the protected fields of a complete object.
func (w *RenameWatch) expect(o *watchedObject, protected []string) {
	for _, field := range o.expected {
		delete(w.seen, fieldDigest(field))
	}
	for _, field := range protected {
		w.seen[fieldDigest(field)] = true
	}
	o.expected, o.fewest = protected, math.MaxInt
	w.changed = true
}

func (w *RenameWatch) trust(o *watchedObject, fields []string) {
	for _, field := range fields {
		o.doubted = slices.DeleteFunc(o.doubted, func(doubted string) bool { return doubted == field })
		delete(o.lookalikes, field)
		if len(w.seen) < maxSeenFields {
			o.plain[field] = true
			w.seen[fieldDigest(field)] = true
			w.changed = true
		}
	}
}

func (o *watchedObject) doubt(fields, protected []string) {
	lacking := slices.IndexFunc(o.expected, func(field string) bool { return !slices.Contains(protected, field) })
	o.lacking = o.expected[lacking]
	for _, field := range fields {
		if !slices.Contains(o.doubted, field) && len(o.doubted) < maxSeenFields {
			o.doubted = append(o.doubted, field)
		}
	}
}

// Doubt returns the error that must keep the records so far from the destination, or nil. Later records may lift it.
func (w *RenameWatch) Doubt() *protocol.Failure {
	for _, path := range slices.Sorted(maps.Keys(w.objects)) {
		o := w.objects[path]
		lacking, doubted := o.lacking, o.doubted
		if len(o.lookalikes) > 0 {
			first := slices.Min(slices.Collect(maps.Keys(o.lookalikes)))
			lacking, doubted = o.lookalikes[first], []string{first}
		}
		if len(doubted) == 0 {
			continue
		}
		var names []string
		for _, field := range doubted {
			names = append(names, w.column+"."+field)
		}
		return protocol.CodeColumnExposed.Refusef("a record lacks the protected field %q, which may have been renamed to what is new there: %s", w.column+"."+lacking, suggest.List(names)).
			WithHint("hash what is new or leave it out; if it may arrive as it is, name it among the columns to keep with select, as in [id, %s, %s]", w.column, names[0])
	}
	return nil
}
