package relay

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// record forwards the scanned line.
func (p *pump) record(line []byte) (err error) {
	record, s := &p.scanner, p.last
	if s == nil || s.Source.Name != string(record.Stream) || s.Source.Namespace != string(record.Namespace) {
		s, err = p.streamOf(protocol.StreamID{Name: string(record.Stream), Namespace: string(record.Namespace)})
		if err != nil {
			return err
		}
	}
	if err := p.arrived(s, 1); err != nil {
		return err
	}
	kind := Row
	if p.SourceAdapter != nil {
		kind = p.SourceAdapter.Classify(record.Data)
	}
	switch {
	case kind == Noise:
		return nil
	case kind == Heartbeat || s.skippedRows:
		p.clock.turn(false)
		return nil
	case s.nullKey != nil && lacksKey(record, s.nullKey):
		return p.keyless(s)
	}
	p.count(s, 1, len(record.Data))
	if s.reshaper != nil {
		return p.blame(s.ID(), cmp.Or(s.reshaper.writeRecord(p.out, record, line), s.checkFrozen()))
	}
	_, _ = p.out.Write(line) // the next write reports it
	return p.out.WriteByte('\n')
}

// frame forwards a batch of rows. It looks at their values only to check a key or to reshape them.
func (p *pump) frame(frame []byte) error {
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return p.blame(protocol.StreamID{}, err)
	}
	s, err := p.streamOf(batch.Stream)
	if err != nil {
		return err
	}
	if err := p.arrived(s, int64(batch.Len())); err != nil {
		return err
	}
	if err := p.checkKeys(s, batch); err != nil {
		return p.blame(s.ID(), err)
	}
	p.count(s, int64(batch.Len()), batch.Size())
	if s.reshaper != nil {
		return p.blame(s.ID(), cmp.Or(s.reshaper.writeBatch(p.out, batch), s.checkFrozen()))
	}
	_, err = p.out.Write(frame)
	return err
}

// blame makes a damaged frame the source's fault, and a refusal the trouble of its stream alone.
func (p *pump) blame(stream protocol.StreamID, err error) error {
	if refusal, ok := errors.AsType[*protocol.Failure](err); ok && !errors.As(err, new(*connector.Error)) {
		return &connector.Error{Who: p.source.String(), Role: protocol.RoleSource, Stream: stream, Failure: refusal}
	}
	if errors.Is(err, row.ErrDamaged) {
		return p.fault(stream, "%v", err)
	}
	return err
}

// streamOf returns the stream of a record.
func (p *pump) streamOf(id protocol.StreamID) (*stream, error) {
	s := p.byID[id]
	if s == nil {
		return nil, p.fault(protocol.StreamID{}, "sent a record of stream %s, which it was not asked to read", id)
	}
	p.last = s
	p.heard = max(p.heard, heardData)
	s.Started.Store(true)
	return s, nil
}

// arrived notes records that the source has sent, which its next state counts.
func (p *pump) arrived(s *stream, records int64) error {
	s.sinceState.seen += records
	p.sinceState.seen += records
	if s.phase == ended || s.phase == saidIncomplete && p.statuses == statusesAtOnce {
		return p.fault(s.ID(), "sent a record after the stream's end")
	}
	return nil
}

// count notes records that are about to be forwarded.
func (p *pump) count(s *stream, records int64, size int) {
	if s.sinceState.forwarded == 0 {
		s.advance(onData)
		if p.kind != protocol.StateStream {
			p.touched = append(p.touched, s)
		}
	}
	s.forwarded += records
	s.sinceState.forwarded += records
	p.sinceState.forwarded += records
	s.Read.Add(records)
	s.Bytes.Add(int64(size))
}

func lacksKey(record *protocol.Scanner, key [][]string) bool {
	for _, f := range record.Fields {
		for _, path := range key {
			if path[0] == string(f.Name) && hasValueAt(f.Value, path[1:]) {
				return false
			}
		}
	}
	return !bytes.Contains(record.Meta, []byte(`"lighter_truncate"`))
}

// hasValueAt reports whether a path leads to something other than null in valid JSON.
func hasValueAt(value []byte, path []string) (found bool) {
	if len(path) == 0 {
		return value[0] != 'n'
	}
	_ = jx.DecodeBytes(value).ObjBytes(func(d *jx.Decoder, name []byte) error { // what is no object has no fields
		d.Next() // leaves the white space out of the value
		inner, err := d.Raw()
		if err == nil && string(name) == path[0] {
			found = hasValueAt(inner, path[1:])
		}
		return err
	})
	return found
}

func (p *pump) checkKeys(s *stream, batch *row.Batch) error {
	if s.nullKey == nil {
		return nil
	}
	places := make([]int, len(s.nullKey))
	for i, path := range s.nullKey {
		places[i] = slices.Index(batch.Columns, path[0])
	}
	return batch.Each(func(values []row.Value) error {
		for i, place := range places {
			if place < 0 || values[place].Kind == row.Null {
				continue
			}
			inside := s.nullKey[i][1:]
			if len(inside) == 0 || hasValueAt(values[place].AppendJSON(nil), inside) {
				return nil
			}
		}
		return p.keyless(s)
	})
}

func (p *pump) keyless(s *stream) error {
	var names []string
	for _, path := range s.nullKey {
		names = append(names, strings.Join(path, "."))
	}
	failure := protocol.CodeKeyNotUsable.Refusef("a record has no value in its key %q, so it cannot be told from others", names).
		WithHint("name another key with --key, or use mode append")
	return &connector.Error{Who: p.source.String(), Role: protocol.RoleSource, Stream: s.ID(), Failure: failure}
}
