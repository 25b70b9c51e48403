package sqlread

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A lookbackState says which rows have been sent: all up to After, and of those
// beyond it, the ones in Seen. A row that is committed late is found as long as
// it sorts beyond After.
type lookbackState struct {
	Header
	// Order and Identity name the columns of After and of a digest. With no
	// Identity, a digest covers the whole row.
	Order    []string `json:"order,omitempty"`
	Identity []string `json:"identity,omitempty"`
	// Nulls is how far, by key, the first load has got through the rows with no cursor value.
	Nulls []Value `json:"nulls_after,omitempty"`
	After []Value `json:"after,omitempty"`
	// Inclusive says that the rows at After are beyond it too.
	Inclusive bool `json:"inclusive,omitempty"`
	// Tied counts the rows up to After that have its cursor value, when they were too many for Seen.
	Tied int64 `json:"tied,omitempty"`
	Seen IDs   `json:"seen,omitempty"`
	// Digest says how those in Seen were made. It lists no columns, since one that is left out is not read.
	Digest seen.Scheme `json:"digest,omitzero"`
}

// LooksBack reports whether the saved state is one that [Read.Run] wrote.
func (r *Read) LooksBack() bool {
	var state struct{ Order []string }
	return r.Request.Resume(&state) == nil && state.Order != nil
}

func (r *Read) lookBack(ctx context.Context) error {
	var state lookbackState
	resumed, err := r.Resume(&state.Header, &state)
	if err != nil {
		return err
	}
	if err := r.sendUnseen(ctx, &state, resumed); err != nil {
		return err
	}
	return r.Out.Checkpoint(state)
}

// StateAfterAll returns the state that a first incremental read would end with. It is for a
// read with no Out, and goes through only as many of the newest rows as fill the window.
func (r *Read) StateAfterAll(ctx context.Context) (any, error) {
	state := &lookbackState{}
	_, err := r.Resume(&state.Header, state)
	if err != nil {
		return nil, err
	}
	c := r.Cursor
	values := r.Select(cmp.Or(c.Select, c.SQL), c.SQL+" IS NOT NULL")
	state.After, err = r.First(ctx, fmt.Sprintf("%s ORDER BY %s DESC LIMIT 1 OFFSET %d", values, c.SQL, r.LookbackRows))
	if err != nil {
		return nil, err
	}
	state.Inclusive = state.After != nil
	return state, r.sendUnseen(ctx, state, true)
}

// sendUnseen sends the rows that the state does not have, and adds them to it.
func (r *Read) sendUnseen(ctx context.Context, state *lookbackState, resumed bool) error {
	if state.Order == nil {
		state.Order, state.Identity = r.CursorOrder(), r.identity()
	}
	order, err := r.need(state.Order)
	if err != nil {
		return err
	}
	if len(order) == 0 || state.Order[0] != state.Cursor || len(state.After) > len(order) || len(state.After) == 0 && (state.Inclusive || state.Tied > 0) {
		return r.foreignState()
	}
	digest, err := r.digester(state.Identity)
	if err != nil {
		return err
	}
	earlier, next, err := r.rekey(state)
	if err != nil {
		return err
	}
	nulls, err := r.CountNulls(ctx, "")
	if err == nil && nulls > 0 && (!resumed || state.Nulls != nil) {
		err = r.Pass(ctx, Pass{
			Order: state.Order[1:], After: state.Nulls, Conditions: []string{r.Cursor.SQL + " IS NULL"}, Row: r.Emit,
			Checkpoint: func(at []Value) error {
				state.Nulls = at
				return r.Out.Checkpoint(state)
			},
		})
	}
	if state.Nulls = nil; err == nil && state.Tied > 0 {
		err = r.recountTies(ctx, state, order)
	}
	if err != nil {
		return err
	}

	unmet := make(map[uint64]int, len(state.Seen))
	for _, id := range state.Seen {
		unmet[id]++
	}
	w := newWindow(r, state, order)
	pass := Pass{Order: state.Order, After: state.After, Conditions: []string{r.Cursor.SQL + " IS NOT NULL"}}
	if state.Inclusive {
		pass.After, pass.Conditions = nil, []string{r.Cursor.Is(">=", state.After[0])}
	}
	saved := r.emitted
	pass.Row = func(row [][]byte) error {
		id := digest(row)
		w.add(next.Seal(id), row)
		if id = earlier.Seal(id); unmet[id] > 0 {
			unmet[id]--
			return nil
		}
		return r.Emit(row)
	}
	pass.Checkpoint = func([]Value) error {
		if r.emitted == saved { // these are the rows of an earlier run
			return nil
		}
		saved = r.emitted
		w.save()
		for id, n := range unmet { // their rows may be still to come
			state.Seen = append(state.Seen, slices.Repeat(IDs{id}, n)...)
		}
		return r.Out.Checkpoint(state)
	}
	if err := r.Pass(ctx, pass); err != nil {
		return err
	}
	w.save()
	if w.ahead() {
		sdk.Warnf(ctx, "cursor %q has moved into the future, so rows that are written before then will be missed; choose a column that holds the time of each write", r.Cursor.Name)
	}
	return nil
}

// rekey gives the state the key that this run's digests need. It returns the
// digester that finds a row in the state's Seen, and the one for the next state.
func (r *Read) rekey(state *lookbackState) (earlier, next *seen.Digester, err error) {
	req := *r.Request
	req.Columns = nil // a digest covers all that is read
	if state.Identity != nil {
		req.Protection.Hashed = nil // the cursor and the key are never hashed
	}
	if next, err = seen.NewDigester(&req); err != nil {
		return nil, nil, err
	}
	earlier = next
	if state.Digest.IsZero() {
		for i, id := range state.Seen {
			state.Seen[i] = next.Seal(id)
		}
	} else if earlier, err = next.Earlier(state.Digest, r.Table.ID, &req); err != nil {
		return nil, nil, err
	}
	state.Digest, state.Version = next.Scheme, next.StateVersion()
	return earlier, next, nil
}

// identity names the columns that tell one version of a row from another, or
// none for the whole row. That is for a row with no key, and for an upsert, which
// must also see a second update within one tick of a coarse timestamp.
func (r *Read) identity() []string {
	key := r.Table.Key
	if key == nil && r.Table.has(r.Request.Key) {
		key = r.Request.Key
	}
	if key == nil || r.Request.Dedup && !slices.Contains(key, r.Cursor.Name) {
		return nil
	}
	return r.withCursor(key)
}

// digester returns what gives a row's entry in Seen. A serial key stands for itself, which packs well.
func (r *Read) digester(identity []string) (func(row [][]byte) uint64, error) {
	places, err := r.need(identity)
	if identity == nil {
		for i, c := range r.columns {
			r.inState[c.Name] = true
			places = append(places, i)
		}
	}
	serial := len(identity) == 1 && r.Cursor.Type.Kind == protocol.KindInteger
	var buf []byte
	return func(row [][]byte) uint64 {
		if serial {
			buf, _ = r.Cursor.Encode(buf[:0], row[places[0]])
			if id, err := strconv.ParseInt(string(buf), 10, 64); err == nil {
				return uint64(id)
			}
		}
		buf = buf[:0]
		for _, i := range places {
			if row[i] != nil { // so that a new, empty column changes nothing
				buf = binary.LittleEndian.AppendUint64(append(buf, r.columns[i].Name...), xxhash.Sum64(row[i]))
			}
		}
		return xxhash.Sum64(buf)
	}, err
}

// recountTies looks for new rows among those that were too many to remember.
// It can tell only that there are some, so then it has them all read again.
func (r *Read) recountTies(ctx context.Context, state *lookbackState, order []int) error {
	n, err := r.Count(ctx, r.Cursor.Is("=", state.After[0]), "NOT ("+r.beyond(order, state.After)+")")
	if n > state.Tied {
		sdk.Warnf(ctx, `%d rows share one value of cursor %q, more than "lookback_rows" can tell apart, and some are new, so all of them are sent again; choose a finer cursor`, n, r.Cursor.Name)
		state.After, state.Inclusive, n = state.After[:1], true, 0
	}
	state.Tied = n
	return err
}
