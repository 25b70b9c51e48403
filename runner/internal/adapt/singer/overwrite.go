package singer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Store keeps small values between runs. The adapter needs it for the version of
// an overwritten table, since the runner keeps no state for a full refresh.
type Store interface {
	// Secret returns what SaveSecret stored, or [store.ErrNotFound].
	Secret(ctx context.Context, key string) ([]byte, error)
	SaveSecret(ctx context.Context, key string, value []byte) error
}

// An activeVersion is the version that a tap activated last for an overwritten stream.
type activeVersion struct {
	Format  int         `json:"format"`
	Version json.Number `json:"version"`
}

const activeVersionFormat = 1

// settleOverwrite refuses to empty a table for a version that is older than its rows.
// A version that comes with rows is the whole table as the tap has just read it, whatever its number.
func (r *reader) settleOverwrite(s *stream) (*protocol.Failure, error) {
	if s.activated == "" || r.options.Preview || r.options.Connection == "" {
		return nil, nil
	}
	key := "singer version/" + digest(r.options.Connection, r.options.Destination, r.descriptor.name, s.tapID)
	raw, err := r.launcher.store.Secret(r.ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("read the version of stream %s: %w", s.id, err)
	}
	active := decode[activeVersion](raw)
	if active.Format > activeVersionFormat {
		return protocol.CodeNewerFormat.Refusef("its version was saved by a newer Lighter").WithHint("upgrade the runner"), nil
	}
	if !s.hasRows && older(s.activated, string(active.Version)) {
		r.warnOutdated(s, s.activated, string(active.Version))
		return protocol.CodeEmptyInput.Refusef("the tap sent no rows, and only a version that is older than the table's, so the table was not emptied").
			WithHint("check the clock where the tap runs, and run again; any row, or a newer version, replaces the table"), nil
	}
	if err := r.launcher.store.SaveSecret(r.ctx, key, encode(activeVersion{activeVersionFormat, json.Number(s.activated)})); err != nil {
		return nil, fmt.Errorf("save the version of stream %s: %w", s.id, err)
	}
	return nil, nil
}
