package notify

import (
	"slices"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// An Event is something that a run can be notified for.
type Event string

// The events.
const (
	Success Event = "success"
	// Failure includes a run that was cancelled.
	Failure       Event = "failure"
	SchemaChange  Event = "schema_change"
	NewStream     Event = "new_stream"
	DroppedStream Event = "dropped_stream"
	Warning       Event = "warning"
	// Flagged: some rows hold a value that had to be changed.
	Flagged Event = "flagged"
	// Shrunk: a load replaced a stream's data with less than half as many rows.
	Shrunk Event = "shrunk"
)

// eventsOf returns all that happened in a run.
func eventsOf(r *engine.Result) []Event {
	var events []Event
	add := func(event Event, happened bool) {
		if happened {
			events = append(events, event)
		}
	}
	add(Success, r.Status == store.Succeeded)
	add(Failure, r.Status != store.Succeeded)
	add(SchemaChange, len(r.SchemaChanges) > 0)
	add(NewStream, len(r.NewStreams) > 0)
	add(DroppedStream, len(r.DroppedStreams) > 0)
	add(Warning, len(r.Warnings) > 0)
	add(Flagged, r.RecordsFlagged > 0)
	add(Shrunk, slices.ContainsFunc(r.Streams, func(s engine.StreamResult) bool { return s.Shrunk != nil }))
	return events
}
