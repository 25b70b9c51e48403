package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// A table is split into ranges of an index. Sessions cannot share a snapshot, so each
// reads in its own, and a split's version is a checksum of its content.

// splitSyntaxSQL fails on a server that lacks what splits need, such as MySQL before 8.0.17. Its tables are read whole.
const splitSyntaxSQL = "SELECT CAST(max(1) OVER () AS DOUBLE)"

// Size implements [sdk.Splitter].
func (s *source) Size(ctx context.Context, req *sdk.Request) (sdk.Size, error) {
	t := s.discovered[req.Stream()]
	if !t.Splittable(req) {
		return sdk.Size{}, nil
	}
	if err := s.exec(ctx, splitSyntaxSQL); errorNumber(err) != 0 {
		return sdk.Size{}, nil
	}
	size, err := s.measure(ctx, t)
	if err != nil || size.Bytes < s.config.SplitBytes {
		return sdk.Size{}, classify(err)
	}
	index, err := s.splitIndex(ctx, t, req)
	if index == nil {
		return sdk.Size{}, classify(err)
	}
	if req.Where != "" {
		size.Rows = 0
	}
	size.CostlyVersions = true
	return size, nil
}

// measure returns zero for a view, and for an engine that has no snapshots.
func (s *source) measure(ctx context.Context, t *sqlread.Table) (size sdk.Size, err error) {
	if !s.session.mariaDB { // MySQL would give the figures that it found an hour ago
		if err := s.exec(ctx, "SET information_schema_stats_expiry = 0"); err != nil {
			return size, err
		}
	}
	err = s.session.QueryRowContext(ctx, `SELECT coalesce(data_length, 0), coalesce(table_rows, 0) FROM information_schema.tables
		WHERE table_schema = ? AND table_name = ? AND engine = 'InnoDB'`, t.ID.Namespace, t.ID.Name).Scan(&size.Bytes, &size.Rows)
	if errors.Is(err, sql.ErrNoRows) {
		return size, nil
	}
	// The count of rows follows each write, but the length only some time later.
	const rowHeaderBytes, usualValueBytes = 18, 8
	size.Bytes = max(size.Bytes, size.Rows*int64(rowHeaderBytes+usualValueBytes*len(t.Columns)))
	return size, err
}

// Plan implements [sdk.Splitter]. Its state is the snapshot that all of this session's streams share.
func (s *source) Plan(ctx context.Context, req *sdk.Request, count int, staged []json.RawMessage) (*sdk.Plan, error) {
	plan, err := s.plan(ctx, req, count, staged)
	if plan == nil {
		s.unlock(ctx)
	}
	return plan, classify(err)
}

func (s *source) plan(ctx context.Context, req *sdk.Request, count int, staged []json.RawMessage) (*sdk.Plan, error) {
	t := s.discovered[req.Stream()]
	whole, err := s.beginRead(ctx, t, req, nil)
	if err != nil {
		return nil, err
	}
	size, err := s.measure(ctx, t)
	if err != nil {
		return nil, err
	}
	index, err := s.splitIndex(ctx, t, req)
	if index == nil {
		return nil, err
	}
	d := &divider{source: s, index: *index}
	d.read, d.columns, err = s.readBy(ctx, req, *index, nil)
	if err != nil {
		return nil, err
	}
	plan := &sdk.Plan{Close: s.unlock}
	plan.Ranges, err = d.divide(ctx, size.Rows, count, staged)
	if err != nil || len(plan.Ranges) < 2 {
		return nil, err
	}
	sound, err := d.holdEachRowOnce(ctx, plan.Ranges)
	if !sound {
		return nil, err
	}
	if req.Incremental {
		plan.State, err = whole.StateAfterAll(ctx)
		if err != nil {
			return nil, err
		}
	}
	plan.Version = func(ctx context.Context, splitRange json.RawMessage) (string, error) {
		r, condition, err := s.readOf(ctx, req, splitRange, nil)
		if err != nil {
			return "", classify(err)
		}
		checksum, err := r.ChecksumOf(ctx, condition, contentChecksum(r.Selected()))
		return describeColumns(r.Selected()) + checksum, classify(err)
	}
	return plan, nil
}

// ReadSplit implements [sdk.Splitter].
func (s *source) ReadSplit(ctx context.Context, req *sdk.Request, split sdk.Split, out *sdk.Emitter) (string, error) {
	if err := s.takeSnapshot(ctx); err != nil {
		return "", classify(err)
	}
	if !split.Planned {
		// An ALTER TABLE that waits for the plan would make this wait too, while the plan waits for this split.
		if err := s.exec(ctx, "SET lock_wait_timeout = 1"); err != nil {
			return "", classify(err)
		}
		defer func() { _ = s.exec(ctx, "SET lock_wait_timeout = DEFAULT") }() // a failure shows in the next statement
		defer s.unlock(ctx)
	}
	r, condition, err := s.readOf(ctx, req, split.Range, out)
	if err != nil {
		return "", classify(err)
	}
	checksum, err := r.EmitSplit(ctx, condition, contentChecksum(r.Selected()))
	return describeColumns(r.Selected()) + checksum, classify(err)
}

// readOf returns a read of the table, and the condition that keeps it to a range.
func (s *source) readOf(ctx context.Context, req *sdk.Request, splitRange json.RawMessage, out *sdk.Emitter) (*sqlread.Read, string, error) {
	var keys keyRange
	if err := json.Unmarshal(splitRange, &keys); err != nil || !keys.valid() {
		return nil, "", errors.New("the range of a split is not one of this connector's")
	}
	r, columns, err := s.readBy(ctx, req, keys.index, out)
	if err != nil {
		return nil, "", err
	}
	return r, keys.condition(columns), nil
}

// readBy returns a read of the table through an index, and the index's columns.
func (s *source) readBy(ctx context.Context, req *sdk.Request, by index, out *sdk.Emitter) (*sqlread.Read, []*sqlread.Column, error) {
	t := *s.discovered[req.Stream()]
	if req.Where == "" { // or the server might scan the whole table for each range; a filter may have a better index
		t.From += " FORCE INDEX (" + backquote(by.Name) + ")"
	}
	var columns []*sqlread.Column
	for _, name := range by.Columns {
		c := t.Column(name)
		if c == nil {
			return nil, nil, fmt.Errorf("%s has no column %q, by which it was split", t.ID, name)
		}
		columns = append(columns, c)
	}
	r, err := sqlread.NewRead(ctx, s, &t, s.config.Options, req, out)
	return r, columns, err
}
