package sqlload

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Source is a session of the database's source connector, which knows how to read its types.
type Source interface {
	sqlread.DB
	io.Closer
	// ColumnsOf describes what follows FROM.
	ColumnsOf(ctx context.Context, from string) ([]sqlread.Column, error)
}

// A Reader is an [sdk.Reader]. It gives back the rows that loads have put into their tables.
type Reader struct {
	destination *Destination
	open        func(context.Context) (Source, error)
	// classify turns an error of the driver into a [protocol.Failure].
	classify func(error) error
	source   Source
}

// NewReader returns the reader of d's tables. It calls open when it first has one to read.
func NewReader(d *Destination, open func(context.Context) (Source, error), classify func(error) error) *Reader {
	return &Reader{destination: d, open: open, classify: classify}
}

// Close ends the source's session.
func (r *Reader) Close() error {
	if r.source == nil {
		return nil
	}
	return r.source.Close()
}

// Stored implements [sdk.Reader].
func (r *Reader) Stored(ctx context.Context, load *sdk.Load) ([]sdk.Stream, error) {
	var streams []sdk.Stream
	_, err := r.destination.planAll(ctx, load, func(s *stream, _ error) error {
		streams = append(streams, sdk.Stream{
			Name:      s.ID.Name,
			Namespace: s.ID.Namespace,
			Read: func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
				return r.classify(r.read(ctx, s, req, out))
			},
			Digest: func(ctx context.Context, req *sdk.Request) (*protocol.Digest, error) { return r.digest(ctx, s, req) },
		})
		return nil
	})
	return streams, err
}

// A storedTable is a stream's table as the source sees it.
type storedTable struct {
	// Table has the columns of the stream's fields, under the fields' names.
	sqlread.Table
	// meta is nil if the table has no [MetaColumn].
	meta *sqlread.Column
	// live is the condition that a row is neither marked as deleted nor closed, or empty.
	live string
}

// describe returns nil if the stream has no table.
func (r *Reader) describe(ctx context.Context, s *stream) (*storedTable, error) {
	if s.found == nil {
		return nil, nil
	}
	if r.source == nil {
		source, err := r.open(ctx)
		if err != nil {
			return nil, err
		}
		r.source = source
	}
	from := s.w.tr.Ref(s.found.Name)
	columns, err := r.source.ColumnsOf(ctx, from)
	if err != nil {
		return nil, err
	}
	found := &sqlread.Table{Columns: columns}
	t := &storedTable{Table: sqlread.Table{ID: s.ID, From: from}, meta: found.Column(MetaColumn)}
	for _, field := range s.Columns {
		if c := found.Column(s.columnOf(field.Name)); c != nil && !slices.Contains(s.entry.History.Gone, c.Name) {
			renamed := *c
			renamed.Name = field.Name
			t.Columns = append(t.Columns, renamed)
		}
	}
	if len(t.Columns) == 0 && t.meta != nil { // its rows count all the same
		t.Columns = []sqlread.Column{{Column: protocol.Column{Name: MetaColumn}, SQL: "NULL"}}
	}
	var live []string
	if c := found.Column(s.columnOf(protocol.FieldCDCDeletedAt)); c != nil && s.Dedup {
		live = append(live, c.SQL+" IS NULL")
	}
	if c := found.Column(validTo); c != nil && s.Versions {
		live = append(live, c.SQL+" IS NULL")
	}
	t.live = strings.Join(live, " AND ")
	return t, nil
}

func (r *Reader) digest(ctx context.Context, s *stream, req *sdk.Request) (*protocol.Digest, error) {
	t, err := r.describe(ctx, s)
	if t == nil {
		return nil, err
	}
	req.Where = t.live
	return t.Digest(ctx, r.source, req)
}

func (r *Reader) read(ctx context.Context, s *stream, req *sdk.Request, out *sdk.Emitter) error {
	t, err := r.describe(ctx, s)
	if t == nil {
		return err
	}
	read, err := sqlread.NewRead(ctx, r.source, &t.Table, sqlread.Options{}, &sdk.Request{Where: t.live, Key: req.Key, Buckets: req.Buckets}, nil)
	if err != nil {
		return err
	}
	columns := slices.Clip(t.Columns)
	if t.meta != nil {
		columns = append(columns, *t.meta)
	}
	return read.ScanValues(ctx, columns, newRestorer(s, t.Columns, out).emit)
}

// textFields returns [protocol.Inspection.TextFields]. On MySQL, release 0.1.0 made such columns for keys.
func (s *stream) textFields() (names []string) {
	if s.found == nil {
		return nil
	}
	for _, field := range s.Columns {
		column := s.found.Column(s.columnOf(field.Name))
		if column != nil && field.Type.Kind.IsJSON() && readingOf(column.Type, field.Type).as.Kind == protocol.KindString {
			names = append(names, field.Name)
		}
	}
	return names
}

// A restorer turns a table's rows into records.
type restorer struct {
	out     *sdk.Emitter
	rows    *sdk.RowEmitter
	objects *row.ObjectEncoder
	// declared has the kind that each of the stream's fields is read as.
	declared map[string]protocol.Kind
	columns  int
	// jsonAsText has the places of the text columns whose fields are JSON.
	jsonAsText []int
}

func newRestorer(s *stream, columns []sqlread.Column, out *sdk.Emitter) *restorer {
	r := &restorer{out: out, declared: map[string]protocol.Kind{}, columns: len(columns)}
	for _, field := range s.Columns {
		r.declared[field.Name] = field.Type.Kind
	}
	for _, name := range s.textFields() {
		r.declared[name] = protocol.KindString
	}
	var names []string
	for i, c := range columns {
		names = append(names, c.Name)
		if r.declared[c.Name].IsJSON() && c.Type.Kind == protocol.KindString {
			r.jsonAsText = append(r.jsonAsText, i)
		}
	}
	r.rows, r.objects = out.Rows(names...), row.NewObjectEncoder(names)
	return r
}

// emit takes the values of the columns, and then the row's notes if the table has any.
func (r *restorer) emit(values []row.Value) error {
	for _, i := range r.jsonAsText {
		if v := &values[i]; v.Kind == row.String && sqlread.ValidJSON(v.Text) {
			*v = row.Raw(bytes.TrimSpace(v.Text))
		}
	}
	fields, meta := values[:r.columns], values[r.columns:]
	var n schema.Notes
	if len(meta) == 0 || meta[0].Kind == row.Null || json.Unmarshal(meta[0].Text, &n) != nil {
		return r.rows.Row(fields...)
	}
	isDeclared := func(name string) bool {
		_, found := r.declared[name]
		return found
	}
	return r.out.RawWithMeta(n.Restore(r.objects.Append(nil, fields), isDeclared))
}
