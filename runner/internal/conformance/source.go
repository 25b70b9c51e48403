package conformance

import (
	"context"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func (k *kit) testSource(ctx context.Context) {
	streams := k.choose(k.testDiscover(ctx))
	defer k.release(ctx)
	for _, s := range streams {
		if k.err != nil {
			return
		}
		zerolog.Ctx(ctx).Info().Msgf("reading %s", s.ID())
		var full *reading
		if slices.Contains(s.SupportedSyncModes, protocol.FullRefresh) {
			full = k.read(ctx, checkFullRefresh, s, nil)
		}
		if full != nil {
			k.testReadExtensions(ctx, s, full)
		}
		if slices.Contains(s.SupportedSyncModes, protocol.Incremental) {
			k.testIncremental(ctx, s, full)
		}
	}
	explainSkip := func(why string, applies func(*stream) bool, checks ...check) {
		for _, c := range checks {
			if len(streams) > 0 && !slices.ContainsFunc(streams, applies) {
				k.report.note(c, "%s", why)
			}
		}
	}
	explainSkip("no stream has a key", func(s *stream) bool { return len(s.SourceDefinedKey) > 0 }, checkKeys)
	explainSkip("no stream has a full refresh", func(s *stream) bool { return slices.Contains(s.SupportedSyncModes, protocol.FullRefresh) },
		checkTypedRead, checkSplits, checkVersions)
	explainSkip("no stream is incremental", func(s *stream) bool { return slices.Contains(s.SupportedSyncModes, protocol.Incremental) },
		checkIncremental, checkResume, checkProgress)
}

// testReadExtensions holds the other ways to read a stream against its full refresh.
func (k *kit) testReadExtensions(ctx context.Context, s *stream, full *reading) {
	if full.cut {
		for _, c := range []check{checkTypedRead, checkSplits, checkVersions} {
			k.report.note(c, "%s has more records than --limit", s.ID())
		}
		return
	}
	typed := k.has(protocol.FeatureRows) && k.testTypedRead(ctx, s, full)
	if k.has(protocol.FeatureSplits) {
		k.testSplits(ctx, s, full, typed)
	}
}

// testDiscover returns the streams that are fit to be read.
func (k *kit) testDiscover(ctx context.Context) (streams []*stream) {
	const fix = "print one CATALOG message with at least one stream, and exit 0"
	m := k.ask(ctx, checkDiscover, fix, protocol.CommandDiscover, protocol.TypeCatalog)
	if m == nil {
		return nil
	}
	if len(m.Catalog.Streams) == 0 {
		k.report.fail(checkDiscover, fix, "the catalog has no stream")
	}
	if k.movesSlot(m.Catalog) && !k.MoveSlot {
		k.err = protocol.Configf("%s follows a change log, and the kit's reads may move its replication slot past changes that a sync has not loaded yet", k.connector).
			WithHint("nothing was read. Give the config a slot that no sync uses, and add --move-slot")
		return nil
	}
	seen := map[protocol.StreamID]bool{}
	for _, declared := range m.Catalog.Streams {
		switch s, err := newStream(declared); {
		case declared.Name == "" || seen[declared.ID()]:
			k.report.fail(checkDiscover, "give each stream a name of its own", "the stream name %q is empty or used twice", declared.ID())
		case err != nil:
			k.report.fail(checkDiscover, "make json_schema a draft-07 JSON Schema; `runner connector infer` writes one", "the schema of %s is not valid: %v", declared.ID(), err)
		case len(declared.SupportedSyncModes) == 0:
			k.report.fail(checkDiscover, "list full_refresh, incremental or both under supported_sync_modes", "%s declares no mode", declared.ID())
		default:
			for _, path := range append(slices.Clip(s.SourceDefinedKey), s.DefaultCursorField) {
				if len(path) > 0 && len(s.columns) > 0 && s.columns[path[0]] == "" {
					k.report.fail(checkDiscover, "add the field to the schema's properties", "the key or cursor %s of %s is not in its schema", path[0], s.ID())
				}
			}
			streams = append(streams, s)
		}
		seen[declared.ID()] = true
	}
	return streams
}

// movesSlot reports whether a read would use the replication slot of the config. Only a
// source on the SDK can be told to use another. Which streams are read makes no difference.
func (k *kit) movesSlot(catalog *protocol.Catalog) bool {
	return airbyte.MovesLog(k.connector, catalog) || k.connector.Endpoint.Ref.Singer && airbyte.HasChangeLog(catalog)
}

// choose keeps the streams that the options name, and gives each its cursor.
func (k *kit) choose(streams []*stream) []*stream {
	var ids []protocol.StreamID
	for _, s := range streams {
		ids = append(ids, s.ID())
	}
	parse := func(text string) *plan.Pattern {
		p := plan.ParsePattern(text)
		if k.err == nil && len(ids) > 0 && !slices.ContainsFunc(ids, p.Match) {
			k.err = plan.NoMatch(text, ids)
		}
		return p
	}
	for _, cursor := range k.Cursors {
		text, column, found := strings.Cut(cursor, "=")
		if !found {
			text, column = "*", cursor
		}
		p, used := parse(text), false
		for _, s := range streams {
			if p.Match(s.ID()) && !s.SourceDefinedCursor && s.columns[column] != "" {
				s.cursor, used = []string{column}, true
			}
		}
		if !used && k.err == nil && len(ids) > 0 {
			k.err = protocol.Configf("--cursor %s names no column of a stream whose cursor can be chosen", cursor).
				WithHint("see the streams with `runner discover --columns`")
		}
	}
	var patterns []*plan.Pattern
	for _, text := range k.Streams {
		patterns = append(patterns, parse(text))
	}
	return slices.DeleteFunc(streams, func(s *stream) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(p *plan.Pattern) bool { return p.Match(s.ID()) })
	})
}

// release frees what the reads made the source keep, such as a replication slot.
func (k *kit) release(ctx context.Context) {
	if !k.connector.Spec.Has(protocol.FeatureRelease) {
		return
	}
	client := k.connector.Client(connector.Options{Patience: k.Timeout})
	defer client.Close()
	if _, err := client.Do(context.WithoutCancel(ctx), protocol.Request{Command: protocol.CommandRelease, Connection: connection}); err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("the source may still keep something for the connection %s: %v", connection, err)
	}
}
