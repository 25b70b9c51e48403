package sqlread

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// How many witnesses a state has.
const newestWitnesses, edgeWitnesses = 32, 8

// witnesses are a few rows that the next read looks up by key. What became of them shows whether
// the table was restored, refilled or replaced, which puts new rows behind the lookback.
type witnesses struct {
	// Key names the columns that find a witness, and Columns those that its digest covers. None is protected.
	Key     []string `json:"key"`
	Columns []string `json:"columns,omitempty"`
	// Newest have the highest cursor values, and Edge the lowest that the state remembers, and maybe older ones; see [Read.takeEdgeWitnesses].
	Newest []witness `json:"newest,omitempty"`
	Edge   []witness `json:"edge,omitempty"`
}

type witness struct {
	Key []Value `json:"key"`
	// Cursor and Row are digests.
	Cursor uint32 `json:"cursor"`
	Row    uint32 `json:"row"`
}

// A fate is what became of a witness. Where rows share its key, the highest one counts.
type fate int

const (
	gone fate = iota
	// setBack has another cursor value, behind the lookback.
	setBack
	// changed has the same cursor value, and other values beside it.
	changed
	// intact is as it was, or has a cursor value with which it will be read.
	intact
)

// volatilePattern matches the functions that make a view's rows differ on each read.
var volatilePattern = regexp.MustCompile(`(?i)\b(now|current_(date|time\w*)|local_?time\w*|cur(date|time)|sysdate|utc_\w+|\w+_timestamp|unixepoch|age|rand\w*|\w*uuid\w*|row_number)\b`)

func (r *Read) isVolatile() bool {
	return volatilePattern.MatchString(r.Table.Query + " " + r.Table.View)
}

// newWitnesses returns nil if rows cannot be looked up. Those with no key that will do are looked up by their cursor.
func (r *Read) newWitnesses() *witnesses {
	w := &witnesses{Key: r.rowKey()}
	unusable := func(name string) bool { return r.Table.Column(name).Unordered || Protected(r.Request, name) }
	if w.Key == nil || slices.ContainsFunc(w.Key, unusable) {
		w.Key = []string{r.Cursor.Name}
	}
	if slices.ContainsFunc(w.Key, unusable) {
		return nil
	}
	if !r.isVolatile() {
		w.Columns = slices.DeleteFunc(r.selectedNames(), func(name string) bool { return Protected(r.Request, name) })
	}
	return w
}

// losesUpdated reports whether a witness is found by a cursor that an update moves, so that it then seems gone.
func (r *Read) losesUpdated(w *witnesses) bool {
	return !r.serial() && slices.Equal(w.Key, []string{r.Cursor.Name})
}

// scanWitnesses calls f with each row of a statement, which sql makes from a list of columns, and the value of flag for it.
func (r *Read) scanWitnesses(ctx context.Context, w *witnesses, flag string, sql func(list string) string, f func(found witness, flagged bool)) error {
	names := slices.Concat(w.Key, []string{r.Cursor.Name}, w.Columns)
	list := fmt.Sprintf("%s, CASE WHEN %s THEN 1 END", r.listOf(names), flag)
	return r.db.Scan(ctx, sql(list), func(row [][]byte) error {
		key, cursor, values := row[:len(w.Key)], row[len(w.Key):], row[len(w.Key)+1:]
		found := witness{Cursor: uint32(digestValues([]string{""}, cursor)), Row: uint32(digestValues(w.Columns, values))}
		for _, v := range key {
			if v == nil {
				return nil
			}
			found.Key = append(found.Key, Value(v))
		}
		f(found, row[len(names)] != nil)
		return nil
	})
}

// pickWitnesses returns the first rows by the cursor, in a direction, that meet the conditions.
func (r *Read) pickWitnesses(ctx context.Context, state *lookbackState, w *witnesses, direction string, limit int, conditions ...string) (picked []witness, err error) {
	var by []string
	for _, name := range state.Order {
		by = append(by, r.sorted(name).SQL+" "+direction)
	}
	sql := func(list string) string {
		return fmt.Sprintf("%s ORDER BY %s LIMIT %d", r.Select(list, conditions...), strings.Join(by, ", "), limit)
	}
	err = r.scanWitnesses(ctx, w, "1 = 1", sql, func(found witness, _ bool) { picked = append(picked, found) })
	return picked, err
}

// takeNewestWitnesses replaces the state's witnesses. An emptied table keeps its own, for when it is filled again.
func (r *Read) takeNewestWitnesses(ctx context.Context, state *lookbackState, h horizon) (err error) {
	saved, w := state.Witnesses, r.newWitnesses()
	state.Witnesses = w
	if w == nil {
		return nil
	}
	w.Newest, err = r.pickWitnesses(ctx, state, w, "DESC", min(newestWitnesses, r.LookbackRows), h.notFuture, r.atOrBeyond(state.floor()))
	if w.Newest == nil && saved != nil && slices.Equal(saved.Key, w.Key) && slices.Equal(saved.Columns, w.Columns) {
		w.Newest = saved.Newest
	}
	return err
}

// takeEdgeWitnesses adds older rows where an update of all the recent ones would look like another table.
// Some are the table's oldest. A purge takes those first, so others lie between them and the lookback.
func (r *Read) takeEdgeWitnesses(ctx context.Context, state *lookbackState) (err error) {
	w := state.Witnesses
	if w == nil {
		return nil
	}
	w.Edge, err = r.pickWitnesses(ctx, state, w, "ASC", edgeWitnesses, r.atOrBeyond(state.floor()))
	if err != nil || !r.losesUpdated(w) {
		return err
	}
	hasCursor, sorted := r.Cursor.SQL+" IS NOT NULL", r.sortedCursor
	behind := r.Select(cmp.Or(sorted.Select, sorted.SQL), hasCursor, "NOT "+enclose(r.atOrBeyond(state.floor())))
	values, err := r.First(ctx, fmt.Sprintf("%s ORDER BY %s DESC LIMIT %d", behind, sorted.SQL, r.LookbackRows))
	if err != nil || len(values) == 0 {
		return err
	}
	for _, from := range []string{hasCursor, sorted.Is(">=", values[len(values)/2])} {
		older, err := r.pickWitnesses(ctx, state, w, "ASC", edgeWitnesses, from)
		if err != nil {
			return err
		}
		w.Edge = append(w.Edge, older...)
	}
	return nil
}

// hasKey returns the condition for the rows that have these values in these columns.
func (r *Read) hasKey(names []string, values []Value) string {
	var parts []string
	for i, name := range names {
		parts = append(parts, r.Table.Column(name).Is("=", values[i]))
	}
	return "(" + strings.Join(parts, " AND ") + ")"
}

// isNewestWriteUndone reports whether the row with the highest cursor value of an append's last read has gone, or has a lower one.
func (r *Read) isNewestWriteUndone(ctx context.Context, state *lookbackState) (bool, error) {
	if state.Extent.Newest == nil {
		return true, nil
	}
	conditions := []string{r.sortedCursor.Is(">=", state.Extent.Newest[0])}
	w := state.Witnesses
	if w != nil && len(w.Newest) > 0 && r.Shape(nil).Keeps(state.Shape, w.Key) {
		conditions = append(conditions, r.hasKey(w.Key, w.Newest[0].Key))
	}
	stands, err := r.Exists(ctx, conditions...)
	return !stands, err
}

// lookUp returns how many of the newest and of the edge witnesses have met each fate.
func (r *Read) lookUp(ctx context.Context, state *lookbackState) (newest, edge map[fate]int, err error) {
	w, all := *state.Witnesses, slices.Concat(state.Witnesses.Newest, state.Witnesses.Edge)
	hidden := func(name string) bool { return Protected(r.Request, name) }
	comparesRows := r.Shape(nil).Keeps(state.Shape, w.Columns) && !slices.ContainsFunc(w.Columns, hidden)
	if !comparesRows {
		w.Columns = nil
	}
	var keys []string
	for _, saved := range all {
		if len(saved.Key) != len(w.Key) {
			return nil, nil, r.foreignState()
		}
		keys = append(keys, r.hasKey(w.Key, saved.Key))
	}
	fates := slices.Repeat([]fate{gone}, len(all))
	willBeRead := r.Cursor.SQL + " IS NULL OR " + r.beyondPosition(state.Order, state.floor())
	sql := func(list string) string { return r.Select(list, strings.Join(keys, " OR ")) }
	err = r.scanWitnesses(ctx, &w, willBeRead, sql, func(found witness, willBeRead bool) {
		for i, saved := range all {
			switch {
			case !slices.Equal(saved.Key, found.Key):
			case found.Cursor != saved.Cursor && !willBeRead:
				fates[i] = max(fates[i], setBack)
			case found.Cursor == saved.Cursor && comparesRows && found.Row != saved.Row:
				fates[i] = max(fates[i], changed)
			default:
				fates[i] = intact
			}
		}
	})
	newest, edge = map[fate]int{}, map[fate]int{}
	for i, f := range fates {
		if i < len(w.Newest) {
			newest[f]++
		} else {
			edge[f]++
		}
	}
	return newest, edge, err
}

// askWitnesses says why there may be new rows behind the lookback, or returns "".
func (r *Read) askWitnesses(ctx context.Context, state *lookbackState) (why string, err error) {
	w := state.Witnesses
	if w == nil || state.Shape == nil || len(w.Newest) == 0 || !r.Shape(nil).Keeps(state.Shape, w.Key) {
		return "", nil
	}
	newest, edge, err := r.lookUp(ctx, state)
	if err != nil {
		return "", err
	}
	const replaced = "the newest rows that were read are gone or have other values, as when a table is truncated, replaced or restored"
	noneIntact := newest[intact]+edge[intact] == 0
	switch {
	case !r.Request.Dedup && r.serial() && noneIntact && newest[changed] > 1:
		return fmt.Sprintf("the values of cursor %q have started again with other rows, as when a table is truncated or replaced", r.Cursor.Name), nil
	case noneIntact:
		why = replaced
	case !r.Mends():
		return "", nil
	case newest[setBack] > 0:
		why = fmt.Sprintf("cursor %q has gone backwards, as when a table is restored", r.Cursor.Name)
	case newest[intact] == 0 && !r.serial() && !r.losesUpdated(w):
		why = replaced
	case 2*edge[changed] > len(w.Edge):
		why = fmt.Sprintf("old rows have changed, and cursor %q has not", r.Cursor.Name)
	default:
		return "", nil
	}
	// If no row is behind the lookback, the read sees them all anyway.
	anyBehind, err := r.Exists(ctx, r.Cursor.SQL+" IS NOT NULL", "NOT "+enclose(r.beyondPosition(state.Order, state.floor())))
	if !anyBehind {
		return "", err
	}
	return why, nil
}
