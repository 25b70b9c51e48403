package postgres

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// checkState reports whether all rows must be read again, since the saved state no longer says which
// are new. It fails if the read cannot do that. now is the watermark of the transaction's snapshot.
func (s *source) checkState(ctx context.Context, r *sqlread.Read, state *versionState, now *watermark, st storage) (again bool, err error) {
	again, err = r.CheckShape(ctx, state.Shape)
	if again || err != nil {
		return again, err
	}
	if p := state.Toward; p != nil && slices.ContainsFunc(p.Order, func(name string) bool { return r.Table.Column(name) == nil }) {
		return true, r.ReadAgain(ctx, "a column of its key is gone")
	}
	for _, m := range state.watermarks() {
		if m.Members != nil {
			m.joined = now.Members.Without(m.Members)
		}
		why, err := s.doubt(ctx, r, m, now, st)
		if why == "" && !r.Mends() && len(m.joined.Without(state.Detached)) < len(m.joined) {
			return true, r.ReadAgain(ctx, "a partition that was once read has been attached again")
		}
		switch {
		case err != nil:
			return false, err
		case why == "":
			if err := s.reviewFloor(ctx, r, m, now); err != nil {
				return false, err
			}
			if err := excludeAncientRows(ctx, r, m, now); err != nil {
				return false, err
			}
		case r.Mends():
			return true, r.ReadAgain(ctx, why)
		default:
			if err := s.goByCursor(ctx, r, m, now, why); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// reviewFloor drops a saved floor unless it is still wanted, and still holds.
func (s *source) reviewFloor(ctx context.Context, r *sqlread.Read, m, now *watermark) error {
	mayHaveRestarted := r.Request.Dedup && m.Files != now.Files // as after TRUNCATE ... RESTART IDENTITY
	switch {
	case m.Floor == nil, s.config.TrustCursor && !mayHaveRestarted:
	case s.wrapped() && !r.Request.Dedup:
		return checkBelowFloor(ctx, r, m)
	default:
		m.Floor = nil
	}
	return nil
}

// doubt says why m's fence cannot be used now, or nothing if it can.
func (s *source) doubt(ctx context.Context, r *sqlread.Read, m, now *watermark, st storage) (string, error) {
	const restored = "the database has been restored to an earlier time"
	wasEmpty := m.After == nil && (m.Sample == nil || len(m.Sample.Versions) == 0)
	switch {
	case m.Next == 0:
		return "", nil
	case m.Instance != now.Instance:
		return "the database is not the one that was last read", nil
	case m.Next > now.Next && st.standby && m.Timeline >= now.Timeline:
		return "", &protocol.Failure{Kind: protocol.TransientError, Message: "the standby is behind the server that was last read", Hint: "run again when it has caught up"}
	case m.Next > now.Next:
		return restored, nil
	case now.Next-m.Next > maxFenceAge:
		return "transaction ids have wrapped around since the last run", nil
	case r.Mends() && m.Timeline != now.Timeline:
		return "the server has failed over or been recovered", nil
	case !wasEmpty && slices.Contains(m.joined, uint64(st.root)):
		return "the table was dropped and created again, or another took its name", nil
	case r.Mends() && m.Members == nil && m.Files != now.Files: // release 0.1.0 kept too little to tell
		return "the table has been rewritten or replaced", nil
	case !r.Mends() && !wasEmpty && m.Files != now.Files:
		// VACUUM FULL keeps each row's transaction id. ALTER TABLE gives all rows its own.
		anyOld, err := r.Exists(ctx, "NOT ("+m.unseen()+")")
		if !anyOld {
			return "the table has been truncated or rewritten", err
		}
	}
	if m.Sample == nil || m.Started == now.Started { // a restore needs a restart
		return "", nil
	}
	same, err := s.sameHistory(ctx, r, m)
	if !same {
		return "the server was restarted and its newest rows are not those that were read, as when it has been restored", err
	}
	return "", err
}

// goByCursor lets an append whose fence is of no use take the rows above m's highest cursor value for the new ones.
// That needs the others to be the same rows as before, or to be gone.
func (s *source) goByCursor(ctx context.Context, r *sqlread.Read, m, now *watermark, why string) error {
	rows, err := r.Count(ctx, m.notAbove(r.Cursor))
	if err != nil {
		return err
	}
	// Release 0.1.0 left nothing to compare. The runner has made the user say that another database has the same data.
	same := rows == 0 || m.Sample == nil && m.Instance != now.Instance
	canCompare := m.Rows != nil && m.Sample != nil && digestSQL(r, m.Sample.Columns) != noDigest
	if !same && canCompare && rows == *m.Rows {
		survivors, err := s.survivors(ctx, r, m.Sample)
		if err != nil {
			return err
		}
		same = survivors == len(m.Sample.Versions)
	}
	if !same {
		return r.ReadAgain(ctx, why)
	}
	sdk.Infof(ctx, "%s, so this run finds the new rows by cursor %q", why, r.Cursor.Name)
	*m = watermark{After: m.After}
	return nil
}

// checkKeys fails if ALTER TABLE has given the rows of an upsert other keys. Only a reload would remove
// the old ones, and with them the rows that the source has deleted, which the user must decide.
func (s *source) checkKeys(ctx context.Context, r *sqlread.Read, state *versionState, now *watermark) error {
	for _, m := range state.watermarks() {
		rewritten := m.Files != now.Files && m.KeyVersion != now.KeyVersion && m.Instance == now.Instance && slices.Equal(m.Members, now.Members)
		if !r.Request.Dedup || !rewritten || m.Sample == nil || m.KeyVersion == "" {
			continue
		}
		survivors, err := s.survivors(ctx, r, m.Sample)
		if err != nil {
			return err
		}
		if 2*survivors < len(m.Sample.Versions) {
			return r.CannotRemove("ALTER TABLE has rewritten its key")
		}
	}
	return nil
}

// detached returns the tables that were once among the stream's, and that still exist.
func (s *source) detached(ctx context.Context, state *versionState, now *watermark) (oids sqlread.IDs, err error) {
	former := state.Detached
	for _, m := range state.watermarks() {
		former = slices.Concat(former, m.Members)
	}
	former = former.Without(now.Members)
	if len(former) == 0 {
		return nil, nil
	}
	err = s.conn.QueryRow(ctx, "SELECT ARRAY(SELECT oid::int8 FROM pg_catalog.pg_class WHERE oid = ANY($1::int8[]::oid[]))", []uint64(former)).Scan((*[]uint64)(&oids))
	return oids, err
}
