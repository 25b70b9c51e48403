package sqlread

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// Places has the positions of the places that are in a source's system, by their table.
type Places map[protocol.StreamID][]int

// PlacesIn picks the places whose system passes the test. fold gives a table's
// name as the server compares it.
func PlacesIn(places []protocol.Place, inSystem func(string) bool, fold func(protocol.StreamID) protocol.StreamID) Places {
	picked := Places{}
	for i, place := range places {
		if len(place.Path) == 0 || !inSystem(place.System) {
			continue
		}
		table := protocol.StreamID{Name: place.Path[len(place.Path)-1]}
		if len(place.Path) > 1 {
			table.Namespace = place.Path[0]
		}
		table = fold(table)
		picked[table] = append(picked[table], i)
	}
	return picked
}

// ReadBy returns the overlaps of a stream that reads the tables, whose names are folded.
func (p Places) ReadBy(stream protocol.StreamID, tables ...protocol.StreamID) []protocol.Overlap {
	var positions []int
	for _, table := range tables {
		positions = append(positions, p[table]...)
	}
	slices.Sort(positions)
	var overlaps []protocol.Overlap
	for _, i := range slices.Compact(positions) {
		overlaps = append(overlaps, protocol.Overlap{Place: i, Stream: stream})
	}
	return overlaps
}

// HasSQL reports whether the stream is a user's statement, and not a table of its name.
func HasSQL(stream *protocol.ConfiguredStream) bool {
	return stream.Lighter != nil && stream.Lighter.SQL != ""
}

// HasWhere reports whether the stream has a filter, which may read other tables.
func HasWhere(stream *protocol.ConfiguredStream) bool {
	return stream.Lighter != nil && stream.Lighter.Where != ""
}

// Statement returns a SELECT that touches all that a read of the stream would, for
// the server to explain. table is the stream's quoted name.
func Statement(stream *protocol.ConfiguredStream, table string) string {
	if HasSQL(stream) {
		table = customFrom(stream.Lighter.SQL)
	}
	if HasWhere(stream) {
		return "SELECT * FROM " + table + " WHERE " + enclose(stream.Lighter.Where)
	}
	return "SELECT * FROM " + table
}

func customFrom(sql string) string { return enclose(strings.TrimRight(sql, "; \t\r\n")) + " AS q" }
