package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// Shared is the key of the GLOBAL or LEGACY state.
var Shared protocol.StreamID

// A Stream is what is known of one stream, or of the shared state.
type Stream struct {
	// State is in the source's names.
	State  *protocol.State
	Record Record

	// The rest comes from a destination that holds checkpoints.
	Seq int64
	// Complete says that the last commit ended the stream.
	Complete bool
	// Missing says that the data which the checkpoint covered is gone.
	Missing bool
	// Unfinished says that the last commit was cut before all readers could see it.
	Unfinished bool
}

// FromCheckpoint reads what a destination holds.
func FromCheckpoint(c protocol.Checkpoint) (Stream, error) {
	var body protocol.CheckpointBody
	if json.Unmarshal(c.Body, &body) != nil || body.Version > protocol.CheckpointVersion {
		return Stream{}, NewerFormat("a checkpoint in the destination")
	}
	record, err := DecodeRecord(body.LoadRecord)
	if err != nil {
		return Stream{}, err
	}
	s := Stream{State: body.State, Record: record, Seq: c.Seq, Complete: body.Complete, Missing: c.Missing, Unfinished: c.Unfinished}
	if s.State != nil && s.State.Stream != nil {
		s.State = protocol.NewStreamState(record.Stream, s.State.Stream.State)
	}
	return s, nil
}

// A Connection is a connection's state. Where the destination holds checkpoints
// they are the authority, and the store has only a copy.
type Connection struct {
	// Stored is the store's copy, by the source's names.
	Stored map[protocol.StreamID]Stream
	// Checkpoints is by the destination's names. It is nil if the destination cannot hold any.
	Checkpoints map[protocol.StreamID]Stream
	// Owner is the name that those are kept under, if another environment has the connection's own.
	Owner string
}

// InDestination reports whether the destination is the authority.
func (c *Connection) InDestination() bool { return c.Checkpoints != nil }

// ShareEqualStates keeps one copy in memory of each state that is the same in the store as in the destination.
func (c *Connection) ShareEqualStates() {
	for _, checkpoint := range c.Checkpoints {
		id := checkpoint.Record.Stream
		stored, found := c.Stored[id]
		if found && reflect.DeepEqual(stored.State, checkpoint.State) {
			stored.State = checkpoint.State
			c.Stored[id] = stored
		}
	}
}

// Streams returns the authoritative state of every stream by the source's name, the shared state included.
func (c *Connection) Streams() map[protocol.StreamID]Stream {
	if !c.InDestination() {
		return maps.Clone(c.Stored)
	}
	streams := map[protocol.StreamID]Stream{}
	for id, s := range c.Stored {
		isPrivate := id != Shared && s.Record.Generation == 0 && !s.Record.Loaded() // the source never sends it to the destination
		if isPrivate {
			streams[id] = s
		}
	}
	for _, s := range c.Checkpoints {
		// A stream that was renamed and refreshed has a checkpoint under each name.
		other, seen := streams[s.Record.Stream]
		if !s.Missing && (!seen || s.Record.Generation >= other.Record.Generation) {
			streams[s.Record.Stream] = s
		}
	}
	return streams
}

// lastLoads returns how each stream was last loaded, by the source's name. Unlike
// [Connection.Streams], it does not forget one whose data was removed from the destination.
func (c *Connection) lastLoads() map[protocol.StreamID]Record {
	records := map[protocol.StreamID]Record{}
	for _, id := range SortedIDs(c.Stored) {
		if r := c.Stored[id].Record; r.Loaded() {
			records[id] = r
		}
	}
	for _, id := range SortedIDs(c.Checkpoints) {
		r := c.Checkpoints[id].Record
		if r.Loaded() && r.Generation >= records[r.Stream].Generation {
			records[r.Stream] = r
		}
	}
	for id, s := range c.Streams() {
		if s.Record.Loaded() {
			records[id] = s.Record
		}
	}
	return records
}

// byDestination returns, for each name in the destination, the state of the stream that was last loaded there.
func (c *Connection) byDestination() map[protocol.StreamID]Stream {
	if c.InDestination() {
		return c.Checkpoints
	}
	streams := map[protocol.StreamID]Stream{}
	for _, id := range SortedIDs(c.Stored) {
		s := c.Stored[id]
		other, seen := streams[s.Record.Dest]
		if s.Record.Loaded() && (!seen || s.Record.Generation > other.Record.Generation) {
			streams[s.Record.Dest] = s
		}
	}
	return streams
}

// LoadedBy reports whether the job completed a stream. alone says that no other
// process shares the job, so that it knows what it saved in the store.
func (c *Connection) LoadedBy(job string, source, dest protocol.StreamID, alone bool) bool {
	if c.InDestination() {
		s := c.Checkpoints[dest]
		return s.Record.Job == job && s.Complete
	}
	// The store gets a job's record of a staged stream only once that is complete.
	return !alone && c.Stored[source].Record.Job == job
}

// HasRunWith reports whether some stream was last loaded under these settings; see [SettingsDigest].
func (c *Connection) HasRunWith(settings string) bool {
	for _, s := range c.Streams() {
		if s.Record.Settings == settings {
			return true
		}
	}
	return false
}

// HasLoaded reports whether some stream was last loaded from that source into that destination.
func (c *Connection) HasLoaded(from, to Identity) bool {
	for _, record := range c.lastLoads() {
		if record.From == from && record.To == to {
			return true
		}
	}
	return false
}

// lacksSettings reports whether the connection last ran with release 0.1.0, which kept no digest of the settings.
func (c *Connection) lacksSettings() bool {
	isLoaded := false
	for _, s := range c.Streams() {
		if s.Record.Settings != "" {
			return false
		}
		isLoaded = isLoaded || s.Record.Loaded()
	}
	return isLoaded
}

// AbsentFrom returns the streams that have been loaded and are not among the given ones.
func (c *Connection) AbsentFrom(present []protocol.StreamID) []protocol.StreamID {
	streams := c.Streams()
	for _, id := range present {
		delete(streams, id)
	}
	maps.DeleteFunc(streams, func(_ protocol.StreamID, s Stream) bool { return !s.Record.Loaded() })
	return SortedIDs(streams)
}

// Link returns what tells the connection from others of its name, which a
// source needs to keep something for it. It follows a destination that has moved
// only if the user says so, since a copy of one must not share it.
func (c *Connection) Link(to Identity, keepState bool) string {
	if c.Owner != "" { // the store's link may be the other environment's
		return cmp.Or(c.Checkpoints[Shared].Record.Link, Digest(to.Address, to.Instance, c.Owner))
	}
	for _, r := range []Record{c.Checkpoints[Shared].Record, c.Stored[Shared].Record} {
		sameDestination := r.To == to || r.To.Address == to.Address && !to.Assumed
		if r.Link != "" && (keepState || sameDestination) {
			return r.Link
		}
	}
	return Digest(to.Address, to.Instance)
}

// SortedIDs returns the keys by namespace and name.
func SortedIDs[V any](m map[protocol.StreamID]V) []protocol.StreamID {
	return slices.SortedFunc(maps.Keys(m), CompareIDs)
}

// CompareIDs orders streams by namespace and name.
func CompareIDs(a, b protocol.StreamID) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
