package postgres

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A watermark describes a table as one snapshot saw it, so that a later one can pick
// out exactly the row versions that have appeared since.
type watermark struct {
	// After holds the highest cursor value, if there was any.
	After []sqlread.Value `json:"after,omitempty"`
	// Floor is explained at [candidateFloor]. Without one, any row may be new.
	Floor *sqlread.Value `json:"floor,omitempty"`
	// With no fence, only After says what is new.
	fence
	history
	Files string `json:"files,omitempty"`
}

// since returns the condition for new rows, among those with a cursor value or
// those without. A row above After is new whoever wrote it, as when a partition
// is filled first and attached later.
func (m *watermark) since(cursor *sqlread.Column, nulls bool) string {
	written := "false"
	if m.Next != 0 {
		written = m.beyond()
	}
	switch {
	case nulls:
		return written
	case len(m.After) == 0:
		return "true"
	case m.Next == 0:
		return cursor.Is(">", m.After[0])
	case m.Floor == nil:
		return cursor.Is(">", m.After[0]) + " OR " + written
	}
	return cursor.Is(">=", *m.Floor) + " AND (" + cursor.Is(">", m.After[0]) + " OR " + written + ")"
}

// A versionState says which row versions have been sent: all up to its watermark, and
// some on the way to a later one.
type versionState struct {
	sqlread.Header
	watermark
	// First says that there is no watermark yet.
	First     bool            `json:"first,omitempty"`
	Toward    *progress       `json:"toward,omitempty"`
	Candidate *candidateFloor `json:"next_floor,omitempty"`
}

// A progress is how far a read has got towards a watermark.
type progress struct {
	watermark
	// Nulls says that it is among the rows with no cursor value, which come first.
	Nulls bool            `json:"nulls,omitempty"`
	Order []string        `json:"order"`
	At    []sqlread.Value `json:"at"`
}

// readVersions sends every row version that no earlier read has sent.
func (s *source) readVersions(ctx context.Context, r *sqlread.Read, st storage) error {
	var state versionState
	resumed, err := r.Resume(&state.Header, &state)
	if err != nil {
		return err
	}
	state.First = state.First || !resumed
	next, err := s.startWatermark(ctx, r, st, &state)
	if err != nil {
		return err
	}
	return s.readOnly(ctx, beginLocked(r.Table), func() error {
		if err := s.takeWatermark(ctx, r, st, &next); err != nil {
			return err
		}
		if err := checkWatermarks(ctx, r, &state, &next, st.standby); err != nil {
			return err
		}
		nulls, err := r.CountNulls(ctx, nullsRemark)
		if err != nil {
			return err
		}
		if p := state.Toward; p != nil {
			// Rows that have changed since that watermark are left for the way to the next.
			if err := advance(ctx, r, &state, *p, nulls > 0, true); err != nil {
				return err
			}
		}
		// A standby that lags must not reopen what another server had settled.
		next.Open = slices.DeleteFunc(next.Open, state.settled)
		return advance(ctx, r, &state, progress{watermark: next, Nulls: true}, nulls > 0, false)
	})
}

const nullsRemark = " by the cursor, but only by the transactions that wrote them"

// beginLocked begins a transaction with one snapshot. The lock comes before that, since a table rewritten later would look empty to it.
func beginLocked(t *sqlread.Table) string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; LOCK " + t.From + " IN ACCESS SHARE MODE"
}

// startWatermark returns the part of the next watermark that is found before its snapshot. It updates the state's candidate for a floor.
func (s *source) startWatermark(ctx context.Context, r *sqlread.Read, st storage, state *versionState) (next watermark, err error) {
	if err := s.loadHistory(ctx); err != nil {
		return next, err
	}
	next.history = *s.history
	if err := s.drawFence(ctx); err != nil {
		return next, err
	}
	if !s.wantsFloor(r, st) {
		state.Candidate = nil
		return next, nil
	}
	floor := state.Floor
	if state.history != next.history || state.Files != st.files { // the cursor may have started again
		floor, state.Candidate = nil, nil
	}
	next.Floor, state.Candidate, err = s.raiseFloor(ctx, r, st, floor, state.Candidate)
	if err != nil {
		return next, err
	}
	return next, s.drawFence(ctx)
}

// takeWatermark completes m from the transaction's snapshot.
func (s *source) takeWatermark(ctx context.Context, r *sqlread.Read, st storage, m *watermark) (err error) {
	c, condition := r.Cursor, ""
	if m.Floor != nil {
		condition = c.Is(">=", *m.Floor) + " OR " + c.SQL + " IS NULL"
	}
	if m.fence, err = s.tighten(ctx, r, condition); err != nil {
		return err
	}
	if st, err = s.storage(ctx, st.root, c.Name); err != nil { // now that it is locked
		return err
	}
	m.Files = st.files
	m.After, err = r.First(ctx, r.Select(c.SQL, c.SQL+" IS NOT NULL")+" ORDER BY 1 DESC LIMIT 1")
	return err
}

// advance sends the rest of the rows between the state's watermark and p's, which then
// becomes the state's. Past says that p's watermark is older than the snapshot.
func advance(ctx context.Context, r *sqlread.Read, state *versionState, p progress, anyNulls, past bool) error {
	pass := func(condition string, order []string) error {
		conditions := []string{condition}
		if !state.First {
			conditions = append(conditions, state.since(r.Cursor, p.Nulls))
		}
		if past {
			conditions = append(conditions, "NOT ("+p.since(r.Cursor, p.Nulls)+")")
		}
		if p.At == nil {
			p.Order = order
		}
		return r.Pass(ctx, sqlread.Pass{Order: p.Order, After: p.At, Conditions: conditions, Row: r.Emit, Checkpoint: func(at []sqlread.Value) error {
			p.At, state.Toward = at, &p
			return r.Out.Checkpoint(state)
		}})
	}
	if p.Nulls {
		if anyNulls {
			if err := pass(r.Cursor.SQL+" IS NULL", r.KeyOrder()); err != nil {
				return err
			}
		}
		p.Nulls, p.At = false, nil
	}
	order := r.CursorOrder()
	if key := r.KeyOrder(); state.First && r.Request.Dedup && key != nil && slices.Equal(key, r.Request.Key) {
		order = key // no row replaces another, and this order always has an index
	}
	if err := pass(r.Cursor.SQL+" IS NOT NULL", order); err != nil {
		return err
	}
	state.watermark, state.First, state.Toward = p.watermark, false, nil
	return r.Out.Checkpoint(state)
}

// checkWatermarks replaces the saved watermarks whose transaction ids no longer say which
// rows are new. An upsert then reads again what it cannot be sure of; an append,
// which would repeat those rows, goes by the cursor alone.
func checkWatermarks(ctx context.Context, r *sqlread.Read, state *versionState, now *watermark, standby bool) error {
	watermarks := []*watermark{&state.watermark}
	if state.Toward != nil {
		watermarks = append(watermarks, &state.Toward.watermark)
	}
	for _, m := range watermarks {
		why, err := m.doubt(ctx, r, now, standby)
		switch {
		case err != nil:
			return err
		case why == "":
			if r.Request.Dedup && m.Files != now.Files { // as after TRUNCATE ... RESTART IDENTITY
				m.Floor = nil
			}
		case r.Request.Dedup:
			sdk.Warnf(ctx, "%s, so rows that may have changed are read again", why)
			if state.Toward = nil; state.Floor == nil || !r.Cursor.Temporal() || m.Instance != now.Instance {
				state.First, state.watermark = true, watermark{}
			} else {
				state.watermark = watermark{After: []sqlread.Value{*state.Floor}}
			}
			return nil
		default:
			sdk.Warnf(ctx, "%s, so this run finds new rows by cursor %q alone; `runner backfill` can fetch any that were committed late", why, r.Cursor.Name)
			m.fence = fence{}
		}
	}
	return nil
}

// doubt says why m's fence cannot be used now, or nothing if it can.
func (m *watermark) doubt(ctx context.Context, r *sqlread.Read, now *watermark, standby bool) (string, error) {
	switch {
	case m.Next == 0:
	case m.Instance != now.Instance:
		return "the database is not the one that was last read", nil
	case m.Next > now.Next && standby && m.Timeline >= now.Timeline:
		return "", &protocol.Failure{Kind: protocol.TransientError, Message: "the standby is behind the server that was last read", Hint: "run again when it has caught up"}
	case m.Next > now.Next:
		return "the database has been restored to an earlier time", nil
	case now.Next-m.Next > maxFenceAge:
		return "transaction ids have wrapped around since the last run", nil
	case r.Request.Dedup && m.Timeline != now.Timeline:
		return "the server has failed over or been recovered", nil
	case !r.Request.Dedup && m.Files != now.Files && len(m.After) > 0:
		// VACUUM FULL keeps each row's transaction id. ALTER TABLE gives all rows its own.
		if old, err := r.First(ctx, r.Select("1", "NOT "+m.beyond())+" LIMIT 1"); old == nil {
			return "the table has been rewritten", err
		}
	}
	return "", nil
}
