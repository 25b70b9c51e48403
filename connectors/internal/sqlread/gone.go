package sqlread

import "github.com/lighterdata/lighter/connectors/internal/seen"

// goneRows are digests of rows that an append has sent and that have left the lookback's rows, oldest first.
type goneRows []uint64

// MarshalText implements [encoding.TextMarshaler].
func (g goneRows) MarshalText() ([]byte, error) { return seen.Pack(g), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (g *goneRows) UnmarshalText(text []byte) (err error) {
	*g, err = seen.Unpack(text)
	return err
}

// goneLimit is the most rows that an append remembers as gone.
func (o Options) goneLimit() int { return max(o.LookbackRows, 1000) }

// emitUnlessBack sends a row that the saved state does not have, unless it was sent before it went.
func (t *tracker) emitUnlessBack(row [][]byte) error {
	if len(t.gone) > 0 && t.gone.take(t.earlier(row)) {
		return nil
	}
	return t.Emit(row)
}

// noteGone notes the rows of the saved state that a pass has not met.
func (t *tracker) noteGone(unmet multiset) {
	t.newlyGone = append(t.newlyGone, unmet.list()...)
}

// saveGone writes the latest of the rows that are still gone into the state.
func (t *tracker) saveGone() {
	if !t.remembersGone() {
		return
	}
	var gone goneRows
	for _, digest := range t.sent.Gone {
		if t.gone.take(digest) {
			gone = append(gone, digest)
		}
	}
	gone = append(gone, t.newlyGone...)
	t.sent.Gone = gone[max(0, len(gone)-t.goneLimit()):]
}

// remembersGone is false for an upsert, which must send a row that changes back, and where the saved digests are of another scheme.
func (t *tracker) remembersGone() bool { return !t.Request.Dedup && !t.converting }
