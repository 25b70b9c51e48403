package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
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

	// Release 0.1.0 kept none of the rest.

	// Members are the table and its partitions or children.
	Members sqlread.IDs `json:"members,omitempty"`
	// KeyVersion changes with any ALTER of a column of an upsert's key.
	KeyVersion string `json:"key_version,omitempty"`
	// Started is when the server started.
	Started string  `json:"started,omitempty"`
	Sample  *sample `json:"row_sample,omitempty"`
	// Rows is counted for an append that has no floor.
	Rows *int64 `json:"rows,omitempty"`
	// Ancient is kept for an append.
	Ancient *ancientRows `json:"ancient,omitempty"`

	// joined are the members that have been added since, all of whose rows are new.
	joined sqlread.IDs
	// notAncient, if set, is the condition that leaves out the ancient rows whose ids have come round since.
	notAncient string
}

func inTables[OID uint32 | uint64](oids []OID) string {
	var list []string
	for _, oid := range oids {
		list = append(list, strconv.FormatUint(uint64(oid), 10))
	}
	return "tableoid = ANY('{" + strings.Join(list, ",") + "}')"
}

// orJoined widens a condition to the rows of the members that have been added.
func (m *watermark) orJoined(condition string) string {
	if len(m.joined) == 0 {
		return condition
	}
	return condition + " OR " + inTables(m.joined)
}

// writtenSince returns the condition for the rows that transactions beyond the fence wrote.
func (m *watermark) writtenSince() string {
	if m.notAncient == "" {
		return m.beyond()
	}
	return "(" + m.beyond() + " AND (" + m.notAncient + "))"
}

// notAbove returns the condition for the rows whose cursor does not show that they are new.
func (m *watermark) notAbove(cursor *sqlread.Column) string {
	if m.After == nil {
		return cursor.SQL + " IS NULL"
	}
	return cursor.SQL + " IS NULL OR " + cursor.Is("<=", m.After[0])
}

// unseen returns the condition for the row versions that m's snapshot did not have.
func (m *watermark) unseen() string {
	if m.Next == 0 {
		return "false"
	}
	return m.orJoined(m.writtenSince())
}

// searched returns the condition for the rows that a floor does not hide, or "" if there is none.
func (m *watermark) searched(cursor *sqlread.Column) string {
	if m.Floor == nil {
		return ""
	}
	return cursor.Is(">=", *m.Floor) + " OR " + cursor.SQL + " IS NULL"
}

// since returns the condition for new rows, among those with a cursor value or
// those without. A row above After is new whoever wrote it.
func (m *watermark) since(cursor *sqlread.Column, nulls bool) string {
	switch {
	case nulls:
		return m.unseen()
	case len(m.After) == 0:
		return "true"
	case m.Next == 0:
		return cursor.Is(">", m.After[0])
	case m.Floor == nil:
		return cursor.Is(">", m.After[0]) + " OR " + m.unseen()
	}
	return m.orJoined(cursor.Is(">=", *m.Floor) + " AND (" + cursor.Is(">", m.After[0]) + " OR " + m.writtenSince() + ")")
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
	// Again says that, although First is set, the destination has rows.
	Again bool           `json:"again,omitempty"`
	Shape *sqlread.Shape `json:"shape,omitempty"`
	// Detached are the tables that were once members.
	Detached sqlread.IDs `json:"detached,omitempty"`
}

func (s *versionState) watermarks() []*watermark {
	if s.Toward == nil {
		return []*watermark{&s.watermark}
	}
	return []*watermark{&s.watermark, &s.Toward.watermark}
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
	state := &versionState{}
	start, err := r.Resume(ctx, &state.Header, state)
	if err != nil {
		return err
	}
	if start == sqlread.Again {
		state.Floor, state.Candidate = nil, nil
	}
	next, err := s.startWatermark(ctx, r, st, state)
	if err != nil {
		return err
	}
	return s.readOnly(ctx, beginLocked(r.Table), func() error {
		if err := s.takeWatermark(ctx, r, &st, &next); err != nil {
			return err
		}
		if err := s.resumeVersions(ctx, r, state, start, &next, st); err != nil {
			return err
		}
		if p := state.Toward; p != nil {
			// Rows that have changed since that watermark are left for the way to the next.
			if err := advance(ctx, r, state, *p, true); err != nil {
				return err
			}
		}
		// A standby that lags must not reopen what another server had settled.
		next.Open = slices.DeleteFunc(next.Open, state.settled)
		return advance(ctx, r, state, progress{watermark: next, Nulls: true}, false)
	})
}

// resumeVersions makes the state one that the read can go on from.
func (s *source) resumeVersions(ctx context.Context, r *sqlread.Read, state *versionState, start sqlread.Start, now *watermark, st storage) error {
	if err := s.checkKeys(ctx, r, state, now); err != nil {
		return err
	}
	detached, err := s.detached(ctx, state, now)
	if err != nil {
		return err
	}
	if start == sqlread.FromState {
		again, err := s.checkState(ctx, r, state, now, st)
		if err != nil {
			return err
		}
		if again {
			start = sqlread.Again
		}
	}
	if start != sqlread.FromState {
		state.watermark, state.Toward, state.First, state.Again = watermark{}, nil, true, start == sqlread.Again
	}
	state.Shape, state.Detached = r.Shape(state.Shape), detached
	if !state.First && !s.config.TrustCursor && st.bytes > scanLimit {
		sdk.Infof(ctx, `searching all %s of the table for changes; to search less, set "replication" to "cdc", `+
			`or "trust_cursor" if every write sets the cursor and that has an index`, humanize.IBytes(uint64(st.bytes)))
	}
	return nil
}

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

// takeWatermark completes m from the transaction's snapshot, and brings st up to date now that the table is locked.
func (s *source) takeWatermark(ctx context.Context, r *sqlread.Read, st *storage, m *watermark) (err error) {
	c := r.Cursor
	*st, err = s.storage(ctx, st.root, r)
	if err != nil {
		return err
	}
	m.Files, m.KeyVersion, m.Started = st.files, st.keyVersion, st.started
	for _, oid := range st.oids {
		m.Members = append(m.Members, uint64(oid))
	}
	if st.hasMembers { // the lock does not keep out a new one
		r.Restrict(inTables(m.Members))
	}
	m.fence, err = s.tighten(ctx, r, m.searched(c))
	if err != nil {
		return err
	}
	m.Sample, err = s.takeSample(ctx, r, m.searched(c))
	if err != nil {
		return err
	}
	m.Ancient, err = findAncientRows(ctx, r, m)
	if err != nil {
		return err
	}
	if !r.Mends() && m.Floor == nil {
		rows, err := r.Count(ctx)
		if err != nil {
			return err
		}
		m.Rows = &rows
	}
	m.After, err = r.First(ctx, r.Select(c.SQL, c.SQL+" IS NOT NULL")+" ORDER BY 1 DESC LIMIT 1")
	return err
}

// advance sends the rest of the rows between the state's watermark and p's, which then
// becomes the state's. Past says that p's watermark is older than the snapshot.
func advance(ctx context.Context, r *sqlread.Read, state *versionState, p progress, past bool) error {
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
		if r.Cursor.Nullable {
			if err := pass(r.Cursor.SQL+" IS NULL", r.KeyOrder()); err != nil {
				return err
			}
		}
		p.Nulls, p.At = false, nil
	}
	order := r.CursorOrder()
	if key := r.KeyOrder(); state.First && r.Request.Dedup && key != nil && slices.Equal(key, r.Request.Key) && !r.Table.SharesKeys {
		order = key // no row replaces another, and this order always has an index
	}
	if err := pass(r.Cursor.SQL+" IS NOT NULL", order); err != nil {
		return err
	}
	if err := removeExcluded(ctx, r, state); err != nil {
		return err
	}
	state.watermark, state.First, state.Again, state.Toward = p.watermark, false, false, nil
	return r.Out.Checkpoint(state)
}

// removeExcluded removes the rows that may have been loaded, and no longer meet the filter.
func removeExcluded(ctx context.Context, r *sqlread.Read, state *versionState) error {
	switch {
	case state.Again:
		return r.RemoveExcluded(ctx, "")
	case state.First:
		return nil
	case state.Floor != nil:
		return r.RemoveExcluded(ctx, "("+state.searched(r.Cursor)+") AND ("+state.unseen()+")")
	}
	return r.RemoveExcluded(ctx, state.unseen())
}
