package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// finishVersions is [stream.finish] for a history.
func (s *stream) finishVersions(ctx context.Context) error {
	if s.incoming != nil {
		if err := s.readyIncomingVersions(ctx); err != nil {
			return err
		}
	}
	if !s.Replace {
		return nil
	}
	if err := s.indexVersions(ctx, s.replacement); err != nil {
		return err
	}
	s.replacedHistory = s.newHistoryRecord()
	return s.newVersioner(s.replacedHistory).apply(ctx)
}

// readyIncomingVersions creates the table of changes, and the index by which [versioner.closeAbsent] looks keys up.
func (s *stream) readyIncomingVersions(ctx context.Context) error {
	w := s.w
	s.changes = &Table{Keys: []Key{{Name: Prefix + "key_" + newID(), Kind: KeyPrimary, Columns: []string{SerialColumn}}}}
	for _, name := range []string{SerialColumn, changePlace, changeStart, changeEnd} {
		s.changes.Columns = append(s.changes.Columns, w.namedColumn(name, bigInteger, 0))
	}
	if err := w.createScratch(ctx, s.changes, s.table.Schema, true); err != nil {
		return err
	}
	closesAbsent := s.needs.truncates || s.isWholeRead() && !s.Replace
	joinsByHash := w.tr.StartBulk != ""
	if !closesAbsent || joinsByHash {
		return nil
	}
	return w.alter(ctx, func() error {
		return w.AddKey(ctx, s.incoming, Key{Name: Prefix + "key_" + newID(), Kind: KeyIndex, Columns: s.key})
	})
}

// takeStagedVersions makes a stage's rows the incoming ones.
func (s *stream) takeStagedVersions(ctx context.Context, stage *Table) (err error) {
	s.needs.nullKeys, err = s.w.anyRow(ctx, []*Table{stage}, s.keyHasNull())
	if err != nil {
		return err
	}
	if err := s.createIncoming(ctx); err != nil {
		return err
	}
	if err := s.w.copyColumns(ctx, stage, s.incoming, s.incoming.Columns); err != nil {
		return err
	}
	return s.advance(intoIncoming)
}

// publishVersions is [stream.publish] for a history that is not replaced.
func (s *stream) publishVersions(ctx context.Context) error {
	v := s.newVersioner(s.advancedHistoryRecord())
	if s.entry.History.Key == nil {
		if err := v.startSpans(ctx); err != nil {
			return err
		}
	}
	if err := v.findGoneFields(ctx); err != nil {
		return err
	}
	if err := v.apply(ctx); err != nil {
		return err
	}
	return s.saveHistoryRecord(ctx, v.record.afterCommit(s))
}

// A versioner writes the SQL of one commit. In it, t is the table, s an incoming row and c that row's change.
// Only [versioner.closeAbsent] reads more of the table than the current versions of the incoming keys.
type versioner struct {
	*stream
	tr     Traits
	record historyRecord
	target string
	// now is the time of the commit, in Unix microseconds.
	now string
}

func (s *stream) newVersioner(record historyRecord) *versioner {
	now := strconv.FormatInt(time.Now().UnixMicro(), 10)
	return &versioner{stream: s, tr: s.w.tr, record: record, target: s.w.tr.Ref(s.into().Name), now: now}
}

func (v *versioner) micros(timestamp string) string { return fmt.Sprintf(v.tr.Micros, timestamp) }
func (v *versioner) instant(micros string) string   { return fmt.Sprintf(v.tr.Instant, micros) }

// apply gives the table the outcome of taking the incoming rows one by one.
func (v *versioner) apply(ctx context.Context) error {
	if err := v.w.begin(ctx); err != nil {
		return err
	}
	if v.incoming == nil && v.isWholeRead() {
		return v.w.exec(ctx, v.closeAll(v.now))
	}
	if v.incoming == nil {
		return nil
	}
	if err := v.w.Analyze(ctx, v.incoming, append(slices.Clip(v.key), opColumn), true); err != nil {
		return err
	}
	runs, err := v.runs(ctx)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if err := v.applyRun(ctx, r); err != nil {
			return err
		}
	}
	if !v.isWholeRead() || v.Replace {
		return nil
	}
	return v.closeAbsent(ctx, v.now, "1 = 1")
}

// A run is the incoming rows between two serial numbers, which are applied together. before is empty for the last one.
type run struct {
	after, before string
	// emptiedAt is the time of the truncate that it follows, if any.
	emptiedAt string
}

// runs divides the incoming rows at each truncate, and before each [opDeleteInNewRun].
func (v *versioner) runs(ctx context.Context) ([]run, error) {
	runs := []run{{after: "0"}}
	if !v.needs.truncates && !v.needs.moves {
		return runs, nil
	}
	bounds, err := v.w.Query(ctx, fmt.Sprintf("SELECT %s, %s, coalesce(%s, %s) FROM %s WHERE %s ORDER BY 1",
		SerialColumn, opColumn, timeColumn, v.now, v.incomingAs("s"), hasOp("s", opTruncate, opDeleteInNewRun)))
	for _, bound := range bounds {
		serial, op, at := bound[0], bound[1], bound[2]
		runs[len(runs)-1].before = serial
		if op == opTruncate {
			runs = append(runs, run{after: serial, emptiedAt: at})
		} else {
			runs = append(runs, run{after: serial + " - 1"})
		}
	}
	return runs, err
}

func (r run) condition() string {
	condition := "s." + SerialColumn + " > " + r.after
	if r.before != "" {
		condition += " AND s." + SerialColumn + " < " + r.before
	}
	return condition
}

func (v *versioner) applyRun(ctx context.Context, r run) error {
	if r.emptiedAt != "" {
		// A row that is back at the very time of the truncate was never gone, as when a table is copied again.
		isBack := r.condition()
		if v.Logged {
			isBack += " AND s." + timeColumn + " <= " + r.emptiedAt
		}
		if err := v.closeAbsent(ctx, r.emptiedAt, isBack); err != nil {
			return err
		}
	}
	hasRows, err := v.w.anyRow(ctx, []*Table{v.into()}, "1 = 1")
	if err != nil {
		return err
	}
	statements := v.restoreMoved(r)
	for _, g := range v.groups(r.condition()) {
		if hasRows {
			if err := g.keepStoredJSON(ctx); err != nil {
				return err
			}
		}
		statements = append(statements, g.restoreUnchanged()...)
		statements = append(statements, g.findChanges(hasRows))
		if hasRows {
			statements = append(statements, g.updateCurrent()...)
		}
		statements = append(statements, g.insertVersions())
	}
	return v.execAll(ctx, statements, v.isWholeRead())
}

// execAll runs statements. inBulk says that they join whole tables.
func (v *versioner) execAll(ctx context.Context, statements []string, inBulk bool) error {
	execEach := func() error {
		for _, statement := range statements {
			if err := v.w.exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	}
	if inBulk {
		return v.w.inBulk(ctx, execEach)
	}
	return execEach()
}

// closeAll returns the statement that closes every current version. More conditions may follow it.
func (v *versioner) closeAll(at string) string {
	end := v.instant(greater(at, v.micros(validFrom)+" + 1"))
	return fmt.Sprintf("UPDATE %s AS t SET %s = %s WHERE %[2]s IS NULL", v.target, validTo, end)
}

// closeAbsent closes the current versions whose keys no incoming row has that meets the condition.
func (v *versioner) closeAbsent(ctx context.Context, at, condition string) error {
	statement := v.closeAll(at)
	for _, g := range v.groups(condition) {
		statement += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s WHERE %s AND %s)", g.incomingAs("s"), g.match("t"), g.where)
	}
	return v.execAll(ctx, []string{statement}, true)
}
