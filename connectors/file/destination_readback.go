package file

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Stored implements [sdk.Reader]. A stream's rows are those in the parts that the manifest gives it.
func (d *destination) Stored(ctx context.Context, load *sdk.Load) ([]sdk.Stream, error) {
	m, err := d.root.Load(ctx)
	if err != nil {
		return nil, err
	}
	var streams []sdk.Stream
	for _, t := range load.Streams {
		stored := m.Connection(load.Connection).Stream(t.ID)
		read := func(ctx context.Context, _ *sdk.Request, out *sdk.Emitter) error {
			if stored == nil {
				return nil
			}
			return d.readParts(ctx, t, stored, out)
		}
		streams = append(streams, sdk.Stream{Name: t.ID.Name, Namespace: t.ID.Namespace, Read: read})
	}
	return streams, nil
}

func (d *destination) readParts(ctx context.Context, t *sdk.Target, stored *manifest.Stream, out *sdk.Emitter) error {
	reader := &source{place: d.place, schemas: map[string]*layout{}}
	reader.cfg.Options = csvfile.Options{FormulaGuard: d.cfg.FormulaGuard}
	parts := &listing{source: reader}
	for name, series := range stored.Parts() {
		object, err := parts.locate(ctx, d.root, stored, name)
		if errors.Is(err, fs.ErrNotExist) { // its rows are missing
			continue
		}
		if err != nil {
			return err
		}
		_, ext := splitName(name)
		f := &input{Object: object, format: formats[ext]}
		if series.Schema != "" {
			f.root, f.schema = d.root, series.Schema
		}
		if err := reader.examine(ctx, f); err != nil {
			return err
		}
		restorer := newRestorer(t, f.layout.columns, out)
		if err := reader.eachRecord(ctx, f, restorer.emit); err != nil {
			return reader.about(f, err)
		}
	}
	return nil
}

// A restorer turns the rows of one part into records of its stream.
type restorer struct {
	out *sdk.Emitter
	// mayBeMeta has the part's columns that are named like the one of changes. A record may have such a field too.
	mayBeMeta map[string]bool
	// former has the columns that the stream had when the part was written, and no longer has.
	former  map[string]bool
	decoder jx.Decoder
	encoder jx.Encoder
}

func newRestorer(t *sdk.Target, columns []protocol.Column, out *sdk.Emitter) *restorer {
	r := &restorer{out: out, mayBeMeta: map[string]bool{}, former: map[string]bool{}}
	declared := map[string]bool{}
	for _, c := range t.Columns {
		declared[c.Name] = true
	}
	for _, c := range columns {
		switch {
		case declared[c.Name]:
		case strings.TrimRight(c.Name, "_") == metaColumn:
			r.mayBeMeta[c.Name] = true
		case c.Type != protocol.Type{Kind: protocol.KindJSON}: // which is the type of a field that no schema declared
			r.former[c.Name] = true
		}
	}
	return r
}

// changesIn returns nil unless the value is a list of changes, as [grid.note] writes it.
func changesIn(value []byte) *protocol.RecordMeta {
	var stored notes
	if json.Unmarshal(value, &stored) != nil || len(stored.Changes) == 0 {
		return nil
	}
	meta := &protocol.RecordMeta{}
	for _, c := range stored.Changes {
		if c.Encoding == "" { // any other original would get U+FFFD in a record, as the stored value has
			meta.Changes = append(meta.Changes, protocol.Change{Field: c.Field, Change: c.Change, Reason: c.Reason, Original: c.Original})
		}
	}
	return meta
}

func (r *restorer) emit(object []byte) error {
	if len(r.mayBeMeta) == 0 && len(r.former) == 0 {
		return r.out.Raw(object)
	}
	var meta *protocol.RecordMeta
	r.decoder.ResetBytes(object)
	r.encoder.Reset()
	r.encoder.ObjStart()
	err := r.decoder.Obj(func(d *jx.Decoder, name string) error {
		value, err := d.Raw()
		switch {
		case err != nil, r.former[name]:
		case r.mayBeMeta[name] && changesIn(value) != nil:
			meta = changesIn(value)
		default:
			r.encoder.FieldStart(name)
			r.encoder.Raw(value)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.encoder.ObjEnd()
	return r.out.RawWithMeta(r.encoder.Bytes(), meta)
}
