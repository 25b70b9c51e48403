package state

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Known returns what earlier loads have settled about each stream. A reload that
// replaces a stream's rows keeps the names of its columns, and learns their types anew.
func (r *Request) Known() map[protocol.StreamID]plan.Known {
	known := map[protocol.StreamID]plan.Known{}
	for id, record := range r.State.lastLoads() {
		columns := slices.Clone(record.Columns)
		isReloaded := slices.ContainsFunc(r.Refresh, func(pattern string) bool { return plan.ParsePattern(pattern).Match(id) })
		for i := range columns {
			if isReloaded && r.History != KeepHistory && columns[i].Learnt != "" {
				columns[i].Learnt = plan.NoValues
			}
		}
		known[id] = plan.Known{Dest: record.Dest, Mode: record.Mode, Columns: columns, Flattened: record.Flattened, Seen: record.Seen}
	}
	return known
}
