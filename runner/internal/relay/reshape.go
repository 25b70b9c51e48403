package relay

import (
	"bufio"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A reshaper rewrites a stream's records: its name, and the fields that are left out, renamed,
// hashed or flattened. It also learns from them. It holds for every source, since the runner does it.
type reshaper struct {
	stream   *plan.Stream
	reshaped bool
	prefix   []byte
	fields   fields
	learner  *plan.Learner
	// foundFields counts those that the plan did not have.
	foundFields int
	warn        func(format string, args ...any)
	reported    map[string]bool
	// refusal is set once a record has a field that must stop the stream.
	refusal error
	// watches and unseenRenames are what [reshaper.doubt] goes by.
	watches       []*plan.RenameWatch
	unseenRenames []plan.NestedRename
	hasRecords    bool

	// out takes the data of the record in hand, and is nil while that is only learnt from. separator comes before its next field.
	out       *bufio.Writer
	separator byte

	mac                 hash.Hash
	text, unquoted, sum []byte
	// batch holds the rows of the latest frame, reshaped.
	batch row.Batch
}

func newReshaper(s *plan.Stream, hashKey []byte, warn func(string, ...any)) *reshaper {
	r := &reshaper{
		stream: s, reshaped: s.Reshaped(), prefix: protocol.RecordPrefix(s.Dest), learner: plan.NewLearner(s),
		warn: warn, reported: map[string]bool{}, mac: hmac.New(sha256.New, hashKey),
	}
	r.layOutFields()
	return r
}

// writeRecord writes the scanned line. Values go straight to w, so a large one is not copied.
func (r *reshaper) writeRecord(w *bufio.Writer, sc *protocol.Scanner, line []byte) error {
	if r.reshaped {
		return r.writeFields(w, sc.Fields, sc.EmittedAt, sc.Meta)
	}
	if r.stream.Learns() {
		r.takeFields(sc.Fields)
	}
	if r.refusal != nil {
		return r.refusal
	}
	if r.stream.Dest == r.stream.ID() {
		_, _ = w.Write(line) // the last write reports any error
		return w.WriteByte('\n')
	}
	_, _ = w.Write(r.prefix)
	_, _ = w.Write(sc.Data)
	return endRecord(w, sc.EmittedAt, sc.Meta)
}

// writeFields writes a record of these fields, reshaped. It may change their values.
func (r *reshaper) writeFields(w *bufio.Writer, fields []protocol.Field, emittedAt, meta []byte) (err error) {
	if err := r.protect(fields); err != nil {
		return err
	}
	if meta != nil {
		if meta, err = r.meta(meta); err != nil {
			return err
		}
	}
	r.hasRecords = true
	_, _ = w.Write(r.prefix) // the last write reports any error
	r.out, r.separator = w, '{'
	r.takeFields(fields)
	if r.separator == '{' {
		_ = w.WriteByte('{')
	}
	_ = w.WriteByte('}')
	return cmp.Or(endRecord(w, emittedAt, meta), r.refusal)
}

func endRecord(w *bufio.Writer, emittedAt, meta []byte) error {
	if emittedAt == nil {
		emittedAt = []byte(protocol.Now())
	}
	_, err := w.Write(protocol.AppendRecordEnd(w.AvailableBuffer(), emittedAt, meta))
	return err
}

// protect applies the rules for the fields inside a record's values, before any of it is written.
func (r *reshaper) protect(fields []protocol.Field) (err error) {
	if len(r.stream.Inner) == 0 {
		return nil
	}
	next := 0
	for i, in := range fields {
		if f := r.fields.find(in.Name, &next); f != nil && f.protector != nil {
			fields[i].Value, err = f.protector.apply(in.Value)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reshaper) takeFields(fields []protocol.Field) {
	next := 0
	for _, in := range fields {
		f := r.fields.find(in.Name, &next)
		if f == nil {
			f = r.admit(nil, in.Name)
		}
		if f != nil && !f.withheld {
			r.take(f, in.Value)
		}
	}
}

// take learns from a field's value, and writes it.
func (r *reshaper) take(f *field, value []byte) {
	key, isNull := f.key, value[0] == 'n'
	switch {
	case f.hashed && !isNull:
		r.text = r.appendQuotedHash(r.text[:0], value)
		value = r.text
	case value[0] == '{' && r.stream.Flatten && len(f.segments) < plan.MaxFlattenDepth:
		r.flatten(f, value)
		return
	case f.dropped && f.droppedAs == "":
		return
	case f.dropped:
	case f.place == noColumn && isNull && r.stream.Flatten: // it may be an object, which needs no column of its own
		return
	case f.place == noColumn:
		key = r.giveColumn(f)
	}
	if f.place != noColumn {
		if refusal := r.learner.Observe(f.place, value); refusal != nil {
			r.refusal = refusal
		}
	}
	if r.out != nil {
		_ = r.out.WriteByte(r.separator)
		_, _ = r.out.Write(key)
		_, _ = r.out.Write(value)
		r.separator = ','
	}
	if !r.stream.Flatten {
		r.takeNested(f, value)
	}
}

// takeNested takes those fields inside a value that have columns of their own.
func (r *reshaper) takeNested(parent *field, value []byte) {
	if len(parent.inside.list) == 0 || value[0] != '{' {
		return
	}
	_ = jx.DecodeBytes(value).ObjBytes(func(d *jx.Decoder, name []byte) error { // the scanner has checked it
		f := parent.inside.find(name, new(0))
		d.Next() // leaves the white space out of the value
		inner, err := d.Raw()
		switch {
		case err != nil || f == nil:
		case f.place == noColumn:
			r.takeNested(f, inner)
		default:
			r.take(f, inner)
		}
		return err
	})
}

func (r *reshaper) flatten(parent *field, object []byte) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(object)
	next := 0
	_ = d.ObjBytes(func(d *jx.Decoder, name []byte) error { // the scanner has checked it
		f := parent.inside.find(name, &next)
		if f == nil {
			f = r.admit(parent, name)
		}
		d.Next() // leaves the white space out of the value
		value, err := d.Raw()
		if err == nil && f != nil {
			r.take(f, value)
		}
		return err
	})
}

// appendHash appends the keyed hash of a JSON value's text, so that 42 and "42" join.
func (r *reshaper) appendHash(b, value []byte) []byte {
	if value[0] == '"' {
		r.unquoted, _ = protocol.AppendUnquoted(r.unquoted[:0], value) // it is valid JSON
		value = r.unquoted
	}
	r.mac.Reset()
	r.mac.Write(value)
	r.sum = r.mac.Sum(r.sum[:0])
	return hex.AppendEncode(b, r.sum)
}

// appendQuotedHash appends the hash as a JSON string.
func (r *reshaper) appendQuotedHash(b, value []byte) []byte {
	return append(r.appendHash(append(b, '"'), value), '"')
}

// meta renames the fields in a record's meta, and removes the values of those that are hidden, wholly or in part.
func (r *reshaper) meta(raw []byte) ([]byte, error) {
	var meta protocol.RecordMeta
	if err := json.Unmarshal(raw, &meta); err != nil {
		return nil, err
	}
	out := meta
	out.Changes, out.Exact, out.Unchanged, out.Extra = nil, map[string]string{}, nil, nil
	for _, change := range meta.Changes {
		f := r.fieldInMeta(change.Field)
		switch {
		case f != nil:
			change.Field = r.nameOf(f)
			if f.hashed || f.protector != nil {
				change.Original, change.Extra = "", nil
			}
			out.Changes = append(out.Changes, change)
		case change.Reason == protocol.ReasonSourceRetrieval && r.fields.find([]byte(change.Field), new(0)) == nil: // a name that only a change log had
			change.Original, change.Extra = "", nil
			out.Changes = append(out.Changes, change)
		}
	}
	for name, text := range meta.Exact {
		f := r.fieldInMeta(name)
		isFlattened := r.stream.Flatten && f != nil && f.place != noColumn && r.learner.Column(f.place).Learnt != ""
		if f != nil && !f.hashed && f.protector == nil && !isFlattened {
			out.Exact[r.nameOf(f)] = text
		}
	}
	for _, name := range meta.Unchanged {
		if f := r.fieldInMeta(name); f != nil {
			f.eachColumn(func(f *field) { out.Unchanged = append(out.Unchanged, r.nameOf(f)) })
		}
	}
	return protocol.Marshal(out)
}

// fieldInMeta returns the top-level field of that name, or nil if it does not pass.
func (r *reshaper) fieldInMeta(name string) *field {
	f := r.fields.find([]byte(name), new(0))
	switch {
	case f == nil && !r.stream.Restricted:
		return &field{segments: []string{name}, place: noColumn}
	case f == nil || f.withheld:
		return nil
	}
	return f
}

func (r *reshaper) nameOf(f *field) string {
	if f.place == noColumn {
		return cmp.Or(f.droppedAs, r.learner.NameFor(f.segments))
	}
	return r.learner.Column(f.place).As
}
