package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A table is split into ranges of its blocks, which needs no key and knows no skew.
// In a partitioned or inherited table, a range is those blocks of every member.

// A sharedSnapshot is what another process needs to read the state of a plan.
type sharedSnapshot struct {
	// ID is the server's name for the snapshot.
	ID string `json:"id"`
	// Layout is the part of a split's version that does not come from its rows; see [layoutSQL].
	Layout string `json:"layout"`
	// Members has the tables that hold the rows, if there may be several. The lock does not keep out a new one.
	Members []uint32 `json:"members,omitempty"`
}

// rowVersions hashes where each row is, and which transaction wrote it. An update changes
// both, while VACUUM and freezing change neither. Subtracting two ages is the quickest
// way from a transaction id to a number.
var rowVersions = sqlread.Checksum{
	SQL:    "pg_catalog.hashtidextended(ctid, (tableoid::int8 << 32) | (((SELECT age('3'::xid)::int8) - age(xmin)) & 4294967295))",
	Binary: &sqlread.BinaryForm{Type: pgtype.Int8OID},
}

// Size implements [sdk.Splitter].
func (s *source) Size(ctx context.Context, req *sdk.Request) (sdk.Size, error) {
	rel := s.discovered[req.Stream()]
	if !rel.Splittable(req) || req.Incremental && s.captures() {
		return sdk.Size{}, nil
	}
	heaps, err := s.heapsWithoutWaiting(ctx, rel)
	if err != nil || !heaps.splittable(req) || heaps.bytes() < s.config.SplitBytes {
		return sdk.Size{}, classify(err)
	}
	return sdk.Size{Bytes: heaps.bytes(), Rows: rel.Estimate(req)}, nil
}

// Plan implements [sdk.Splitter]. Its transaction stays open until the plan is closed.
func (s *source) Plan(ctx context.Context, req *sdk.Request, count int, staged []json.RawMessage) (*sdk.Plan, error) {
	plan, err := s.plan(ctx, req, count, staged)
	if plan == nil {
		s.endPlan(ctx)
	}
	return plan, classifyRead(err)
}

func (s *source) endPlan(ctx context.Context) {
	s.planning = false
	_, _ = s.conn.Exec(ctx, "ROLLBACK") // a lost connection shows in the next statement
}

func (s *source) plan(ctx context.Context, req *sdk.Request, count int, staged []json.RawMessage) (*sdk.Plan, error) {
	rel := s.discovered[req.Stream()]
	r, err := sqlread.NewRead(ctx, s, &rel.Table, s.config.Options, req, nil)
	if err != nil {
		return nil, err
	}
	plan := &sdk.Plan{Close: s.endPlan}
	if req.Incremental {
		plan.State, err = s.beginFirstLoad(ctx, r, rel)
	} else {
		err = s.beginOverwrite(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	heaps, err := s.heaps(ctx, rel)
	if err != nil || !heaps.splittable(req) {
		return nil, err
	}
	snapshot, err := s.exportSnapshot(ctx, r, heaps)
	if err != nil {
		return nil, err
	}
	token, err := protocol.Marshal(snapshot)
	if err != nil {
		return nil, err
	}
	plan.Snapshot = string(token)
	for _, span := range sqlread.Divide(heaps.bounds(count), stagedSpans(staged)) {
		plan.Ranges = append(plan.Ranges, span)
	}
	plan.Version = func(ctx context.Context, blocks json.RawMessage) (string, error) {
		condition, err := snapshot.condition(blocks)
		if err != nil {
			return "", err
		}
		checksum, err := r.ChecksumOf(ctx, condition, rowVersions)
		return snapshot.Layout + checksum, classifyRead(err)
	}
	s.planning = true
	return plan, nil
}

func (s *source) beginOverwrite(ctx context.Context, r *sqlread.Read) error {
	if err := s.loadHistory(ctx); err != nil {
		return err
	}
	return s.begin(ctx, beginLocked(r.Table))
}

// beginFirstLoad begins the plan's transaction, and returns the state that [source.readVersions] would end it with.
func (s *source) beginFirstLoad(ctx context.Context, r *sqlread.Read, rel *relation) (*versionState, error) {
	state := &versionState{}
	if _, err := r.Resume(ctx, &state.Header, state); err != nil {
		return nil, err
	}
	if err := s.loadDefinition(ctx, rel, r); err != nil {
		return nil, err
	}
	state.Shape = r.Shape(nil)
	st, err := s.storage(ctx, rel.oid, r)
	if err != nil {
		return nil, err
	}
	state.watermark, err = s.startWatermark(ctx, r, st, state)
	if err != nil {
		return nil, err
	}
	if err := s.begin(ctx, beginLocked(r.Table)); err != nil {
		return nil, err
	}
	return state, s.takeWatermark(ctx, r, &st, &state.watermark)
}

func stagedSpans(staged []json.RawMessage) (spans []sqlread.Span) {
	for _, blocks := range staged {
		var span sqlread.Span
		if json.Unmarshal(blocks, &span) == nil {
			spans = append(spans, span)
		}
	}
	return spans
}

func (s *source) exportSnapshot(ctx context.Context, r *sqlread.Read, heaps heaps) (*sharedSnapshot, error) {
	if _, err := s.conn.Exec(ctx, r.Select("")+" LIMIT 0"); err != nil { // locks the tables that the filter reads
		return nil, err
	}
	var names []string
	for _, c := range r.Selected() {
		names = append(names, c.Name)
	}
	snapshot := &sharedSnapshot{}
	var catalog string
	if err := s.conn.QueryRow(ctx, layoutSQL, heaps.oids(), names).Scan(&snapshot.ID, &catalog); err != nil {
		return nil, err
	}
	snapshot.Layout = fmt.Sprintln(*s.history, s.moneyScale, s.config.RowSecurity, catalog)
	if len(heaps) > 1 || heaps[0].partitioned {
		snapshot.Members = heaps.oids()
	}
	return snapshot, nil
}

// layoutSQL exports the snapshot, and digests what can change the values of the columns $2 of the tables $1
// with no new version of a row: their files, their columns, and the labels and fields of their types.
// A type like regclass shows names that any statement may change, so with one the digest is never the same.
const layoutSQL = `
WITH RECURSIVE used(oid) AS (
	SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = ANY($1::oid[]) AND attname::text = ANY($2::text[])
	UNION
	SELECT part FROM used JOIN pg_catalog.pg_type t USING (oid), LATERAL (
		SELECT typelem UNION ALL SELECT typbasetype
		UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid AND attnum > 0
		UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
	) parts(part)
), types AS (SELECT * FROM used JOIN pg_catalog.pg_type USING (oid))
SELECT pg_export_snapshot(), encode(sha256(convert_to(concat_ws(' ', $2::text[],
	(SELECT array_agg((oid, relfilenode) ORDER BY oid) FROM pg_catalog.pg_class WHERE oid = ANY($1)),
	(SELECT array_agg((attrelid, attnum, attname, atttypid, atttypmod, adbin::text) ORDER BY attrelid, attnum)
		FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON attgenerated = 'v' AND adrelid = attrelid AND adnum = attnum
		WHERE attnum > 0 AND attrelid = ANY($1 || ARRAY(SELECT typrelid FROM types))),
	(SELECT array_agg((oid, enumlabel) ORDER BY oid) FROM pg_catalog.pg_enum WHERE enumtypid IN (SELECT oid FROM types)),
	(SELECT clock_timestamp() FROM types WHERE typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^(reg|aclitem)' LIMIT 1)
), getdatabaseencoding())), 'hex')`

// condition picks the rows in a range of blocks.
func (p *sharedSnapshot) condition(blocks json.RawMessage) (string, error) {
	var span sqlread.Span
	if err := json.Unmarshal(blocks, &span); err != nil {
		return "", fmt.Errorf("read the range of a split: %w", err)
	}
	condition := fmt.Sprintf("ctid >= '(%d,0)'", span.From)
	if span.To != 0 {
		condition += fmt.Sprintf(" AND ctid < '(%d,0)'", span.To)
	}
	if p.Members == nil {
		return condition, nil
	}
	return condition + " AND " + inTables(p.Members), nil
}

// ReadSplit implements [sdk.Splitter].
func (s *source) ReadSplit(ctx context.Context, req *sdk.Request, split sdk.Split, out *sdk.Emitter) (version string, err error) {
	var snapshot sharedSnapshot
	if err := json.Unmarshal([]byte(split.Snapshot), &snapshot); err != nil {
		return "", fmt.Errorf("read the snapshot of a split: %w", err)
	}
	condition, err := snapshot.condition(split.Range)
	if err != nil {
		return "", err
	}
	rel := s.discovered[req.Stream()]
	var checksum string
	read := func() error {
		r, err := sqlread.NewRead(ctx, s, &rel.Table, s.config.Options, req, out)
		if err == nil {
			checksum, err = r.EmitSplit(ctx, condition, rowVersions)
		}
		return err
	}
	switch {
	case split.Planned:
		err = read()
	case s.planning:
		err = errors.New("a session cannot read a split of another stream while its own plan is open")
	default:
		// An ALTER TABLE that waits for the plan would make this wait too, while the plan waits for this split.
		begin := beginLocked(&rel.Table) + " NOWAIT; SET LOCAL lock_timeout = '1s'; SET TRANSACTION SNAPSHOT " + textLiteral([]byte(snapshot.ID))
		err = s.readOnly(ctx, begin, read)
	}
	return snapshot.Layout + checksum, classifyRead(err)
}
