package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// replicaPause is the time that a copy which something else keeps gets to catch up.
const replicaPause = time.Second

// VerifyPair compares two systems that Lighter did not load. Both of conn's endpoints are
// sources, and its selection has only patterns and keys. It needs no store.
func VerifyPair(ctx context.Context, runtime *connector.Runtime, conn Connection, options Options) *Verification {
	options.DryRun = true
	j, ctx := (&Engine{Masker: runtime.Masker}).newJob(ctx, conn, options)
	defer j.cancel(nil)
	var streams []StreamVerification
	_, err := j.monitored(ctx, func(ctx context.Context) (err error) {
		streams, err = j.verifyPair(ctx, runtime)
		return err
	})
	return j.verification(streams, err)
}

// openToCompare returns one end of a pair, with its streams. The caller must close its client.
func (j *job) openToCompare(ctx context.Context, runtime *connector.Runtime, endpoint connector.Endpoint) (*comparedEnd, *protocol.Catalog, error) {
	c, err := runtime.Load(ctx, protocol.RoleSource, endpoint)
	if err != nil {
		return nil, nil, err
	}
	client := j.client(c)
	catalog, err := client.Discover(ctx, nil)
	if err == nil && airbyte.MovesLog(c, catalog) {
		err = airbyte.CannotPreview(c)
	}
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return j.newComparedEnd(client, protocol.CatalogOptions{}), catalog, nil
}

func (j *job) verifyPair(ctx context.Context, runtime *connector.Runtime) (verified []StreamVerification, err error) {
	source, sourceCatalog, err := j.openToCompare(ctx, runtime, j.conn.Source)
	if err != nil {
		return nil, err
	}
	defer source.client.Close()
	dest, destCatalog, err := j.openToCompare(ctx, runtime, j.conn.Dest)
	if err != nil {
		return nil, err
	}
	defer dest.client.Close()

	j.conn.Streams.Defaults.Mode = plan.FullAppend
	planned, err := plan.Build(&j.conn.Streams, sourceCatalog, plan.Ends{Source: source.client.Spec, Dest: &protocol.Spec{}})
	if err != nil {
		return nil, err
	}
	var streams []*verify.Stream
	for _, original := range planned {
		stream := &verify.Stream{ID: original.Dest, Key: original.LoadedKey(), Scope: verify.ColumnsOnly}
		for _, column := range protocol.Columns(original.Source.JSONSchema) {
			stream.Columns = append(stream.Columns, verify.Column{Column: column})
		}
		if len(stream.Columns) == 0 {
			stream.Scope = verify.WholeRows
		}
		streams = append(streams, stream)
		source.add(original, original.ForSource(source.client.Spec, ""))
		found, err := j.findCopy(original.ID(), planned, destCatalog)
		if err != nil {
			return nil, err
		}
		if found != nil {
			copied := j.matchColumns(stream, found)
			if hasSpans(found) && !hasSpans(&original.Source) && dest.client.Spec.Has(protocol.FeatureWhere) {
				copied.Where = protocol.ColumnValidTo + " IS NULL"
			}
			dest.add(copied, copied.ForSource(dest.client.Spec, ""))
		}
	}
	err = j.compare(ctx, streams, source, dest, verify.Options{Pause: replicaPause}, func(results []verify.Result) {
		for i, stream := range streams {
			verified = append(verified, newStreamVerification(stream.ID, describeComparison(stream), results[i]))
		}
	})
	return verified, err
}

// hasSpans reports whether a stream is a table that mode history has written.
func hasSpans(stream *protocol.Stream) bool {
	return slices.ContainsFunc(protocol.Columns(stream.JSONSchema), func(c protocol.Column) bool { return c.Name == protocol.ColumnValidTo })
}

// findCopy returns the destination's stream of that name, or nil. The namespace and
// then the letter case may differ, if that leaves no doubt.
func (j *job) findCopy(id protocol.StreamID, originals []*plan.Stream, dest *protocol.Catalog) (*protocol.Stream, error) {
	likenesses := []func(protocol.StreamID) bool{
		func(other protocol.StreamID) bool { return other == id },
		func(other protocol.StreamID) bool { return other.Name == id.Name },
		func(other protocol.StreamID) bool { return strings.EqualFold(other.Name, id.Name) },
	}
	for _, isLike := range likenesses {
		var names []string
		var found *protocol.Stream
		for i, other := range dest.IDs() {
			if isLike(other) {
				names, found = append(names, other.String()), &dest.Streams[i]
			}
		}
		rivals := slices.DeleteFunc(plan.IDs(originals), func(other protocol.StreamID) bool { return !isLike(other) })
		switch {
		case len(names) == 1 && len(rivals) == 1:
			return found, nil
		case len(names) > 1:
			return nil, protocol.Configf("stream %s could be any of the destination's %s", id, suggest.List(names)).
				WithHint(`give the destination a config that offers only one of them, as "schemas" does`)
		}
	}
	if len(originals) == 1 && len(dest.Streams) == 1 { // as with two files
		j.warn("stream %s is compared with %s, the destination's only stream", id, dest.Streams[0].ID())
		return &dest.Streams[0], nil
	}
	j.warn("stream %s: the destination has no stream that is plainly its copy, so all its rows are missing", id)
	return nil, nil
}

// matchColumns returns the copy with the names of the original.
func (j *job) matchColumns(stream *verify.Stream, found *protocol.Stream) *plan.Stream {
	copied := &plan.Stream{Source: *found, Dest: stream.ID, Mode: plan.FullAppend}
	offered := protocol.Columns(found.JSONSchema)
	for i := range stream.Columns {
		column := &stream.Columns[i]
		place := slices.IndexFunc(offered, func(c protocol.Column) bool { return c.Name == column.Name })
		if place < 0 {
			place = slices.IndexFunc(offered, func(c protocol.Column) bool {
				return strings.EqualFold(c.Name, column.Name) && !slices.Contains(columnNames(stream), c.Name)
			})
		}
		if place < 0 && strings.HasPrefix(column.Name, "_lighter_") { // a SQL destination keeps such names for itself
			place = slices.IndexFunc(offered, func(c protocol.Column) bool { return strings.HasPrefix(c.Name, column.Name[1:]+"_") })
		}
		if place < 0 {
			j.warn("stream %s: the destination has no column %q, so it counts as NULL there", stream.ID, column.Name)
			continue
		}
		other := offered[place]
		copied.Columns = append(copied.Columns, plan.Column{Name: other.Name, As: column.Name})
		kinds := []protocol.Kind{column.Type.Kind, other.Type.Kind}
		if slices.Contains(kinds, protocol.KindString) && slices.ContainsFunc(kinds, protocol.Kind.IsJSON) {
			column.Type, column.MayBeText = protocol.Type{Kind: protocol.KindJSON}, true
		}
	}
	return copied
}
