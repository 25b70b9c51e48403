package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

func (b *builder) chooseMode() {
	b.Cursor, b.Key = b.Source.DefaultCursorField, b.Source.SourceDefinedKey
	var cursorRule *rule
	for _, r := range b.rules {
		b.Mode = cmp.Or(r.Mode, b.Mode)
		if path := b.path(r, r.Cursor); path != nil {
			b.Cursor, cursorRule = path, r
		}
		var key [][]string
		for _, name := range r.Key {
			key = append(key, b.path(r, name))
		}
		if len(key) > 0 && !slices.ContainsFunc(key, func(path []string) bool { return path == nil }) {
			b.Key, b.Guided = key, true
		}
	}
	if cursorRule != nil {
		b.Guided = true
		b.checkCursor(cursorRule)
	}
	if b.Mode == History && !b.hasCursor() && b.reads(protocol.FullRefresh) {
		b.Mode = FullHistory
	}
	if b.Chosen = b.Mode == "" || b.Mode == Auto; b.Chosen {
		b.chooseAutomatically()
	} else if f := b.obstacle(b.Mode); f != nil {
		b.fail(nil, f)
	}
	if !b.Mode.Incremental() {
		b.Cursor = nil
	}
}

// path returns the field that the user named, or nil. Dots lead into an object,
// unless a column has that very name.
func (b *builder) path(r *rule, name string) []string {
	path := strings.Split(name, ".")
	switch {
	case name == "":
		return nil
	case len(b.discovered) == 0: // the schema declares nothing to check against
		return path
	case slices.Contains(b.names, name) || !slices.Contains(b.names, path[0]):
		path = []string{name}
	}
	if !b.has(r, path[0]) {
		return nil
	}
	return path
}

// checkCursor refuses a cursor that was named for a stream which cannot use it.
func (b *builder) checkCursor(r *rule) {
	fixed := b.Source.SourceDefinedCursor && !slices.Equal(b.Cursor, b.Source.DefaultCursorField)
	switch {
	case fixed:
		b.Cursor = b.Source.DefaultCursorField
		b.fail(r, protocol.CodeModeNotPossible.Refusef("the source chooses its cursor itself, so %q cannot be used", r.Cursor).
			WithHint("leave the cursor out for this stream"))
	case r.exact() && !b.reads(protocol.Incremental):
		b.fail(r, protocol.CodeModeNotPossible.Refusef("it has a cursor, but the source can only read it in full").WithHint("leave the cursor out for this stream"))
	}
}

func (b *builder) chooseAutomatically() {
	incremental := []Mode{Upsert, Append}
	if b.ends.Dest.Has(protocol.FeatureUnsureUpsert) && b.known.Mode != Upsert {
		incremental = []Mode{Append}
	}
	for _, b.Mode = range incremental {
		if b.obstacle(b.Mode) == nil {
			return
		}
	}
	b.Mode = Overwrite
	switch {
	case b.ends.Dest.Has(protocol.FeatureSendsOnce):
		b.fail(nil, protocol.CodeModeNotPossible.Refusef("it has no cursor, so every run would send all of its rows again").
			WithHint("name a cursor with --cursor (cursor: in a file), or ask for that with mode full-append"))
	case b.obstacle(Overwrite) != nil:
		b.fail(nil, protocol.CodeModeNotPossible.Refusef("it cannot be read incrementally as it is set up, nor overwritten").
			WithHint("name a cursor with --cursor (cursor: in a file), or choose a mode: %s", b.possibleModes()))
	case !b.ends.Dest.Has(protocol.FeatureOwnership):
		b.fail(nil, protocol.CodeModeNotPossible.Refusef("it has no cursor, and this destination cannot tell whose data an overwrite would replace").
			WithHint("say --mode overwrite (mode: in a file) if that is what you want, or name a cursor with --cursor"))
	}
}

// hasCursor reports whether the stream can be read incrementally as it is set up.
func (b *builder) hasCursor() bool {
	return b.reads(protocol.Incremental) && (len(b.Cursor) > 0 || b.Source.SourceDefinedCursor)
}

func (b *builder) reads(mode protocol.SyncMode) bool {
	if len(b.Source.SupportedSyncModes) == 0 { // the protocol's default
		return mode == protocol.FullRefresh
	}
	return slices.Contains(b.Source.SupportedSyncModes, mode)
}

// Writes reports whether the destination declares the mode. One that declares
// none is of the protocol's first version, which had these two.
func Writes(dest *protocol.Spec, mode protocol.DestinationMode) bool {
	if len(dest.DestinationModes) == 0 {
		return mode == protocol.Append || mode == protocol.Overwrite
	}
	return slices.Contains(dest.DestinationModes, mode)
}

// obstacle says why the stream cannot be synced in a mode, or returns nil.
func (b *builder) obstacle(mode Mode) *protocol.Failure {
	read, write := mode.Protocol()
	switch {
	case mode.KeepsVersions() && !b.ends.Dest.Has(protocol.FeatureVersions):
		return protocol.CodeModeNotPossible.Refusef("mode history needs one of Lighter's SQL destinations, and this one does not declare that it keeps versions").
			WithHint("the connectors offer these modes: %s", b.possibleModes())
	case !b.reads(read):
		return protocol.CodeModeNotPossible.Refusef("mode %s needs %s reads, which the source does not declare for it", mode, read).
			WithHint("the connectors offer these modes: %s", b.possibleModes())
	case !Writes(b.ends.Dest, write):
		return protocol.CodeModeNotPossible.Refusef("mode %s needs %s writes, which the destination does not declare", mode, write).
			WithHint("the connectors offer these modes: %s", b.possibleModes())
	case mode.Incremental() && len(b.Cursor) == 0 && !b.Source.SourceDefinedCursor:
		return protocol.CodeModeNotPossible.Refusef("mode %s needs a cursor", mode).
			WithHint("name a column that rises with each change, with --cursor (cursor: in a file)")
	case mode == Upsert && len(b.Key) == 0:
		return protocol.CodeModeNotPossible.Refusef("mode upsert needs a key").WithHint("name one with --key (key: in a file), or use mode append")
	case mode.KeepsVersions() && len(b.Key) == 0:
		return protocol.CodeModeNotPossible.Refusef("mode history needs a key, to tell which row a version belongs to").WithHint("name one with --key (key: in a file)")
	}
	return nil
}

// Modes returns those that both the stream and the destination declare.
func Modes(stream *protocol.Stream, dest *protocol.Spec) []Mode {
	b := builder{Stream: &Stream{Source: *stream}}
	modes := slices.DeleteFunc([]Mode{Overwrite, FullAppend, Append, Upsert}, func(mode Mode) bool {
		read, write := mode.Protocol()
		return !b.reads(read) || !Writes(dest, write)
	})
	if dest.Has(protocol.FeatureVersions) {
		modes = append(modes, History)
	}
	return modes
}

func (b *builder) possibleModes() string {
	var names []string
	for _, mode := range Modes(&b.Source, b.ends.Dest) {
		names = append(names, string(mode))
	}
	return suggest.List(names)
}
