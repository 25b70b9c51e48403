package sqlload

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An API may send the keys of an object in another order each time. A database that keeps JSON as text would
// take that for a change, and the JSON functions of some round long numbers. So such values are compared here.

const (
	// maxComparedJSON is the length from which JSON is compared only as text. With jsonPage, it bounds the memory.
	maxComparedJSON = 64 << 10
	jsonPage        = 100
)

// keepStoredJSON gives incoming JSON the spelling of its key's current version, where the two mean the same.
func (g group) keepStoredJSON(ctx context.Context) error {
	for i, field := range g.Columns {
		c := g.columns[i]
		isText := c.Type.Kind == protocol.KindString || c.Type.Native == "text"
		if g.Logged || !field.Type.Kind.IsJSON() || !isText {
			continue
		}
		if err := g.keepStoredJSONIn(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (g group) keepStoredJSONIn(ctx context.Context, c Column) error {
	name := g.tr.Quote(c.Name)
	pairs := fmt.Sprintf("%s JOIN %s AS u ON %s WHERE %s", g.incomingAs("s"), g.target, g.isCurrent("u"), g.where)
	differs := fmt.Sprintf("NOT (%s) AND length(s.%s) < %d AND length(u.%[2]s) < %[3]d", g.identical(c, "u"), name, maxComparedJSON)
	for after := "0"; ; {
		page, err := g.w.Query(ctx, fmt.Sprintf("SELECT s.%s, s.%s, u.%[2]s FROM %s AND %s AND s.%[1]s > %[5]s ORDER BY s.%[1]s LIMIT %[6]d",
			SerialColumn, name, pairs, differs, after, jsonPage))
		if err != nil {
			return err
		}
		var serials []string
		for _, pair := range page {
			after = pair[0]
			if isSameJSON([]byte(pair[1]), []byte(pair[2])) {
				serials = append(serials, pair[0])
			}
		}
		if serials != nil {
			stored := fmt.Sprintf("SELECT s.%s, u.%s AS kept FROM %s AND s.%[1]s IN (%[4]s)", SerialColumn, name, pairs, strings.Join(serials, ", "))
			err = g.w.exec(ctx, g.setIncoming(name, stored))
		}
		if err != nil || len(page) < jsonPage {
			return err
		}
	}
}

// isSameJSON reports whether two texts are the same object or array.
func isSameJSON(a, b []byte) bool {
	a, b = bytes.TrimSpace(a), bytes.TrimSpace(b)
	if !sqlread.ValidJSON(a) || !sqlread.ValidJSON(b) || a[0] != '{' && a[0] != '[' {
		return false
	}
	first, second := row.Raw(a), row.Raw(b)
	return bytes.Equal(first.AppendCanonical(nil), second.AppendCanonical(nil))
}
