package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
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
	for _, i := range t.selected {
		name := t.Columns[i].Name
		s.Columns[name], versions = t.definitions[name].identity, append(versions, t.definitions[name].version)
		s.ColumnVersions[name], s.Numbers[name] = t.definitions[name].version, t.definitions[name].number
	}
	s.Versions = digest(versions...)
	var keyVersions []string
	for _, i := range t.key {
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

// A copyWork is what the log cannot give of a table.
type copyWork struct {
	copies bool
	// conditions each pick rows to copy. With none, all are.
	conditions []string
	// replaces says that rows may have gone, so that the copy takes the place of all.
	replaces bool
	// why is empty for a first copy.
	why string
}

// drift compares an upserted table with its saved shape.
func (t *captured) drift() (w copyWork) {
	was, is := t.state.shape, t.shape()
	replace := copyWork{copies: true, replaces: true, why: lostPartition}
	if t.state.Stale {
		return replace
	}
	rewritten, filter := is.rewrittenSince(was), t.compareFilter()
	switch {
	case filter == sqlread.KeyLost:
		return copyWork{copies: true, replaces: true, why: sqlread.KeyLostReason}
	case filter == sqlread.Edited && t.request.Where != "":
		return copyWork{copies: true, replaces: true, why: "its where has changed"}
	case rewritten && was.KeyVersions != is.KeyVersions && (was.KeyVersions != "" || t.merges):
		return copyWork{copies: true, replaces: true, why: "it was rewritten, which may have changed its keys"}
	case !is.Labels.Contain(was.Labels) && t.keyHasLabels():
		return copyWork{copies: true, replaces: true, why: "a label of an enum was renamed, which may have changed its keys"}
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
			w = copyWork{copies: true, conditions: append(w.conditions, m.bounds), why: "partition " + m.name + " is new"}
		}
	}
	switch {
	case rewritten:
		return copyWork{copies: true, why: "its columns were altered and it was rewritten"}
	case filter == sqlread.Edited:
		return copyWork{copies: true, why: "it no longer has a where"}
	case !is.Labels.Contain(was.Labels):
		return copyWork{copies: true, why: "a label of an enum was renamed, or a composite type was altered"}
	}
	for _, i := range t.selected {
		c := t.Columns[i]
		if identity, known := was.Columns[c.Name]; !known {
			w = copyWork{copies: true, conditions: append(w.conditions, "num_nonnulls("+c.SQL+") > 0"), why: fmt.Sprintf("column %q is new", c.Name)}
		} else if identity != is.Columns[c.Name] {
			return copyWork{copies: true, why: fmt.Sprintf("column %q was altered or replaced", c.Name)}
		}
	}
	return w
}

const lostPartition = "a partition was dropped, detached, emptied or rewritten"

// compareFilter compares the stream's where with that of its state.
func (t *captured) compareFilter() sqlread.Comparison {
	switch t.state.Filter {
	case "":
		return t.reader.CompareSQL(t.request.Where, t.state.Where)
	case digest(t.request.Where):
		return sqlread.Unedited
	}
	return sqlread.Edited
}

func (t *captured) keyHasLabels() bool {
	return slices.ContainsFunc(t.key, func(i int) bool { return t.types[t.Columns[i].Name] != 0 })
}

// toCopy returns what has to be copied, or a failure if the destination cannot be made right.
func (t *captured) toCopy() (copyWork, error) {
	if !t.follows() {
		return copyWork{copies: true}, nil
	}
	if !t.request.Dedup {
		return t.toAppend()
	}
	w := t.drift()
	switch {
	case t.compareFilter() == sqlread.KeyLost && !t.merges:
		return w, t.reader.CannotCompare("where")
	case w.replaces && !t.merges:
		return w, t.missing("%s, and the destination cannot be told to remove its rows", w.why)
	case t.state.At != nil:
		w.copies, w.conditions = true, nil
	}
	return w, nil
}

// settle notes that the work has been done.
func (t *captured) settle() {
	t.state.Filter, t.state.Where = "", t.reader.DigestSQL(t.request.Where)
	t.state.Header, t.state.OID = sqlread.Header{Version: captureVersion, Cursor: fieldLSN}, t.oid
	t.state.shape, t.state.Order, t.state.At, t.state.Stale = t.shape(), nil, nil, false
}

// copy sends, from the open snapshot, the rows of a table that the log cannot give.
//
// Only the first copy of an upserted table has checkpoints. It is resumed from a
// later snapshot, once the log has brought the rows so far up to that. Any
// other copy ends in one checkpoint, and is made again if it is cut short.
func (c *capture) copy(ctx context.Context, t *captured) error {
	w, err := t.toCopy()
	if err != nil {
		return err
	}
	if !w.copies {
		t.settle()
		return nil
	}
	if err := c.lockTable(ctx, t); err != nil {
		return err
	}
	var pass sqlread.Pass
	if w.why != "" {
		sdk.Infof(ctx, "stream %s: %s, so the rows that this may concern are copied", t.ID, w.why)
	} else if t.request.Dedup && !t.request.Replace {
		if pass.Order = t.reader.KeyOrder(); slices.Equal(pass.Order, t.state.Order) {
			pass.After = t.state.At
		}
	}
	if w.conditions != nil {
		pass.Conditions = []string{"(" + strings.Join(w.conditions, ") OR (") + ")"}
	}
	stamp := stamp{serial: c.nextSerial(c.state.LSN), time: appendTime(nil, time.Now())}
	if w.replaces {
		if err := t.truncate(ctx, stamp); err != nil {
			return err
		}
		stamp.serial = c.nextSerial(0)
	}
	pass.Row = func(row [][]byte) error {
		return t.reader.Emit(t.withStamp(row[:len(t.selected)], stamp, false))
	}
	pass.Checkpoint = func(at []sqlread.Value) error {
		t.settle()
		t.state.Order, t.state.At = pass.Order, at
		return c.checkpoint()
	}
	if err := t.reader.Pass(ctx, pass); err != nil {
		return err
	}
	t.settle()
	if _, err := c.conn.Exec(ctx, "ROLLBACK TO before_lock; RELEASE before_lock"); err != nil {
		return err
	}
	return c.checkpoint()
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
