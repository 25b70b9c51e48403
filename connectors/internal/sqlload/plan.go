package sqlload

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A stream is the way from one [sdk.Target] into its table.
type stream struct {
	*sdk.Target
	w *writer

	// found is the table as the load found it, or nil; table is as the load has made it.
	found, table *Table
	entry        entry
	owned        bool
	// columns are those of the fields, in their order, and then the meta column.
	columns []Column
	// spans are validFrom and validTo in mode history, and otherwise nil.
	spans  []Column
	key    []string
	method method

	encoder *encoder
	pending batch
	// witnesses follows the records since the last commit. It is nil unless the dialect is a [Witnesser].
	witnesses *witnessTaker

	route
	// hadRows is [evidence.HasRows] of the last commit. It is false until then in a load that starts from the beginning.
	hadRows bool
	// awaitsText says that the load may settle some of [entry.Quoted].
	awaitsText bool
}

// describedAtOnce bounds the descriptions that are in memory and not yet shared with a stream.
const describedAtOnce = 200

// Begin implements [sdk.Destination]. All refusals come before the first write.
func (d *Destination) Begin(ctx context.Context, load *sdk.Load) (sdk.Writer, error) {
	w, err := d.admit(ctx, load)
	if err != nil {
		return nil, err
	}
	if err := w.checkNotDropped(ctx); err != nil {
		return nil, err
	}
	w.applyIfPossible()
	w.ledger.expireStages(ctx)
	if err := w.setUp(ctx); err != nil {
		_ = w.rollback(ctx) // the first error is the one to report
		return nil, err
	}
	return w, nil
}

// admit plans the load, unless one of its streams is to be refused. It writes nothing.
func (d *Destination) admit(ctx context.Context, load *sdk.Load) (*writer, error) {
	return d.planAll(ctx, load, func(s *stream, obstacle error) error {
		if obstacle != nil {
			return s.fail(obstacle)
		}
		if err := s.checkOwner(); err != nil {
			return s.fail(err)
		}
		if err := s.checkSpans(ctx); err != nil || s.Versions {
			return s.fail(err)
		}
		return s.fail(s.checkHistory(ctx))
	})
}

// planAll plans each stream as if it may adopt its table, and shows it to visit
// together with what else stands in its way. It writes nothing.
func (d *Destination) planAll(ctx context.Context, load *sdk.Load, visit func(s *stream, obstacle error) error) (*writer, error) {
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	placements, err := d.placeAll(ctx, l, load)
	if err != nil {
		return nil, err
	}
	w := &writer{session: d.db, options: d.options, load: load, ledger: l, id: newID(), converter: newConverter(d.db.tr), deliver: deliver}
	// Where a change of structure commits, rows can be left uncommitted only if no stream needs one.
	mayLeaveOpen := w.tr.TransactionalDDL || !slices.ContainsFunc(load.Streams, func(t *sdk.Target) bool { return t.Dedup || t.Staged })
	for some := range slices.Chunk(placements, describedAtOnce) {
		names := make([]Name, len(some))
		for i, p := range some {
			names[i] = p.Name
		}
		tables, err := l.describe(ctx, names)
		if err != nil {
			return nil, err
		}
		for _, p := range some {
			s := &stream{Target: load.Streams[len(w.streams)], w: w, found: tables[p.Name]}
			// A change to a table that has readers must commit at once, which it cannot beside uncommitted rows.
			mayChange := s.Evolves && (s.found != nil || !w.tr.TransactionalDDL)
			s.plan(p.Name, mayLeaveOpen && load.Ordered && !mayChange)
			obstacle := cmp.Or(s.reviseTypes(ctx, s.found), s.obstacle(ctx, p))
			if err := visit(s, obstacle); err != nil {
				return nil, err
			}
			w.streams = append(w.streams, s)
		}
	}
	return w, nil
}

// plan decides on the stream's table. mayInsert says that rows may wait there, uncommitted.
func (s *stream) plan(name Name, mayInsert bool) {
	w := s.w
	previous := w.ledger.entryOf(s.found)
	if previous != nil {
		s.entry = *previous
		s.owned = previous.owner() == keeper.Owner{Connection: w.load.Connection, Stream: s.ID}
	}
	if !s.owned {
		s.entry.tableID, s.entry.evidence, s.entry.History = newID(), evidence{}, historyRecord{}
	}
	s.hadRows = s.entry.HasRows && s.Resumes && s.Dedup && s.Incremental
	s.entry.Schema, s.entry.Table, s.entry.Connection, s.entry.Stream = name.Schema, name.Table, w.load.Connection, s.ID
	s.table = &Table{Name: name, ID: s.entry.tableID}
	if s.found != nil {
		s.adoptKeys(s.found)
		s.table.Columns, s.table.Keys = slices.Clone(s.found.Columns), slices.Clone(s.found.Keys)
	}
	for i, c := range s.table.Columns {
		s.table.Columns[i].SQL, s.table.Columns[i].Successor = cmp.Or(c.Successor, c.SQL), ""
	}
	s.declareDeletedAt()
	s.declareDropped()
	s.method = s.chooseMethod(mayInsert)
	s.layOut(previous == nil && s.found != nil)
}

// declareDeletedAt gives an upserted stream the field that marks a deleted row, if its table has
// or needs that column. A row that comes back then loses its mark.
func (s *stream) declareDeletedAt() {
	if !s.Dedup || s.Versions || !s.Incremental || s.deletedAt() >= 0 {
		return
	}
	hasColumn := s.table.Column(s.columnOf(protocol.FieldCDCDeletedAt)) != nil
	if hasColumn || s.KeepHistory || s.Deletes && s.soft() {
		field := protocol.Column{Name: protocol.FieldCDCDeletedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}}
		s.Columns = append(slices.Clip(s.Columns), field)
	}
}

func (s *stream) chooseMethod(mayInsert bool) method {
	// Where a swap cannot share a transaction with its checkpoint, only a full refresh can do without that.
	needsTransaction := s.Incremental && !s.w.tr.TransactionalDDL
	switch {
	case s.Replace && (s.found.customized() || needsTransaction):
		return byRefill
	case s.Replace:
		return bySwap
	case mayInsert && !s.Staged:
		return byInsert
	}
	return byMerge
}

// adoptKeys notes which keys of the table a load made.
func (s *stream) adoptKeys(t *Table) {
	for i, k := range t.Keys {
		t.Keys[i].ours = strings.HasPrefix(k.Name, Prefix) || k.Kind == KeyPrimary && slices.Equal(k.Columns, s.entry.Primary)
	}
}

// customized reports whether the table, which may be nil, has anything that a load could not make again.
func (t *Table) customized() bool {
	return t != nil && (t.Customized ||
		slices.ContainsFunc(t.Keys, func(k Key) bool { return !k.ours }) ||
		slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Unmanaged }))
}

// layOut fills s.columns, s.key and s.table.Columns.
func (s *stream) layOut(adopting bool) {
	w := s.w
	fields := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		fields[i] = c.Name
	}
	s.entry.Renamed = w.tr.nameRules().ColumnNames(fields, Names(s.table.Columns), s.entry.Renamed, adopting)
	s.columns = make([]Column, 0, len(s.Columns)+1)
	place := func(want Column, field protocol.Type) {
		switch have := s.table.Column(want.Name); {
		case have == nil:
			s.table.Columns = append(s.table.Columns, want)
		case field.Unknown:
			want = *have
		case s.swaps():
			*have = want
		default:
			*have = w.widened(*have, want, s.keyParts(want.Name))
			want = s.refilling(*have)
		}
		s.columns = append(s.columns, want)
	}
	if s.Dedup || s.Replace {
		for _, field := range s.Key {
			if !slices.Contains(s.key, s.columnOf(field)) {
				s.key = append(s.key, s.columnOf(field))
			}
		}
	}
	for _, c := range s.Columns {
		place(s.wanted(c), c.Type)
	}
	meta := w.ColumnFor(protocol.Type{Kind: protocol.KindObject}, 0)
	meta.Name = MetaColumn
	place(meta, meta.Type)
	s.noteZones()
	s.layOutSpans()
	if s.swaps() {
		s.table.Columns = slices.Concat(s.columns[:len(s.Columns)], s.kept(), []Column{meta}, s.spans)
	}
}

// keyParts returns the size of the key's index if the column is in the key, and otherwise 0.
func (s *stream) keyParts(column string) int {
	if slices.Contains(s.key, column) {
		return len(s.indexed())
	}
	return 0
}

// wanted returns the column that a new table would have for a field.
func (s *stream) wanted(field protocol.Column) Column {
	name := s.columnOf(field.Name)
	return s.w.namedColumn(name, field.Type, s.keyParts(name))
}

// refilling returns the column in which rows gather for one of the table's. The two differ only
// if a reload makes a key of a column that is too long for one. The table follows once it is refilled.
func (s *stream) refilling(c Column) Column {
	keyParts := s.keyParts(c.Name)
	isUnbounded := c.Type.Length == 0 && (c.Type.Kind == protocol.KindString || c.Type.Kind == protocol.KindBinary)
	if !s.Replace || keyParts == 0 || c.Unmanaged || !isUnbounded {
		return c
	}
	keyed := s.w.namedColumn(c.Name, c.Type, keyParts)
	if keyed.Type.Length == 0 {
		return c
	}
	return keyed
}

// columnOf returns the name of a field's column.
func (s *stream) columnOf(field string) string { return cmp.Or(s.entry.Renamed[field], field) }

// kept returns the table's columns that the stream does not fill.
func (s *stream) kept() []Column {
	filled := &Table{Columns: slices.DeleteFunc(s.filled(), s.isDropped)}
	return slices.DeleteFunc(slices.Clone(s.table.Columns), func(c Column) bool { return filled.Column(c.Name) != nil })
}

// maxTablesAtOnce is how many tables a transaction creates if it has the choice, since a server has room for only so many locks.
const maxTablesAtOnce = 32

// setUp clears away what dead loads left, and readies the tables.
func (w *writer) setUp(ctx context.Context) error {
	if err := w.ledger.create(ctx); err != nil {
		return err
	}
	if err := w.sweep(ctx); err != nil {
		return err
	}
	schemas := map[string]bool{w.ledger.home: true}
	for i, s := range w.streams {
		if schema := s.table.Schema; s.found == nil && !schemas[schema] {
			schemas[schema] = true
			if err := w.alter(ctx, func() error { return w.CreateSchema(ctx, schema) }); err != nil {
				return s.explain(err)
			}
		}
		if err := s.setUp(ctx); err != nil {
			return s.explain(err)
		}
		// A transaction that alters a table keeps its readers out.
		if (i+1)%maxTablesAtOnce == 0 || s.found != nil {
			if err := w.commit(ctx); err != nil {
				return err
			}
		}
	}
	return w.commit(ctx)
}
