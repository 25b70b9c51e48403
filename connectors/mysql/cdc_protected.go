package mysql

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// The runner suspects a rename when a protected name goes. It cannot if another column has taken that name, but the log shows it.

// protects reports whether the user hashes or leaves out a column of that name.
func (t *captured) protects(name string) bool {
	return slices.ContainsFunc(t.Request.Protection.Names, func(protected string) bool { return colname.Same(protected, name) })
}

// exposes reports whether a column would be sent as it is, although it was protected under a former name.
func (t *captured) exposes(c loggedColumn) bool {
	isRenamed := c.FormerName != "" && t.protects(c.FormerName)
	isSent := t.IsSelected(t.PlaceOf(c.Name)) || t.IsDropped(c.Name)
	return isRenamed && isSent && !t.Request.Protection.Listed && !t.protects(c.Name)
}

// checkRenames fails if one of the present columns would be exposed.
func (t *captured) checkRenames() error {
	for _, c := range t.state.Columns {
		if t.isReconciled && t.PlaceOf(c.Name) >= 0 && t.exposes(c) {
			return protocol.CodeColumnExposed.Refusef("protected column %q of %s was renamed to %q, which would arrive as it is", c.FormerName, t.ID, c.Name).
				WithHint("leave it out under its new name, or hash it there and then reload the stream; if it may arrive as it is, list the columns to keep with select")
		}
	}
	return nil
}

// followRenames keeps track of the protected columns of a table whose other changes are no longer followed.
func (t *captured) followRenames(renames []sqltext.ColumnChange) {
	var renamed []loggedColumn
	for _, rename := range renames {
		former := rename.From
		if i := findColumn(t.state.Columns, rename.From); i >= 0 && !t.protects(former) {
			former = t.state.Columns[i].FormerName
		}
		if t.protects(former) {
			renamed = append(renamed, loggedColumn{Name: rename.To, FormerName: former})
		}
	}
	for _, c := range renamed {
		t.state.Columns = slices.DeleteFunc(t.state.Columns, func(other loggedColumn) bool { return strings.EqualFold(other.Name, c.Name) })
	}
	t.state.Columns = append(t.state.Columns, renamed...)
}
