package state

import (
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// An End is the source or the destination.
type End struct {
	Spec *protocol.Spec
	Identity
	// Predecessors are the instances whose data a source has taken over.
	Predecessors []string
}

// A Request is all that the rules need to know of one attempt.
type Request struct {
	Choices
	// Name is the connection's, and Job the token that tells this job's records from any other's.
	Name, Job string
	State     *Connection
	Plan      *plan.Plan
	// Settings is the [SettingsDigest] of what Plan was built from.
	Settings string
	HashKey  string
	// FilterKey is [protocol.Protection.FilterKey].
	FilterKey []byte
	Now       time.Time

	// StopsOnSchemaChange says that a changed schema needs [Choices.AcceptSchema].
	StopsOnSchemaChange bool

	Source, Dest End
	// IsLastFile says that the source is only the last of the files that have been loaded one after another.
	IsLastFile bool
	// MovesLog says that the source is a third party's and follows a change log,
	// which any read moves on for all streams.
	MovesLog bool
	// HonoursGenerations says that the destination is known to replace data by generation.
	HonoursGenerations bool

	// Found is the answer to [Request.Inspection], by the destination's names. It is empty if that cannot inspect.
	Found map[protocol.StreamID]*protocol.Inspection
	// ReadBy names, for a name in the destination, a stream that reads that very place.
	ReadBy map[protocol.StreamID]protocol.StreamID

	// Loaded holds the streams that an earlier attempt of the job completed, and
	// GivenUp those that the job no longer tries.
	Loaded, GivenUp map[protocol.StreamID]bool
}

// A Decision is what an attempt is to do.
type Decision struct {
	Loads []*Load
	// Stopped holds the questions that keep only their own streams from loading.
	Stopped Questions
	// Position is where the source resumes.
	Position Position
	// Shared is the record that goes with a shared state, and SharedSeq the number of its checkpoint.
	Shared    Record
	SharedSeq int64
	// New names the streams that a connection which has run before will load for the first time.
	// Dropped names those that it has loaded and no longer does, unless a run has said so.
	New, Dropped []protocol.StreamID
	Warnings     []string
}
