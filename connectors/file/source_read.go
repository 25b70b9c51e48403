package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/xlsxfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A reading is one read of a stream.
type reading struct {
	*source
	set *fileSet
	req *sdk.Request
	out *sdk.Emitter
	// text holds the columns that some file, or the catalog, has made text.
	text map[string]bool
	// digester makes the hashes of the next state. It is nil if there is none.
	digester *seen.Digester
	later    leftForLater
	// spellings holds those of an upsert's key columns that CSV files give an inferred type.
	spellings map[string]csvfile.Spelling
}

func newReading(s *source, set *fileSet, declared []protocol.Column, req *sdk.Request, out *sdk.Emitter) *reading {
	r := &reading{source: s, set: set, req: req, out: out, text: map[string]bool{}, spellings: map[string]csvfile.Spelling{}}
	for _, c := range declared {
		r.text[c.Name] = r.text[c.Name] || c.Type.Kind == protocol.KindString
		set.spellings.Add(c.Name)
	}
	for _, column := range req.Key {
		_, isChosen := s.types[column]
		if req.Dedup && !isChosen && !r.text[column] && slices.ContainsFunc(set.files, (*input).isLooseCSV) {
			r.spellings[column] = csvfile.Spelling{}
		}
	}
	return r
}

func (r *reading) run(ctx context.Context) error {
	if r.set.failure != nil {
		return r.set.failure
	}
	if r.req.Incremental {
		return r.readIncrementally(ctx)
	}
	if err := r.checkAllOpened(); err != nil {
		return err
	}
	takeAsWhole(r.set.files)
	if _, err := r.checkProtection(ctx, &state{}, r.set.files); err != nil {
		return err
	}
	files := r.set.files
	if r.req.Dedup {
		files = oldestFirst(files)
	}
	for _, f := range files {
		if err := r.examine(ctx, f); err != nil {
			return err
		}
		if _, err := r.sendFile(ctx, f, 0); err != nil {
			return r.about(f, err)
		}
	}
	return nil
}

// sendFile sends the rows that follow the first skip. In an incremental read it returns the file's state.
func (r *reading) sendFile(ctx context.Context, f *input, skip int64) (sent fileState, err error) {
	err = r.withRows(ctx, f, r.text, func(rows rowReader) (err error) {
		sent, err = r.sendRows(ctx, f, rows, skip)
		return err
	})
	return sent, err
}

func (r *reading) sendRows(ctx context.Context, f *input, rows rowReader, skip int64) (fileState, error) {
	send := r.senderOf(f, rows)
	checkKey := r.keyCheck(rows)
	summary := r.newRowsSummary(r.digester, f)
	for n := int64(0); ; n++ {
		raw, err := rows.Next()
		wasSent := err == nil && n < skip
		switch {
		case f.mayEndInsideRow() && isUnended(rows) && !wasSent && !errors.Is(err, io.EOF):
			r.later.lastRows = append(r.later.lastRows, f.name)
			sent := r.stateOf(f, summary)
			sent.Version = ""
			return sent, nil
		case errors.Is(err, io.EOF):
			r.warnOfSkipped(ctx, f, rows)
			return r.stateOf(f, summary), nil
		case err != nil:
			return fileState{}, err
		}
		if checkKey != nil {
			if err := checkKey(); err != nil {
				return fileState{}, err
			}
		}
		if r.digester != nil {
			summary.add(rows, raw)
		}
		if wasSent {
			continue
		}
		if err := send(); err != nil {
			return fileState{}, err
		}
	}
}

// senderOf returns the function that emits the current row. A CSV's values go as they are, which spares both ends their JSON.
func (r *reading) senderOf(f *input, rows rowReader) func() error {
	added := r.addedFields(f)
	if csv, isCSV := rows.(*csvfile.Reader); isCSV && added == nil {
		out := r.out.Rows(csv.Names()...)
		return func() error { return out.Row(csv.Values()...) }
	}
	sheet, _ := rows.(*xlsxfile.Reader)
	var extended []byte
	return func() error {
		record := rows.Record()
		if added != nil {
			extended = appendExtended(extended[:0], record, added)
			record = extended
		}
		var meta *protocol.RecordMeta
		if sheet != nil {
			meta = sheet.Meta()
		}
		return r.out.RawWithMeta(record, meta)
	}
}

// addedFields returns those that each record gets from the file's name, each after a comma.
func (r *reading) addedFields(f *input) (fields []byte) {
	appendName := func(name string) { fields = append(protocol.AppendString(append(fields, ','), name), ':') }
	for _, v := range f.addedValues() {
		appendName(v.key)
		fields = v.appendJSON(fields, r.text[v.key])
	}
	if r.cfg.FileColumn != "" {
		appendName(r.cfg.FileColumn)
		fields = protocol.AppendString(fields, r.shownName(f))
	}
	return fields
}

// appendExtended appends the record with the added fields.
func appendExtended(b, record, added []byte) []byte {
	own := bytes.TrimSpace(record[1 : len(record)-1])
	if len(own) == 0 {
		added = added[len(","):]
	}
	return append(append(append(append(b, '{'), own...), added...), '}')
}

// keyCheck returns the check that the current row's key cannot equal one with another text, or nil if none is needed.
func (r *reading) keyCheck(rows rowReader) func() error {
	csv, isCSV := rows.(*csvfile.Reader)
	if !isCSV || len(r.spellings) == 0 {
		return nil
	}
	return func() error {
		for _, column := range r.req.Key {
			spelling := r.spellings[column]
			if spelling == nil {
				continue
			}
			if err := csv.CheckSpelling(column, spelling); err != nil {
				return err
			}
		}
		return nil
	}
}

// stateOf returns the state of a file whose rows have been summed up, less its scheme and its order.
func (r *reading) stateOf(f *input, summary *rowsSummary) fileState {
	if summary.hash.digester == nil {
		return fileState{}
	}
	sent := summary.fileState(f)
	sent.Time = f.Written.UnixMicro()
	sent.Version = f.version()
	if r.req.Protection.Hides() {
		sent.Version = f.stamp(r.opened)
	}
	return sent
}

func (r *reading) warnOfSkipped(ctx context.Context, f *input, rows rowReader) {
	if table, ok := rows.(interface{ Notes() []string }); ok {
		for _, note := range table.Notes() {
			sdk.Warnf(ctx, "%s: %s", r.urlOf(f), note)
		}
	}
}
