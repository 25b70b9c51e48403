package sqlload

import (
	"reflect"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/protocol"
)

var anyText = protocol.Type{Kind: protocol.KindString}

// widened returns the column that holds the values of both, which is have if that does.
func (s *session) widened(have, want Column, keyParts int) Column {
	if have.Unmanaged || have.SQL == want.SQL {
		return have
	}
	t := schema.Widen(have.Type, want.Type)
	if reflect.DeepEqual(t, have.Type) {
		return have
	}
	c := s.ColumnFor(t, keyParts)
	c.Name = have.Name
	return c
}
