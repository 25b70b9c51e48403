package readtest

import (
	"encoding/json"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A Plan is a session that has a plan of a stream's splits open.
type Plan struct {
	*protocol.SplitPlan
	Planner *sdktest.Session
	sync    *Sync
}

// Splitting returns the database with a source that splits tables of any size.
func (db Database) Splitting() Database { return db.With("split_bytes", 1) }

// Plan plans the stream in a new session.
func (s *Sync) Plan(staged ...protocol.Split) *Plan {
	s.T.Helper()
	p := &Plan{Planner: s.Session(), sync: s}
	out, reply := p.Planner.Request(protocol.Request{Command: protocol.CommandPlanSplits, Catalog: sdktest.Catalog(s.ConfiguredStream), Splits: staged})
	require.NoError(s.T, out.Err())
	p.SplitPlan = reply.Plan
	return p
}

// Close ends the plan's session.
func (p *Plan) Close() { p.Planner.Close() }

// Try reads a split in a session, in frames or as JSON lines.
func (p *Plan) Try(session *sdktest.Session, split protocol.Split, typed bool) (*sdktest.Output, *protocol.Split) {
	catalog := sdktest.Catalog(p.sync.ConfiguredStream)
	catalog.Lighter = &protocol.CatalogOptions{Rows: typed}
	out, reply := session.Request(protocol.Request{Command: protocol.CommandReadSplit, Catalog: catalog, Split: &split, Snapshot: p.Snapshot})
	return out, reply.Split
}

// ReadAll reads the splits in a session, by turns in each codec. It returns them with their versions, and their records.
func (p *Plan) ReadAll(session *sdktest.Session) (splits []protocol.Split, records []string) {
	t := p.sync.T
	t.Helper()
	require.NotEmpty(t, p.Splits, "the stream is not split")
	for i, planned := range p.Splits {
		out, split := p.Try(session, planned, i%2 == 0)
		require.NoError(t, out.Err())
		splits = append(splits, *split)
		records = append(records, out.Records(p.sync.Stream.Name)...)
	}
	return splits, records
}

// Changed counts the splits that do not have the same version in the plan.
func (p *Plan) Changed(splits []protocol.Split) (changed int) {
	p.sync.T.Helper()
	for _, split := range splits {
		request := protocol.Request{Command: protocol.CommandSplitVersion, Catalog: sdktest.Catalog(p.sync.ConfiguredStream), Split: &protocol.Split{Range: split.Range}}
		out, reply := p.Planner.Request(request)
		require.NoError(p.sync.T, out.Err())
		if reply.Split.Version != split.Version {
			changed++
		}
	}
	return changed
}

// Ranges returns those of the splits.
func Ranges(splits []protocol.Split) (ranges []json.RawMessage) {
	for _, split := range splits {
		ranges = append(ranges, split.Range)
	}
	return ranges
}

// HoldsEachRowOnce checks a plan around the staged splits, read by its own session and by another, against a whole read.
func (s *Sync) HoldsEachRowOnce(staged ...protocol.Split) []protocol.Split {
	s.T.Helper()
	p := s.Plan(staged...)
	defer p.Close()
	other := s.Session()
	defer other.Close()
	splits, records := p.ReadAll(p.Planner)
	othersSplits, _ := p.ReadAll(other)
	require.Equal(s.T, splits, othersSplits)
	require.Zero(s.T, p.Changed(splits))
	require.Subset(s.T, Ranges(splits), Ranges(staged))
	require.Equal(s.T, sortedIDs(s.Run()), sortedIDs(records))
	return splits
}

func sortedIDs(records []string) []int64 { return slices.Sorted(slices.Values(IDs(records))) }

// ChangedBy returns how many of the stream's splits have another version after the statements, and how many there are.
func (s *Sync) ChangedBy(db Database, statements string) (changed, all int) {
	s.T.Helper()
	before := s.Plan()
	splits, _ := before.ReadAll(before.Planner)
	before.Close()
	db.Must(statements)
	after := s.Plan(splits...)
	defer after.Close()
	require.NotEmpty(s.T, after.Splits)
	return after.Changed(splits), len(splits)
}
