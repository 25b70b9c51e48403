package sqlload

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// This file gives a history's incoming rows the values that a log has left out as unchanged.
//
// A row that gets another key comes as a delete and an insert; see [protocol.RecordMeta.Moved]. The delete gets the
// values as any row of its key would, and hands them on. A row that moves again does so in the next [run].

// maxMovedKeys bounds the memory of a movedKeys. Past it, a new run starts.
const maxMovedKeys = 1 << 16

// movedKeys has hashes of the keys to which rows have moved in the present run.
type movedKeys map[uint64]bool

// moveOp returns the op for one of the two records of a move.
func (e *encoder) moveOp(b *batch, r *sdk.Record) string {
	s, key := e.s, xxhash.Sum64(e.key)
	b.moves = true
	if s.moved == nil {
		s.moved = movedKeys{}
	}
	switch {
	case !r.Deleted:
		s.moved[key] = true
		return opMoved
	case s.moved[key] || len(s.moved) >= maxMovedKeys:
		clear(s.moved)
		return opDeleteInNewRun
	}
	return opDelete
}

// notesOnUnchanged returns the notes that a row keeps if no earlier version has its unchanged values.
func notesOnUnchanged(r *sdk.Record) []byte {
	var notes schema.Notes
	for _, name := range r.Meta.Unchanged {
		notes.Add(protocol.Change{Field: name, Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval}, []byte(`""`))
	}
	return notes.JSON()
}

// An unchangedColumn is one whose value some incoming rows lack.
type unchangedColumn struct {
	name string
	// lacks is the condition that s lacks it, and value what s then gets from an earlier row, u.
	lacks, value string
}

func (v *versioner) unchangedColumns() (columns []unchangedColumn) {
	var names []string
	for i, c := range v.columns {
		if v.needs.keeps == nil || !v.needs.keeps[i] {
			continue
		}
		name := v.tr.Quote(c.Name)
		value := "u." + name
		if c.Name == MetaColumn { // the last column: notes are carried on for the original of such a value
			value = fmt.Sprintf("CASE WHEN %s THEN %s END", v.hasNoteOn("u", names), value)
		}
		names = append(names, c.Name)
		columns = append(columns, unchangedColumn{name, fmt.Sprintf("substr(s.%s, %d, 1) = '1'", keepColumn, i+1), value})
	}
	return columns
}

// restoreUnchanged returns the statements that give each row its values from the key's last incoming
// row that has them, or else from its current version. A row that has moved counts as having them.
func (g group) restoreUnchanged() (statements []string) {
	for _, c := range g.unchangedColumns() {
		lacks := c.lacks + " AND NOT " + hasOp("s", opMoved)
		// The rows that lack the value have the count of the last one that has it, which is the first with that count.
		counted := fmt.Sprintf(`SELECT s.%s, dense_rank() OVER (ORDER BY %s) AS id,
			count(CASE WHEN %s THEN NULL ELSE 1 END) OVER (PARTITION BY %[2]s ORDER BY s.%[1]s ROWS UNBOUNDED PRECEDING) AS n FROM %[4]s WHERE %[5]s`,
			SerialColumn, g.identity(), lacks, g.incomingAs("s"), g.where)
		stored := fmt.Sprintf("SELECT s.%s, %s AS kept FROM (%s) AS a JOIN %s ON s.%[1]s = a.%[1]s JOIN %[5]s AS u ON %[6]s WHERE a.n = 0",
			SerialColumn, c.value, counted, g.incomingAs("s"), g.target, g.isCurrent("u"))
		traced := fmt.Sprintf("SELECT %s, first_value(%[1]s) OVER (PARTITION BY id, n ORDER BY %[1]s) AS origin FROM (%s) AS a WHERE n > 0", SerialColumn, counted)
		earlier := fmt.Sprintf("SELECT b.%s, %s AS kept FROM (%s) AS b JOIN %s ON u.%[1]s = b.origin WHERE b.origin <> b.%[1]s AND NOT %[5]s",
			SerialColumn, c.value, traced, g.incomingAs("u"), isDelete("u"))
		statements = append(statements, g.setIncoming(c.name, stored), g.setIncoming(c.name, earlier))
	}
	return statements
}

// restoreMoved returns the statements that give the run's moved rows the values of their former keys.
func (v *versioner) restoreMoved(r run) (statements []string) {
	if !v.needs.moves {
		return nil
	}
	for _, g := range v.groups(r.condition()) {
		statements = slices.Concat(statements, g.restoreUnchanged())
	}
	for _, c := range v.unchangedColumns() {
		paired := fmt.Sprintf("SELECT s.%s, lag(s.%[1]s) OVER (ORDER BY s.%[1]s) AS previous, CASE WHEN %s AND %s THEN 1 END AS takes FROM %s WHERE %s",
			SerialColumn, c.lacks, hasOp("s", opMoved), v.incomingAs("s"), r.condition())
		handed := fmt.Sprintf("SELECT b.%s, %s AS kept FROM (%s) AS b JOIN %s ON u.%[1]s = b.previous WHERE b.takes = 1",
			SerialColumn, c.value, paired, v.incomingAs("u"))
		statements = append(statements, v.setIncoming(c.name, handed))
	}
	return statements
}
