package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
	"github.com/lighterdata/lighter/protocol"
)

// A captured is a table in a [capture]. A place is an index into its Columns.
type captured struct {
	*relation
	*cdc.Stream
	state tableState
	// filterPlaces has the columns that the stream's where may read.
	filterPlaces []int
	// isReconciled says that the log has been read up to the table's present definition.
	isReconciled bool
	// coming has the statements that may change its columns, and that the read has yet to reach.
	coming []comingStatement
	// hasLookedAhead says that a [lookahead] has filled coming.
	hasLookedAhead bool

	// layout is that of the last rows, or nil.
	layout *layout
	// queue has the changes that wait to be tested against the filter.
	queue []change
}

// A holding says what the destination has of a column. It has nothing of one that has no holding.
type holding string

const (
	// heldAll is for a column that has the right value in every row.
	heldAll holding = "all"
	// heldEmpty is for one that was added with no values, and heldLogged for such a one whose values have all been sent since.
	heldEmpty  holding = "empty"
	heldLogged holding = "logged"
	// heldOther is for a name under which there may be old values, or those of another column.
	heldOther holding = "other"
	// heldConverted is for a column whose values an ALTER may have changed.
	heldConverted holding = "converted"
)

func (h holding) isRight() bool { return h == heldAll || h == heldEmpty || h == heldLogged }

func (t *captured) loadState() error {
	err := t.LoadState()
	if t.state.Held == nil {
		t.state.Held = map[string]holding{}
	}
	for _, name := range t.Request.Returned { // a reload that kept history has kept their values too
		t.state.Held[name] = cmp.Or(t.state.Held[name], heldOther)
	}
	for _, name := range t.Request.Fill {
		if t.state.Held[name] == heldAll { // it has another name in the destination
			t.state.Held[name] = heldOther
		}
	}
	return err
}

// prepare checks the request against the table, and picks the columns to send.
func (t *captured) prepare(ctx context.Context, copier *source) error {
	if err := t.Prepare(ctx, copier, &t.Table, copier.config.Options); err != nil {
		return err
	}
	for _, name := range t.KeyOf(&t.Table) {
		if t.Column(name) == nil {
			return protocol.Configf("%s has no column %q to use in its key", t.ID, name).WithHint("see its columns with `runner discover`")
		}
	}
	t.WatchKey(t.UniqueKeys...)
	return t.prepareFilter(ctx, copier, sqltext.ParseCondition(t.Request.Where))
}

// decides reports whether a column's values say which rows the destination has.
func (t *captured) decides(name string) bool {
	place := t.PlaceOf(name)
	return slices.Contains(t.KeyPlaces, place) || slices.Contains(t.filterPlaces, place)
}

// needs reports whether the values of a field are read from the log.
func (t *captured) needs(name string) bool {
	return t.IsSelected(t.PlaceOf(name)) || t.IsDropped(name) || t.decides(name) || slices.Contains(t.Key, name)
}

// A reading says what becomes of a table's logged changes.
type reading uint8

const (
	// sending makes them records.
	sending reading = iota
	// skipping is for a table that will be copied, or has to stop.
	skipping
	// awaitingColumns is for a history whose columns are unknown. It has to stop if a row comes before they are known again.
	awaitingColumns
)

func (t *captured) reading() reading {
	switch {
	case t.Stopped, t.state.Unread != "":
		return skipping
	case t.state.Lost == "":
		return sending
	case !t.Request.Versions:
		return skipping
	case t.state.ReadsOn:
		return sending
	}
	return awaitingColumns
}

// knowsColumns reports whether the state has the columns as they are at the position, even if the rows are skipped.
func (t *captured) knowsColumns() bool {
	return !t.Stopped && t.state.Unread == "" && (t.state.Lost == "" || t.state.ReadsOn)
}

// lose notes that the log lacks changes of the table. Since it will be copied, only a history needs the later ones.
func (t *captured) lose(format string, args ...any) {
	if t.state.Lost == "" {
		t.state.ReadsOn = true
	}
	if t.state.Lost == "" || t.state.Lost == string(errPartialRow) { // any other loss is graver
		t.state.Lost, t.state.Stale = fmt.Sprintf(format, args...), true
	}
}

// loseColumns is [captured.lose] where the log no longer shows the table's columns either.
func (t *captured) loseColumns(why string) {
	t.lose("%s", why)
	t.state.ReadsOn, t.layout = false, nil
}

// ToCopy implements [cdc.Table].
func (t *captured) ToCopy() (cdc.Work, error) {
	if err := t.checkRenames(); err != nil {
		return cdc.Work{}, err
	}
	if t.state.Unread != "" && t.Request.Versions {
		return cdc.Work{}, t.Missing("%s", t.state.Unread)
	}
	work, err := t.ForFilter(t.Reader.CompareSQL(t.Request.Where, t.state.Where))
	switch {
	case err != nil || work.Replaces:
		return work, err
	case t.state.Uncopied && !t.Request.Dedup:
		return work, t.Missing("its first copy was begun in mode upsert, and cannot be finished in another")
	case t.state.Lost != "" && !t.Request.Dedup:
		return work, t.Missing("%s, and the log does not show what became of its rows", t.state.Lost)
	case t.state.Lost != "":
		return cdc.ReplaceAll(t.state.Lost), nil
	case work.Copies || t.state.Uncopied:
		return cdc.CopyAll(work.Why), nil
	case !t.isReconciled || t.SendsOnce:
		return work, nil
	}
	return t.workForColumns()
}

// workForColumns returns the rows in which the destination may lack the value of a column.
func (t *captured) workForColumns() (work cdc.Work, err error) {
	for _, place := range t.Selected {
		c := t.Columns[place]
		condition, why := "true", fmt.Sprintf("column %q was altered or replaced", c.Name)
		switch t.state.Held[c.Name] {
		case heldAll, heldEmpty, heldLogged:
			continue
		case heldOther:
		case heldConverted:
			if !t.Request.Dedup {
				return work, t.Missing("column %q was altered, and the log does not show the rows' new values", c.Name)
			}
		default:
			condition, why = "NOT "+c.SQL+" <=> NULL", fmt.Sprintf("column %q is new", c.Name)
		}
		work = cdc.Work{Copies: true, Conditions: append(work.Conditions, condition), Why: why}
	}
	if work.Copies && t.KeyPlaces == nil {
		return work, t.Missing("%s, and with no key, new versions of its rows would pass for other rows", work.Why)
	}
	return work, nil
}

// Settle implements [cdc.Table].
func (t *captured) Settle() {
	t.renameSent()
	if t.state.Lost != "" { // a column that was empty may have got values that the read did not see
		maps.DeleteFunc(t.state.Held, func(_ string, held holding) bool { return held == heldEmpty })
	}
	t.state.shape, t.state.Parents = shape{t.presentWithLabels(), t.Charset}, t.parents
	t.state.HashedKeys = t.HashedKeys
	t.state.Lost, t.state.ReadsOn, t.state.Unread = "", false, ""
	t.state.NameIsFree = false
	t.state.Uncopied, t.layout = false, nil
	for name, held := range t.state.Held {
		if held != heldEmpty {
			t.state.Held[name] = heldOther
		}
	}
	for _, place := range t.Selected {
		name := t.Columns[place].Name
		t.state.Held[name], t.state.Columns[place].SentAs = heldAll, name
	}
}

// followBeforeCopy gives a table that is about to be upserted a state. If the copy is cut
// short, the destination may keep rows of it, whose deletes the next read must then send.
func (t *captured) followBeforeCopy() {
	t.Settle()
	t.state.Header = sqlread.Header{Version: cdc.Version, Cursor: cdc.FieldLSN}
	t.state.Where, t.state.Uncopied = t.Reader.DigestSQL(t.Request.Where), true
}
