package verify

import (
	"bytes"
	"io"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/runner/internal/verify/internal/scratch"
)

// A mender gathers the [Mends] of one stream after another, if they are asked for.
// They hold the very rows that were compared, so the source is not read once more.
type mender struct {
	*Comparison
	// stream is the latest that has mends, which begin at start.
	stream *stream
	start  int64
	buffer []byte
}

// addVersion mends a stream that keeps history. It adds what both rounds found lacking, and deletes nothing.
func (m *mender) addVersion(s *stream, k *key, v *version) error {
	if !m.Mend || !s.Rule.keepsHistory() || s.isNewer(k) {
		return nil
	}
	for range min(v.lacking(firstRound), v.lacking(secondRound)) {
		if err := m.addRow(s, v.last[secondRound].record); err != nil {
			return err
		}
	}
	return nil
}

// addKey mends a wrong key of any other stream, with an upsert or a delete.
func (m *mender) addKey(s *stream, k *key) error {
	second := &k.rounds[secondRound]
	switch {
	case !m.Mend || s.Rule.keepsHistory() || len(s.Key) == 0:
		return nil
	case s.sourceRows(second) > 0:
		return m.addRow(s, second.last.record)
	}
	return m.addDelete(s, k)
}

func (m *mender) addRow(s *stream, record scratch.Span) error {
	if err := m.turnTo(s); err != nil {
		return err
	}
	line, err := m.records.Read(record)
	if err != nil {
		return err
	}
	s.Mends.Rows++
	_, err = io.CopyBuffer(&m.mends, line, m.buffer)
	return err
}

func (m *mender) addDelete(s *stream, k *key) error {
	if err := m.turnTo(s); err != nil {
		return err
	}
	spelling := k.text
	if len(k.spelling) > 0 {
		spelling = k.spelling
	}
	data := []byte{'{'}
	for i, value := range bytes.Split(spelling, []byte{keySeparator}) {
		data = append(protocol.AppendString(data, s.Key[i]), ':')
		data = append(append(data, value...), ',')
	}
	now := row.Instant(time.Now().Truncate(time.Microsecond)) // which every database holds
	data = append(protocol.AppendString(data, protocol.FieldCDCDeletedAt), ':')
	data = append(now.AppendJSON(data), '}')
	s.Mends.Deletes++
	_, err := m.mends.Write(protocol.AppendRecordEnd(append(protocol.RecordPrefix(s.ID), data...), []byte(protocol.Now()), nil))
	return err
}

func (m *mender) turnTo(s *stream) error {
	if s == m.stream {
		return nil
	}
	if err := m.finish(); err != nil {
		return err
	}
	s.Mends = &Mends{}
	m.stream, m.start, m.buffer = s, m.mends.Size(), make([]byte, 32<<10)
	return nil
}

// finish ends the mends of the latest stream.
func (m *mender) finish() (err error) {
	if m.stream != nil {
		m.stream.Mends.Records, err = m.mends.Read(m.mends.Since(m.start))
	}
	return err
}
