package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// An index is the first columns of one, by which a table is split. Only the very first may hold NULL.
type index struct {
	Name    string   `json:"index"`
	Columns []string `json:"columns"`
}

// A key has a value for each column of an [index].
type key = []sqlread.Value

// A keyRange has the rows from From up to, but not including, To. An end that is nil is open. NULL comes first.
type keyRange struct {
	index
	From key `json:"from,omitempty"`
	To   key `json:"to,omitempty"`
}

func (k *keyRange) valid() bool {
	fits := func(end key) bool { return end == nil || len(end) == len(k.Columns) }
	return len(k.Columns) > 0 && fits(k.From) && fits(k.To)
}

func (k *keyRange) condition(columns []*sqlread.Column) string {
	switch {
	case k.To == nil:
		return sqlread.CompareKey(columns, ">=", k.From)
	case k.From == nil:
		// IS NULL would also match the zero dates of a NOT NULL column, which may lie in a later range.
		return columns[0].SQL + " <=> NULL OR " + sqlread.CompareKey(columns, "<", k.To)
	}
	return sqlread.CompareKey(columns, ">=", k.From) + " AND " + sqlread.CompareKey(columns, "<", k.To)
}

// indexesSQL lists the columns of a table's indexes, with the best to split by first: the primary
// key, then the unique ones, then those with the most values. Of each it says whether the index has it whole.
const indexesSQL = `
SELECT index_name, coalesce(column_name, ''), sub_part IS NULL, coalesce(collation, '') FROM information_schema.statistics
WHERE table_schema = ? AND table_name = ? AND index_type = 'BTREE' /*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */
ORDER BY index_name <> 'PRIMARY', non_unique, IF(non_unique, max(cardinality) OVER (PARTITION BY index_name), 0) DESC, index_name, seq_in_index`

// splitIndex returns nil if the table has no index that it can be split by.
func (s *source) splitIndex(ctx context.Context, t *sqlread.Table, req *sdk.Request) (*index, error) {
	type part struct {
		index, column, direction string
		whole                    bool
	}
	var parts []part
	var p part
	targets := []any{&p.index, &p.column, &p.whole, &p.direction}
	err := sqlread.ForEach(ctx, s.session.Conn, indexesSQL, []any{t.ID.Namespace, t.ID.Name}, targets, func() { parts = append(parts, p) })
	if err != nil {
		return nil, err
	}
	for start, first := range parts {
		if start > 0 && parts[start-1].index == first.index {
			continue
		}
		found := &index{Name: first.index}
		for i, p := range parts[start:] {
			c := t.Column(p.column)
			inOrder := p.index == first.index && p.whole && p.direction == first.direction
			if !inOrder || c == nil || !canBound(c) || sqlread.Protected(req, c.Name) || c.Nullable && i > 0 {
				break
			}
			found.Columns = append(found.Columns, c.Name)
		}
		if found.Columns != nil {
			return found, nil
		}
	}
	return nil, nil
}

// canBound reports whether the column's values, as literals, compare with each other as they do with the column.
func canBound(c *sqlread.Column) bool {
	switch c.Type.Kind {
	case protocol.KindInteger:
		return c.Select == "" // not BIT
	case protocol.KindString, protocol.KindBinary:
		return c.Type.Length > 0 // CHAR, VARCHAR and their binary kinds
	case protocol.KindDecimal, protocol.KindUUID:
		return true
	default:
		return c.Temporal()
	}
}

// A divider finds the ranges of one plan.
type divider struct {
	*source
	index
	read    *sqlread.Read
	columns []*sqlread.Column
}

func (d *divider) list() string {
	var names []string
	for _, c := range d.columns {
		names = append(names, c.SQL)
	}
	return strings.Join(names, ", ")
}

// divide returns about count ranges, among them the staged ones. rows is an estimate.
func (d *divider) divide(ctx context.Context, rows int64, count int, staged []json.RawMessage) ([]any, error) {
	bounds, err := d.evenBounds(ctx, rows, count)
	if bounds == nil && err == nil {
		bounds, err = d.sample(ctx, rows, count)
	}
	if err != nil {
		return nil, err
	}
	var earlier []keyRange
	for _, text := range staged {
		var k keyRange
		if json.Unmarshal(text, &k) == nil && k.valid() && k.Name == d.Name && slices.Equal(k.Columns, d.Columns) {
			earlier = append(earlier, k)
		}
	}
	ranges, err := d.arrange(ctx, bounds, earlier)
	if errorNumber(err) != 0 && earlier != nil { // as when a column's new character set cannot hold an old bound
		return d.arrange(ctx, bounds, nil)
	}
	return ranges, err
}

// evenBounds cuts an integer key into equal spans, which needs no scan. It returns nil unless
// at least half of the key's values are in use, so that no span has over twice its share of rows.
func (d *divider) evenBounds(ctx context.Context, rows int64, count int) (bounds []key, err error) {
	c := d.columns[0]
	if len(d.Columns) > 1 || !slices.Equal(d.Columns, d.read.Table.Key) || c.Type.Kind != protocol.KindInteger || d.read.Request.Where != "" {
		return nil, nil
	}
	var lowest, width int64
	err = d.Scan(ctx, d.read.Select(fmt.Sprintf("min(%s), CAST(max(%[1]s) AS DECIMAL(30)) - min(%[1]s) + 1", c.SQL)), func(row [][]byte) error {
		_, scanErr := fmt.Sscanf(string(row[0])+" "+string(row[1]), "%d %d", &lowest, &width)
		if scanErr != nil { // an empty table, or a key beyond 63 bits
			width = 0
		}
		return nil
	})
	if err != nil || width < int64(count) || width > 2*rows || lowest > math.MaxInt64-width {
		return nil, err
	}
	for i := range int64(count - 1) {
		bound := lowest + width*(i+1)/int64(count)
		bounds = append(bounds, key{sqlread.Value(strconv.FormatInt(bound, 10))})
	}
	return bounds, nil
}

// sample returns keys that have equally many rows between them. The server walks the index once, and sends only those.
func (d *divider) sample(ctx context.Context, rows int64, count int) (bounds []key, err error) {
	step := rows/int64(count) + 1
	rest := d.columns[0].SQL + " IS NOT NULL"
	for {
		var bound key
		err := d.Scan(ctx, fmt.Sprintf("%s ORDER BY %s LIMIT 1 OFFSET %d", d.read.Select(d.list(), rest), d.list(), step-1), func(row [][]byte) error {
			for _, v := range row {
				bound = append(bound, sqlread.Value(v))
			}
			return nil
		})
		if err != nil || bound == nil {
			return bounds, err
		}
		bounds = append(bounds, bound)
		rest = sqlread.CompareKey(d.columns, ">", bound)
		if len(bounds) == 2*count { // the estimate was far too low
			for i := range count {
				bounds[i] = bounds[2*i+1]
			}
			bounds = bounds[:count]
			step *= 2
		}
	}
}

// holdEachRowOnce counts the rows of the ranges against those of the table. For some collations and odd
// values a server's index sorts otherwise than its comparisons do, and the table must then be read whole.
func (d *divider) holdEachRowOnce(ctx context.Context, ranges []any) (bool, error) {
	mayBeMissorted := func(c *sqlread.Column) bool { return c.Type.Kind != protocol.KindInteger }
	if !slices.ContainsFunc(d.columns, mayBeMissorted) {
		return true, nil
	}
	surplus, err := d.read.Count(ctx)
	for _, r := range ranges {
		if err != nil {
			break
		}
		keys := r.(keyRange)
		var rows int64
		rows, err = d.read.Count(ctx, keys.condition(d.columns))
		surplus -= rows
	}
	return err == nil && surplus == 0, err
}

// arrange keeps the staged ranges, and cuts what lies between them at the bounds.
func (d *divider) arrange(ctx context.Context, bounds []key, staged []keyRange) ([]any, error) {
	keys := slices.Clone(bounds)
	for _, k := range staged {
		keys = append(keys, k.From, k.To)
	}
	ranks, err := d.rank(ctx, keys)
	if err != nil {
		return nil, err
	}
	keyAt := map[int64]key{}
	for i, rank := range ranks {
		keyAt[rank] = keys[i]
	}
	// Keys of one rank may be spelt differently, and a staged range must keep its own spelling.
	kept := map[sqlread.Span]keyRange{}
	var stagedSpans []sqlread.Span
	for i, k := range staged {
		ends := ranks[len(bounds)+2*i:]
		span := sqlread.Span{From: ends[0], To: ends[1]}
		kept[span] = k
		stagedSpans = append(stagedSpans, span)
	}
	var ranges []any
	for _, span := range sqlread.Divide(slices.Sorted(slices.Values(ranks[:len(bounds)])), stagedSpans) {
		k, isStaged := kept[span]
		if !isStaged {
			k = keyRange{index: d.index, From: keyAt[span.From], To: keyAt[span.To]}
		}
		ranges = append(ranges, k)
	}
	return ranges, nil
}

// rank returns each key's place among the others, from 1 on, and 0 for nil. Only the server knows its collations, so
// it is asked. The keys take the columns' types from a union with the table, and are compared, since a sort may cut them short.
func (d *divider) rank(ctx context.Context, keys []key) ([]int64, error) {
	var names, own, other []string
	for i := range d.columns {
		names = append(names, fmt.Sprint("k", i))
		own = append(own, fmt.Sprint("own.k", i))
		other = append(other, fmt.Sprint("other.k", i))
	}
	rows := []string{"SELECT 0, " + d.list() + " FROM " + d.read.Table.From + " WHERE false"}
	for place, k := range keys {
		literals := []string{fmt.Sprint(place)}
		for i, v := range k {
			literals = append(literals, d.columns[i].Literal([]byte(v)))
		}
		if k != nil {
			rows = append(rows, "SELECT "+strings.Join(literals, ", "))
		}
	}
	query := fmt.Sprintf(`WITH _lighter_bounds(place, %s) AS (%s) SELECT own.place, count(other.place) + 1
		FROM _lighter_bounds own LEFT JOIN _lighter_bounds other ON (%s) < (%s) GROUP BY own.place`,
		strings.Join(names, ", "), strings.Join(rows, " UNION ALL "), strings.Join(other, ", "), strings.Join(own, ", "))
	ranks := make([]int64, len(keys))
	var place, rank int64
	err := sqlread.ForEach(ctx, d.session.Conn, query, nil, []any{&place, &rank}, func() { ranks[place] = rank })
	return ranks, err
}
