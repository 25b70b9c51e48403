package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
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
			return t.refuseExposed(c)
		}
	}
	return nil
}

func (t *captured) refuseExposed(c loggedColumn) error {
	return protocol.CodeColumnExposed.Refusef("protected column %q of %s was renamed to %q, which would arrive as it is", c.FormerName, t.ID, c.Name).
		WithHint("leave it out under its new name, or hash it there and then reload the stream; if it may arrive as it is, list the columns to keep with select")
}

// checkReloaded is [captured.checkRenames] for a table that is reloaded. It reads the statements since its last state, if the log still has them.
func (c *capture) checkReloaded(ctx context.Context, t *captured, end binlog.Position) error {
	before := &captured{relation: t.relation, Stream: t.Stream}
	hasState := json.Unmarshal(t.Request.FormerState, &before.state) == nil && before.state.Cursor == cdc.FieldLSN
	if !hasState || t.Follows() || len(t.Request.Protection.Names) == 0 {
		return nil
	}
	var err error
	before.state.Position, err = c.locate(ctx, before.state.logPlace)
	if _, isGap := errors.AsType[gap](err); isGap {
		return nil
	}
	if err != nil {
		return err
	}
	columns := before.state.Columns
	if err := c.lookAhead(ctx, []*captured{before}, end); err != nil {
		return err
	}
	for _, column := range columns {
		if now, _ := before.asNamedLater(column); t.PlaceOf(now.Name) >= 0 && t.exposes(now) {
			return t.refuseExposed(now)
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
