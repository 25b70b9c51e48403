package httpsource

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const (
	stateVersion = 3
	// maxAppended is the most records that an append remembers as sent, which makes about 5 MiB of state.
	maxAppended = 250_000
	// maxUpserted is the same for an upsert, which can bear a repeat. Before version 3 it held for both.
	maxUpserted = 4000
	// nullPosition is that of a record with no cursor, since every run gets it again.
	nullPosition = math.MaxInt64
)

type state struct {
	Version int    `json:"version"`
	Cursor  string `json:"cursor,omitempty"`
	// Request is the fingerprint of what Cursor is a position in, and Selection that of the records that were asked for.
	Request   string `json:"request,omitempty"`
	Selection string `json:"selection,omitempty"`
	// Start is incremental.start, as the last run had it.
	Start string `json:"start,omitempty"`
	// Columns are the stream's, as the last run had them.
	Columns columnTypes `json:"columns,omitempty"`
	// Fields are those of the last run's records, in an append with no key.
	Fields fieldSets `json:"fields,omitzero"`
	// Upserted says that Sent knows each record by all of its values.
	Upserted bool `json:"upserted,omitempty"`
	// Sent holds the position and hash of each record sent from Floor on.
	Sent  string `json:"sent,omitempty"`
	Floor string `json:"floor,omitempty"`
	// Partial says that Sent had no room for all the records from Cursor on.
	Partial bool `json:"partial,omitempty"`
	// Nulls says that some record had no cursor, which an API may leave out when it is given a bound.
	Nulls bool `json:"nulls,omitempty"`
	// Parents are those that have been read up to Cursor.
	Parents seen.Set `json:"parents,omitempty"`
	// Away holds each parent that a later run did not find, and the position that it resumes at.
	Away string `json:"away,omitempty"`
	// Credentials is a keyed digest of those that the last run had.
	Credentials string `json:"credentials,omitempty"`
	// Witnesses is nil in a state of release 0.1.0, and in one that the user wrote.
	Witnesses *witnesses `json:"witnesses,omitempty"`
	// Digest says how the hashes in Sent and Witnesses were made. Its key covers Parents and Away too.
	Digest seen.Scheme `json:"digest,omitzero"`
}

// A sentRecord stands for a record that was sent.
type sentRecord struct {
	position int64
	// hash is that of the whole record, or in an append of its key if it has one.
	hash uint64
}

// A progress tracks an incremental read.
type progress struct {
	stream *stream
	req    *sdk.Request
	out    *sdk.Emitter
	dedup  bool
	before state
	since  int64
	// horizon is how far the API had come when it was asked. The cursor never
	// passes it: a record that changed during the read says nothing of the others.
	horizon              int64
	saved, newest, floor int64
	// nulls is as in the state.
	nulls bool

	earlier map[sentRecord]int // sent by the last run, and not yet met again
	sent    []sentRecord
	// doubtful is the highest position at which the last run forgot a record that this one gets.
	doubtful int64
	// forgotten is the highest position at which this run has had no room for a record.
	forgotten int64

	// These are for an append with no key. fields are those of the latest record, and counted those of all.
	fields  []fieldDigest
	counted fieldCount
	// retyped says that a column has another type than in the last run.
	retyped bool
	// sentAt has the positions of the last run's records, and says whether this run has sent another there.
	sentAt map[int64]bool

	// credentials and witnesses are for the next state.
	credentials string
	witnesses   witnesses
	// awaited has the ids of the saved witnesses within the lookback, until one of them is met.
	awaited map[uint64]bool

	parents parentage
	scratch []byte
	// digester hashes for the next state, and earlierDigester as the saved one did.
	digester, earlierDigester *seen.Digester
}

func (a *api) resume(s *stream, req *sdk.Request, out *sdk.Emitter) (*progress, error) {
	p := &progress{
		stream: s, req: req, out: out, dedup: req.Dedup, credentials: a.credentials(s, &req.Protection),
		horizon: unbounded, newest: unbounded, doubtful: unbounded, forgotten: unbounded,
		earlier: map[sentRecord]int{}, sentAt: map[int64]bool{},
	}
	if err := req.Resume(&p.before); err != nil {
		return nil, err
	}
	start, _ := s.cursor.start.Render(a.values(), nil)
	if err := p.checkRequest(a.fingerprint(s), a.selection(s), start); err != nil {
		return nil, err
	}
	var cursorOK, floorOK bool
	p.saved, cursorOK = s.cursor.typed(p.before.Cursor)
	p.floor, floorOK = s.cursor.typed(p.before.Floor)
	sent, sentOK := unpackPairs(p.before.Sent)
	away, awayOK := unpackPairs(p.before.Away)
	if !cursorOK || !floorOK || !sentOK || !awayOK {
		return nil, protocol.CodeStateUnreadable.Refusef("the saved state is damaged").
			WithHint("with `runner state set`, give it a cursor that is %s, and no later than the newest record that has arrived", s.cursor.expected())
	}
	var err error
	if p.digester, err = newDigester(s, req); err != nil {
		return nil, err
	}
	if p.earlierDigester, err = p.digester.Earlier(p.before.Digest, req.Stream(), req); err != nil {
		return nil, err
	}
	p.remember(sent)
	p.parents = newParentage(away)
	p.nulls = p.before.Nulls && s.cursor.Start == ""
	p.since = s.cursor.floor(p.saved - s.cursor.lookback)
	if !p.dedup { // an upsert can bear a repeat
		p.since = max(p.since, min(p.floor, p.saved))
	}
	return p, nil
}

// checkRequest makes sure that the saved cursor holds for what is now asked for. An upsert starts again if need be.
func (p *progress) checkRequest(fingerprint, selection, start string) error {
	startsAt, _ := p.stream.cursor.typed(start) // the read reports one that is not valid
	startedAt, _ := p.stream.cursor.typed(p.before.Start)
	selectsOthers := cmp.Or(p.before.Selection, selection) != selection || startsAt < startedAt
	columns := typesOf(p.req.Columns, p.before.Columns)
	switch {
	case p.before.Version > stateVersion:
		return protocol.CodeNewerFormat.Refusef("the saved state is of a newer format").WithHint("upgrade the connector")
	case cmp.Or(p.before.Request, fingerprint) != fingerprint:
		return protocol.CodeSettingsChanged.Refusef("the stream's path, cursor or settings are not those that its saved cursor belongs to").
			WithHint("for the same data, take \"request\" out of the state with `runner state set`; for other data, use another "+
				"connection name, or reload the stream with %s, after which an upserted one holds only what the API gives now", protocol.ReloadFlags(p.req.Stream()))
	case p.dedup && (selectsOthers || len(p.req.Fill) > 0 || columns.retypes(p.before.Columns)):
		p.before = state{}
	case !p.dedup && p.before.Upserted && !maps.Equal(columns, p.before.Columns):
		return protocol.CodeAppendWouldRepeat.Refusef("its columns have changed since it was upserted, so an append cannot recognise the records that were sent").
			WithHint("sync it once more in mode upsert, or %s", p.reloadHint())
	case selectsOthers:
		return protocol.CodeAppendWouldRepeat.Refusef("the stream's params, body, records or add have changed, or its start is earlier, so it may have other records before its saved cursor").
			WithHint("%s; or to go on without those, take \"selection\" and \"start\" out of the state with `runner state set`", p.reloadHint())
	}
	p.before.Request, p.before.Selection, p.before.Start = fingerprint, selection, start
	p.retyped = columns.retypes(p.before.Columns)
	p.before.Columns = columns
	return nil
}

// reloadHint says how an append can be read again. Its history can be kept only if its versions can be told apart.
func (p *progress) reloadHint() string {
	id := p.req.Stream()
	if len(p.req.Key) > 0 && p.req.Cursor != "" {
		return "read it again with " + protocol.ReloadFlags(id)
	}
	return fmt.Sprintf("read it again with %s %s, which erases the records that the API no longer has",
		protocol.StreamFlag("--refresh", id), protocol.StreamFlag("--discard-history", id))
}

func (p *progress) remember(sent []sentRecord) {
	least := int64(nullPosition)
	for _, m := range sent {
		p.earlier[m]++
		least = min(least, m.position)
		if p.byFields() {
			p.sentAt[m.position] = false
		}
	}
	wasFull := p.before.Version < stateVersion && len(sent) == maxUpserted && p.floor == p.saved && least >= p.saved
	if !p.dedup && (p.before.Partial || wasFull) {
		p.doubtful = least
	}
}

// unpackPairs reads positions that each have a hash.
func unpackPairs(text string) (pairs []sentRecord, ok bool) {
	numbers, err := seen.Unpack([]byte(text))
	if err != nil || len(numbers)%2 != 0 {
		return nil, false
	}
	for pair := range slices.Chunk(numbers, 2) {
		pairs = append(pairs, sentRecord{int64(pair[0]), pair[1]})
	}
	return pairs, true
}

func packPairs(pairs []sentRecord) string {
	numbers := make([]uint64, 0, 2*len(pairs))
	for _, m := range pairs {
		numbers = append(numbers, uint64(m.position), m.hash)
	}
	return string(seen.Pack(numbers))
}

// newest returns at most count of the records, and the highest position of the others.
func newest(records []sentRecord, count int) (kept []sentRecord, dropped int64) {
	extra := len(records) - count
	if extra <= 0 {
		return records, unbounded
	}
	slices.SortFunc(records, func(a, b sentRecord) int { return cmp.Compare(a.position, b.position) })
	dropped = records[extra-1].position
	return slices.Delete(records, 0, extra), dropped
}

// newDigester also uses the key for a child stream whose parents' ids may be the values of a hidden column.
func newDigester(s *stream, req *sdk.Request) (*seen.Digester, error) {
	protection := &req.Protection
	if s.parent != nil && protection.Key != nil && (protection.Hides() || protection.Elsewhere) {
		return seen.NewKeyedDigester(req)
	}
	return seen.NewDigester(req)
}
