package relay

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// maxUndeclaredReported bounds the warnings about one stream's undeclared fields.
const maxUndeclaredReported = 10

// A reshaper rewrites a stream's records: its name, and the columns that are
// left out, renamed or hashed. It holds for every source, since the runner does it.
type reshaper struct {
	stream   *plan.Stream
	reshaped bool
	prefix   []byte
	fields   []field
	byName   map[string]int
	renamed  map[string]bool // the new names
	warn     func(format string, args ...any)
	reported map[string]bool

	mac                 hash.Hash
	text, unquoted, sum []byte
	// batch holds the rows of the latest frame, reshaped.
	batch row.Batch
}

type field struct {
	plan.Column
	key []byte // its new name as JSON, with the colon; nil if it is withheld
}

func newReshaper(s *plan.Stream, hashKey []byte, warn func(string, ...any)) *reshaper {
	r := &reshaper{
		stream: s, reshaped: s.Reshaped(), prefix: protocol.RecordPrefix(s.Dest), warn: warn, mac: hmac.New(sha256.New, hashKey),
		byName: map[string]int{}, renamed: map[string]bool{}, reported: map[string]bool{},
	}
	for _, c := range s.Columns {
		r.byName[c.Name] = len(r.fields)
		r.renamed[c.As] = true
		r.fields = append(r.fields, field{c, append(protocol.AppendString(nil, c.As), ':')})
	}
	for _, name := range s.Withheld {
		r.byName[name] = len(r.fields)
		r.fields = append(r.fields, field{Column: plan.Column{Name: name}})
	}
	return r
}

// writeRecord writes the scanned record. Values go straight to w, so a large one is not copied.
func (r *reshaper) writeRecord(w *bufio.Writer, sc *protocol.Scanner) (err error) {
	meta := sc.Meta
	if meta != nil && r.reshaped {
		if meta, err = r.meta(meta); err != nil {
			return err
		}
	}
	_, _ = w.Write(r.prefix) // the last write reports any error
	if r.reshaped {
		r.data(w, sc.Fields)
	} else {
		_, _ = w.Write(sc.Data)
	}
	emittedAt := sc.EmittedAt
	if emittedAt == nil {
		emittedAt = []byte(protocol.Now())
	}
	_, err = w.Write(protocol.AppendRecordEnd(w.AvailableBuffer(), emittedAt, meta))
	return err
}

func (r *reshaper) data(w *bufio.Writer, fields []protocol.Field) {
	separator, next := byte('{'), 0
	for _, f := range fields {
		i, declared := next, true // fields usually come in the schema's order
		if i >= len(r.fields) || r.fields[i].Name != string(f.Name) {
			i, declared = r.byName[string(f.Name)]
		}
		var key []byte
		value := f.Value
		switch {
		case declared:
			key, next = r.fields[i].key, i+1
			if r.fields[i].Hash && value[0] != 'n' {
				value = r.hashJSON(value)
			}
		case r.admitUndeclared(string(f.Name)):
			r.text = append(protocol.AppendString(r.text[:0], f.Name), ':')
			key = r.text
		}
		if key != nil {
			_ = w.WriteByte(separator)
			_, _ = w.Write(key)
			_, _ = w.Write(value)
			separator = ','
		}
	}
	if separator == '{' {
		_ = w.WriteByte('{')
	}
	_ = w.WriteByte('}')
}

// admitUndeclared reports whether a field that the schema lacks may pass, and warns if not.
func (r *reshaper) admitUndeclared(name string) bool {
	if !r.stream.Restricted && !r.renamed[name] {
		return true
	}
	if !r.reported[name] && len(r.reported) < maxUndeclaredReported {
		r.reported[name] = true
		r.warn("stream %s: field %q is not in the source's schema, so it was left out", r.stream.ID(), name)
	}
	return false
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

// hashJSON returns the hash of a value as a JSON string.
func (r *reshaper) hashJSON(value []byte) []byte {
	r.text = append(r.text[:0], '"')
	r.text = r.appendHash(r.text, value)
	r.text = append(r.text, '"')
	return r.text
}

// meta renames the fields in a record's meta, and removes the values of those that are hidden.
func (r *reshaper) meta(raw []byte) ([]byte, error) {
	var meta protocol.RecordMeta
	if err := json.Unmarshal(raw, &meta); err != nil {
		return nil, err
	}
	lookup := func(name string) (plan.Column, bool) {
		if i, declared := r.byName[name]; declared {
			return r.fields[i].Column, r.fields[i].key != nil
		}
		return plan.Column{As: name}, !r.stream.Restricted
	}
	out := meta
	out.Changes, out.Exact, out.Unchanged, out.Extra = nil, map[string]string{}, nil, nil
	for _, change := range meta.Changes {
		if c, passes := lookup(change.Field); passes {
			change.Field = c.As
			if c.Hash {
				change.Original, change.Extra = "", nil
			}
			out.Changes = append(out.Changes, change)
		}
	}
	for name, text := range meta.Exact {
		if c, passes := lookup(name); passes && !c.Hash {
			out.Exact[c.As] = text
		}
	}
	for _, name := range meta.Unchanged {
		if c, passes := lookup(name); passes {
			out.Unchanged = append(out.Unchanged, c.As)
		}
	}
	return protocol.Marshal(out)
}
