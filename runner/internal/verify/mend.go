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
	// stream is the latest that has mends. The starts say where they begin in their files.
	stream                  *stream
	rowsStart, deletesStart int64
	buffer                  []byte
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
	_, err = io.CopyBuffer(&m.mendRows, line, m.buffer)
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
	_, err := m.mendDeletes.Write(protocol.AppendRecordEnd(append(protocol.RecordPrefix(s.ID), data...), []byte(protocol.Now()), nil))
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
	m.stream, m.buffer = s, make([]byte, 32<<10)
	m.rowsStart, m.deletesStart = m.mendRows.Size(), m.mendDeletes.Size()
	return nil
}

// finish ends the mends of the latest stream. The deletes come first: a destination may take
// two spellings for one key, and deleting the old one must not remove the row of the new one.
func (m *mender) finish() error {
	if m.stream == nil {
		return nil
	}
	deletes, err := m.mendDeletes.Read(m.mendDeletes.Since(m.deletesStart))
	if err != nil {
		return err
	}
	rows, err := m.mendRows.Read(m.mendRows.Since(m.rowsStart))
	m.stream.Mends.Records = io.MultiReader(deletes, rows)
	return err
}
