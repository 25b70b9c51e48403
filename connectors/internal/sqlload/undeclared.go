package sqlload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Release 0.1.0 kept the fields that no schema declared in the rows' notes. This file moves their values into the columns that they get.

// notesPerPage is how many different notes are rewritten at a time.
const notesPerPage = 1000

// notesID names the column that has a fingerprint of the notes as they were.
const notesID = Prefix + "notes_id"

// declareFields fills the learnt columns that are new or retyped since the table was as before.
func (s *stream) declareFields(ctx context.Context, before *Table) error {
	var places []int
	for i, field := range s.Columns {
		old := before.Column(s.columns[i].Name)
		if field.Type.Learnt && (old == nil || old.SQL != s.columns[i].SQL) {
			places = append(places, i)
		}
	}
	if places == nil || s.entry.AllDeclared || s.Replace || s.found == nil || s.claimsAtCommit() {
		return nil
	}
	hasUndeclared := "concat(" + s.w.tr.Quote(MetaColumn) + `) LIKE '%"undeclared"%'`
	found, err := s.w.anyRow(ctx, []*Table{s.table}, hasUndeclared)
	if err != nil || !found {
		s.entry.AllDeclared = err == nil
		return err
	}
	return s.moveUndeclared(ctx, places, hasUndeclared)
}

// moveUndeclared copies the different notes of the rows that meet the condition, rewrites those, and updates the rows from them.
func (s *stream) moveUndeclared(ctx context.Context, places []int, condition string) error {
	w, tr := s.w, s.w.tr
	id := w.namedColumn(notesID, anyText, 1)
	old := &Table{Columns: []Column{id, w.namedColumn(MetaColumn, anyText, 0)}}
	moved := &Table{Columns: []Column{id, s.columns[len(s.Columns)]}}
	meta := tr.Quote(MetaColumn)
	assignments := []string{tr.UpdateQualifier + meta + " = s." + meta}
	for _, i := range places {
		moved.Columns = append(moved.Columns, s.columns[i])
		assignments = append(assignments, fmt.Sprintf("%s%s = coalesce(t.%[2]s, s.%[2]s)", tr.UpdateQualifier, tr.Quote(s.columns[i].Name)))
	}
	for _, t := range []*Table{old, moved} {
		t.Keys = []Key{{Name: Prefix + "key_" + newID(), Kind: KeyPrimary, Columns: []string{notesID}}}
		if err := w.createScratch(ctx, t, s.table.Schema, true); err != nil {
			return err
		}
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	text := "concat(t." + meta + ")"
	fingerprint := tr.Fingerprint([]Expression{{text, anyText}})
	err := w.exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT DISTINCT %s, %s FROM %s AS t WHERE %s", tr.Ref(old.Name), fingerprint, text, tr.Ref(s.table.Name), condition))
	if err != nil {
		return err
	}
	if err := s.rewriteNotes(ctx, places, old, moved); err != nil {
		return err
	}
	join := fmt.Sprintf("%s AS s", tr.Ref(moved.Name))
	err = w.exec(ctx, fmt.Sprintf(tr.UpdateFrom, tr.Ref(s.table.Name), join, "s."+notesID+" = "+fingerprint, strings.Join(assignments, ", ")))
	if err != nil {
		return err
	}
	for _, t := range []*Table{old, moved} {
		if err := w.drop(ctx, t.Name); err != nil {
			return err
		}
		w.forgetScratch(t.Name)
	}
	return nil
}

// rewriteNotes adds to moved a row for each of the old notes that has a value for one of the columns.
func (s *stream) rewriteNotes(ctx context.Context, places []int, old, moved *Table) error {
	w, loader := s.w, s.w.Loader(moved.Columns)
	query := fmt.Sprintf("SELECT * FROM %s WHERE %s > %s ORDER BY %[2]s LIMIT %[4]d", w.tr.Ref(old.Name), notesID, w.tr.Param(1), notesPerPage)
	for last := ""; ; {
		page, err := w.Query(ctx, query, last)
		if err != nil || len(page) == 0 {
			return err
		}
		b := batch{loader: loader}
		for _, stored := range page {
			last = stored[0]
			var n schema.Notes
			if json.Unmarshal([]byte(stored[1]), &n) != nil {
				continue
			}
			values := s.takeUndeclared(&n, places)
			if values == nil {
				continue
			}
			b.data = loader.StartRow(b.data)
			for i, v := range slices.Concat([]row.Value{row.Text(last), notesValue(&n)}, values) {
				b.data = loader.Append(b.data, i, &v)
			}
			b.data = loader.EndRow(b.data)
			b.rows++
		}
		if b.rows == 0 {
			continue
		}
		if err := w.insert(ctx, moved, b, false); err != nil {
			return err
		}
	}
}

func notesValue(n *schema.Notes) row.Value {
	text := n.JSON()
	if text == nil {
		return row.Value{}
	}
	return row.Value{Kind: row.String, Text: text}
}

// takeUndeclared removes from the notes the values that the columns hold exactly, and returns them. It returns nil if there are none.
func (s *stream) takeUndeclared(n *schema.Notes, places []int) (values []row.Value) {
	c := s.w.converter
	for at, i := range places {
		field := s.Columns[i]
		raw := n.Undeclared[field.Name]
		isUndecided := field.Type.Unknown && raw != nil && raw[0] != '"' // its first new value will give the column a type
		if raw == nil || isUndecided {
			continue
		}
		c.in = row.Raw(compacted(raw))
		reading := readingOf(s.columns[i].Type, field.Type)
		if c.convert(&reading) != row.Fits || s.w.tr.RoundsDecimals && IsRounded(&c.out) {
			continue
		}
		if values == nil {
			values = make([]row.Value, len(places))
		}
		values[at] = c.out
		values[at].Text = slices.Clone(c.out.Text)
		delete(n.Undeclared, field.Name)
	}
	return values
}

// compacted takes out the white space that a database may have put into JSON.
func compacted(raw json.RawMessage) []byte {
	text, _ := protocol.Marshal(raw) // it has been decoded
	return text
}
