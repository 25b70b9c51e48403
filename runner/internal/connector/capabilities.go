package connector

import "github.com/lighterdata/lighter/protocol"

// Capabilities are what the runner may rely on in a connector, beyond the
// features that its spec names. The zero value relies on nothing.
type Capabilities struct {
	// StrictConfig: its config schema lists every key that it reads, so any other key is a mistake.
	StrictConfig bool
	// RealDefaults: the defaults in its config schema are meant for use, and are no placeholders.
	RealDefaults bool
	// StateInDiscover: discover takes the saved state, and does not look again at what was read.
	StateInDiscover bool
	// StatePerStream: it keeps one state for each stream, unless its catalog says that they share one.
	StatePerStream bool
	// ReportsEveryStream: it gives each stream a status, and names the stream in
	// a failure of that stream. A failure that names none ends the whole read.
	ReportsEveryStream bool
	// TruthfulNotNull: a column that its schema declares NOT NULL has a value in every record.
	TruthfulNotNull bool
	// Literal: its messages mean just what the protocol says, so the relay needs no adapter for it.
	Literal bool
}

// Capabilities derives them from the connector's spec. They have no features of
// their own there: every release of the SDK has them all, and offers sessions.
func (c *Connector) Capabilities() Capabilities {
	if !c.Spec.Has(protocol.FeatureSession) {
		return Capabilities{}
	}
	return Capabilities{
		StrictConfig:       true,
		RealDefaults:       true,
		StateInDiscover:    true,
		StatePerStream:     true,
		ReportsEveryStream: true,
		TruthfulNotNull:    true,
		Literal:            true,
	}
}
