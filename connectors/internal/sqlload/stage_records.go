package sqlload

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// The tables that record stages and their splits. They are made with the first stage.
const (
	stagesTable = Prefix + "stages"
	splitsTable = Prefix + "splits"
)

// A stageRecord is a row of the stagesTable.
type stageRecord struct {
	id string
	// round is empty while no split may be written.
	round      string
	Connection string            `json:"connection"`
	Stream     protocol.StreamID `json:"stream"`
	Signature  string            `json:"signature"`
	// Form is that of [stream.form].
	Form string `json:"form"`
	// Schema is stored as empty if it is the ledger's, which a restore may rename.
	Schema  string `json:"schema,omitempty"`
	TableID string `json:"mark"`
}

func stageID(o keeper.Owner) string { return digest(o.Connection, o.Stream.Namespace, o.Stream.Name) }

// stagePrefix starts the names of a stage's tables, and its table id follows.
const stagePrefix = Prefix + "stage_"

// stageTag starts the table ids of this ledger's stages in a schema, where other ledgers may have stages too.
func (l *ledger) stageTag(schema string) string { return digest(l.home, schema)[:8] }

func (r *stageRecord) table() Name    { return Name{r.Schema, stagePrefix + r.TableID} }
func (r *stageRecord) overflow() Name { return Name{r.Schema, r.table().Table + "_overflow"} }

// A splitRecord is the row of a finished split in the splitsTable. An unfinished one has an empty body.
type splitRecord struct {
	id int
	// Range is not stored as JSON, which would not keep its bytes.
	Range   []byte `json:"range"`
	Version string `json:"version"`
	Rows    int64  `json:"rows"`
	Flagged int64  `json:"flagged,omitempty"`
	// Stored counts its rows in the stage. A record of a deleted row gives none.
	Stored int64 `json:"stored"`
}

func splitsOf(records []splitRecord) []protocol.Split {
	var splits []protocol.Split
	for _, r := range records {
		splits = append(splits, protocol.Split{ID: r.id, Range: r.Range, Version: r.Version, Rows: r.Rows, Flagged: r.Flagged})
	}
	return splits
}

// createWithStages is [ledger.create] for a load in splits.
func (l *ledger) createWithStages(ctx context.Context) error {
	if err := l.create(ctx); err != nil || l.hasStages {
		return err
	}
	id, number := protocol.Type{Kind: protocol.KindString, Length: 64}, protocol.Type{Kind: protocol.KindInteger, Bits: 64}
	shared := []Column{l.namedColumn("version", number, 0), l.namedColumn("written", number, 0), l.namedColumn("body", anyText, 0)}
	stages := l.newTable(stagesTable, []Column{l.namedColumn("id", id, 1)}, append(slices.Clip(shared), l.namedColumn("round", anyText, 0)))
	splits := l.newTable(splitsTable, []Column{l.namedColumn("stage", id, 2), l.namedColumn("split", number, 2)},
		append(slices.Clip(shared), l.namedColumn("writer", anyText, 0)))
	err := l.createTables(ctx, "stages", stages, splits)
	l.hasStages = err == nil
	return err
}

// statement fills in the names of the two tables for {stages} and {splits}, and numbers each ? as the database wants it.
func (l *ledger) statement(sql string) string {
	parts := strings.Split(sql, "?")
	for i := range len(parts) - 1 {
		parts[i] += l.tr.Param(i + 1)
	}
	return strings.NewReplacer("{stages}", l.ref(stagesTable), "{splits}", l.ref(splitsTable)).Replace(strings.Join(parts, ""))
}

var tableIDSyntax = regexp.MustCompile(`^[0-9a-f]{24}$`)

// stages returns those of all connections.
func (l *ledger) stages(ctx context.Context) ([]*stageRecord, error) {
	if !l.hasStages {
		return nil, nil
	}
	rows, err := l.read(ctx, stagesTable, "id, round, body", " ORDER BY id")
	var records []*stageRecord
	for _, row := range rows {
		r := &stageRecord{id: row[0], round: row[1]}
		if json.Unmarshal([]byte(row[2]), r) != nil || !tableIDSyntax.MatchString(r.TableID) {
			return nil, l.damaged(stagesTable)
		}
		r.Schema = cmp.Or(r.Schema, l.home)
		records = append(records, r)
	}
	return records, err
}

// stage returns one, or nil.
func (l *ledger) stage(ctx context.Context, id string) (*stageRecord, error) {
	records, err := l.stages(ctx)
	for _, r := range records {
		if r.id == id {
			return r, nil
		}
	}
	return nil, err
}

// stageInRound returns a stage, or [sdk.ErrStageMoved] unless it is in that round.
func (l *ledger) stageInRound(ctx context.Context, id, round string) (*stageRecord, error) {
	r, err := l.stage(ctx, id)
	if err == nil && (r == nil || r.round == "" || r.round != round) {
		return nil, sdk.ErrStageMoved
	}
	return r, err
}

// stagesIdleSince returns the ids of the stages that have not been written since then.
func (l *ledger) stagesIdleSince(ctx context.Context, since time.Time) ([]string, error) {
	if !l.hasStages {
		return nil, nil
	}
	rows, err := l.Query(ctx, l.statement(`SELECT id FROM {stages} AS s
		WHERE s.written < ? AND NOT EXISTS (SELECT 1 FROM {splits} AS p WHERE p.stage = s.id AND p.written >= ?)`), since.Unix(), since.Unix())
	return slices.Concat(rows...), err
}

func (l *ledger) addStage(ctx context.Context, r *stageRecord) error {
	// Splits are left if someone has deleted the record of an earlier stage.
	if err := l.write(ctx, l.statement("DELETE FROM {splits} WHERE stage = ?"), r.id); err != nil {
		return err
	}
	stored := *r
	if stored.Schema == l.home {
		stored.Schema = ""
	}
	return l.write(ctx, l.statement("INSERT INTO {stages} (id, version, written, body, round) VALUES (?, ?, ?, ?, '')"),
		r.id, formatVersion, time.Now().Unix(), jsonText(stored))
}

func (l *ledger) startRound(ctx context.Context, r *stageRecord, round string) error {
	return l.write(ctx, l.statement("UPDATE {stages} SET round = ?, written = ? WHERE id = ?"), round, time.Now().Unix(), r.id)
}

// endRound waits for the batches that are on their way. Once it has committed, no other can follow.
func (l *ledger) endRound(ctx context.Context, r *stageRecord) error {
	return l.write(ctx, l.statement("UPDATE {stages} SET round = '' WHERE id = ?"), r.id)
}

// holdRound keeps the round from ending before the open transaction does, or returns [sdk.ErrStageMoved].
func (l *ledger) holdRound(ctx context.Context, r *stageRecord) error {
	return l.holdRow(ctx, "SELECT 1 FROM {stages} WHERE id = ? AND round = ?", r.id, r.round)
}

// holdSplit is [ledger.holdRound] for a writer's claim on a split.
func (l *ledger) holdSplit(ctx context.Context, r *stageRecord, split int, writer string) error {
	return l.holdRow(ctx, "SELECT 1 FROM {splits} WHERE stage = ? AND split = ? AND writer = ?", r.id, split, writer)
}

func (l *ledger) holdRow(ctx context.Context, query string, args ...any) error {
	rows, err := l.Query(ctx, l.statement(query)+l.tr.ShareLock, args...)
	if err == nil && len(rows) == 0 {
		return sdk.ErrStageMoved
	}
	return err
}

func (l *ledger) forgetStage(ctx context.Context, r *stageRecord) error {
	if err := l.write(ctx, l.statement("DELETE FROM {splits} WHERE stage = ?"), r.id); err != nil {
		return err
	}
	return l.write(ctx, l.statement("DELETE FROM {stages} WHERE id = ?"), r.id)
}

// splits returns a stage's finished splits, and the ids of those that were only begun.
func (l *ledger) splits(ctx context.Context, r *stageRecord) (finished []splitRecord, unfinished []int, err error) {
	rows, err := l.read(ctx, splitsTable, "split, body", l.statement(" WHERE stage = ? ORDER BY split"), r.id)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range rows {
		id, err := strconv.Atoi(row[0])
		split := splitRecord{id: id}
		switch {
		case err == nil && row[1] == "":
			unfinished = append(unfinished, id)
		case err == nil && json.Unmarshal([]byte(row[1]), &split) == nil:
			finished = append(finished, split)
		default:
			return nil, nil, l.damaged(splitsTable)
		}
	}
	return finished, unfinished, nil
}

// claimSplit records a split as begun by a writer. It takes one over that another has not finished.
func (l *ledger) claimSplit(ctx context.Context, r *stageRecord, tables []*Table, split int, writer string) error {
	earlier, err := l.Query(ctx, l.statement("SELECT body FROM {splits} WHERE stage = ? AND split = ?"), r.id, split)
	switch {
	case err != nil:
	case len(earlier) > 0 && earlier[0][0] != "":
		err = sdk.ErrStageMoved
	case len(earlier) > 0:
		err = l.deleteSplits(ctx, r, tables, []int{split})
	}
	if err != nil {
		return err
	}
	return l.write(ctx, l.statement("INSERT INTO {splits} (stage, split, version, written, body, writer) VALUES (?, ?, ?, ?, '', ?)"),
		r.id, split, formatVersion, time.Now().Unix(), writer)
}

func (l *ledger) finishSplit(ctx context.Context, r *stageRecord, split splitRecord) error {
	return l.write(ctx, l.statement("UPDATE {splits} SET body = ?, written = ? WHERE stage = ? AND split = ?"),
		jsonText(split), time.Now().Unix(), r.id, split.id)
}

// deleteSplits removes the records of some splits, and their rows from the stage's tables.
func (l *ledger) deleteSplits(ctx context.Context, r *stageRecord, tables []*Table, ids []int) error {
	if len(ids) == 0 {
		return nil
	}
	if err := l.write(ctx, l.statement("DELETE FROM {splits} WHERE stage = ? AND split IN ("+SplitList(ids)+")"), r.id); err != nil {
		return err
	}
	for _, t := range tables {
		if err := l.tracker().DeleteSplits(ctx, t, ids); err != nil {
			return err
		}
	}
	return nil
}
