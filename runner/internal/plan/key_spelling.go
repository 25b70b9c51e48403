package plan

import (
	"bytes"

	"github.com/lighterdata/lighter/protocol"
)

// A learnt type must not make two different texts one key. Timestamps could, since "12:00:00+02:00"
// is "10:00:00Z", and ".5" is ".500". So a key keeps that type only while it keeps to one spelling.

// A Spelling is how a column writes its timestamps. It starts with the length of the fraction for each
// number of digits that count, from 0 to 9, or a hyphen if there has been none. The zone follows.
type Spelling string

const noFractions = "----------"

// with returns the spelling that also covers a canonical timestamp, and false if there is none.
func (s Spelling) with(timestamp []byte) (Spelling, bool) {
	rest := bytes.TrimPrefix(timestamp[len("2024-07-01T12:00:00"):], []byte("."))
	zone := bytes.TrimLeft(rest, "0123456789")
	fraction := rest[:len(rest)-len(zone)]
	counting, length := len(bytes.TrimRight(fraction, "0")), '0'+byte(len(fraction))
	if len(s) < len(noFractions) {
		s = Spelling(noFractions + string(zone))
	}
	switch {
	case string(s[len(noFractions):]) != string(zone):
		return s, false
	case s[counting] == '-':
		return s[:counting] + Spelling(length) + s[counting+1:], true
	}
	return s, s[counting] == length
}

func isTimestamp(kind protocol.Kind) bool {
	return kind == protocol.KindTimestamp || kind == protocol.KindTimestampTZ
}

// watchKeySpellings sets [Stream.TimeKeys], and gives those columns the spellings that earlier loads have seen.
func (b *builder) watchKeySpellings() {
	if !b.Mode.ByKey() {
		return
	}
	for _, path := range b.Key {
		key := columnAt(path)
		for i := range b.Columns {
			c := &b.Columns[i]
			if c.Name != key.Name || c.Path != key.Path || !isTimestamp(c.Learnt) && c.Learnt != NoValues {
				continue
			}
			loaded := b.known.column(c.Name, c.Path)
			hasRows := loaded.Name != "" && loaded.Learnt != NoValues
			if hasRows {
				c.Spelling = loaded.Spelling
			}
			if b.TimeKeys == nil {
				b.TimeKeys = map[string]TimeKey{}
			}
			b.TimeKeys[c.Name] = TimeKey{MayBecomeText: !hasRows && b.ends.Dest.Has(protocol.FeatureEvolve)}
		}
	}
}

// A TimeKey is a column of an upsert's key whose learnt type is a timestamp, or may become one.
type TimeKey struct {
	// MayBecomeText says that the destination has no rows whose keys have lost their spelling, and can follow a change.
	MayBecomeText bool
}

// observeKey makes the column text if a JSON value of its type has another spelling. It fails if that is too late.
func (l *Learner) observeKey(c *Column, value []byte) *protocol.Failure {
	spelling, isKept := c.Spelling.with(value[1 : len(value)-1])
	switch {
	case isKept:
		l.changed = l.changed || spelling != c.Spelling
		c.Spelling = spelling
		return nil
	case l.stream.TimeKeys[c.Name].MayBecomeText && !l.hasPassedOn:
		c.Spelling = ""
		l.retype(c, protocol.KindString)
		return nil
	}
	return protocol.CodeKeyNotUsable.Refusef("the key column %q spells a timestamp with another zone or other digits than earlier ones, so two different texts could become one key", c.Name).
		WithHint(`give the column a type, in "types" of source-file or "columns" of source-http: %s to compare keys by their values; or string to compare their texts, and reload the stream`, c.Learnt)
}
