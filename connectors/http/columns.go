package httpsource

import "github.com/lighterdata/lighter/protocol"

// columnTypes has the JSON type of each of a stream's columns, or "" if its sample has shown none.
type columnTypes map[string]string

// typesOf returns the types of the columns. One that has shown only nulls this time keeps its saved type.
func typesOf(columns []protocol.Column, saved columnTypes) columnTypes {
	types := columnTypes{}
	for _, c := range columns {
		if c.Type.Unknown || c.Type.Kind == protocol.KindJSON {
			types[c.Name] = saved[c.Name]
			continue
		}
		switch c.Type.Kind {
		case protocol.KindInteger, protocol.KindDecimal, protocol.KindFloat:
			types[c.Name] = "number"
		case protocol.KindBoolean, protocol.KindObject, protocol.KindArray:
			types[c.Name] = string(c.Type.Kind)
		default:
			types[c.Name] = "string"
		}
	}
	return types
}

// retypes reports whether a column has another type than it had.
func (t columnTypes) retypes(saved columnTypes) bool {
	for name, is := range t {
		if was := saved[name]; was != "" && was != is {
			return true
		}
	}
	return false
}
