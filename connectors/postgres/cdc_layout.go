package postgres

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// A layout says how the log lays out a table's rows, which may be as they were before an ALTER.
type layout struct {
	// attributes and logged are the columns as the log describes them.
	attributes []attribute
	logged     []sqlread.Column
	// places has the place of each attribute, or -1.
	places []int
	// columns has one for each place. Dropped ones have places after those of the table's.
	columns []sqlread.Column
	// encoder is for values as they are logged, and lookupEncoder for those that the server has given their present types.
	encoder, lookupEncoder *sqlread.Encoder
	// borrowed has the places whose values may be those of another column than the table has there now.
	borrowed []int
	// ofOtherType has those of them whose values need not fit that column.
	ofOtherType []int
	// unknownFields are those for which the rows may have had a value, though the log cannot say which.
	unknownFields []string

	// formerFields has, by place, the field in which a history has the earlier values of a renamed column.
	formerFields map[int]string
	// discontinued has the places at which a history's earlier versions may have another column's values, or lack these.
	discontinued []int
	// latecomers are the new columns that this layout or an earlier one had before they got their present names.
	latecomers []string

	// keyed says that the log gives the key of an old row.
	keyed bool
	// old and new are reused for each change.
	old, new [][]byte
}

// newLayout returns the layout that follows t.layout, which may be nil.
func (t *captured) newLayout(attributes []attribute, logged []sqlread.Column) *layout {
	l := &layout{attributes: attributes, logged: logged, columns: slices.Clone(t.Columns), formerFields: map[int]string{}}
	if t.layout != nil {
		l.latecomers = t.layout.latecomers
	}
	var names []string
	for _, c := range logged {
		names = append(names, c.Name)
	}
	identities := t.identify(names)
	fields := t.FieldsOf(identities)
	lookedUp := slices.Clone(t.Columns)
	for i, name := range fields {
		c, place := logged[i], t.PlaceOf(name)
		c.Name = name
		switch {
		case place >= 0:
			l.columns[place] = c
		case t.IsDropped(name):
			place, l.columns = len(l.columns), append(l.columns, c)
			lookedUp = append(lookedUp, c)
		}
		l.places = append(l.places, place)
		isOtherType := attributes[i].typeRef != t.definitions[name].of
		if place >= 0 && (identities[i].Present != name || t.mayBePredecessor(identities[i], isOtherType)) {
			l.borrowed = append(l.borrowed, place)
			if isOtherType && t.KeepsEachChange() {
				l.ofOtherType, lookedUp[place] = append(l.ofOtherType, place), c
			}
		}
		if t.Request.Versions {
			t.traceEarlierValues(l, identities[i], fields, i)
		}
	}
	if t.KeepsEachChange() {
		l.unknownFields = t.unknownFields(identities, fields)
	}
	l.old, l.new = make([][]byte, len(l.columns)), make([][]byte, len(l.columns))
	l.encoder, l.lookupEncoder = t.NewEncoder(l.columns), t.NewEncoder(lookedUp)
	return l
}

// mayBePredecessor reports whether a logged column that is taken for a new one may be the dropped one whose name that has.
// It says no if the new column can have only logged values, since the log then shows which came later.
func (t *captured) mayBePredecessor(c cdc.Logged, isOtherType bool) bool {
	_, wasTaken := t.state.Numbers[c.Name]
	return c.SentAs == "" && wasTaken && (isOtherType || t.wasAddedWithDefault(c.Present))
}

// traceEarlierValues notes where a history's earlier versions have the values of logged column i.
func (t *captured) traceEarlierValues(l *layout, c cdc.Logged, fields []string, i int) {
	field, place := fields[i], l.places[i]
	isContinued := true
	switch {
	case c.SentAs == "" && c.Present != field:
		l.latecomers = append(l.latecomers, c.Present)
	case c.SentAs == "":
		isContinued = !slices.Contains(l.latecomers, c.Present)
	case c.SentAs == field:
	case t.IsDropped(c.SentAs) && !slices.Contains(fields, c.SentAs):
		l.formerFields[place] = c.SentAs
		_, wasTaken := t.state.Numbers[field]
		isContinued = !wasTaken
	default:
		isContinued = false
	}
	if !isContinued {
		l.discontinued = append(l.discontinued, place)
	}
}

// renewLayout works out the layout again for a new state. The server does not describe the table again for that.
func (t *captured) renewLayout() {
	was := t.layout
	if was == nil {
		return
	}
	t.layout = nil
	t.layout = t.newLayout(was.attributes, was.logged)
	t.layout.keyed = was.keyed
}

// carryOn returns the fields that keep their values where the log has left out those of some places, and the ones that cannot.
func (l *layout) carryOn(places ...int) (unchanged, unknown []string) {
	for _, place := range places {
		if slices.Contains(l.discontinued, place) {
			unknown = append(unknown, l.columns[place].Name)
		} else {
			unchanged = append(unchanged, l.columns[place].Name)
		}
		if former, isRenamed := l.formerFields[place]; isRenamed {
			unchanged = append(unchanged, former)
		}
	}
	return unchanged, unknown
}

// spread puts the tuple's values in their places in row.
func (l *layout) spread(row [][]byte, from *tuple) error {
	if len(from.values) != len(l.places) {
		return errDamaged
	}
	clear(row)
	for i, place := range l.places {
		if place >= 0 {
			row[place] = from.values[i]
		}
	}
	return nil
}
