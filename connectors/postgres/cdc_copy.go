package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// A shape is how a table was declared and stored when its rows were last known
// to be right. Comparing two shows the changes of rows that are not logged.
type shape struct {
	// Columns has the [definition.identity] of each column, and "" for one that was sent once and no longer is.
	Columns map[string]string `json:"columns"`
	// Versions changes with any ALTER of a column, and File when the table is rewritten.
	Versions string `json:"versions"`
	File     uint32 `json:"file,omitempty"`
	// KeyVersions is Versions for the columns of the key. Release 0.1.0 did not keep it.
	KeyVersions string `json:"key_versions,omitempty"`
	// ColumnVersions is Versions for each column by itself. Release 0.1.0 did not keep it either.
	ColumnVersions map[string]string `json:"column_versions,omitempty"`
	// Numbers has the number of each column, and LastNumber the highest that the table has given out. Older states lack both.
	Numbers    map[string]int16 `json:"numbers,omitempty"`
	LastNumber int16            `json:"last_number,omitempty"`
	// Generated has the numbers of those that the log lacks, since they are generated.
	Generated []int16 `json:"generated,omitempty"`
	// Hidden has the numbers of the columns in the log that are hashed or left out, in whole or in part.
	Hidden []int16 `json:"hidden,omitempty"`
	// Labels are as in [sqlread.Table].
	Labels sqlread.IDs `json:"labels,omitempty"`
	// Partitions change when one is emptied, rewritten or attached anew.
	Partitions map[uint32]string `json:"partitions,omitempty"`
}

func (t *captured) shape() shape {
	s := shape{Columns: map[string]string{}, ColumnVersions: map[string]string{}, File: t.family[0].file, Labels: t.Labels, Partitions: map[uint32]string{}}
	s.Numbers, s.LastNumber = map[string]int16{}, t.family[0].lastNumber
	for name := range t.state.Columns {
		s.Columns[name] = ""
	}
	var versions []string
	for _, i := range t.Selected {
		name := t.Columns[i].Name
		s.Columns[name], versions = t.definitions[name].identity, append(versions, t.definitions[name].version)
		s.ColumnVersions[name], s.Numbers[name] = t.definitions[name].version, t.definitions[name].number
		if t.definitions[name].formula != "" {
			s.Generated = append(s.Generated, s.Numbers[name])
		}
	}
	s.Versions = digest(versions...)
	for _, c := range t.Columns {
		d := t.definitions[c.Name]
		if d.formula == "" && t.Hides(c.Name) {
			s.Hidden = append(s.Hidden, d.number)
		}
	}
	var keyVersions []string
	for _, i := range t.KeyPlaces {
		keyVersions = append(keyVersions, t.definitions[t.Columns[i].Name].version)
	}
	s.KeyVersions = digest(keyVersions...)
	for _, m := range t.family[1:] {
		s.Partitions[m.oid] = fmt.Sprint(m.file, "/", m.attached)
	}
	return s
}

// rewrittenSince reports whether ALTER TABLE may have given the rows other values.
func (s shape) rewrittenSince(was shape) bool {
	return was.Versions != s.Versions && s.movedSince(was)
}

// movedSince reports whether the table or one of its partitions is in another file.
func (s shape) movedSince(was shape) bool { return was.File != s.File || s.partitionsMovedSince(was) }

func (s shape) partitionsMovedSince(was shape) bool {
	for oid, version := range was.Partitions {
		if now, found := s.Partitions[oid]; found && now != version {
			return true
		}
	}
	return false
}

// drift compares an upserted table with its saved shape. forFilter is the work that its where calls for.
func (t *captured) drift(forFilter cdc.Work) (w cdc.Work) {
	was, is := t.state.shape, t.shape()
	replace := cdc.ReplaceAll(lostPartition)
	rewritten := is.rewrittenSince(was)
	switch {
	case t.state.LacksValues:
		return cdc.ReplaceAll("the log has left out large values that its history needs")
	case t.state.Stale:
		return replace
	case forFilter.Replaces:
		return forFilter
	case rewritten && was.KeyVersions != is.KeyVersions && (was.KeyVersions != "" || t.Merges):
		return cdc.ReplaceAll("it was rewritten, which may have changed its keys")
	case !is.Labels.Contain(was.Labels) && t.keyHasLabels():
		return cdc.ReplaceAll("a label of an enum was renamed, which may have changed its keys")
	}
	for oid, version := range was.Partitions {
		if is.Partitions[oid] != version {
			return replace
		}
	}
	for _, m := range t.family[1:] {
		switch {
		case was.Partitions[m.oid] != "" || m.partitioned():
		case m.file != m.oid: // it is no longer in the file that it was created with
			return replace
		default:
			w = cdc.Work{Copies: true, Conditions: append(w.Conditions, m.bounds), Why: "partition " + m.name + " is new"}
		}
	}
	switch {
	case rewritten:
		return cdc.CopyAll("its columns were altered and it was rewritten")
	case forFilter.Copies:
		return forFilter
	case !is.Labels.Contain(was.Labels):
		return cdc.CopyAll("a label of an enum was renamed, or a composite type was altered")
	}
	for _, i := range t.Selected {
		c := t.Columns[i]
		if identity, known := was.Columns[c.Name]; !known {
			w = cdc.Work{Copies: true, Conditions: append(w.Conditions, "num_nonnulls("+c.SQL+") > 0"), Why: fmt.Sprintf("column %q is new", c.Name)}
		} else if identity != is.Columns[c.Name] {
			return cdc.CopyAll(fmt.Sprintf("column %q was altered or replaced", c.Name))
		}
	}
	return w
}

const lostPartition = "a partition was dropped, detached, emptied or rewritten"

// compareFilter compares the stream's where with that of its state.
func (t *captured) compareFilter() sqlread.Comparison {
	switch t.state.Filter {
	case "":
		return t.Reader.CompareSQL(t.Request.Where, t.state.Where)
	case digest(t.Request.Where):
		return sqlread.Unedited
	}
	return sqlread.Edited
}

func (t *captured) keyHasLabels() bool {
	return slices.ContainsFunc(t.KeyPlaces, func(i int) bool { return t.types[t.Columns[i].Name] != 0 })
}

// ToCopy implements [cdc.Table].
func (t *captured) ToCopy() (cdc.Work, error) {
	forFilter, err := t.ForFilter(t.compareFilter())
	switch {
	case err != nil:
		return cdc.Work{}, err
	case t.Request.Dedup:
		return t.drift(forFilter), nil
	}
	return t.toAppend()
}

// Settle implements [cdc.Table].
func (t *captured) Settle() {
	t.state.shape, t.state.OID, t.state.Filter = t.shape(), t.oid, ""
	t.state.LacksValues = false
	t.renewLayout()
}

// Copy holds the table's lock only for as long as it reads it.
func (c *capture) Copy(ctx context.Context, t *captured, pass sqlread.Pass) error {
	if err := c.lockTable(ctx, t); err != nil {
		return err
	}
	if err := t.Reader.Pass(ctx, pass); err != nil {
		return err
	}
	_, err := c.conn.Exec(ctx, "ROLLBACK TO before_lock; RELEASE before_lock")
	return err
}

// lockTable locks the table. It fails if that was rewritten after the snapshot, to which it would then look empty.
func (c *capture) lockTable(ctx context.Context, t *captured) error {
	if _, err := c.conn.Exec(ctx, "SAVEPOINT before_lock; SELECT FROM "+t.From+" LIMIT 0"); err != nil {
		return err
	}
	var oids []uint32
	for _, m := range t.family {
		oids = append(oids, m.oid)
	}
	var moved bool
	err := c.conn.QueryRow(ctx, `SELECT $2::text::regclass <> $3::oid OR EXISTS (SELECT FROM pg_catalog.pg_class
		WHERE oid = ANY($1) AND relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid))`, oids, t.From, t.oid).Scan(&moved)
	if moved {
		return errAltered
	}
	return err
}
