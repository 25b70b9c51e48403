package mysql

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// The values of an ENUM or a SET are logged as numbers. The catalog has their labels, but shows "?" for each character
// beyond the first 65,536, such as an emoji. Such a label is read from a row that has it, and kept in the state.

// wideCharsets may have characters that the catalog cannot show.
var wideCharsets = []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030", "binary"}

func isUnknown(label string) bool { return strings.Contains(label, sqltext.Unknown) }

// catalogLabels returns those of a column's Type.
func (c loggedColumn) catalogLabels() []string {
	if c.Labels != nil {
		return slices.Clone(c.Labels)
	}
	shown := parseType(c)
	if slices.Contains(wideCharsets, shown.charset) {
		for i, label := range shown.labels {
			shown.labels[i] = strings.ReplaceAll(label, "?", sqltext.Unknown)
		}
	}
	return shown.labels
}

// declaredLabels returns those of a column's Declared. The server trims each, and replaces what its character set lacks.
func (c loggedColumn) declaredLabels() []string {
	mayBeReplaced := func(r rune) bool {
		switch c.DeclaredCharset {
		case "utf8mb4", "utf16", "utf16le", "utf32":
			return false
		case "utf8", "utf8mb3", "ucs2":
			return r > 0xffff
		case "latin1":
			return r > unicode.MaxLatin1
		}
		return r > unicode.MaxASCII
	}
	labels := sqltext.Labels(c.Declared)
	for i, label := range labels {
		switch {
		case strings.ContainsFunc(label, mayBeReplaced):
			labels[i] = sqltext.Unknown
		case c.DeclaredCharset != "binary":
			labels[i] = strings.TrimRight(label, " ")
		}
	}
	return labels
}

// learnLabels puts into the state those that the catalog does not show. It searches the table once for each type that a column has.
func (c *capture) learnLabels(ctx context.Context, t *captured) error {
	present := t.presentColumns()
	for i, column := range t.state.Columns {
		place := t.PlaceOf(column.Name)
		if place < 0 || column.Labels != nil || !column.hasTypeOf(present[place]) || !t.needs(column.Name) {
			continue
		}
		l := c.newLabels(t, t.Columns[place].SQL, column.ownType())
		if !slices.ContainsFunc(l.texts, isUnknown) {
			continue
		}
		for number := range l.texts {
			c.StayAlive(ctx)
			if err := l.lookUp(ctx, number); err != nil {
				return err
			}
		}
		if err := c.checkUnaltered(ctx, t); err != nil {
			return err
		}
		t.state.Columns[i].Labels = l.texts
	}
	return nil
}

// presentWithLabels returns the present columns, with the labels that the state has of them.
func (t *captured) presentWithLabels() []loggedColumn {
	present := t.presentColumns()
	for place, is := range present {
		if i := findColumn(t.state.Columns, is.Name); i >= 0 && t.state.Columns[i].hasTypeOf(is) {
			present[place].Labels = t.state.Columns[i].Labels
		}
	}
	return present
}

// labelsAfter returns the Labels of a present column. A statement that has declared it may show those that the catalog does not.
func labelsAfter(was, is loggedColumn) []string {
	if was.Declared == "" || !slices.ContainsFunc(is.catalogLabels(), isUnknown) {
		return is.Labels
	}
	declared := was.presentType(is).labels
	if slices.ContainsFunc(declared, isUnknown) {
		return is.Labels
	}
	return declared
}

// labels are those of one column.
type labels struct {
	source *source
	// column is empty if the table no longer has one with these labels.
	from, column string
	isSet        bool
	texts        []string
	// searched has the places of those that have been looked up.
	searched map[int]bool
}

func (c *capture) newLabels(t *captured, column string, declared columnType) *labels {
	return &labels{source: c.source, from: t.From, column: column, isSet: declared.name == "set", texts: declared.labels, searched: map[int]bool{}}
}

func (l *labels) appendValue(ctx context.Context, dst []byte, number uint64) (_ []byte, err error) {
	if !l.isSet && number != 0 {
		return l.appendLabel(ctx, dst, int(number-1))
	}
	for rest := number; rest != 0 && err == nil; rest &= rest - 1 {
		start := len(dst)
		dst, err = l.appendLabel(ctx, dst, bits.TrailingZeros64(rest))
		if rest&(rest-1) != 0 && len(dst) > start {
			dst = append(dst, ',')
		}
	}
	return dst, err
}

func (l *labels) appendLabel(ctx context.Context, dst []byte, place int) ([]byte, error) {
	if place >= len(l.texts) {
		return dst, binlog.ErrDamaged
	}
	if !isUnknown(l.texts[place]) {
		return append(dst, l.texts[place]...), nil
	}
	if err := l.lookUp(ctx, place); err != nil {
		return dst, err
	}
	if isUnknown(l.texts[place]) {
		return dst, errUnknownValue
	}
	return append(dst, l.texts[place]...), nil
}

// lookUp reads an unknown label from a row that has it, if there is one.
func (l *labels) lookUp(ctx context.Context, place int) error {
	if !isUnknown(l.texts[place]) || l.searched[place] || l.column == "" {
		return nil
	}
	label, condition := l.column, fmt.Sprintf("%s + 0 = %d", l.column, place+1)
	if l.isSet {
		label = fmt.Sprintf("substring_index(substring_index(%s, ',', -bit_count(%[1]s >> %d)), ',', 1)", l.column, place)
		condition = fmt.Sprintf("%s & %d", l.column, uint64(1)<<place)
	}
	l.searched[place] = true
	return l.source.Scan(ctx, "SELECT "+label+" FROM "+l.from+" WHERE "+condition+" LIMIT 1", func(row [][]byte) error {
		l.texts[place] = string(row[0])
		return nil
	})
}
