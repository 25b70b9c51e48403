package httpsource

import (
	"bytes"
	"encoding/binary"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// This file recognises the records of an append with no key, also when the API adds a field to them.

const (
	// maxFields is the most fields that a state lists. Past that they are data, and a new one makes a new record.
	maxFields = 5000
	// maxFieldDepth is how far objects are taken apart into their fields.
	maxFieldDepth = 8
)

// fieldSets has digests of the paths of the fields that some records had.
type fieldSets struct {
	// Some has those of any record, or is nil if there were too many. All has those of every record.
	Some seen.Set `json:"some,omitempty"`
	All  seen.Set `json:"all,omitempty"`
}

// A fieldDigest has the digest of its path, and that of its path and value, which is 0 for null.
type fieldDigest struct{ path, value uint64 }

// appendFields appends the fields of a record that a digest may cover.
func appendFields(fields []fieldDigest, d *seen.Digester, record []byte) []fieldDigest {
	_ = jx.DecodeBytes(record).ObjBytes(func(in *jx.Decoder, name []byte) error { // the record has been checked
		in.Next() // leaves out white space
		value, err := in.Raw()
		if d.Covers(string(name)) {
			fields = appendField(fields, d, hash(name), d.CoveredPart(string(name), value), 1)
		}
		return err
	})
	return fields
}

func appendField(fields []fieldDigest, d *seen.Digester, path uint64, value []byte, depth int) []fieldDigest {
	if protocol.IsNull(value) {
		return append(fields, fieldDigest{path: d.Seal(path)})
	}
	if value[0] != '{' || depth == maxFieldDepth {
		text := bytes.Trim(value, `"`) // a number that becomes a string is the same value
		return append(fields, fieldDigest{d.Seal(path), combine(path, hash(text))})
	}
	fields = append(fields, fieldDigest{d.Seal(path), combine(path, 0)})
	_ = jx.DecodeBytes(value).ObjBytes(func(in *jx.Decoder, name []byte) error {
		in.Next()
		inner, err := in.Raw()
		fields = appendField(fields, d, combine(path, hash(name)), inner, depth+1)
		return err
	})
	return fields
}

func combine(a, b uint64) uint64 {
	var both [16]byte
	binary.BigEndian.PutUint64(both[:], a)
	binary.BigEndian.PutUint64(both[8:], b)
	return hash(both[:])
}

// sumFields digests the fields whose paths are among some, or with nil, all. Their order does not count.
func sumFields(d *seen.Digester, fields []fieldDigest, among seen.Set) uint64 {
	var sum uint64
	for _, f := range fields {
		if among == nil || among.Has(f.path) {
			sum += f.value
		}
	}
	return d.Seal(sum)
}

// A fieldCount counts the records of a read, and those that have each field.
type fieldCount struct {
	records int
	having  map[uint64]int
	tooMany bool
}

func (c *fieldCount) add(fields []fieldDigest) {
	if c.having == nil {
		c.having = map[uint64]int{}
	}
	c.records++
	for _, f := range fields {
		if len(c.having) == maxFields && c.having[f.path] == 0 {
			c.tooMany = true
			continue
		}
		c.having[f.path]++
	}
}

func (c *fieldCount) sets() fieldSets {
	sets := fieldSets{Some: seen.Set{}, All: seen.Set{}}
	for path, n := range c.having {
		sets.Some.Add(path)
		if n >= c.records {
			sets.All.Add(path)
		}
	}
	if c.tooMany {
		sets.Some = nil
	}
	return sets
}

// lacksOneOf reports whether one of the fields is in none of the records.
func (c *fieldCount) lacksOneOf(paths seen.Set) bool {
	for path := range paths {
		if c.having[path] == 0 && !c.tooMany {
			return true
		}
	}
	return false
}

// byFields reports whether a record's hash is the sum of its fields.
func (p *progress) byFields() bool { return !p.dedup && p.stream.Key == nil }

// nextFields returns the fields for the next state. Those of the last one stay while its records may still come.
func (p *progress) nextFields() fieldSets {
	if p.counted.records == 0 && !p.isOutdated() {
		return p.before.Fields
	}
	return p.counted.sets()
}

// checkFields fails if records that were sent may have been taken for new ones, because they have lost a field or changed its type.
func (p *progress) checkFields() error {
	hasLostField := !p.isOutdated() && p.counted.lacksOneOf(p.before.Fields.All)
	if !hasLostField && !p.retyped {
		return nil
	}
	for m, unmet := range p.earlier {
		if unmet > 0 && p.sentAt[m.position] {
			return protocol.CodeAppendWouldRepeat.Refusef("a field of its records was dropped, renamed or retyped, and with no key, those that were sent cannot be told from new ones").
				WithHint(`its data stays as it is. Give the stream a new name with "as" and add %s, which leaves the old data alone; or %s`,
					protocol.StreamFlag("--refresh", p.req.Stream()), p.reloadHint())
		}
	}
	return nil
}
