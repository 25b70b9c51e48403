package plan

import (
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
	for _, c := range b.known.Columns {
		if b.Open && c.Learnt != "" && c.Path == "" {
			b.addField(c.Name, learntType(c.Learnt))
		}
	}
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
		if b.Open && b.Mode == Upsert && len(path) > 0 {
			b.addField(path[0], learntType(NoValues))
		}
	}
}
