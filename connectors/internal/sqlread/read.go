package sqlread

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol/row"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A Read is one read of a table.
type Read struct {
	Options
	Table   *Table
	Request *sdk.Request
	// Out is nil in a read that only plans, and sends nothing.
	Out *sdk.Emitter
	// Cursor is nil in a full refresh.
	Cursor *Column

	db DB
	// restrictions are conditions that every row must meet, beside the user's filter.
	restrictions []string
	// sortedCursor is what rows are sorted by for the cursor: that itself, or an expression.
	sortedCursor *Column
	// removing says that a record removes its key. Such a read sends no checkpoint before its last.
	removing bool
	// columns are those selected, then those that only the state needs.
	columns  []Column
	selected int
	// inState has the columns whose text the state is made from.
	inState map[string]bool
	encoder *Encoder
	// rows and decoder are nil unless records are sent as typed values.
	rows    *sdk.RowEmitter
	decoder *decoder
	emitted int
}

// NewRead checks the request against the table.
func NewRead(ctx context.Context, db DB, t *Table, options Options, req *sdk.Request, out *sdk.Emitter) (*Read, error) {
	r := &Read{Options: options, Table: t, Request: req, Out: out, db: db, inState: map[string]bool{}}
	selected := map[string]bool{}
	for _, c := range req.Columns {
		selected[c.Name] = true
	}
	for _, c := range t.Columns {
		if selected[c.Name] || len(selected) == 0 {
			r.columns = append(r.columns, c)
		}
	}
	if len(t.Columns) == 0 { // such as a view whose table is gone
		return nil, cmp.Or[error](db.Prepare(ctx, "SELECT * FROM "+t.From), protocol.Configf("%s has no columns", t.ID))
	}
	if len(r.columns) == 0 {
		return nil, protocol.Configf("%s has none of the selected columns", t.ID).WithHint("see its columns with `runner discover`")
	}
	r.selected = len(r.columns)
	r.AddFields()
	if req.Where != "" {
		if err := prepareBoth(ctx, db, r.Select("1"), "SELECT 1 FROM "+t.From+" WHERE "+req.Where); err != nil {
			return nil, explain(err, "the filter of "+t.ID.String(), "write one condition, as it would follow WHERE")
		}
	}
	if req.Buckets != nil {
		r.Restrict(db.(Digester).InBuckets(t.named(req.Key), req.Buckets))
	}
	if req.Incremental || req.Range != nil {
		const hint = "choose a timestamp that each write sets, or an id that only rises"
		switch r.Cursor = t.Column(req.Cursor); {
		case r.Cursor == nil:
			return nil, protocol.Configf("%s has no column %q to use as its cursor", t.ID, req.Cursor).WithHint(hint)
		case r.Cursor.Unordered:
			return nil, protocol.Configf("column %q of %s has a type that cannot be a cursor", req.Cursor, t.ID).WithHint(hint)
		}
		r.sortedCursor = cmp.Or(r.Cursor.SortBy, r.Cursor)
	}
	return r, nil
}

// Restrict leaves out the rows that do not meet a condition.
func (r *Read) Restrict(condition string) {
	r.restrictions = append(slices.Clip(r.restrictions), condition)
}

// silent returns a read of the same rows that sends nothing.
func (r *Read) silent() *Read {
	s := *r
	s.Out, s.rows, s.columns, s.inState = nil, nil, slices.Clone(r.columns), map[string]bool{}
	return &s
}

// Estimate returns about how many rows a request is for, or 0 if that is unknown.
func (t *Table) Estimate(req *sdk.Request) int64 {
	if !ReadsAll(req) {
		return 0
	}
	return max(t.Rows, 0)
}

// Announce tells the runner about how many rows are to come, if that is known.
func (r *Read) Announce() {
	if rows := r.Table.Estimate(r.Request); rows > 0 {
		r.Out.Estimate(rows)
	}
}

// Protected reports whether a column's values must stay out of all that is stored, since it is hashed or withheld.
func Protected(req *sdk.Request, column string) bool {
	selected := len(req.Columns) == 0 || slices.ContainsFunc(req.Columns, func(c protocol.Column) bool { return c.Name == column })
	return slices.Contains(req.Protection.Hashed, column) || req.Protection.Inner[column] != nil || !selected && req.Protection.Hides()
}

// ReadsAll reports whether a request is for every row of its table.
func ReadsAll(req *sdk.Request) bool {
	return req.Where == "" && req.Range == nil && protocol.IsNull(req.State)
}

// Resumable reports whether the read keeps a state.
func (r *Read) Resumable() bool { return r.Request.Incremental && r.Request.Range == nil }

// Run reads what the request asks for.
func (r *Read) Run(ctx context.Context) error {
	switch {
	case r.Resumable():
		return r.lookBack(ctx)
	case r.Request.Range != nil:
		conditions, err := r.span(*r.Request.Range)
		if err != nil {
			return err
		}
		return r.scan(ctx, r.Select(r.list(), conditions...)+" ORDER BY "+r.Cursor.SQL, nil, r.Emit)
	}
	return r.scan(ctx, r.Select(r.list()), nil, r.Emit)
}

// Select returns a statement over the rows that meet the user's filter and each condition that is not empty.
func (r *Read) Select(what string, conditions ...string) string {
	var all []string
	if r.Request.Where != "" {
		all = append(all, enclose(r.Request.Where))
	}
	for _, condition := range slices.Concat(r.restrictions, conditions) {
		if condition != "" {
			all = append(all, "("+condition+")")
		}
	}
	sql := "SELECT " + what + " FROM " + r.Table.From
	if all != nil {
		sql += " WHERE " + strings.Join(all, " AND ")
	}
	return sql
}

func (r *Read) list() string {
	var list []string
	for _, c := range r.columns {
		list = append(list, cmp.Or(c.Select, c.SQL))
	}
	return strings.Join(list, ", ")
}

// need returns where in a row the named columns are, and reads them as text from now on.
func (r *Read) need(names []string) ([]int, error) {
	var places []int
	for _, name := range names {
		i := slices.IndexFunc(r.columns, func(c Column) bool { return c.Name == name })
		if i < 0 {
			c := r.Table.Column(name)
			if c == nil {
				return nil, protocol.CodeSettingsChanged.Refusef("the saved state of %s depends on column %q, which is gone", r.Table.ID, name).WithHint("%s", r.reloadHint())
			}
			i, r.columns = len(r.columns), append(r.columns, *c)
		}
		r.inState[name] = true
		places = append(places, i)
	}
	return places, nil
}

// checkUnprotected fails if a state would hold the values of a protected column.
func (r *Read) checkUnprotected(names []string) error {
	for _, name := range names {
		if r.Table.Column(name) != nil && Protected(r.Request, name) {
			return protocol.CodeSettingsChanged.Refusef("the saved state of %s goes by its former key %q, and would give away that column's values", r.Table.ID, name).
				WithHint("%s", r.reloadHint())
		}
	}
	return nil
}

// sorted returns what rows are sorted by for one of the table's columns.
func (r *Read) sorted(name string) *Column {
	if r.Cursor != nil && name == r.Cursor.Name {
		return r.sortedCursor
	}
	c := r.Table.Column(name)
	return cmp.Or(c.SortBy, c)
}

// needSorted is [Read.need] for what rows are sorted by, whose values a state holds.
func (r *Read) needSorted(names []string) ([]int, error) {
	if err := r.checkUnprotected(names); err != nil {
		return nil, err
	}
	places, err := r.need(names)
	for i := range places {
		by := r.sorted(names[i])
		places[i] = slices.IndexFunc(r.columns, func(c Column) bool { return c.SQL == by.SQL })
		if places[i] < 0 {
			places[i], r.columns = len(r.columns), append(r.columns, *by)
		}
	}
	return places, err
}

// Exists reports whether any row meets the user's filter and the conditions.
func (r *Read) Exists(ctx context.Context, conditions ...string) (bool, error) {
	values, err := r.First(ctx, r.Select("1", conditions...)+" LIMIT 1")
	return values != nil, err
}

// First returns the first value of each row of a statement.
func (r *Read) First(ctx context.Context, sql string) (values []Value, err error) {
	err = r.db.Scan(ctx, sql, func(row [][]byte) error {
		if row[0] != nil {
			values = append(values, Value(row[0]))
		}
		return nil
	})
	return values, err
}

var digits = regexp.MustCompile(`\d+`)

// Count returns how many rows meet the user's filter and the conditions.
func (r *Read) Count(ctx context.Context, conditions ...string) (n int64, err error) {
	values, err := r.First(ctx, r.Select("count(*)", conditions...))
	if err == nil {
		_, err = fmt.Sscan(digits.FindString(string(values[0])), &n)
	}
	return n, err
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// IsNumber reports whether v can stand in SQL as a number.
func IsNumber(v []byte) bool { return number.Match(v) }

// ParseTime reads a date, or a date and a time with or without a zone. It takes only the
// spellings that all the databases read alike: no era, no 24:00, and a zone like Z, +02 or +02:00.
func ParseTime(text []byte) (row.Moment, bool) {
	const dateLength = len(time.DateOnly)
	m, ok := row.ParseMoment(text)
	if !ok || len(text) < dateLength {
		return m, false
	}
	plainDate := text[4] == '-' && text[7] == '-' && text[dateLength-1]-'0' <= 9
	plainClock := m.Seconds < 24*60*60 && !bytes.ContainsAny(text, "BGUtz")
	plainZone := !m.HasZone || m.HasClock && (text[len(text)-1] == 'Z' || text[len(text)-3]-'0' > 9)
	return m, plainDate && plainClock && plainZone
}

// Temporal reports whether the column holds dates or timestamps.
func (c *Column) Temporal() bool {
	return c.Type.Kind == protocol.KindDate || c.Type.Kind == protocol.KindTimestamp || c.Type.Kind == protocol.KindTimestampTZ
}

// span returns the conditions for a range. An end that is empty is open.
func (r *Read) span(span protocol.Range) ([]string, error) {
	c := r.Cursor
	conditions := []string{c.SQL + " IS NOT NULL"}
	for _, end := range [][2]string{{">=", span.From}, {"<=", span.To}} {
		operator, typed := end[0], strings.TrimSpace(end[1])
		moment, isTime := ParseTime([]byte(typed))
		t := moment.Time()
		switch kind := c.Type.Kind; {
		case typed == "":
			continue
		case c.Temporal() && !isTime:
			return nil, protocol.Configf("%q is not a time, as cursor %q needs", typed, c.Name).WithHint("write it like 2024-03-01 or 2024-03-01T12:00:00Z")
		case (kind == protocol.KindInteger || kind == protocol.KindDecimal) && !IsNumber([]byte(typed)):
			return nil, protocol.Configf("%q is not a number, as cursor %q needs", typed, c.Name).WithHint("write it in plain digits")
		case operator == "<=" && isTime && !moment.HasClock:
			operator, typed = "<", t.AddDate(0, 0, 1).Format(time.DateOnly)
		case kind == protocol.KindDate:
			typed = time.Unix(moment.Midnight, 0).UTC().Format(time.DateOnly)
		case c.Temporal():
			typed = t.Format("2006-01-02 15:04:05.999999")
		}
		conditions = append(conditions, c.compareTyped(operator, typed))
	}
	return conditions, nil
}

func (c *Column) compareTyped(operator, typed string) string {
	if c.Compare != nil {
		return c.Compare(operator, typed)
	}
	return c.SQL + " " + operator + " " + c.Literal([]byte(typed))
}
