package sqlload

import (
	"cmp"
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// inNamespace returns the table that a stream has if its namespace is honoured.
func (d *Destination) inNamespace(id protocol.StreamID) Name {
	n := Name{Table: d.db.tr.name(id.Name, true)}
	if d.db.tr.Schema != "" {
		n.Schema = d.db.tr.name(cmp.Or(d.schema, id.Namespace, d.db.tr.Schema), true)
	}
	return n
}

// A location is the table of a stream, with its id if the stream owns it.
type location struct {
	Name
	tableID string
}

// locate returns where each stream is, if the user has chosen no namespace for it.
// Under [Traits.PrefersHome] that is the home schema, unless the stream already
// owns a table in its namespace.
func (d *Destination) locate(ctx context.Context, l *ledger, connection string, ids []protocol.StreamID) ([]location, error) {
	candidates := make([][]Name, len(ids))
	var recorded []Name
	for i, id := range ids {
		owner := keeper.Owner{Connection: connection, Stream: id}
		candidates[i] = d.candidates(id)
		for _, name := range candidates[i] {
			if l.records(name, owner) {
				recorded = append(recorded, name)
			}
		}
	}
	entries, err := l.entriesAt(ctx, recorded)
	if err != nil {
		return nil, err
	}
	locations := make([]location, len(ids))
	for i, id := range ids {
		for _, name := range candidates[i] {
			locations[i].Name = name
			if e := entries[name]; e != nil && e.owner() == (keeper.Owner{Connection: connection, Stream: id}) {
				locations[i].tableID = e.tableID
				break
			}
		}
	}
	return locations, nil
}

// candidates returns the tables that may be the stream's. A new one gets the last name.
func (d *Destination) candidates(id protocol.StreamID) []Name {
	named, atHome := d.inNamespace(id), d.inNamespace(protocol.StreamID{Name: id.Name})
	if d.db.tr.PrefersHome && named != atHome {
		return []Name{named, atHome}
	}
	return []Name{named}
}

// A placement is the table that a load writes a stream to.
type placement struct {
	Name
	// former is the table that the stream owns in another place, if there is one.
	former Name
	// rival is another stream of the load that has the same table, or nil.
	rival *sdk.Target
}

// placeAll returns the placement of each of the load's streams.
func (d *Destination) placeAll(ctx context.Context, l *ledger, load *sdk.Load) ([]placement, error) {
	placements := make([]placement, len(load.Streams))
	ids := make([]protocol.StreamID, len(load.Streams))
	for i, t := range load.Streams {
		ids[i] = t.ID
		placements[i].Name = d.inNamespace(t.ID)
	}
	if slices.ContainsFunc(ids, func(id protocol.StreamID) bool { return len(d.candidates(id)) > 1 }) {
		locations, err := d.locate(ctx, l, load.Connection, ids)
		if err != nil {
			return nil, err
		}
		for i, at := range locations {
			if !load.Streams[i].ChosenNamespace {
				placements[i].Name = at.Name
			} else if at.tableID != "" && at.Name != placements[i].Name {
				placements[i].former = at.Name
			}
		}
	}
	first := map[Name]int{}
	for i, p := range placements {
		folded := Name{schema.Fold(p.Schema, d.db.tr.FoldTables), schema.Fold(p.Table, d.db.tr.FoldTables)}
		if other, taken := first[folded]; taken {
			placements[i].rival, placements[other].rival = load.Streams[other], load.Streams[i]
		} else {
			first[folded] = i
		}
	}
	return placements, nil
}

// checkPlacement refuses a table that two streams would share, unless this one
// has it already, and a move that would leave the stream's earlier rows behind.
func (s *stream) checkPlacement(p placement) error {
	switch {
	case p.rival != nil && !s.owned:
		return protocol.CodeNameClash.Refusef("streams %q and %q would both be written to table %q", s.ID, p.rival.ID, p.Name).
			WithHint(`give one of them another name with "as", such as "{namespace}_{stream}", or leave one out`)
	case p.former != Name{} && !s.Replace && (!s.KeepHistory || s.Backfill):
		return protocol.CodeSettingsChanged.Refusef("stream %q was written to table %q, so %q would lack its earlier rows", s.ID, p.former, p.Name).
			WithHint(`remove the stream's "namespace", or load the new table with %s, which leaves the old one as it is`, protocol.ReloadFlags(s.ID))
	}
	return nil
}

// warnIfApart says so when a new table goes to the home schema, although the
// connection has earlier tables of that namespace in a schema of its name.
func (s *stream) warnIfApart(ctx context.Context) {
	w := s.w
	namespace := w.tr.name(s.ID.Namespace, true)
	if s.found == nil && s.table.Schema != namespace && w.tr.PrefersHome && w.ledger.schemas[ownedSchema{w.load.Connection, namespace}] {
		s.notify(ctx, protocol.NoticeWarning, `the new table is %q, while the connection's earlier tables stay in %q; set the stream's "namespace" to have it there`,
			s.table.Name, namespace)
	}
}
