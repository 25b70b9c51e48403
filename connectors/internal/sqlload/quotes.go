package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// This file is for a database in which JSON and text have one type. It removes the quotes from the text that
// release 0.1.0 stored there as JSON. Some texts really have quotes, as an ETag does. So where a column
// has nothing but strings in quotes, the next text from the source decides.

// checkQuotes looks, once for a table, for the text columns that have only JSON, and some strings among that.
func (s *stream) checkQuotes(ctx context.Context) error {
	wasChecked := s.entry.QuotesChecked
	s.entry.QuotesChecked = s.w.tr.IsJSON != ""
	if !s.entry.QuotesChecked || !s.owned || s.Replace {
		s.entry.Quoted = nil
		return nil
	}
	var certain []string
	for i, field := range s.Columns {
		c := s.found.Column(s.columns[i].Name)
		if wasChecked || c == nil || c.Type != anyText || !field.Type.Learnt || !infer.IsText(field.Type.Kind) {
			continue
		}
		hasStrings, hasOthers, err := s.findJSON(ctx, c.Name)
		switch {
		case err != nil:
			return err
		case !hasStrings:
		case hasOthers || field.Type.Kind != protocol.KindString:
			certain = append(certain, c.Name)
		default:
			s.entry.Quoted = append(s.entry.Quoted, c.Name)
			s.notify(ctx, protocol.NoticeWarning, "all texts in column %q are in quotes, which release 0.1.0 may have added. "+
				"They are removed as soon as the source sends a text that has none", c.Name)
		}
	}
	s.entry.Quoted = append(s.entry.Quoted, certain...)
	for _, column := range certain {
		if err := s.settleQuotes(ctx, column, true); err != nil {
			return err
		}
	}
	s.awaitsText = len(s.entry.Quoted) > 0
	return nil
}

func (tr Traits) isJSONString(name string) string {
	return name + ` LIKE '"%' AND ` + fmt.Sprintf(tr.IsJSON, name)
}

// findJSON reports whether a column that has only JSON has strings, and whether it has other values.
func (s *stream) findJSON(ctx context.Context, column string) (hasStrings, hasOthers bool, err error) {
	tr, tables := s.w.tr, []*Table{s.found}
	name := tr.Quote(column)
	hasPlainText, err := s.w.anyRow(ctx, tables, name+" IS NOT NULL AND NOT "+fmt.Sprintf(tr.IsJSON, name))
	if err != nil || hasPlainText {
		return false, false, err
	}
	hasStrings, err = s.w.anyRow(ctx, tables, tr.isJSONString(name))
	if err != nil || !hasStrings {
		return false, false, err
	}
	hasOthers, err = s.w.anyRow(ctx, tables, name+` NOT LIKE '"%'`)
	return true, hasOthers, err
}

// judgeQuotes settles the columns in doubt for which the record has a text. It must come before the record is added.
func (s *stream) judgeQuotes(ctx context.Context, r *sdk.Record) error {
	for i := range s.Columns {
		column := s.columns[i].Name
		if !slices.Contains(s.entry.Quoted, column) {
			continue
		}
		value, outcome := r.Value(i)
		if outcome != row.Fits || len(value.Text) == 0 {
			continue
		}
		if err := s.w.wait(); err != nil {
			return err
		}
		isQuoted := value.Text[len(value.Text)-1] == '"' // a weak ETag has a prefix
		if err := s.settleQuotes(ctx, column, !isQuoted); err != nil {
			return s.explain(err)
		}
	}
	s.awaitsText = len(s.entry.Quoted) > 0
	return nil
}

// settleQuotes ends the doubt about a column, in the transaction that removes its quotes if they are not the source's.
func (s *stream) settleQuotes(ctx context.Context, column string, remove bool) error {
	w := s.w
	if err := w.begin(ctx); err != nil {
		return err
	}
	if remove {
		name := w.tr.Quote(column)
		err := w.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", w.tr.Ref(s.found.Name), name, fmt.Sprintf(w.tr.Unquoted, name), w.tr.isJSONString(name)))
		if err != nil {
			return err
		}
		s.notify(ctx, protocol.NoticeSchemaChange, "the texts in column %q lost the quotes that release 0.1.0 gave them", column)
	}
	s.entry.Quoted = slices.DeleteFunc(slices.Clone(s.entry.Quoted), func(name string) bool { return name == column })
	if err := w.ledger.save(ctx, s.entry); err != nil || w.txState == txHasUserRows {
		return err
	}
	return w.commit(ctx)
}
