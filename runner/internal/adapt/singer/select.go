package singer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A stream is a selected entry during a read.
type stream struct {
	*entry
	protocol.ConfiguredStream
	// prefix starts each of its records.
	prefix []byte
	// marksDeletes says that its records may be deletes.
	marksDeletes bool
	// seen says that the tap has spoken of it.
	seen bool
	// lastSchema is the schema of its latest SCHEMA message.
	lastSchema string
	// hasRows says that the tap has sent a record of it.
	hasRows bool
	// resumed says that it goes on from an earlier run.
	resumed bool
	// bookmark is its part of the tap's latest state, and saved the latest that may be kept.
	bookmark object
	saved    streamState
	phase    logPhase
	versions
}

func (s *stream) incremental() bool { return s.SyncMode == protocol.Incremental }

// whole reports whether the destination will take this read for all of the stream's rows.
func (s *stream) whole() bool { return s.Replaces() || s.Lighter != nil && s.Lighter.KeepHistory }

// choose returns the streams that are to be read, in the order given.
func (c *catalog) choose(configured *protocol.ConfiguredCatalog) ([]*stream, error) {
	var streams []*stream
	for _, choice := range configured.Streams {
		e := c.byID[choice.Stream.ID()]
		if e == nil {
			return nil, protocol.Configf("the tap has no stream %s", choice.Stream.ID()).WithHint("see what it offers with `runner discover`")
		}
		s := &stream{entry: e, ConfiguredStream: choice, prefix: protocol.RecordPrefix(e.id), marksDeletes: e.method() == logBased}
		valid := e.meta.texts("valid-replication-keys")
		switch cursor := s.CursorField; {
		case !s.incremental() || len(cursor) == 0 || cursor[0] == e.cursor():
		case len(cursor) > 1:
			return nil, protocol.Configf("stream %s: a tap cannot follow a nested cursor", e.id).WithHint("name a top-level column")
		case len(valid) > 0 && !slices.Contains(valid, cursor[0]):
			return nil, protocol.Configf("stream %s: the tap cannot follow the cursor %q", e.id, cursor[0]).WithHint("it can follow: %s", strings.Join(valid, ", "))
		}
		streams = append(streams, s)
	}
	return streams, nil
}

// selection returns the tap's own catalog with the streams, and their parents, selected.
func (c *catalog) selection(streams []*stream) object {
	chosen := map[*entry]*stream{}
	for _, s := range streams {
		chosen[s.entry] = s
		for _, parent := range c.ancestors(s.entry) {
			chosen[parent] = cmp.Or(chosen[parent], &stream{entry: parent})
		}
	}
	entries := make([]object, len(c.entries))
	for i, e := range c.entries {
		entries[i] = e.selected(chosen[e])
	}
	return c.document.with("streams", entries)
}

// selected says in every way that taps read whether the entry and each of its
// fields is selected. s is nil if it is not.
func (e *entry) selected(s *stream) object {
	o, meta, schema := e.object, e.meta.with("selected", s != nil), e.child("schema").with("selected", s != nil)
	var wanted object
	if s != nil {
		wanted = parseObject(s.Stream.JSONSchema).child("properties")
		method := s.replication()
		o, meta = o.with("replication_method", method), meta.with("replication-method", method)
		if method == incremental && len(s.CursorField) > 0 {
			o, meta = o.with("replication_key", s.CursorField[0]), meta.with("replication-key", s.CursorField[0])
		}
		if key, flat := flatKey(s.PrimaryKey); flat && len(key) > 0 && e.meta.is("is-view", "true") {
			meta = meta.with("view-key-properties", key)
		}
	}
	fields, properties := maps.Clone(e.fields), schema.child("properties")
	for i, m := range properties {
		field := fields[m.key]
		selected := s != nil && field.text("inclusion") != "unsupported" &&
			(wanted == nil || wanted.has(m.key) || field.text("inclusion") == "automatic" || m.key == fieldDeletedAt || slices.Contains(s.CursorField, m.key))
		fields[m.key] = field.with("selected", selected)
		if property := parseObject(m.value); len(e.fields) == 0 && property != nil { // a tap from before metadata
			properties[i].value = property.with("selected", selected).raw()
		}
	}
	if properties != nil {
		schema = schema.with("properties", properties)
	}
	item := func(meta object, breadcrumb ...string) object {
		return object{}.with("breadcrumb", append([]string{}, breadcrumb...)).with("metadata", meta)
	}
	list := []object{item(meta)}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		list = append(list, item(fields[name], "properties", name))
	}
	return o.with("schema", schema).with("metadata", append(list, e.nested...))
}

// flatKey returns a key's fields, and whether all are at the top level, as Singer needs.
func flatKey(key [][]string) (fields []string, flat bool) {
	fields = []string{}
	for _, path := range key {
		if len(path) != 1 {
			return nil, false
		}
		fields = append(fields, path[0])
	}
	return fields, true
}
