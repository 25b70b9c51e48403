// Package keeper holds the rules by which a destination keeps checkpoints beside
// its data, and leaves alone the data that a stream does not own.
//
// A destination implements [Store] and embeds a [Keeper]. Its Commit calls
// [Advance] in the transaction that has the rows. Its Begin and Inspect describe
// what they find as a [Place]. Package keepertest checks the result.
package keeper

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A Store is where a destination has its checkpoints.
type Store interface {
	// ReadCheckpoints returns those of the connection. It writes nothing.
	ReadCheckpoints(ctx context.Context, connection string) ([]Stored, error)
	// UpdateCheckpoints calls update, which swaps the checkpoints of the streams.
	// It keeps all those swaps, or none if update fails.
	UpdateCheckpoints(ctx context.Context, connection string, streams []protocol.StreamID, update func(Swap) error) error
}

// Stored is a checkpoint, with what has become of its stream's data.
type Stored struct {
	protocol.Checkpoint
	// Covered says that the stream had a table, an index or files when the checkpoint was stored.
	Covered bool
	// Intact says that it still has those, and not others under the same name.
	Intact bool
}

// A Swap stores next if the checkpoint that it replaces has the sequence number
// prior, which is 0 for none. It reports whether that was so.
type Swap func(prior int64, next protocol.Checkpoint) (bool, error)

// A Keeper makes an [sdk.CheckpointKeeper] of a [Store].
type Keeper struct{ store Store }

// New returns the keeper of a store.
func New(store Store) Keeper { return Keeper{store} }

// Checkpoints implements [sdk.CheckpointKeeper].
func (k Keeper) Checkpoints(ctx context.Context, connection string) ([]protocol.Checkpoint, error) {
	stored, err := k.store.ReadCheckpoints(ctx, connection)
	if err != nil {
		return nil, err
	}
	var checkpoints []protocol.Checkpoint
	for _, s := range stored {
		s.Missing = s.Covered && !s.Intact
		checkpoints = append(checkpoints, s.Checkpoint)
	}
	return checkpoints, nil
}

// SetCheckpoints implements [sdk.CheckpointKeeper].
func (k Keeper) SetCheckpoints(ctx context.Context, connection string, checkpoints []protocol.Checkpoint) error {
	streams := make([]protocol.StreamID, len(checkpoints))
	for i, c := range checkpoints {
		streams[i] = c.Stream
	}
	return k.store.UpdateCheckpoints(ctx, connection, streams, func(swap Swap) error { return Advance(swap, checkpoints) })
}

// Advance swaps each checkpoint for the one before it, by the rule of [protocol.Checkpoint.Seq].
// If another run got there first it returns [sdk.ErrCheckpointMoved], and the caller must keep none.
func Advance(swap Swap, checkpoints []protocol.Checkpoint) error {
	for _, c := range checkpoints {
		swapped, err := swap(c.Seq-1, c)
		if err != nil {
			return err
		}
		if !swapped {
			return sdk.ErrCheckpointMoved
		}
	}
	return nil
}

// A List is the checkpoints of a connection, for a store that saves them as one document.
type List []protocol.Checkpoint

// Swap is a [Swap] that changes the list.
func (l *List) Swap(prior int64, next protocol.Checkpoint) (bool, error) {
	next.Missing = false
	i := slices.IndexFunc(*l, func(c protocol.Checkpoint) bool { return c.Stream == next.Stream })
	switch {
	case i < 0 && prior == 0:
		*l = append(*l, next)
	case i >= 0 && prior == (*l)[i].Seq:
		(*l)[i] = next
	default:
		return false, nil
	}
	return true, nil
}

// CheckFormat refuses what a newer version of the destination has stored. label names it for the user.
func CheckFormat(label string, stored, known int) error {
	if stored <= known {
		return nil
	}
	return protocol.CodeNewerFormat.Refusef("%s is of a newer format: it has version %d, and this connector knows version %d", label, stored, known).
		WithHint("upgrade Lighter, or the connector if it is installed apart")
}
