package sqlread

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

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
	// A restore may bring back, with the row, a column that it was known by.
	if len(t.gone) > 0 && (t.gone.take(t.earlier(row)) || t.converting && t.gone.take(t.next(row))) {
		return nil
	}
	t.unseen++
	return t.Emit(row)
}

// noteGone notes the rows of the saved state that a pass has not met.
func (t *tracker) noteGone(unmet multiset) {
	t.newlyGone = append(t.newlyGone, unmet.list()...)
}

// saveGone writes the latest of the rows that are still gone into the state.
func (t *tracker) saveGone() {
	if !t.remembersGone {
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

// mayKeep reports whether a state may go on holding digests that cover these columns.
func (r *Read) mayKeep(identity, columns []string) bool {
	if identity != nil {
		columns = identity
	}
	isLeftOut := func(name string) bool { return Protected(r.Request, name) && !slices.Contains(r.selectedNames(), name) }
	return !slices.ContainsFunc(columns, isLeftOut)
}

// listed returns the digests that s has of single rows.
func (s *sentRows) listed() IDs {
	listed := slices.Concat(s.Seen, s.NullRows.Digests)
	if s.Overflow != nil {
		listed = append(listed, s.Overflow.Digests...)
	}
	return listed
}

// mayInherit reports whether a former state's digests are of the kind that a new one has, and may be kept.
func (r *Read) mayInherit(sent *sentRows, former *lookbackState) bool {
	if former.Shape == nil || !slices.Equal(former.Identity, sent.Identity) {
		return false
	}
	return former.Digest.Equal(sent.Digest) && r.mayKeep(former.Identity, former.Shape.names())
}

// inheritGone notes as gone the rows that a former state knew, and that a new one does not.
// The destination still has them, so a restore that brings them back must not repeat them.
func (r *Read) inheritGone(sent *sentRows, former *lookbackState) {
	if !r.mayInherit(sent, former) {
		return
	}
	gone := slices.Concat(IDs(former.Gone), former.listed()).Without(sent.listed())
	sent.Gone = goneRows(gone[max(0, len(gone)-r.goneLimit()):])
}
