package postgres

import (
	"encoding/binary"
	"errors"

	"github.com/jackc/pglogrepl"
)

var errDamaged = errors.New("the server sent a change that cannot be read")

// A tuple is a row as the log has it. Its values point into the message.
type tuple struct {
	// values are nil for NULL, and for those that are unchanged.
	values [][]byte
	// unchanged lists the values that are stored out of line and were not written again.
	unchanged []int
}

// A rowMessage is an insert, an update or a delete of pgoutput. It is parsed
// here since pglogrepl allocates for each value.
type rowMessage struct {
	relation uint32
	old, new tuple
	// hasOld says that there is an old row: a whole one, or else only its replica identity.
	hasOld, wholeOld, hasNew bool
}

func isRowMessage(data []byte) bool {
	kind := pglogrepl.MessageType(data[0])
	return kind == pglogrepl.MessageTypeInsert || kind == pglogrepl.MessageTypeUpdate || kind == pglogrepl.MessageTypeDelete
}

// parse reads what follows the message's type.
func (m *rowMessage) parse(data []byte) (err error) {
	if len(data) < 5 {
		return errDamaged
	}
	m.relation, data = binary.BigEndian.Uint32(data), data[4:]
	m.wholeOld = data[0] == 'O'
	if m.hasOld = m.wholeOld || data[0] == 'K'; m.hasOld {
		if data, err = m.old.parse(data[1:]); err != nil {
			return err
		}
	}
	if m.hasNew = len(data) > 0 && data[0] == 'N'; m.hasNew {
		data, err = m.new.parse(data[1:])
	}
	if len(data) > 0 {
		return errDamaged
	}
	return err
}

func (t *tuple) parse(data []byte) (rest []byte, err error) {
	if len(data) < 2 {
		return nil, errDamaged
	}
	t.values, t.unchanged = t.values[:0], t.unchanged[:0]
	count := int(binary.BigEndian.Uint16(data))
	data = data[2:]
	for i := range count {
		var value []byte
		switch {
		case len(data) >= 5 && data[0] == 't' && int64(binary.BigEndian.Uint32(data[1:])) <= int64(len(data)-5):
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			value, data = data[5:end], data[end:]
		case len(data) > 0 && data[0] == 'u':
			t.unchanged, data = append(t.unchanged, i), data[1:]
		case len(data) > 0 && data[0] == 'n':
			data = data[1:]
		default:
			return nil, errDamaged
		}
		t.values = append(t.values, value)
	}
	return data, nil
}
