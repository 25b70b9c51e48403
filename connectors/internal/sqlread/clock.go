package sqlread

import (
	"slices"

	"github.com/lighterdata/lighter/internal/sqlclock"
	"github.com/lighterdata/lighter/protocol"
)

// FindClock sets [Table.Clock] from the definitions behind a view or a query.
func (t *Table) FindClock(behind Definitions) {
	var columns []string
	for _, c := range t.Columns {
		columns = append(columns, c.Name)
	}
	t.Clock = sqlclock.Of(append(Definitions{{Text: t.Query}}, behind...), columns)
}

// AssumeClock is for a view or a query whose definitions cannot be had just now.
func (t *Table) AssumeClock() { t.Clock = protocol.Clock{Rows: protocol.ClockChangesRows} }

// timeChangesValues reports whether a row that was sent may have other values now, with no write.
func (r *Read) timeChangesValues() bool {
	clock := r.Table.Clock
	isComputed := func(c Column) bool { return slices.Contains(clock.Computed, c.Name) }
	return clock.Rows == protocol.ClockChangesRows || slices.ContainsFunc(r.Selected(), isComputed)
}

// timelessIdentity is [Read.identity] for rows with no key. It leaves out the columns by which each read would make them look new.
func (r *Read) timelessIdentity() []string {
	isTimed := func(name string) bool { return slices.Contains(r.Table.Clock.Columns(), name) }
	names := r.selectedNames()
	if !slices.ContainsFunc(names, isTimed) {
		return nil
	}
	return r.withCursor(slices.DeleteFunc(names, func(name string) bool { return isTimed(name) || Protected(r.Request, name) }))
}
