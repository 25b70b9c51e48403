package httpsource

import (
	"cmp"
	"math"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// maxSent is the most records that a state remembers as sent.
const maxSent = 4000

type state struct {
	Version int    `json:"version"`
	Cursor  string `json:"cursor,omitempty"`
	// Request is the fingerprint of what Cursor is a position in.
	Request string `json:"request,omitempty"`
	// Sent holds the position and hash of each record sent from Floor on.
	Sent  string `json:"sent,omitempty"`
	Floor string `json:"floor,omitempty"`
	// Parents are those that have been read up to Cursor.
	Parents seen.Set `json:"parents,omitempty"`
	// Digest says how the hashes of whole records in Sent were made. Its key covers Parents too.
	Digest seen.Scheme `json:"digest,omitzero"`
}

// A sentRecord stands for a record that was sent. One with no cursor has the
// greatest position, since every run gets it again.
type sentRecord struct {
	position int64
	hash     uint64
}

// A progress tracks an incremental read.
type progress struct {
	stream *stream
	out    *sdk.Emitter
	dedup  bool
	before state
	since  int64
	// horizon is how far the API had come when it was asked. The cursor never
	// passes it: a record that changed during the read says nothing of the others.
	horizon              int64
	saved, newest, floor int64
	earlier              map[sentRecord]int // sent by the last run, and not yet met again
	sent                 []sentRecord
	parents              seen.Set
	scratch              []byte
	// digester hashes for the next state, and earlierDigester as the saved one did.
	digester, earlierDigester *seen.Digester
}

func resume(s *stream, fingerprint string, req *sdk.Request, out *sdk.Emitter) (*progress, error) {
	p := &progress{stream: s, out: out, dedup: req.Dedup, horizon: unbounded, newest: unbounded, earlier: map[sentRecord]int{}, parents: seen.Set{}}
	if err := req.Resume(&p.before); err != nil {
		return nil, err
	}
	id := protocol.StreamID{Name: s.Name}
	var cursorOK, floorOK bool
	p.saved, cursorOK = s.cursor.typed(p.before.Cursor)
	p.floor, floorOK = s.cursor.typed(p.before.Floor)
	sent, err := seen.Unpack([]byte(p.before.Sent))
	switch {
	case p.before.Version > p.before.Digest.StateVersion():
		return nil, protocol.Configf("the saved state is of a newer format").WithHint("upgrade the connector")
	case cmp.Or(p.before.Request, fingerprint) != fingerprint:
		return nil, protocol.Configf("the stream's path, cursor or settings are not those that its saved cursor belongs to").
			WithHint("for the same data, take \"request\" out of the state with `runner state set`; for other data, use another "+
				"connection name, or reload the stream with %s, after which an upserted one holds only what the API gives now", protocol.ReloadFlags(id))
	case !cursorOK || !floorOK || err != nil || len(sent)%2 != 0:
		return nil, protocol.Configf("the saved state is damaged").
			WithHint("with `runner state set`, give it a cursor that is %s, and no later than the newest record that has arrived", s.cursor.expected())
	}
	if p.digester, err = newDigester(s, req); err != nil {
		return nil, err
	}
	if p.earlierDigester, err = p.digester.Earlier(p.before.Digest, id, req); err != nil {
		return nil, err
	}
	p.before.Request = fingerprint
	for pair := range slices.Chunk(sent, 2) {
		p.earlier[sentRecord{int64(pair[0]), pair[1]}]++
	}
	p.since = s.cursor.floor(p.saved - s.cursor.lookback)
	if !p.dedup { // an upsert can bear a repeat
		p.since = max(p.since, min(p.floor, p.saved))
	}
	return p, nil
}

// newDigester also uses the key for a child stream whose parents' ids may be the values of a hidden column.
func newDigester(s *stream, req *sdk.Request) (*seen.Digester, error) {
	protection := &req.Protection
	if s.parent != nil && protection.Key != nil && (protection.Hides() || protection.Elsewhere) {
		return seen.NewKeyedDigester(req)
	}
	return seen.NewDigester(req)
}

// enter notes a parent. It reports whether this run meets it for the first
// time, and if so whether the saved cursor holds for it.
func (p *progress) enter(parent []byte) (first, resumes bool, err error) {
	id := p.digester.Seal(hash(parent))
	if p.parents.Has(id) {
		return false, false, nil
	}
	if !p.parents.Add(id) {
		return false, false, protocol.Configf("it has more than %d parents, which is the limit for an incremental stream", seen.Max).
			WithHint("narrow its parent, or sync it in mode overwrite, which keeps only the records that the API still has")
	}
	return true, p.before.Parents.Has(p.earlierDigester.Seal(hash(parent))), nil
}

// byKey reports whether the hash at a position stands for a record's cursor and key alone.
// Other fields, such as signed links, may differ with each request.
func (p *progress) byKey(position int64) bool {
	return !p.dedup && p.stream.Key != nil && position != math.MaxInt64
}

// admit notes a record, and reports whether it has yet to be sent.
func (p *progress) admit(record, cursor []byte, position int64) bool {
	p.newest = max(p.newest, position)
	if position == unbounded {
		position = math.MaxInt64
	}
	next, earlier := sentRecord{position: position}, sentRecord{position: position}
	switch {
	case p.byKey(position):
		p.scratch = append(p.scratch[:0], cursor...)
		for _, name := range p.stream.Key {
			p.scratch = append(append(p.scratch, 0), template.Get(record, name)...)
		}
		next.hash = hash(p.scratch)
		earlier = next
	case p.earlierDigester == p.digester:
		next.hash = p.digester.Sum(record)
		earlier = next
	default:
		next.hash, earlier.hash = p.digester.Sum(record), p.earlierDigester.Sum(record)
	}
	p.sent = append(p.sent, next)
	if len(p.sent) > 2*maxSent {
		p.sent = p.prune(p.sent)
	}
	if p.earlier[earlier] == 0 {
		return true
	}
	p.earlier[earlier]--
	return false
}

// outdated reports whether a record in the saved state was hashed by another scheme than the next state's.
func (p *progress) outdated(m sentRecord) bool {
	return !p.byKey(m.position) && !p.before.Digest.Equal(p.digester.Scheme)
}

// awaitsOutdated reports whether a later window may bring a record that a checkpoint would now forget.
func (p *progress) awaitsOutdated() bool {
	for m, n := range p.earlier {
		if n > 0 && m.position >= p.horizon && p.outdated(m) {
			return true
		}
	}
	return false
}

func (p *progress) position() int64 { return max(p.saved, min(p.newest, p.horizon)) }

// prune keeps the newest sent records that the next run can meet, and raises the floor past the others.
func (p *progress) prune(records []sentRecord) []sentRecord {
	k := p.stream.cursor
	reach := k.floor(p.position() - k.lookback)
	p.floor = max(p.floor, reach)
	records = slices.DeleteFunc(records, func(m sentRecord) bool { return m.position < reach })
	if extra := len(records) - maxSent; extra > 0 {
		slices.SortFunc(records, func(a, b sentRecord) int { return cmp.Compare(a.position, b.position) })
		p.floor = max(p.floor, min(records[extra-1].position, p.position())+1)
		records = slices.Delete(records, 0, extra)
	}
	return records
}

func (p *progress) checkpoint() error {
	records := slices.Clone(p.sent)
	for m, n := range p.earlier {
		if p.outdated(m) {
			continue
		}
		// An upserted row that was not met again may have changed, and must be sent if it changes back.
		if !p.dedup || m.position >= p.horizon && m.position != math.MaxInt64 {
			records = append(records, slices.Repeat([]sentRecord{m}, n)...)
		}
	}
	var sent []uint64
	for _, m := range p.prune(records) {
		sent = append(sent, uint64(m.position), m.hash)
	}
	k := p.stream.cursor
	return p.out.Checkpoint(state{
		Version: p.digester.StateVersion(), Digest: p.digester.Scheme, Cursor: k.stored(p.position()), Request: p.before.Request,
		Sent: string(seen.Pack(sent)), Floor: k.stored(min(p.floor, p.position())), Parents: p.parents,
	})
}
