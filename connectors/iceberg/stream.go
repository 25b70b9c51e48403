package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// A stream is one of a load, with its table.
type stream struct {
	*sdk.Target
	*destination
	connection string
	name       rest.Name
	// table is nil until it exists.
	table *table.Table
	// clash is an earlier stream of the load that has the same table.
	clash *stream
	// stateIsLost says that the stream has committed to the table, but the connection's state does not name it.
	stateIsLost bool
	// hasWrittenRows says that this load has committed some to the table.
	hasWrittenRows bool
}

// findStreams loads the table of each stream. It writes nothing.
func (d *destination) findStreams(ctx context.Context, load *sdk.Load) ([]*stream, error) {
	var streams []*stream
	byName := map[rest.Name]*stream{}
	for _, t := range load.Streams {
		s := &stream{Target: t, destination: d, connection: load.Connection, name: d.tableName(t.ID)}
		s.clash = byName[s.name]
		byName[s.name] = s
		streams = append(streams, s)
	}
	return streams, inParallel(len(streams), func(i int) (err error) {
		streams[i].table, err = d.catalog.Load(ctx, streams[i].name)
		return streams[i].Fail(err)
	})
}

// findStreamsAndState also loads the connection's state. A table is named there before its first commit, so that comes second.
func (d *destination) findStreamsAndState(ctx context.Context, load *sdk.Load) ([]*stream, *state, error) {
	streams, err := d.findStreams(ctx, load)
	if err != nil {
		return nil, nil, err
	}
	st, err := d.loadState(ctx, load.Connection)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range streams {
		r, _ := recordOf(s.table) // [stream.place] reports one that is damaged
		e := st.find(s.ID)
		s.stateIsLost = r.Commits > 0 && r.owner(s.table) == s.self() && (e == nil || e.TableUUID != s.table.UUID)
	}
	return streams, st, nil
}

// openStreams refuses what cannot be loaded, and then finishes what earlier runs have left half done.
func (d *destination) openStreams(ctx context.Context, load *sdk.Load) ([]*stream, error) {
	streams, st, err := d.findStreamsAndState(ctx, load)
	if err != nil {
		return nil, err
	}
	for _, s := range streams {
		if _, err := s.admit(); err != nil {
			return nil, s.Fail(err)
		}
		if err := s.checkNotDropped(st.find(s.ID)); err != nil {
			return nil, s.Fail(err)
		}
	}
	return streams, inParallel(len(streams), func(i int) error {
		s := streams[i]
		if s.stateIsLost { // it is being adopted, and its own checkpoint must not come back into use
			return s.Fail(s.clearOwner(ctx))
		}
		return s.Fail(s.replayJournal(ctx, st.find(s.ID)))
	})
}

func (s *stream) self() keeper.Owner { return keeper.Owner{Connection: s.connection, Stream: s.ID} }

func (s *stream) place() (keeper.Place, error) {
	r, err := recordOf(s.table)
	place := keeper.Place{Label: fmt.Sprintf("table %q", s.name), Exists: s.table != nil, Owner: r.owner(s.table)}
	switch {
	case r.wasRolledBack(s.table):
		place.Label = fmt.Sprintf("a rolled-back or replaced state of table %q", s.name)
	case s.stateIsLost:
		place.Label = fmt.Sprintf("table %q, whose entry in %q is gone,", s.name, s.stateName(s.connection))
		place.Owner = keeper.Owner{}
	}
	return place, err
}

// check returns the plan, or what keeps the stream from being written whoever owns its table.
func (s *stream) check() (*plan, error) {
	switch {
	case s.Versions:
		return nil, protocol.CodeModeNotPossible.Refusef("stream %q: destination-iceberg cannot write in mode history", s.ID).
			WithHint("use mode append to keep each version, or mode upsert")
	case s.clash != nil:
		return nil, protocol.CodeNameClash.Refusef("streams %q and %q would both be written to table %q", s.clash.ID, s.ID, s.name).
			WithHint(`give one of them another name with "as"`)
	case strings.HasPrefix(s.name.Table, statePrefix):
		return nil, protocol.CodeNameClash.Refusef("the names of tables that start with %s are kept for Lighter's checkpoints", statePrefix).
			WithHint(`give stream %q another name with "as"`, s.ID)
	case s.table != nil && s.table.FormatVersion != table.FormatVersion:
		return nil, protocol.CodeTableInTheWay.Refusef("table %q has format version %d, and Lighter writes only version %d", s.name, s.table.FormatVersion, table.FormatVersion).
			WithHint(`write to another name with "as", or if the table has version 1, set its property format-version to 2`)
	}
	return s.makePlan()
}

// admit is [stream.check] that also refuses a table which the stream neither owns nor may adopt.
func (s *stream) admit() (*plan, error) {
	place, err := s.place()
	if err != nil {
		return nil, err
	}
	if err := place.Admit(s.connection, s.Target); err != nil {
		return nil, err
	}
	return s.check()
}

// prepareTable makes the table the stream's, and returns the plan by which files are to be written for it.
// The table has that form then, unless the stream replaces its rows: the form then changes with them.
func (s *stream) prepareTable(ctx context.Context) (*plan, error) {
	isNew := s.table == nil
	if err := s.createOrReload(ctx); err != nil {
		return nil, err
	}
	p, err := s.admit()
	if err != nil {
		return nil, err
	}
	if err := s.claim(ctx); err != nil {
		return nil, err
	}
	if s.Replace {
		return p, nil
	}
	before := s.table.Layout()
	p, err = s.evolve(ctx)
	if err == nil && !isNew {
		s.reportChanges(ctx, before, p)
	}
	return p, err
}

func (s *stream) createOrReload(ctx context.Context) error {
	if s.table != nil {
		return s.table.Reload(ctx)
	}
	p, err := s.makePlan()
	if err != nil {
		return err
	}
	r := &record{Connection: s.connection, Stream: s.ID, Columns: p.names}
	s.table, err = s.catalog.Create(ctx, s.name, p.Layout, r.property())
	return err
}

// claim takes over a table that the stream may adopt.
func (s *stream) claim(ctx context.Context) error {
	return s.table.Update(ctx, func() (*rest.Commit, error) {
		former, err := recordOf(s.table)
		if err != nil || former.owner(s.table) == s.self() {
			return nil, err
		}
		// First, so that an earlier checkpoint of the stream never passes for one of these rows.
		err = s.updateState(ctx, s.connection, func(st *state) error { return st.entry(s.ID).register(s.connection, s.table) })
		r := &record{Connection: s.connection, Stream: s.ID, Columns: former.Columns, Commits: former.Commits + 1}
		commit := s.table.NewCommit()
		commit.SetProperties(r.property())
		commit.SetProperties(map[string]string{stageProperty: ""})
		return commit, err
	})
}

func (s *stream) clearOwner(ctx context.Context) error {
	s.stateIsLost = false
	return s.table.Update(ctx, s.ownerlessCommit)
}

// ownerlessCommit returns the one that leaves the table with no owner and no checkpoint.
func (s *stream) ownerlessCommit() (*rest.Commit, error) {
	r, err := recordOf(s.table)
	commit := s.table.NewCommit()
	commit.SetProperties((&record{Columns: r.Columns, Commits: r.Commits + 1}).property())
	return commit, err
}

var errNeedsRewriting = errors.New("a column's type changes in a way that needs new files or manifests")

// evolve gives the table the form of the stream's plan, and returns that.
func (s *stream) evolve(ctx context.Context) (p *plan, err error) {
	err = s.table.Update(ctx, func() (*rest.Commit, error) {
		var r record
		p, r, err = s.planForOwnTable()
		if err != nil {
			return nil, err
		}
		if len(p.Retyped(s.table.Layout())) > 0 || s.table.WidensPartitions(p.Schema) {
			return nil, errNeedsRewriting
		}
		commit := s.table.NewCommit()
		commit.SetSchema(p.Schema)
		commit.SetSpec(p.Spec)
		if !maps.Equal(r.Columns, p.names) {
			r.Columns = p.names
			commit.SetProperties(r.property())
		}
		return commit, nil
	})
	if errors.Is(err, errNeedsRewriting) {
		err = s.retype(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.makePlan() // with the ids that the catalog has given out
}

// retype gives the table wider types, and writes those of its files and manifests again that cannot stay as they are.
func (s *stream) retype(ctx context.Context) error {
	return s.commitRewrite(ctx, func(b *table.Batch) (*table.Edit, error) {
		p, r, err := s.planForOwnTable()
		if err != nil {
			return nil, err
		}
		if len(p.Retyped(s.table.Layout())) > 0 {
			sdk.Infof(ctx, "table %s is written again, since Iceberg cannot widen one of its columns in place", s.name)
		}
		edit, err := s.table.Retyping(ctx, b, p.Layout)
		if err != nil {
			return nil, err
		}
		r.Columns = p.names
		edit.Properties = r.property()
		return edit, nil
	})
}

func (s *stream) planForOwnTable() (*plan, record, error) {
	r, err := s.ownRecord()
	if err != nil {
		return nil, r, err
	}
	p, err := s.makePlan()
	return p, r, err
}

// ownRecord fails if the table has stopped being the stream's since it was made ready.
func (s *stream) ownRecord() (record, error) {
	r, err := recordOf(s.table)
	if err == nil && r.owner(s.table) != s.self() {
		err = &protocol.Failure{
			Kind: protocol.TransientError, Hint: "run again",
			Message: fmt.Sprintf("table %q was rolled back or taken over while it was being loaded", s.name),
		}
	}
	return r, err
}

// newBatch starts the files of the table's next change.
func (s *stream) newBatch() (*table.Batch, error) {
	r, err := s.ownRecord()
	return s.table.NewBatch(r.Commits), err
}
