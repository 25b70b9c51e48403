package state

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Includes reports whether the stream is among those that the run is for.
func (c *Choices) Includes(id protocol.StreamID) bool {
	return c.Streams == nil || slices.ContainsFunc(c.Streams, func(text string) bool { return plan.ParsePattern(text).Match(id) })
}

// Postponed returns the planned streams that are left for a later run.
func (r *Request) Postponed() []protocol.StreamID {
	return slices.DeleteFunc(plan.IDs(r.Plan.Streams), r.Includes)
}

// checkNarrowed refuses a choice of streams that is a slip, or would cost the others their changes.
func (d *decider) checkNarrowed() error {
	if d.Streams == nil {
		return nil
	}
	if _, err := Match(d.Streams, append(plan.IDs(d.Plan.Streams), d.absent...)); err != nil && !d.MayMatchNothing {
		return err
	}
	var waiting []string
	for _, s := range d.Plan.Streams {
		if d.Includes(s.ID()) {
			continue
		}
		if d.refreshed[s.ID()] && !slices.Contains(d.Refresh, All) {
			return protocol.Configf("stream %s is to be reloaded, but --stream leaves it out", s.ID()).WithHint("name it with --stream too")
		}
		last := d.streams[s.ID()].Record
		if s.Mode.Incremental() && last.Loaded() {
			waiting = append(waiting, s.ID().String())
		}
	}
	readsSome := len(d.Postponed()) < len(d.Plan.Streams)
	if d.MovesLog && readsSome && waiting != nil {
		return protocol.Configf("the source moves its change log on for all streams, so the changes of %s would be lost", strings.Join(waiting, ", ")).
			WithHint("leave out --stream")
	}
	return nil
}
