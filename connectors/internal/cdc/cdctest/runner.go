package cdctest

import (
	"maps"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// TwoTables makes the tables a and b, each with the row 1.
const TwoTables = `CREATE TABLE a (id int PRIMARY KEY, n int NOT NULL DEFAULT 1); CREATE TABLE b (id int PRIMARY KEY, n int NOT NULL DEFAULT 1);
	INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1);`

// A Runner plays the runner and an appending destination for several captured tables.
type Runner struct {
	DB      readtest.Database
	Streams map[string]*protocol.ConfiguredStream
	shared  []byte
	States  map[string]protocol.StreamState
	// IDs has those of each stream's committed records.
	IDs map[string][]int64
}

// NewRunner returns one for all tables of a database.
func NewRunner(db readtest.Database) *Runner {
	r := &Runner{DB: db, Streams: map[string]*protocol.ConfiguredStream{}, States: map[string]protocol.StreamState{}, IDs: map[string][]int64{}}
	r.Discover()
	db.T.Cleanup(func() { db.Harness().Request(protocol.Request{Command: protocol.CommandRelease}) })
	return r
}

// Discover adds the streams that are new, in mode append.
func (r *Runner) Discover() {
	for _, s := range r.DB.Harness().Discover() {
		if r.Streams[s.Name] == nil {
			r.Streams[s.Name] = new(sdktest.Configure(s, protocol.Incremental, protocol.Append))
			r.Streams[s.Name].Lighter = &protocol.StreamOptions{}
		}
	}
}

// Attempt reads all but the stopped streams, and returns each stream's failure.
func (r *Runner) Attempt(stopped ...string) map[string]*protocol.ErrorTrace {
	catalog := &protocol.ConfiguredCatalog{Lighter: &protocol.CatalogOptions{}}
	for _, name := range slices.Sorted(maps.Keys(r.Streams)) {
		if slices.Contains(stopped, name) {
			catalog.Lighter.Stopped = append(catalog.Lighter.Stopped, r.Streams[name].Stream.ID())
		} else {
			catalog.Streams = append(catalog.Streams, *r.Streams[name])
		}
	}
	var saved []*protocol.State
	if r.shared != nil {
		global := &protocol.GlobalState{Shared: r.shared, Streams: slices.Collect(maps.Values(r.States))}
		saved = append(saved, &protocol.State{Type: protocol.StateGlobal, Global: global})
	}
	failures, uncommitted := map[string]*protocol.ErrorTrace{}, map[string][]string{}
	for _, m := range r.DB.Harness().Read(catalog, saved...).Messages {
		switch {
		case m.Record != nil:
			uncommitted[m.Record.Stream] = append(uncommitted[m.Record.Stream], string(m.Record.Data))
		case m.State != nil:
			for name, records := range uncommitted {
				r.IDs[name] = append(r.IDs[name], readtest.IDs(records)...)
			}
			clear(uncommitted)
			r.shared = m.State.Global.Shared
			for _, s := range m.State.Global.Streams {
				r.States[s.Descriptor.Name] = s
			}
		case m.Trace == nil:
		case m.Trace.Error != nil && m.Trace.Error.Stream == nil:
			failures[""] = m.Trace.Error
		case m.Trace.Error != nil:
			failures[m.Trace.Error.Stream.Name] = m.Trace.Error
		case m.Trace.StreamStatus != nil && m.Trace.StreamStatus.Status == protocol.StatusIncomplete:
			clear(uncommitted)
		}
	}
	return failures
}

// Run makes attempts until only streams with lasting trouble are left, and returns their failures.
func (r *Runner) Run(stopped ...string) map[string]*protocol.ErrorTrace {
	lasting := map[string]*protocol.ErrorTrace{}
	for range len(r.Streams) + 1 {
		failures := r.Attempt(slices.Concat(stopped, slices.Collect(maps.Keys(lasting)))...)
		require.Nil(r.DB.T, failures[""])
		passing := false
		for name, f := range failures {
			if f.FailureType == protocol.TransientError {
				passing = true
			} else {
				lasting[name] = f
			}
		}
		if !passing {
			return lasting
		}
	}
	r.DB.T.Fatal("the streams never got past one that had failed")
	return nil
}
