package sqlread

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

func (r *Read) destinationHas(feature protocol.Feature) bool {
	return slices.Contains(r.Request.Options.DestinationFeatures, feature)
}

// Mends reports whether it does no harm to send a row again.
func (r *Read) Mends() bool { return r.Request.Dedup && !r.destinationHas(protocol.FeatureSendsOnce) }

// ReadAgain is for a saved state that no longer tells which rows are new. It returns
// nil if the caller is to read all rows again, and otherwise the failure that stops the stream.
func (r *Read) ReadAgain(ctx context.Context, why string) error {
	if !r.Mends() {
		return r.cannotGoOn(why)
	}
	sdk.Warnf(ctx, "%s, so all rows are read again", why)
	return nil
}

func (r *Read) cannotGoOn(why string) error {
	f := protocol.CodeAppendWouldRepeat.Refusef("%s, so the rows of %s that were sent cannot be told from new ones", why, r.Table.ID)
	refresh := protocol.StreamFlag("--refresh", r.Table.ID)
	switch {
	case r.destinationHas(protocol.FeatureSendsOnce):
		return f.WithHint("nothing was sent. To send all of its rows again, run `runner state reset %s %s`",
			r.Request.Options.Connection, protocol.StreamFlag("--stream", r.Table.ID))
	case len(r.Request.Key) == 0 || !r.destinationHas(protocol.FeatureHistory):
		return f.WithHint(`its data stays as it is. Give the stream a new name with "as" and add %s, which leaves the old data alone; or add %[1]s %s, which erases it`,
			refresh, protocol.StreamFlag("--discard-history", r.Table.ID))
	}
	return f.WithHint("its data stays as it is. To go on, add %s, which appends the rows that it lacks", protocol.ReloadFlags(r.Table.ID))
}

// CannotRemove is the failure of an upsert whose destination may have rows that only a reload would remove.
func (r *Read) CannotRemove(why string) error {
	return protocol.CodeStaleRows.Refusef("%s, so the destination may have rows that are no longer those of %s", why, r.Table.ID).
		WithHint("its data stays as it is. Add %s to replace it, which also removes the rows that the source has deleted; with --keep-history as well, all rows stay",
			protocol.StreamFlag("--refresh", r.Table.ID))
}

// refilter is [Read.ReadAgain] for a new filter, which some loaded rows may not meet.
func (r *Read) refilter(ctx context.Context, why string) error {
	if r.Mends() && r.Request.Where != "" && !r.Removes() {
		return r.CannotRemove(why)
	}
	return r.ReadAgain(ctx, why)
}

// requery stops a stream that has a new statement. Nothing can say which of the loaded
// rows still belong, and replacing them all would erase those that the source has deleted.
func (r *Read) requery(why string) error {
	if r.Mends() {
		return r.CannotRemove(why)
	}
	return r.cannotGoOn(why)
}

// Removes reports whether the read removes the rows that do not meet its filter from the destination.
func (r *Read) Removes() bool {
	return r.Request.Dedup && r.Request.Where != "" && r.Table.has(r.Request.Key) && r.destinationHas(protocol.FeatureRemove)
}

// excluded returns a read of the keys of the rows that do not meet the filter. Its records remove those keys.
func (r *Read) excluded() *Read {
	req := *r.Request
	req.Where = enclose(req.Where) + " IS NOT TRUE"
	req.Protection.Hashed = nil // a key is never hashed
	e := &Read{
		Options: r.Options, Table: r.Table, Request: &req, Out: r.Out, Cursor: r.Cursor,
		db: r.db, restrictions: r.restrictions, sortedCursor: r.sortedCursor, inState: map[string]bool{}, removing: true,
	}
	for _, name := range req.Key {
		e.columns = append(e.columns, *r.Table.Column(name))
	}
	e.selected, e.encoder = len(e.columns), NewEncoder(e.columns)
	return e
}

func (r *Read) emitRemoval(fields [][]byte) error {
	if !slices.ContainsFunc(fields[:r.selected], func(v []byte) bool { return v != nil }) {
		return nil // no row was loaded without a key
	}
	data, meta := r.encoder.Encode(fields)
	if meta == nil {
		meta = &protocol.RecordMeta{}
	}
	meta.Remove = true
	return r.Out.RawWithMeta(data, meta)
}

// RemoveExcluded removes the rows that meet the condition but not the filter, if the read [Read.Removes].
func (r *Read) RemoveExcluded(ctx context.Context, condition string) error {
	if !r.Removes() {
		return nil
	}
	e := r.excluded()
	if err := e.Pass(ctx, Pass{Conditions: []string{condition}, Row: e.Emit}); err != nil {
		return err
	}
	return r.restoreSharedKeys(ctx, e, condition)
}

// restoreSharedKeys sends again the rows that meet the filter, and have a key which was removed for another row.
func (r *Read) restoreSharedKeys(ctx context.Context, excluded *Read, condition string) error {
	if excluded.emitted == 0 || r.Table.keyedBy(r.Request.Key) {
		return nil
	}
	var columns []string
	for _, c := range excluded.Selected() {
		columns = append(columns, c.SQL)
	}
	key := strings.Join(columns, ", ")
	shared := fmt.Sprintf("(%s) IN (%s)", key, excluded.Select(key, condition))
	if err := r.Pass(ctx, Pass{Conditions: []string{shared, r.Cursor.SQL + " IS NULL"}, Row: r.Emit}); err != nil {
		return err
	}
	return r.Pass(ctx, Pass{Order: r.CursorOrder(), Conditions: []string{shared, r.Cursor.SQL + " IS NOT NULL"}, Row: r.Emit})
}
