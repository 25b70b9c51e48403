package keeper

import (
	"cmp"
	"fmt"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// An Owner is one stream of one connection.
type Owner struct {
	Connection string
	Stream     protocol.StreamID
}

func (o Owner) String() string {
	return fmt.Sprintf("stream %q of connection %q", o.Stream, o.Connection)
}

// A Place is what a destination finds where a stream would be written.
type Place struct {
	// Label names it for the user, such as `table "orders"`.
	Label  string
	Exists bool
	// Owner wrote what is there. It is zero if no load did.
	Owner Owner
	// Items is what it holds, if that is not "rows".
	Items string
	// Elsewhere says how to write to another place, if "as" is not the way.
	Elsewhere string
}

// Inspect says whose the place is, as the target sees it.
func (p Place) Inspect(connection string, t *sdk.Target) protocol.Inspection {
	found := protocol.Inspection{Stream: t.ID, Label: p.Label, Owner: protocol.OwnerOther}
	switch {
	case !p.Exists:
		found.Owner = protocol.OwnerNone
	case p.Owner == Owner{connection, t.ID}:
		found.Owner = protocol.OwnerSelf
	case p.Owner != Owner{}:
		found.Writer = p.Owner.String()
	}
	return found
}

// Admit refuses a place that the target neither owns nor may adopt.
func (p Place) Admit(connection string, t *sdk.Target) error {
	if t.Adopt || p.Inspect(connection, t).Owner != protocol.OwnerOther {
		return nil
	}
	return p.Refuse(connection, t)
}

// Refuse returns the error that keeps the target out of the place. Its hint says what adopting would do.
func (p Place) Refuse(connection string, t *sdk.Target) error {
	refusal := protocol.CodeNotOwned.Refusef("%s exists, and connection %q did not write it", p.Label, connection)
	if p.Owner != (Owner{}) {
		refusal = protocol.CodeNotOwned.Refusef("%s holds %s, so %s cannot be written to it", p.Label, p.Owner, Owner{connection, t.ID})
	}
	effect := "keeps its %s and adds the stream's"
	switch {
	case t.Replace:
		effect = "replaces all its %s"
	case t.Versions:
		effect = "makes its %s the start of the history"
	case t.Dedup:
		effect = "overwrites its %s that have the stream's keys"
	}
	return refusal.WithHint("%s, or take it over with %s, which %s",
		cmp.Or(p.Elsewhere, `write to another name with "as"`),
		protocol.StreamFlag("--adopt", t.ID),
		fmt.Sprintf(effect, cmp.Or(p.Items, "rows")))
}
