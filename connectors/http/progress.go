package httpsource

import (
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/protocol"
)

// byKey reports whether a record's hash stands for its key alone. The key and
// the cursor identify a version; other fields, such as signed links, may differ with each request.
func (p *progress) byKey() bool { return !p.dedup && p.stream.Key != nil }

// appendKey appends the fields that identify a record.
func (s *stream) appendKey(b, record []byte) []byte {
	for _, name := range s.Key {
		b = append(append(b, 0), template.Get(record, name)...)
	}
	return b
}

func (p *progress) digest(d *seen.Digester, record []byte, position int64) sentRecord {
	if p.byFields() {
		p.fields = appendFields(p.fields[:0], d, record)
		return sentRecord{position, sumFields(d, p.fields, nil)}
	}
	if !p.byKey() {
		return sentRecord{position, d.Sum(record)}
	}
	return sentRecord{position, d.Seal(p.hashKey(record))}
}

func (p *progress) hashKey(record []byte) uint64 {
	p.scratch = p.stream.appendKey(p.scratch[:0], record)
	return hash(slices.DeleteFunc(p.scratch, func(b byte) bool { return b == '"' })) // an id that becomes a string is the same id
}

// meet reports whether the last run sent the record, which has that digest.
func (p *progress) meet(m sentRecord, record, cursor []byte) bool {
	forms := []uint64{m.hash}
	if p.earlier[m] == 0 && len(p.earlier) > 0 && p.byKey() {
		// An upsert hashes the record as it is, and an append before version 3 the text of its cursor with its key.
		p.scratch = p.stream.appendKey(append(p.scratch[:0], cursor...), record)
		forms = append(forms, p.earlierDigester.Sum(record), hash(p.scratch))
	}
	if p.earlier[m] == 0 && len(p.earlier) > 0 && p.byFields() {
		// The record may have gained a field. An upsert hashes it as it is, and so did an append that saved no fields.
		forms = append(forms, sumFields(p.earlierDigester, p.fields, p.before.Fields.Some), p.earlierDigester.Sum(record))
	}
	for _, m.hash = range forms {
		if p.earlier[m] > 0 {
			p.earlier[m]--
			return true
		}
	}
	return false
}

// admit notes a record, and reports whether it has yet to be sent.
func (p *progress) admit(record, cursor []byte, position int64) (bool, error) {
	p.newest = max(p.newest, position)
	if position == unbounded {
		position = nullPosition
	} else {
		p.noteWitness(record, position)
	}
	next := p.digest(p.digester, record, position)
	if p.byFields() {
		p.counted.add(p.fields)
	}
	earlier := next
	if p.earlierDigester != p.digester {
		earlier = p.digest(p.earlierDigester, record, position)
	}
	due := !p.meet(earlier, record, cursor)
	if due && position <= p.doubtful {
		return false, protocol.CodeAppendWouldRepeat.Refusef("more than %d records share its newest cursor, and its saved state does not say which of them were sent", maxUpserted).
			WithHint("%s", p.reloadHint())
	}
	if _, wasSentAt := p.sentAt[position]; wasSentAt && due {
		p.sentAt[position] = true
	}
	p.sent = append(p.sent, next)
	if len(p.sent) > 2*p.room() {
		p.sent = p.prune(p.sent)
	}
	return due, nil
}

func (p *progress) room() int {
	if p.dedup {
		return maxUpserted
	}
	return maxAppended
}

// isOutdated reports whether the saved state was hashed by another scheme than the next.
func (p *progress) isOutdated() bool { return !p.before.Digest.Equal(p.digester.Scheme) }

// awaitsOutdated reports whether a later window may bring a record that a checkpoint would now forget or misjudge.
func (p *progress) awaitsOutdated() bool {
	if p.doubtful >= p.horizon {
		return true
	}
	for m, n := range p.earlier {
		if n > 0 && m.position >= p.horizon && (p.isOutdated() || p.byFields() && m.position != nullPosition) {
			return true
		}
	}
	return false
}

func (p *progress) position() int64 { return max(p.saved, min(p.newest, p.horizon)) }

// reach is where the next run will begin.
func (p *progress) reach() int64 {
	return p.stream.cursor.floor(p.position() - p.stream.cursor.lookback)
}

// prune keeps the newest sent records that the next run can meet, and raises the floor past the others.
func (p *progress) prune(records []sentRecord) []sentRecord {
	reach := p.reach()
	records = slices.DeleteFunc(records, func(m sentRecord) bool { return m.position < reach })
	records, dropped := newest(records, p.room())
	p.forgotten = max(p.forgotten, dropped)
	p.floor = max(p.floor, reach)
	if dropped > unbounded {
		p.floor = max(p.floor, min(dropped, p.position())+1)
	}
	return records
}

// overflows reports whether an append has more records in its lookback than it can remember.
func (p *progress) overflows() bool {
	p.sent = p.prune(p.sent)
	return !p.dedup && p.forgotten > unbounded && p.forgotten >= p.reach()
}

func (p *progress) finish() error {
	if p.overflows() {
		return protocol.CodeAppendWouldRepeat.Refusef("more than the limit of %d records are in its lookback or have no cursor, so the next run could not tell them from new ones", maxAppended).
			WithHint("sync it with --mode upsert and a key, or shorten incremental.lookback")
	}
	p.witnesses.dropUnmet(p.since)
	return p.checkpoint()
}

// unmet returns the records that the last run sent and this one has not met, if the next may meet them.
func (p *progress) unmet(away []sentRecord) []sentRecord {
	reach, awayReach := p.reach(), p.reach()
	for _, parent := range away {
		awayReach = min(awayReach, parent.position)
	}
	var near, far, nulls []sentRecord
	for m, n := range p.earlier {
		repeated := slices.Repeat([]sentRecord{m}, n)
		switch {
		case p.isOutdated(), m.position < awayReach:
		case p.dedup && (m.position < p.horizon || m.position == nullPosition):
			// An upserted row that was not met again may have changed, and must be sent if it changes back.
		case m.position == nullPosition:
			nulls = append(nulls, repeated...)
		case m.position < reach:
			far = append(far, repeated...)
		default:
			near = append(near, repeated...)
		}
	}
	near = append(near, p.inherited(reach)...)
	// These two would otherwise grow for ever.
	far, _ = newest(far, maxUnmet)
	nulls, _ = newest(nulls, maxUnmet)
	return slices.Concat(far, near, nulls)
}

// maxUnmet bounds what is kept of parents that are away, and of records with no cursor that are gone.
const maxUnmet = 20_000

func (p *progress) checkpoint() error {
	if err := p.checkFields(); err != nil {
		return err
	}
	p.sent = p.prune(p.sent)
	p.witnesses.digest(p.digester)
	away := p.awayParents()
	k := p.stream.cursor
	return p.out.Checkpoint(state{
		Version: stateVersion, Digest: p.digester.Scheme, Request: p.before.Request, Selection: p.before.Selection, Start: p.before.Start,
		Cursor: k.stored(p.position()), Floor: k.stored(min(p.floor, p.position())),
		Sent: packPairs(slices.Concat(p.sent, p.unmet(away))), Partial: p.forgotten > unbounded && p.forgotten >= p.position(),
		Columns: p.before.Columns, Fields: p.nextFields(), Upserted: p.dedup, Nulls: p.nulls, Parents: p.parents.read, Away: packPairs(away),
		Credentials: p.credentials, Witnesses: &p.witnesses,
	})
}

// inherited returns the records that were appended before a reload which keeps them, and that this read has not met.
// They must not be sent again if the API brings them back.
func (p *progress) inherited(reach int64) []sentRecord {
	var former state
	if json.Unmarshal(p.req.FormerState, &former) != nil || !former.Digest.Equal(p.digester.Scheme) {
		return nil
	}
	met := map[sentRecord]bool{}
	for _, m := range p.sent {
		met[m] = true
	}
	records, _ := unpackPairs(former.Sent) // a damaged state may be the reason for the reload
	records = slices.DeleteFunc(records, func(m sentRecord) bool { return met[m] || m.position < reach })
	records, _ = newest(records, maxUnmet)
	return records
}
