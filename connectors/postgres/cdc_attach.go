package postgres

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// This file makes the capture a [cdc.Attachable]. The log does not show DDL, so the catalog is watched beside it.

// silenceLimit is how long the server may take to answer before the network counts as broken.
const silenceLimit = time.Minute

// An attachment is what a capture keeps while it stays attached.
type attachment struct {
	// version is the [capture.catalogVersion] at the last review that found no change. It is empty before the first.
	version string
	// behind is [cdc.Step.Behind] of the last step.
	behind bool
}

// Advance implements [cdc.Attachable].
func (c *capture) Advance(ctx context.Context, budget time.Duration) (step cdc.Step, err error) {
	asked, before := time.Now(), c.state.LSN
	end, serverTime, err := c.flushed(ctx)
	if err != nil {
		return step, err
	}
	if end > before { // a look at the catalog after end was fixed sees the DDL of all transactions before it
		step.Changed, err = c.reviewIfAltered(ctx)
		if step.Changed != "" || err != nil {
			return step, err
		}
	}
	f, err := c.attach(ctx)
	if err != nil {
		return step, err
	}
	f.session.silenceLimit = silenceLimit
	deadline := time.Now().Add(budget)
	err = f.read(ctx, end, func() bool { return time.Now().After(deadline) })
	step.Moved, step.Behind = c.state.LSN != before, c.state.LSN < end
	c.attachment.behind = step.Behind
	switch {
	case !step.Behind:
		step.AsOf = asked
	case !f.lastCommitTime.IsZero():
		step.AsOf = asked.Add(min(0, f.lastCommitTime.Sub(serverTime)))
	}
	return step, err
}

// flushed returns how far the log can be read, and the server's time. That may be the middle of a record, which no read
// reaches until the rest is written. So after a step that fell short, a commit has the server write it.
func (c *capture) flushed(ctx context.Context) (position, time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	var end pglogrepl.LSN
	var now time.Time
	err := c.conn.QueryRow(ctx, `SELECT flushed::text, clock_timestamp(), CASE WHEN $1 AND pg_current_wal_insert_lsn() > flushed THEN txid_current() END
		FROM pg_current_wal_flush_lsn() flushed`, c.attachment.behind).Scan(&end, &now, nil)
	return position(end), now, err
}

// catalogVersionSQL changes with any DDL on the tables $1, their partitions, or publication $2.
const catalogVersionSQL = `
SELECT concat_ws('/', count(*), sum(xmin::text::int8)) FROM (
	SELECT xmin FROM pg_catalog.pg_class WHERE oid = ANY($1)
	UNION ALL SELECT xmin FROM pg_catalog.pg_attribute WHERE attrelid = ANY($1) AND attnum > 0
	UNION ALL SELECT xmin FROM pg_catalog.pg_index WHERE indrelid = ANY($1)
	UNION ALL SELECT xmin FROM pg_catalog.pg_inherits WHERE inhparent = ANY($1)
	UNION ALL SELECT xmin FROM pg_catalog.pg_publication WHERE pubname = $2
) versions`

func (c *capture) catalogVersion(ctx context.Context) (version string, err error) {
	var oids []uint32
	for _, t := range c.Tables {
		for _, m := range t.family {
			oids = append(oids, m.oid)
		}
	}
	err = c.conn.QueryRow(ctx, catalogVersionSQL, oids, c.name).Scan(&version)
	return version, err
}

// reviewIfAltered returns [cdc.Review.Changed], at little cost while there is no DDL.
func (c *capture) reviewIfAltered(ctx context.Context) (string, error) {
	limited, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	version, err := c.catalogVersion(limited)
	if err != nil || version == c.attachment.version {
		return "", err
	}
	review, err := c.Review(ctx)
	return review.Changed, err
}

// Review implements [cdc.Attachable].
func (c *capture) Review(ctx context.Context) (review cdc.Review, err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	c.attachment.version, err = c.catalogVersion(ctx)
	if err != nil {
		return review, err
	}
	relations, err := c.relations(ctx)
	if err != nil {
		return review, err
	}
	byOID := map[uint32]*relation{}
	for _, rel := range relations {
		byOID[rel.oid] = rel
		if was := c.discovered[rel.ID]; was == nil || was.oid != rel.oid {
			review.Streams = append(review.Streams, rel.ID)
		}
	}
	pub, err := c.publication(ctx)
	if err != nil {
		return review, err
	}
	err = c.loadDefinitions(ctx)
	if errors.Is(err, errAltered) {
		return cdc.Review{Changed: "a table or a column has gone"}, nil
	}
	if err != nil {
		return review, err
	}
	for _, t := range c.Tables {
		if !t.isAsSettled(byOID[t.oid]) || pub.entries[t.oid] != t.state.Published {
			review.Changed = "table " + t.ID.String() + " was altered"
		}
	}
	c.reportRetained(ctx)
	return review, nil
}

// isAsSettled reports whether the table, which has just been inspected and is now described as that, is the one that the read began with.
func (t *captured) isAsSettled(now *relation) bool {
	if now == nil || now.ID != t.ID {
		return false
	}
	now.family = t.family
	sameColumn := func(a, b sqlread.Column) bool { return a.Name == b.Name && reflect.DeepEqual(a.Type, b.Type) }
	return slices.EqualFunc(now.Columns, t.Columns, sameColumn) && slices.Equal(now.captureKey(), t.Key) &&
		now.obstacle() == "" && t.family[0].readable && reflect.DeepEqual(t.shape(), t.state.shape)
}

// checkLogged fails if a transaction has a column that the catalog did not show, or has them in
// another order, as after a swap of names. A commit is in the log a moment before queries see it.
func (c *capture) checkLogged(t *captured, attributes []attribute) error {
	if c.attachment.version == "" {
		return nil
	}
	var previous int16
	for _, a := range attributes {
		number := t.definitions[a.name].number
		if number <= previous {
			return errAltered
		}
		previous = number
	}
	return nil
}
