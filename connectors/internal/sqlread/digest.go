package sqlread

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// A digestFunc gives what a state knows a row by.
type digestFunc func(row [][]byte) uint64

// identity names the columns that tell one version of a row from another, or none for the whole row.
// That is for a row with no key; for an upsert, which must see a second update within one tick of
// the cursor; and for a stream by its serial key, whose ids are given out again after a restore.
func (r *Read) identity() []string {
	key := r.rowKey()
	if key == nil && !r.Request.Dedup {
		return r.timelessIdentity()
	}
	if r.Request.Dedup || r.serial() && (r.Table.Key != nil || !r.isVolatile()) {
		return nil
	}
	return r.withCursor(key)
}

// rowKey is the table's key, or else the user's.
func (r *Read) rowKey() []string {
	if r.Table.Key == nil && r.Table.has(r.Request.Key) {
		return r.Request.Key
	}
	return r.Table.Key
}

// serial reports whether the cursor numbers the rows, and so never moves when one changes.
func (r *Read) serial() bool {
	key := r.rowKey()
	return r.Cursor.Type.Kind == protocol.KindInteger && (key == nil || slices.Contains(key, r.Cursor.Name))
}

// chooseDigests sets how the tracker digests a row. columns are those that were selected when its state was saved.
func (t *tracker) chooseDigests(columns []string) error {
	sent, identity := t.sent, t.identity()
	if err := t.checkUnprotected(sent.Identity); err != nil {
		return err
	}
	req := *t.Request
	req.Columns = nil // a digest covers all that is read
	if identity != nil {
		req.Protection.Hashed = nil // the cursor and the key are never hashed
	}
	next, err := seen.NewDigester(&req)
	if err != nil {
		return err
	}
	earlier, err := next.Earlier(sent.Digest, t.Table.ID, &req)
	if err != nil {
		return err
	}
	t.next, err = t.digester(next, identity, t.selectedNames())
	if err != nil {
		return err
	}
	t.earlier, err = t.digester(earlier, sent.Identity, columns)
	coversOtherColumns := identity == nil && !slices.Equal(columns, t.selectedNames())
	t.converting = earlier != next || !slices.Equal(identity, sent.Identity) || coversOtherColumns
	t.remembersGone = !t.Request.Dedup && earlier == next && t.mayKeep(sent.Identity, columns)
	sent.Identity, sent.Digest = identity, next.Scheme
	return err
}

// digester digests the identity. With none, it digests those of the columns that are still
// selected, and the ones that are read for a position. A serial key stands for itself, which packs well.
func (t *tracker) digester(scheme *seen.Digester, identity, columns []string) (digestFunc, error) {
	names := identity
	if identity == nil {
		selected := t.selectedNames()
		names = slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !slices.Contains(selected, name) })
		for _, name := range t.sent.Order {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	places, err := t.need(names)
	serial := len(identity) == 1 && t.Cursor.Type.Kind == protocol.KindInteger
	var buf []byte
	return func(row [][]byte) uint64 {
		if serial {
			buf, _ = t.Cursor.Encode(buf[:0], row[places[0]])
			id, err := strconv.ParseInt(string(buf), 10, 64)
			if err == nil {
				return scheme.Seal(uint64(id))
			}
		}
		buf = buf[:0]
		for i, place := range places {
			buf = appendDigested(buf, names[i], t.coveredPart(scheme, names[i], row[place]))
		}
		return scheme.Seal(xxhash.Sum64(buf))
	}, err
}

// coveredPart leaves out of a value the fields inside it that the user does.
func (t *tracker) coveredPart(scheme *seen.Digester, name string, value []byte) []byte {
	if scheme.Inner[name] == nil || value == nil {
		return value
	}
	encoded, outcome := t.Table.Column(name).Encode(nil, value)
	if outcome == Unfit {
		return nil
	}
	return scheme.CoveredPart(name, encoded)
}

func appendDigested(buf []byte, name string, value []byte) []byte {
	if value == nil { // so that a new, empty column changes nothing
		return buf
	}
	return binary.LittleEndian.AppendUint64(append(buf, name...), xxhash.Sum64(value))
}

func digestValues(names []string, values [][]byte) uint64 {
	var buf []byte
	for i, name := range names {
		buf = appendDigested(buf, name, values[i])
	}
	return xxhash.Sum64(buf)
}

// An extent sums up the rows that a state remembers by their cursor and key, whatever their other columns are.
type extent struct {
	Newest []Value `json:"newest,omitempty"`
	// Sum is as [formatChecksum] writes it.
	Sum string `json:"sum"`
	// Columns has a sum of each unprotected column, where those tell versions apart.
	Columns map[string]string `json:"columns,omitempty"`
}

func (r *Read) takeExtent(ctx context.Context, sent *sentRows) (*extent, error) {
	newest, err := r.newestValue(ctx, 0, r.atOrBeyond(sent.floor()))
	if err != nil {
		return nil, err
	}
	var columns []string
	if sent.Identity == nil {
		columns = slices.DeleteFunc(r.selectedNames(), func(name string) bool { return Protected(r.Request, name) })
	}
	return r.sumExtent(ctx, sent, newest, columns)
}

// within returns the condition for the rows that are not newer than the extent.
func (r *Read) within(e *extent) string {
	condition := r.Cursor.SQL + " IS NULL"
	if e.Newest != nil {
		condition += " OR " + r.sortedCursor.Is("<=", e.Newest[0])
	}
	return condition
}

func (r *Read) sumExtent(ctx context.Context, sent *sentRows, newest []Value, columns []string) (*extent, error) {
	e := &extent{Newest: newest, Columns: map[string]string{}}
	remembered := r.beyondPosition(sent.Order, sent.floor())
	if r.Cursor.Nullable {
		remembered += " OR " + r.Cursor.SQL + " IS NULL"
	}
	var rows, sum uint64
	columnSums := make([]uint64, len(columns))
	err := r.db.Scan(ctx, r.Select(r.listOf(slices.Concat(sent.Order, columns)), remembered, r.within(e)), func(row [][]byte) error {
		place := digestValues(sent.Order, row)
		rows++
		sum += place
		for i, value := range row[len(sent.Order):] {
			columnSums[i] += checkOf(place ^ xxhash.Sum64(value))
		}
		return nil
	})
	e.Sum = formatChecksum(rows, sum)
	for i, name := range columns {
		e.Columns[name] = shortDigest(columnSums[i])
	}
	return e, err
}

// hasSameRows reports whether the extent's rows are still there, with the same values in the columns that are as they were.
func (r *Read) hasSameRows(ctx context.Context, state *lookbackState, now *Shape) (bool, error) {
	saved := state.Extent
	kept := slices.DeleteFunc(slices.Collect(maps.Keys(saved.Columns)), func(name string) bool {
		return !now.Keeps(state.Shape, []string{name}) || Protected(r.Request, name)
	})
	present, err := r.sumExtent(ctx, &state.sentRows, saved.Newest, kept)
	differs := func(name string) bool { return present.Columns[name] != saved.Columns[name] }
	return present.Sum == saved.Sum && !slices.ContainsFunc(kept, differs), err
}

// listOf returns what selects the named columns, which the table has.
func (r *Read) listOf(names []string) string {
	var list []string
	for _, name := range names {
		c := r.Table.Column(name)
		list = append(list, cmp.Or(c.Select, c.SQL))
	}
	return strings.Join(list, ", ")
}

// renewDigests makes an append's digests anew if they cover a column that has gone or changed its type.
// That is safe if the same rows are still there. Otherwise it says why not.
func (r *Read) renewDigests(ctx context.Context, state *lookbackState) (why string, err error) {
	now := r.Shape(state.Shape)
	covered := state.Shape.names()
	if state.Identity != nil {
		covered = slices.DeleteFunc(covered, func(name string) bool { return !slices.Contains(state.Identity, name) })
	}
	if r.Request.Dedup || now.Keeps(state.Shape, covered) {
		return "", nil
	}
	why = "a column was dropped, renamed or retyped while rows within the lookback changed"
	if state.Extent == nil {
		return why, nil
	}
	same, err := r.hasSameRows(ctx, state, now)
	if !same || err != nil {
		return why, err
	}
	silent := r.silent()
	silent.Restrict(r.within(state.Extent))
	former := *state
	state.sentRows, state.Shape = sentRows{Order: state.Order, position: state.floor()}, now
	if err := silent.track(ctx, &state.sentRows); err != nil {
		return "", err
	}
	r.inheritGone(&state.sentRows, &former)
	return "", nil
}
