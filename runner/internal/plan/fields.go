package plan

import (
	"cmp"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// gatherFields finds the stream's top-level fields: those of its schema, and those that earlier loads have learnt.
func (b *builder) gatherFields() {
	b.known = b.ends.Known[b.ID()]
	b.Open = !b.ends.Source.Has(protocol.FeatureSession) || protocol.IsOpen(b.Source.JSONSchema)
	b.types = map[string]protocol.Type{}
	for _, c := range protocol.Columns(b.Source.JSONSchema) {
		if c.Type.Learnt {
			c.Type = learntType(widened(learntKind(c.Type), b.known.column(c.Name, "").Learnt))
		}
		b.addField(c.Name, c.Type)
	}
	b.discovered = slices.Clip(b.names)
	if b.Open {
		b.addKnownFields()
	}
}

// addKnownFields adds those that earlier loads had, since the sample that a schema was made from may lack them.
func (b *builder) addKnownFields() {
	for _, c := range b.known.Columns {
		if c.Learnt != "" && c.Path == "" {
			b.addField(c.Name, learntType(c.Learnt))
		}
	}
	for _, c := range b.known.Columns {
		if c.Learnt != "" && c.Path != "" {
			b.addField(c.Segments()[0], learntType(NoValues))
		}
	}
	for _, name := range b.known.Flattened {
		b.addField(name, learntType(NoValues))
	}
}

// keepOrder puts the columns that earlier loads had in the order of that time, and new ones after them.
// Otherwise a field's place would depend on the sample, and differ from one file of a stream to the next.
func (b *builder) keepOrder() {
	places := map[[2]string]int{}
	for i, c := range b.known.Columns {
		places[[2]string{c.Name, c.Path}] = i - len(b.known.Columns) // below the zero of a new one
	}
	slices.SortStableFunc(b.Columns, func(x, y Column) int {
		return cmp.Compare(places[[2]string{x.Name, x.Path}], places[[2]string{y.Name, y.Path}])
	})
}

func (b *builder) addField(name string, t protocol.Type) {
	if _, found := b.types[name]; !found {
		b.names = append(b.names, name)
		b.types[name] = t
	}
}

// addKeyFields gives an upsert's key its columns, where the schema leaves them to be learnt.
func (b *builder) addKeyFields() {
	for _, path := range b.Key {
		if b.Open && b.Mode.ByKey() && len(path) > 0 {
			b.addField(path[0], learntType(NoValues))
		}
	}
}

// keepKeyTexts makes text of a key column whose inferred type could make two different texts equal.
// One that is loaded with that type keeps it, since its rows no longer have their texts.
func (b *builder) keepKeyTexts() {
	if len(b.Key) == 0 {
		return
	}
	notes := protocol.ColumnNotes(b.Source.JSONSchema)
	for _, path := range b.Key {
		if len(path) != 1 || !notes[path[0]].TextKey {
			continue
		}
		name := path[0]
		loaded := b.known.column(name, "")
		keepsType := loaded.Name != "" && (loaded.Learnt == "" || loaded.Learnt == b.types[name].Kind)
		if b.types[name].Learnt && !keepsType {
			b.types[name] = learntType(protocol.KindString)
		}
	}
}
