package plan

import (
	"crypto/hkdf"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// ForSource returns the stream as the source is to read it. Generations and
// holds are left to the caller. hashKey may be empty; the source never gets it.
func (s *Stream) ForSource(source *protocol.Spec, hashKey string) protocol.ConfiguredStream {
	c := protocol.ConfiguredStream{Stream: s.Source, CursorField: s.Cursor, PrimaryKey: s.Key}
	c.Stream.ColumnIDs = nil
	c.SyncMode, c.DestinationMode = s.Mode.Protocol()
	if len(s.Withheld) > 0 || source.Lighter != nil && s.hasLearntColumns() {
		c.Stream.JSONSchema = s.sourceSchema()
	}
	if source.Lighter != nil {
		c.Lighter = &protocol.StreamOptions{Where: s.Where, SQL: s.SQL, Protection: s.protection(hashKey)}
		c.Lighter.Dropped = s.droppedKinds(func(c Column) string { return c.Segments()[0] })
	}
	return c
}

// DroppedAtDestination returns [protocol.StreamOptions.Dropped] for the destination.
func (s *Stream) DroppedAtDestination() map[string]protocol.Kind {
	return s.droppedKinds(func(c Column) string { return c.As })
}

func (s *Stream) droppedKinds(nameOf func(Column) string) map[string]protocol.Kind {
	if s.Dropped == nil {
		return nil
	}
	kinds := map[string]protocol.Kind{}
	for _, c := range s.Dropped {
		kinds[nameOf(c.Column)] = c.Kind
	}
	return kinds
}

func (s *Stream) protection(hashKey string) protocol.Protection {
	p := protocol.Protection{Names: s.Protected, Hashed: s.hashedColumns(), Inner: s.Inner, Listed: s.Listed && s.Restricted, Elsewhere: s.OthersRestricted}
	// An incremental stream with no hashed column gets the key too: its state may be from when it had one.
	if hashKey != "" && (s.Mode.Incremental() || s.Hashes()) {
		// Not an HMAC under hashKey, which a hashed column could be made to show. The length is a valid one.
		p.Key, _ = hkdf.Key(sha256.New, []byte(hashKey), nil, "lighter row digests "+s.ID().String(), sha256.Size)
	}
	return p
}

// ForDestination returns the stream as the destination is to write it.
func (s *Stream) ForDestination() protocol.ConfiguredStream {
	c := protocol.ConfiguredStream{Stream: s.Source, CursorField: s.rename(s.Cursor)}
	c.Stream.Name, c.Stream.Namespace = s.Dest.Name, s.Dest.Namespace
	c.Stream.Clock, c.Stream.ColumnIDs = protocol.Clock{}, nil
	c.SyncMode, c.DestinationMode = s.Mode.Protocol()
	for _, path := range s.Key {
		c.PrimaryKey = append(c.PrimaryKey, s.rename(path))
	}
	if s.Reshaped() || s.hasLearntColumns() || len(protocol.ColumnNotes(s.Source.JSONSchema)) > 0 {
		c.Stream.JSONSchema = s.destSchema()
	}
	if s.Reshaped() {
		c.Stream.DefaultCursorField, c.Stream.SourceDefinedKey = c.CursorField, c.PrimaryKey
	}
	return c
}

// rename returns the destination's path of a field.
func (s *Stream) rename(path []string) []string {
	for length := len(path); length > 0; length-- {
		if c := s.columnOf(path[:length]); c != nil {
			return append([]string{c.As}, path[length:]...)
		}
	}
	return path
}

// columnOf returns the column that a field is loaded into, or nil.
func (s *Stream) columnOf(path []string) *Column {
	wanted := columnAt(path)
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == wanted.Name && c.Path == wanted.Path }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// FromCatalog returns the rules that a configured catalog stands for. A schema
// that lists properties is taken as the columns to keep.
func FromCatalog(catalog *protocol.ConfiguredCatalog, origin string) ([]Rule, error) {
	if len(catalog.Streams) == 0 {
		return nil, protocol.Configf("%s lists no streams", origin).WithHint(`a configured catalog is {"streams": [{"stream": ..., "sync_mode": ..., "destination_sync_mode": ...}]}`)
	}
	var rules []Rule
	var problems protocol.Problems
	for _, c := range catalog.Streams {
		if c.Stream.Name == "" {
			return nil, protocol.Configf(`%s is not a configured catalog: each entry needs "stream", "sync_mode" and "destination_sync_mode"`, origin).
				WithHint("to sync streams as discovered, use --stream")
		}
		r := Rule{Pattern: c.Stream.ID().Pattern(), Origin: origin, SchemaOnly: true}
		modes := []Mode{Overwrite, FullAppend, Append, Upsert}
		i := slices.IndexFunc(modes, func(m Mode) bool {
			read, write := m.Protocol()
			return read == c.SyncMode && write == c.DestinationMode
		})
		if i < 0 {
			problems.Add(origin, protocol.Configf("stream %s: sync_mode %q does not go with destination_sync_mode %q", c.Stream.ID(), c.SyncMode, c.DestinationMode).
				WithHint("use full_refresh with overwrite or append, or incremental with append or append_dedup"))
			continue
		}
		if r.Mode = modes[i]; r.Mode.Incremental() && !c.Stream.SourceDefinedCursor {
			r.Cursor = strings.Join(c.CursorField, ".")
		}
		for _, path := range c.PrimaryKey {
			r.Key = append(r.Key, strings.Join(path, "."))
		}
		for _, column := range protocol.Columns(c.Stream.JSONSchema) {
			r.Select = append(r.Select, column.Name)
		}
		if c.Lighter != nil {
			if r.Where, r.SQL = c.Lighter.Where, c.Lighter.SQL; r.SQL != "" {
				r.Pattern = c.Stream.Name
			}
		}
		rules = append(rules, r)
	}
	return rules, problems.Err()
}

// NeedsFilterKey reports whether the stream's state may hold digests that need a [protocol.Protection.FilterKey].
func (s *Stream) NeedsFilterKey(source *protocol.Spec) bool {
	return s.Restricted || source.Has(protocol.FeatureKeyedState)
}
