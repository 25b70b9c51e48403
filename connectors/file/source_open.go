package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/connectors/file/internal/parquetfile"
	"github.com/lighterdata/lighter/connectors/file/internal/xlsxfile"
	"github.com/lighterdata/lighter/protocol"
)

// A layout is what has to be known of a file before it is read.
type layout struct {
	columns []protocol.Column
	csv     *csvfile.Layout
	sheet   *xlsxfile.Layout
	cut     cut
}

// repeats returns the header's name for each column that repeats an earlier one.
func (l *layout) repeats() map[string]string {
	switch {
	case l.csv != nil:
		return l.csv.Repeats
	case l.sheet != nil:
		return l.sheet.Repeats
	}
	return nil
}

// A rowReader yields the rows of a file.
type rowReader interface {
	// Next moves to the next row and returns bytes that stand for it, or [io.EOF].
	Next() ([]byte, error)
	// Record returns the row as a JSON object, valid until the next call.
	Record() []byte
}

// isUnended reports whether the file stops inside the row that Next returned or failed at.
func isUnended(rows rowReader) bool {
	text, isText := rows.(interface{ Unended() bool })
	return isText && text.Unended()
}

// urlOf names a file or a sheet for the user.
func (s *source) urlOf(f *input) string {
	url := cmp.Or(s.label, s.store.URL(f.Key))
	if f.member != nil {
		url += "/" + printable(f.member.name)
	}
	if f.sheet != nil {
		url += fmt.Sprintf(", sheet %q", f.sheet.Name)
	}
	return url
}

// about names the file in an error, unless the store has.
func (s *source) about(f *input, err error) error {
	if failure, ok := errors.AsType[*protocol.Failure](err); err == nil || ok && failure.Message == s.store.URL(f.Key) {
		return err
	}
	return fmt.Errorf("%s: %w", s.urlOf(f), err)
}

// examine sets the file's layout.
func (s *source) examine(ctx context.Context, f *input) (err error) {
	switch {
	case f.layout != nil:
	case f.format == formatParquet:
		err = s.withParquet(ctx, f, func(r *parquetfile.Reader) error {
			f.layout = &layout{columns: r.Columns()}
			return nil
		})
	case f.root != nil:
		f.layout, err = s.managedLayout(ctx, f)
	case f.format == formatXLSX:
		f.layout, err = s.scanSheet(ctx, f)
	case f.format == formatCSV:
		f.layout, err = s.scanCSV(ctx, f)
	default:
		f.layout, err = s.scanJSON(ctx, f)
	}
	if f.fresh && f.isCutShort(err) {
		f.layout, err = &layout{cut: cutBeforeRows}, nil
	}
	if reflect.DeepEqual(f.layout, s.last) {
		f.layout = s.last
	}
	s.last = f.layout
	return s.about(f, err)
}

func (s *source) scanCSV(ctx context.Context, f *input) (found *layout, err error) {
	err = s.withText(ctx, f, func(text io.Reader) error {
		l, err := csvfile.Scan(text, &s.cfg.Options, csvfile.Known{Types: s.types, Spellings: f.spellings}, s.cfg.InferRows, f.mayEndInsideRow())
		if err == nil {
			found = &layout{columns: l.Columns, csv: l, cut: cutIf(l.Unended)}
		}
		return err
	})
	return found, err
}

func (s *source) scanJSON(ctx context.Context, f *input) (found *layout, err error) {
	err = s.withJSON(ctx, f, func(text io.Reader, path string) error {
		columns, unended, err := jsonfile.Scan(text, path, s.cfg.InferRows, f.mayEndInsideRow())
		if err == nil {
			found = &layout{columns: columns, cut: cutIf(unended)}
		}
		return err
	})
	return found, err
}

func (s *source) scanSheet(ctx context.Context, f *input) (found *layout, err error) {
	err = s.withWorkbook(ctx, f, func(book *xlsxfile.Workbook) error {
		l, err := book.Scan(*f.sheet, xlsxfile.Options{Settings: s.cfg.Settings, NullValues: s.cfg.NullValues, Spellings: f.spellings})
		if err == nil {
			found = &layout{columns: l.Columns, sheet: l}
		}
		return err
	})
	return found, err
}

func (s *source) managedLayout(ctx context.Context, f *input) (*layout, error) {
	if s.schemas[f.schema] == nil {
		schema, err := f.root.Schema(ctx, f.schema)
		if err != nil {
			return nil, err
		}
		columns := protocol.Columns(schema.JSONSchema)
		s.schemas[f.schema] = &layout{columns: columns, csv: csvfile.Exact(columns, &csvfile.Encoder{Guard: schema.Guarded})}
	}
	return s.schemas[f.schema], nil
}

// withRows calls use with the rows of a file that has been examined. A column in text is read as text.
func (s *source) withRows(ctx context.Context, f *input, text map[string]bool, use func(rowReader) error) error {
	switch f.format {
	case formatParquet:
		return s.withParquet(ctx, f, func(r *parquetfile.Reader) error { return use(r) })
	case formatJSONL:
		return s.withJSON(ctx, f, func(r io.Reader, path string) error { return use(jsonfile.NewReader(r, path)) })
	case formatXLSX:
		return s.withWorkbook(ctx, f, func(book *xlsxfile.Workbook) error {
			rows, err := book.NewReader(f.layout.sheet, text)
			if err != nil {
				return err
			}
			defer rows.Close()
			return use(rows)
		})
	}
	return s.withText(ctx, f, func(r io.Reader) error {
		rows, err := csvfile.NewReader(r, f.layout.csv, text)
		if err != nil {
			return err
		}
		return use(rows)
	})
}

// eachRecord calls use with each row of a file that has been examined, as a JSON object that is valid until use returns.
func (s *source) eachRecord(ctx context.Context, f *input, use func(object []byte) error) error {
	return s.withRows(ctx, f, nil, func(rows rowReader) error {
		for {
			_, err := rows.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := use(rows.Record()); err != nil {
				return err
			}
		}
	})
}

func (s *source) withParquet(ctx context.Context, f *input, use func(*parquetfile.Reader) error) error {
	read := func(file io.ReaderAt) error {
		r, err := parquetfile.NewReader(file, f.size())
		if err != nil {
			return err
		}
		return use(r)
	}
	if f.member != nil {
		return s.withUnpacked(ctx, f, read)
	}
	return read(ranges{ctx, s.store, f.Object})
}
