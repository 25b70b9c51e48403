package sqlload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// formatVersion is in every row of the ledger's tables.
const formatVersion = 1

const (
	entriesTable     = Prefix + "tables"
	checkpointsTable = Prefix + "checkpoints"
)

// An entry says who owns the table with its id.
type entry struct {
	tableID    string
	Schema     string            `json:"schema,omitempty"`
	Table      string            `json:"table"`
	Connection string            `json:"connection"`
	Stream     protocol.StreamID `json:"stream"`
	// Renamed gives the column of each field that has another name there.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Kept lists the columns that were reported as no longer in the stream.
	Kept []string `json:"kept,omitempty"`
	// Primary is the primary key, if a load made it.
	Primary []string `json:"primary,omitempty"`
	// Zoned lists the columns whose timestamps have zones, though their type has none.
	Zoned []string `json:"zoned,omitempty"`
	// QuotesChecked says that [stream.checkQuotes] is done with the table.
	QuotesChecked bool `json:"quotes_checked,omitempty"`
	// Quoted lists the columns whose texts it has found in quotes, which may or may not be the source's.
	Quoted []string `json:"quoted,omitempty"`
	// AllDeclared says that no row has a field in its notes that [stream.declareFields] could move.
	AllDeclared bool `json:"all_declared,omitempty"`
	// HasLongRows says that a log has had a row that was too long to go [byApply].
	HasLongRows bool `json:"has_long_rows,omitempty"`
	// History is zero unless the table was last loaded in that mode.
	History historyRecord `json:"history,omitzero"`
	// AtHome says that the table is in the ledger's schema, whatever that is called now.
	AtHome bool `json:"at_home,omitempty"`
	evidence
}

func (e *entry) name() Name { return Name{e.Schema, e.Table} }

func (e *entry) owner() keeper.Owner { return keeper.Owner{Connection: e.Connection, Stream: e.Stream} }

// An ownedSchema is a schema in which a connection has tables.
type ownedSchema struct{ connection, schema string }

// A ledger is what the bookkeeping tables held when it was read.
type ledger struct {
	*session
	home string
	// exists is about the tables that every load needs, and hasStages about those of stages.
	exists, hasStages bool
	entries           map[string]*entry // by id
	// These index the entries that were read.
	byName  map[Name][]string
	byOwner map[keeper.Owner][]string
	schemas map[ownedSchema]bool
}

func (l *ledger) ref(table string) string { return l.tr.Ref(Name{l.home, table}) }

// readLedger writes nothing.
func (d *Destination) readLedger(ctx context.Context) (*ledger, error) {
	l := &ledger{
		session: d.db,
		home:    d.Home(),
		entries: map[string]*entry{},
		byName:  map[Name][]string{},
		byOwner: map[keeper.Owner][]string{},
		schemas: map[ownedSchema]bool{},
	}
	tables, err := d.db.Describe(ctx, []Name{{l.home, entriesTable}, {l.home, checkpointsTable}, {l.home, stagesTable}, {l.home, splitsTable}})
	has := func(table string) bool { return tables[Name{l.home, table}] != nil }
	l.exists = has(entriesTable) && has(checkpointsTable)
	l.hasStages = has(stagesTable) && has(splitsTable)
	if err != nil || !has(entriesTable) {
		return l, err
	}
	rows, err := l.read(ctx, entriesTable, "mark, body", "")
	for _, row := range rows {
		e := &entry{tableID: row[0]}
		if err := json.Unmarshal([]byte(row[1]), e); err != nil {
			return nil, l.damaged(entriesTable)
		}
		// The home schema may have been restored under another name. An entry that lacks
		// AtHome was at home too, unless its schema is named after its stream's namespace.
		if e.AtHome || e.Schema != l.tr.name(e.Stream.Namespace, true) {
			e.Schema = l.home
		}
		l.entries[e.tableID] = e
		l.byName[e.name()] = append(l.byName[e.name()], e.tableID)
		l.byOwner[e.owner()] = append(l.byOwner[e.owner()], e.tableID)
		l.schemas[ownedSchema{e.Connection, e.Schema}] = true
	}
	return l, err
}

func (l *ledger) damaged(table string) error {
	return protocol.Configf("table %q has a row that Lighter did not write", Name{l.home, table}).
		WithHint("undo the edit to that row, or delete it if it was added by hand")
}

// read returns rows of one of the tables, unless a newer version wrote any of them.
func (l *ledger) read(ctx context.Context, table, columns, where string, args ...any) ([][]string, error) {
	newer, err := l.Query(ctx, fmt.Sprintf("SELECT version FROM %s WHERE version > %d LIMIT 1", l.ref(table), formatVersion))
	if err != nil {
		return nil, err
	}
	if len(newer) > 0 {
		version, err := strconv.Atoi(newer[0][0])
		if err != nil {
			return nil, l.damaged(table)
		}
		return nil, keeper.CheckFormat(fmt.Sprintf("table %q", Name{l.home, table}), version, formatVersion)
	}
	return l.Query(ctx, "SELECT "+columns+" FROM "+l.ref(table)+where, args...)
}

// create makes the tables if they are missing.
func (l *ledger) create(ctx context.Context) error {
	if l.exists {
		return nil
	}
	column := l.namedColumn
	id, number := protocol.Type{Kind: protocol.KindString, Length: 64}, protocol.Type{Kind: protocol.KindInteger, Bits: 64}
	entries := l.newTable(entriesTable, []Column{column("mark", id, 1)}, []Column{column("version", number, 0), column("body", anyText, 0)})
	checkpoints := l.newTable(checkpointsTable, []Column{column("id", id, 1)}, []Column{
		column("version", number, 0), column("owner", anyText, 0), column("stream", anyText, 0),
		column("seq", number, 0), column("mark", anyText, 0), column("body", anyText, 0),
	})
	err := l.createTables(ctx, "checkpoints", checkpoints, entries)
	l.exists = err == nil
	return err
}

func (l *ledger) newTable(name string, key, others []Column) *Table {
	return &Table{
		Name:    Name{l.home, name},
		Columns: slices.Concat(key, others),
		Keys:    []Key{{Name: name + "_key", Kind: KeyPrimary, Columns: Names(key)}},
	}
}

// createTables makes those that are missing. The first is the table of what.
func (l *ledger) createTables(ctx context.Context, what string, tables ...*Table) error {
	err := l.alter(ctx, func() error {
		if err := l.CreateSchema(ctx, l.home); err != nil {
			return err
		}
		for _, t := range tables {
			if err := l.exec(ctx, "CREATE TABLE IF NOT EXISTS "+l.tr.Definition(t, "")+")"+l.tr.TableOptions); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		failure := protocol.AsFailure(fmt.Errorf("create the table of %s, %q: %w", what, tables[0].Name, err))
		if failure.Kind == protocol.ConfigError && l.home != "" {
			failure.Hint = `let the user create tables there, or set "schema" to a place where it may`
		}
		return failure
	}
	return l.commit(ctx)
}

// entryOf returns the entry of a table, which may be nil, if a load wrote it.
func (l *ledger) entryOf(t *Table) *entry {
	if t != nil {
		if e := l.entries[t.ID]; e != nil && e.name() == t.Name {
			return e
		}
	}
	return nil
}

// records reports whether an entry says that the owner has had a table of that name.
func (l *ledger) records(name Name, o keeper.Owner) bool {
	return slices.ContainsFunc(l.byName[name], func(id string) bool { return l.entries[id].owner() == o })
}

// entriesAt returns the entry of each of the tables that a load wrote.
func (l *ledger) entriesAt(ctx context.Context, names []Name) (map[Name]*entry, error) {
	entries := map[Name]*entry{}
	for some := range slices.Chunk(names, describedAtOnce) {
		tables, err := l.describe(ctx, some)
		if err != nil {
			return nil, err
		}
		for name, t := range tables {
			entries[name] = l.entryOf(t)
		}
	}
	return entries, nil
}

// describe is [Dialect.Describe], but a copy of a table has no id unless it
// was restored together with the ledger.
func (l *ledger) describe(ctx context.Context, names []Name) (map[Name]*Table, error) {
	tables, err := l.Describe(ctx, names)
	if err != nil {
		return nil, err
	}
	var copies []*Table
	for _, t := range tables {
		e := l.entryOf(t)
		if e == nil {
			continue
		}
		if t.Copied {
			copies = append(copies, t)
		}
		isAlone, err := l.isRestoredAlone(ctx, t, e)
		if err != nil {
			return nil, err
		}
		if isAlone {
			t.ID = ""
		}
	}
	if len(copies) == 0 || !l.exists {
		return tables, nil
	}
	lone, err := l.Dialect.(CopyDetector).LoneCopies(ctx, copies, []Name{{l.home, entriesTable}, {l.home, checkpointsTable}})
	if err != nil {
		return nil, err
	}
	for _, name := range lone {
		tables[name].ID = ""
	}
	return tables, nil
}

// write changes the ledger.
func (l *ledger) write(ctx context.Context, sql string, args ...any) error {
	if err := l.exec(ctx, sql, args...); err != nil {
		return ledgerError{err}
	}
	return nil
}

// save stores e, unless it is stored already.
func (l *ledger) save(ctx context.Context, e entry) error {
	e.AtHome = e.Schema == l.home
	body := jsonText(e)
	sql := "INSERT INTO " + l.ref(entriesTable) + " (version, body, mark) VALUES (" + strings.Join(l.params(1, 3), ", ") + ")"
	if old := l.entries[e.tableID]; old != nil {
		if jsonText(old) == body {
			return nil
		}
		sql = fmt.Sprintf("UPDATE %s SET version = %s, body = %s WHERE mark = %s", l.ref(entriesTable), l.tr.Param(1), l.tr.Param(2), l.tr.Param(3))
	}
	l.entries[e.tableID] = &e
	return l.write(ctx, sql, formatVersion, body, e.tableID)
}

// forgetOthers removes the entries of earlier tables that had the name or the owner
// of e's. A table that the stream has left behind lacks its later rows.
func (l *ledger) forgetOthers(ctx context.Context, e entry) error {
	for _, id := range slices.Concat(l.byName[e.name()], l.byOwner[e.owner()]) {
		if id == e.tableID {
			continue
		}
		if err := l.write(ctx, "DELETE FROM "+l.ref(entriesTable)+" WHERE mark = "+l.tr.Param(1), id); err != nil {
			return err
		}
	}
	return nil
}

// jsonText returns JSON in which every database can store any name.
func jsonText(v any) string {
	b, _ := protocol.Marshal(v) // strings always encode
	return string(b)
}

// checkpoints returns those of a connection, each with the id that its table had.
func (l *ledger) checkpoints(ctx context.Context, connection string) (checkpoints []protocol.Checkpoint, ids []string, err error) {
	if !l.exists {
		return nil, nil, nil
	}
	rows, err := l.read(ctx, checkpointsTable, "stream, seq, mark, body", " WHERE owner = "+l.tr.Param(1)+" ORDER BY stream", jsonText(connection))
	for _, row := range rows {
		c := protocol.Checkpoint{Body: json.RawMessage(row[3])}
		c.Seq, err = strconv.ParseInt(row[1], 10, 64)
		if err != nil || json.Unmarshal([]byte(row[0]), &c.Stream) != nil || !json.Valid(c.Body) {
			return nil, nil, l.damaged(checkpointsTable)
		}
		checkpoints, ids = append(checkpoints, c), append(ids, row[2])
	}
	return checkpoints, ids, err
}

// swap returns the swap of a connection's checkpoints in the open transaction. It stores each with the id of its stream's table.
func (l *ledger) swap(ctx context.Context, connection string, ids map[protocol.StreamID]string) keeper.Swap {
	return func(prior int64, c protocol.Checkpoint) (bool, error) {
		args := []any{formatVersion, c.Seq, ids[c.Stream], jsonText(c.Body), digest(connection, c.Stream.Namespace, c.Stream.Name)}
		p := l.params(1, 7)
		sql := fmt.Sprintf("UPDATE %s SET version = %s, seq = %s, mark = %s, body = %s WHERE id = %s AND seq = %s",
			l.ref(checkpointsTable), p[0], p[1], p[2], p[3], p[4], p[5])
		if prior == 0 {
			sql = "INSERT INTO " + l.ref(checkpointsTable) + " (version, seq, mark, body, id, owner, stream) VALUES (" + strings.Join(p, ", ") + ")"
			args = append(args, jsonText(connection), jsonText(c.Stream))
		} else {
			args = append(args, prior)
		}
		n, err := l.Exec(ctx, sql, args...)
		if errors.Is(err, ErrKey) {
			return false, nil
		}
		return n == 1, err
	}
}
