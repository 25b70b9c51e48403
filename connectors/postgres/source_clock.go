package postgres

import (
	"context"
	"slices"
)

// mayReadClockSQL gives the views behind which there is a clock or a function of the user's. It
// searches their parse trees, since printing a view's definition would wait for locks on its tables.
const mayReadClockSQL = `
WITH RECURSIVE found(oid) AS (
	SELECT ev_class FROM pg_catalog.pg_rewrite r
	WHERE ev_class >= 16384 AND (
		ev_action::text ~ (
			SELECT 'SQLVALUEFUNCTION|COERCEVIAIO|:funcid (' || string_agg(oid::text, '|') || ') ' FROM pg_catalog.pg_proc
			WHERE proname IN ('now', 'age', 'timeofday', 'clock_timestamp', 'statement_timestamp', 'transaction_timestamp'))
		OR EXISTS (
			SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_rewrite'::regclass AND objid = r.oid
				AND refclassid IN ('pg_catalog.pg_proc'::regclass, 'pg_catalog.pg_operator'::regclass) AND refobjid >= 16384))
	UNION
	SELECT r.ev_class FROM found
	JOIN pg_catalog.pg_depend d ON d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = found.oid
	JOIN pg_catalog.pg_rewrite r ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND r.oid = d.objid
)
SELECT ARRAY(SELECT oid FROM found)`

// findClocks gives each view its clock.
func (s *source) findClocks(ctx context.Context, relations []*relation) error {
	if !slices.ContainsFunc(relations, func(rel *relation) bool { return rel.view }) {
		return nil
	}
	var views []uint32
	if err := s.conn.QueryRow(ctx, mayReadClockSQL).Scan(&views); err != nil {
		return err
	}
	for _, rel := range relations {
		if !rel.view || !slices.Contains(views, rel.oid) {
			continue
		}
		if err := s.findClock(ctx, rel); err != nil {
			return err
		}
	}
	return nil
}

// findClock waits for no lock, which would hold up the other streams.
func (s *source) findClock(ctx context.Context, rel *relation) error {
	return s.readOnly(ctx, "BEGIN READ ONLY; SET LOCAL lock_timeout = '100ms'", func() error {
		definitions, err := s.definitionsBehind(ctx, rel.From)
		if err != nil {
			rel.AssumeClock()
			return ctx.Err()
		}
		rel.FindClock(definitions)
		return nil
	})
}
