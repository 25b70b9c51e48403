package state

import (
	"cmp"
	"fmt"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Inspection returns the catalog to ask the destination about, before [Decide].
// It asks for counts only where the rules or the summary need them.
func (r *Request) Inspection() (*protocol.ConfiguredCatalog, error) {
	d, err := newDecider(r)
	if err != nil {
		return nil, err
	}
	streams, err := d.streamsToLoad()
	if err != nil {
		return nil, err
	}
	catalog := &protocol.ConfiguredCatalog{Lighter: &protocol.CatalogOptions{Connection: cmp.Or(r.State.Owner, r.Name)}}
	for _, stream := range streams {
		if r.Plan.Problems[stream.ID()] != nil {
			continue
		}
		c := d.candidate(stream)
		reloads := d.refreshed[c.ID()] || c.was.Mode == plan.Overwrite
		conflict, _ := d.conflict(c)
		load := Load{Stream: stream, Record: c.is, Write: Add, mayAdopt: d.adopted[c.ID()]}
		switch {
		case reloads && d.answerFor(c) != KeepHistory, c.Mode == plan.Overwrite:
			load.Write = Replace
			load.Record.Generation++
		case reloads && r.Dest.Spec.Has(protocol.FeatureHistory):
			load.Write = Merge
		}
		configured := load.ForDestination(r.Dest.Spec)
		isEdited := conflict != "" || c.was.Loaded() && c.was.Mode != c.Mode
		configured.Lighter.Count = isEdited || (reloads || c.Mode == plan.FullHistory) && d.rememberedRows(c) == nil
		catalog.Streams = append(catalog.Streams, configured)
	}
	return catalog, nil
}

// rememberedRows returns the size of the stream's last overwrite or compared read, if that is still what the destination has.
func (d *decider) rememberedRows(c *candidate) *int64 {
	stored := d.State.Stored[c.ID()].Record
	if stored.Job != c.was.Job || c.there.Record.Job != c.was.Job || c.there.Missing {
		return nil
	}
	return stored.Rows
}

func (d *decider) rowsBefore(c *candidate) *int64 {
	if c.found != nil && c.found.Rows != nil {
		return c.found.Rows
	}
	return d.rememberedRows(c)
}

// checkPossible returns what keeps the stream from loading, whatever the user chooses.
func (d *decider) checkPossible(c *candidate) *Question {
	if err := d.Plan.Problems[c.ID()]; err != nil {
		failure := protocol.AsFailure(err)
		q := &Question{Stream: c.ID(), Code: failure.Code, Message: failure.Message, Hint: failure.Hint}
		if renamed := d.checkProtected(c); renamed != nil {
			q.Code, q.Message, q.Hint = renamed.Code, renamed.Message, renamed.Hint+". Then remove the old name"
		}
		return q
	}
	if c.found == nil {
		return nil
	}
	if reader, isRead := d.ReadBy[c.Dest]; isRead {
		return ask(protocol.CodeReadsOwnOutput, c.ID(), "it would be written to %s, which stream %s reads, and a connection never writes to what it reads", c.found.Label, reader).
			hint("%s", overlapHint(c.found))
	}
	if output := d.ownOutputReadBy(c); output != nil {
		return ask(protocol.CodeReadsOwnOutput, c.ID(), "it is new and reads %s, which this connection wrote, so each run would copy its own copies", output.Label).
			hint("%s", overlapHint(output))
	}
	if obstacle := c.found.Obstacle; obstacle != nil {
		return ask(obstacle.Failure().Code, c.ID(), "%s", obstacle.Message).hint("%s", obstacle.Hint)
	}
	return nil
}

// ownOutputReadBy returns data of the connection's own that a new stream reads, or nil.
func (d *decider) ownOutputReadBy(c *candidate) *protocol.Inspection {
	if c.was.Loaded() {
		return nil
	}
	for _, dest := range SortedIDs(d.ReadBy) {
		found := d.Found[dest]
		if d.ReadBy[dest] == c.ID() && found != nil && found.Owner == protocol.OwnerSelf {
			return found
		}
	}
	return nil
}

// overlapHint offers another name only where the source's own data is in the way. A source that
// would read what the connection writes takes a whole folder or schema, and so any other name too.
func overlapHint(found *protocol.Inspection) string {
	if found.Owner == protocol.OwnerOther && !found.OneFile {
		return `point the destination elsewhere; or give the stream another name with "as", which the source's path or streams must leave out`
	}
	return "point the destination outside what the source reads, or narrow the source's path or streams so that they leave it out"
}

// checkOwner asks before the load touches data that the connection did not write.
func (d *decider) checkOwner(c *candidate, load *Load) *Question {
	if c.found == nil || c.found.Owner != protocol.OwnerOther {
		return nil
	}
	// It may be a copy of what was loaded, which an append would double.
	isEmpty := c.found.Rows != nil && *c.found.Rows == 0
	canMerge := d.checkVersions(c) == "" || c.Mode == plan.History && load.Read == Restart
	if load.Write == Add && !isEmpty && canMerge {
		load.Write = Merge
	}
	if load.mayAdopt {
		load.Adopts = c.found
		return nil
	}
	name := d.destNames.of(c.Dest)
	q := ask(protocol.CodeNotOwned, c.ID(), "%s", d.DescribeAdoption(load, c.found))
	q.Adopt = name.Pattern()
	if c.found.OneFile {
		return q.hint("name another file, or take this one over with --adopt")
	}
	return q.hint(`write to another name with "as", or take it over with %s`, protocol.StreamFlag("--adopt", name))
}

// DescribeAdoption says what is in the load's way, and what taking it over would do.
func (r *Request) DescribeAdoption(load *Load, found *protocol.Inspection) string {
	size := ""
	if found.Rows != nil {
		size = " with " + plural.Count(*found.Rows, "row")
	}
	owner := fmt.Sprintf("connection %q did not write it", r.Name)
	if found.Writer != "" {
		owner = "holds " + found.Writer
	}
	var outcome string
	switch {
	case load.Replaces():
		outcome = "replaced"
	case load.Mode.KeepsVersions():
		outcome = "the start of the history: its rows stay, and those that the source does not have are closed"
	case load.Mode == plan.Upsert:
		outcome = "merged into, and a row with the same key overwritten"
	case load.Write == Merge:
		outcome = "merged into: the rows that it lacks are appended, and NULLs are filled"
	default:
		outcome = "merged into: every row of the source is appended, also one that it has already"
	}
	return fmt.Sprintf("%s already exists%s, and %s. It would be %s", found.Label, size, owner, outcome)
}
