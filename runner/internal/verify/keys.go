package verify

import (
	"bytes"
	"context"
	"math"

	"github.com/lighterdata/lighter/runner/internal/verify/internal/scratch"
)

// A key is what all passes have found for one key. It takes the same room however many rows that is.
type key struct {
	prefix uint64
	// text is [entry.key], and spelling [entry.spelling].
	text, spelling []byte
	rounds         [2]round

	// pending says that the next run would send a record of the key, which has this hash and cursor.
	pending     bool
	pendingHash uint64
	cursor      float64
	// resent says that the destination has that very row already.
	resent bool
	// unchanged has the columns that all of those records leave out.
	unchanged columnSet
	// columnHashes has the [entry.columnHashes] of each end.
	columnHashes [2][]byte
}

// A round compares a key's rows in one read of each end.
type round struct {
	source, dest total
	// lacking counts the source's rows that the destination does not have, and surplus the
	// reverse. Of the latter, repeated counts those that equal a row of the source.
	lacking, surplus, repeated int64
	// last is the source's last record.
	last lastRecord
}

// A total stands for some rows, in any order.
type total struct {
	rows int64
	sum  uint64
}

type lastRecord struct {
	serial  uint64
	deleted bool
	// stored says that the destination has an equal row.
	stored bool
	record scratch.Span
}

// A version is the records of one key that have the same values.
type version struct {
	hash uint64
	// rows counts them in each pass of the two rounds.
	rows [pending]int64
	// last has the source's last one in each round.
	last [2]lastRecord
}

func (v *version) add(e *entry) {
	v.rows[e.pass]++
	last := &v.last[e.pass/2]
	if e.pass.end() == atSource && e.serial > last.serial {
		*last = lastRecord{serial: e.serial, deleted: e.deleted, record: e.record}
	}
}

// lacking returns how many more of the version the source has than the destination.
func (v *version) lacking(round int) int64 {
	return v.rows[passOf(round, atSource)] - v.rows[passOf(round, atDest)]
}

func (k *key) addVersion(v *version) {
	k.resent = k.resent || k.pending && k.pendingHash == v.hash && v.rows[firstDest] > 0
	for i := range k.rounds {
		r := &k.rounds[i]
		source, dest := v.rows[passOf(i, atSource)], v.rows[passOf(i, atDest)]
		r.source = total{r.source.rows + source, r.source.sum + uint64(source)*v.hash}
		r.dest = total{r.dest.rows + dest, r.dest.sum + uint64(dest)*v.hash}
		r.lacking += max(source-dest, 0)
		r.surplus += max(dest-source, 0)
		if source > 0 {
			r.repeated += max(dest-source, 0)
		}
		if v.last[i].serial > r.last.serial {
			r.last = v.last[i]
			r.last.stored = dest > 0
		}
	}
}

// checkEvery is how many entries are merged between two looks at the context.
const checkEvery = 1 << 12

// eachKey calls onKey for each key of the streams that have not failed, a stream at a time.
// onVersion, which may be nil, is called first for each of its versions.
func (c *Comparison) eachKey(ctx context.Context, onVersion func(*stream, *key, *version) error, onKey func(*stream, *key) error) error {
	g := &grouper{streams: c.streams, onVersion: onVersion, onKey: onKey}
	var e entry
	merged := 0
	err := c.entries.Each(func(encoded []byte) error {
		merged++
		if merged%checkEvery == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		e.decode(encoded)
		return g.add(&e)
	})
	if err != nil {
		return err
	}
	return g.endKey()
}

// A grouper gathers sorted entries into versions and keys.
type grouper struct {
	streams   []*stream
	onVersion func(*stream, *key, *version) error
	onKey     func(*stream, *key) error

	// stream is that of key. It is nil if no key is open.
	stream  *stream
	key     key
	version version
}

func (g *grouper) add(e *entry) error {
	s, k := g.streams[streamIndexOf(e.prefix)], &g.key
	if s.Err != nil {
		return nil
	}
	if g.stream == nil || e.prefix != k.prefix || !bytes.Equal(e.key, k.text) {
		if err := g.endKey(); err != nil {
			return err
		}
		g.stream = s
		*k = key{prefix: e.prefix, text: append(k.text[:0], e.key...), spelling: k.spelling[:0], cursor: math.NaN(), unchanged: allColumns}
	}
	if e.pass == pending {
		k.pending, k.pendingHash, k.cursor = true, e.hash, e.cursor
		k.unchanged &= e.unchanged
		return nil
	}
	if len(e.columnHashes) > 0 {
		k.columnHashes[e.pass.end()] = bytes.Clone(e.columnHashes)
	}
	if e.hash != g.version.hash {
		if err := g.endVersion(); err != nil {
			return err
		}
	}
	if len(e.spelling) > 0 {
		k.spelling = append(k.spelling[:0], e.spelling...)
	}
	g.version.hash = e.hash
	g.version.add(e)
	return nil
}

func (g *grouper) endVersion() (err error) {
	if g.version == (version{}) {
		return nil
	}
	g.key.addVersion(&g.version)
	if g.onVersion != nil {
		err = g.onVersion(g.stream, &g.key, &g.version)
	}
	g.version = version{}
	return err
}

func (g *grouper) endKey() error {
	if g.stream == nil {
		return nil
	}
	if err := g.endVersion(); err != nil {
		return err
	}
	return g.onKey(g.stream, &g.key)
}
