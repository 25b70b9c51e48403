package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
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
	// Labels are as in [sqlread.Table].
	Labels sqlread.IDs `json:"labels,omitempty"`
	// Partitions change when one is emptied, rewritten or attached anew.
	Partitions map[uint32]string `json:"partitions,omitempty"`
}

func (t *captured) shape() shape {
	s := shape{Columns: map[string]string{}, ColumnVersions: map[string]string{}, File: t.family[0].file, Labels: t.Labels, Partitions: map[uint32]string{}}
	for name := range t.state.Columns {
		s.Columns[name] = ""
	}
	var versions []string
	for _, i := range t.selected {
		name := t.Columns[i].Name
		s.Columns[name], versions = t.definitions[name].identity, append(versions, t.definitions[name].version)
		s.ColumnVersions[name] = t.definitions[name].version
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
	if was.Versions == s.Versions {
		return false
	}
	for oid, version := range was.Partitions {
		if now, found := s.Partitions[oid]; found && now != version {
			return true
		}
	}
	return was.File != s.File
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

// drift compares the table with its saved shape.
func (t *captured) drift() (w copyWork) {
	was, is := t.state.shape, t.shape()
	replace := copyWork{copies: true, replaces: true, why: "a partition was dropped, detached, emptied or rewritten"}
	if t.state.Stale {
		return replace
	}
	rewritten := is.rewrittenSince(was)
	switch {
	case t.state.Filter != t.filter() && t.request.Where != "":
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
		case t.request.Dedup:
			w = copyWork{copies: true, conditions: append(w.conditions, m.bounds), why: "partition " + m.name + " is new"}
		}
	}
	switch {
	case rewritten:
		return copyWork{copies: true, why: "its columns were altered and it was rewritten"}
	case t.state.Filter != t.filter():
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

// valuesRewritten reports whether ALTER TABLE rewrote a column and left its type as it was, which serves only to change its values.
func (t *captured) valuesRewritten() bool {
	was, is := t.state.shape, t.shape()
	if !is.rewrittenSince(was) {
		return false
	}
	for name, version := range was.ColumnVersions {
		if is.Columns[name] == was.Columns[name] && is.ColumnVersions[name] != version {
			return true
		}
	}
	return maps.Equal(is.Columns, was.Columns)
}

func (t *captured) filter() string {
	if t.request.Where == "" {
		return ""
	}
	return digest(t.request.Where)
}

func (t *captured) keyHasLabels() bool {
	return slices.ContainsFunc(t.key, func(i int) bool { return t.types[t.Columns[i].Name] != 0 })
}

// beforeAttachSQL picks the rows of partition %[2]d that were written before it became a part of table %[1]s.
const beforeAttachSQL = `tableoid = %[2]d AND EXISTS (SELECT FROM pg_catalog.pg_inherits i
	WHERE inhrelid = ANY(ARRAY(SELECT relid::oid FROM pg_partition_ancestors(%[2]d::oid)))
		AND (age(%[1]s.xmin) > age(i.xmin) OR %[1]s.xmin = i.xmin AND %[1]s.cmin::text::int8 < i.cmin::text::int8))`

// attachedRows returns conditions for the rows that came with a new partition, and so are not in the log.
func (t *captured) attachedRows() (conditions []string) {
	for _, m := range t.family[1:] {
		if t.state.Partitions[m.oid] == "" && !m.partitioned() {
			conditions = append(conditions, fmt.Sprintf(beforeAttachSQL, t.From, m.oid))
		}
	}
	return conditions
}

// toCopy returns what has to be copied, or a failure if the destination cannot be made right.
func (t *captured) toCopy() (copyWork, error) {
	if !t.follows() {
		return copyWork{copies: true}, nil
	}
	w := t.drift()
	switch {
	case t.state.At != nil && !t.request.Dedup:
		return w, t.missing("its first copy was begun in mode upsert, and cannot be finished in another")
	case !t.request.Dedup && t.state.Filter != t.filter():
		return w, t.missing("its where has changed, and the log does not have the rows that meet it now")
	case !t.request.Dedup && t.valuesRewritten():
		return w, t.missing("ALTER TABLE rewrote its rows, and the log does not show their new values")
	case !t.request.Dedup: // any other copy would repeat rows
		attached := t.attachedRows()
		w = copyWork{copies: attached != nil, conditions: attached, why: w.why}
	case w.replaces && !t.merges:
		return w, t.missing("%s, and the destination cannot be told to remove its rows", w.why)
	case t.state.At != nil:
		w.copies, w.conditions = true, nil
	}
	return w, nil
}

// settle notes that the work has been done, as far as it can be.
func (t *captured) settle(ctx context.Context, w copyWork) {
	if w.why != "" && !t.request.Dedup {
		sdk.Warnf(ctx, "stream %s: %s. The log does not show what that did to existing rows, so nothing is appended for it; %s adds them as they are now",
			t.ID, w.why, protocol.ReloadFlags(t.ID))
	}
	t.state.Filter = t.filter()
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
		t.settle(ctx, w)
		return nil
	}
	if err := c.lockTable(ctx, t); err != nil {
		return err
	}
	var pass sqlread.Pass
	if w.why != "" && t.request.Dedup {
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
		t.settle(ctx, w)
		t.state.Order, t.state.At = pass.Order, at
		return c.checkpoint()
	}
	if err := t.reader.Pass(ctx, pass); err != nil {
		return err
	}
	t.settle(ctx, w)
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
