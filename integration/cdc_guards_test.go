package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The table that stops sorts between the others, so that one is loaded before it and one after.
const threeTables = `CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE m (id int PRIMARY KEY, n int); CREATE TABLE z (id int PRIMARY KEY);
	INSERT INTO a VALUES (1); INSERT INTO m VALUES (1, 1), (2, 2); INSERT INTO z VALUES (1)`

// stopsAlone changes all three tables before each of several runs, which are enough for the
// slot to move on. Each run must load a and z, leave m as it is, and say the texts.
func (p *pair) stopsAlone(texts ...string) {
	p.t.Helper()
	before := p.dst.Rows("SELECT id, n FROM m ORDER BY id")
	for id := 10; id < 14; id++ {
		p.src.Must(fmt.Sprintf("INSERT INTO a VALUES (%d); INSERT INTO m VALUES (%[1]d, 0); INSERT INTO z VALUES (%[1]d)", id))
		p.run(p.sync...).exits(1, texts...)
		p.requireEqual("SELECT id FROM a ORDER BY id")
		p.requireEqual("SELECT id FROM z ORDER BY id")
		assert.Equal(p.t, before, p.dst.Rows("SELECT id, n FROM m ORDER BY id"))
	}
}

func TestG11ASwappedTableStopsAloneUntilItIsReloaded(t *testing.T) {
	p := capturing(t, threeTables, "--retries", "0")
	p.after()
	p.src.Must(`CREATE TABLE next (LIKE m INCLUDING ALL); INSERT INTO next VALUES (2, 20), (3, 30); DROP TABLE m; ALTER TABLE next RENAME TO m`)
	p.stopsAlone("changes to public.m are missing", "took its name", "--refresh=public.m --keep-history")

	assert.EqualValues(t, 6, p.ok(with(p.sync, "--refresh=public.m", "--keep-history")...).summary().Committed, "only m is read again")
	p.after("DELETE FROM m WHERE id = 2")
	p.requireEqual("SELECT id, n FROM m ORDER BY id")
}

func TestG11ATableWhoseColumnCannotBeWidenedStopsAloneAndCatchesUp(t *testing.T) {
	// An append stops for good at a change of type that rewrites the rows, so its column widens without one.
	for mode, types := range map[string][2]string{"upsert": {"int", "bigint"}, "append": {"numeric(10)", "numeric(20)"}} {
		t.Run(mode, func(t *testing.T) {
			p := capturing(t, threeTables+"; ALTER TABLE m ALTER n TYPE "+types[0], "--retries", "0", "--mode", mode)
			p.after()
			p.dst.Must("CREATE VIEW report AS SELECT n FROM m")
			p.src.Must("ALTER TABLE m ALTER n TYPE " + types[1] + "; INSERT INTO m VALUES (3, 1 << 30), (4, 1::int8 << 40); DELETE FROM m WHERE id = 1")
			p.stopsAlone("stream public.m", "report")

			p.dst.Must("DROP VIEW report")
			p.after()
			if mode == "append" {
				assert.Equal(t, []string{"1", "1", "2", "3", "4", "10", "11", "12", "13"}, p.dst.Rows("SELECT id FROM m ORDER BY id"), "each change once")
				assert.Equal(t, []string{"1"}, p.dst.Rows("SELECT id FROM m WHERE _ab_cdc_deleted_at IS NOT NULL"))
			} else {
				p.requireEqual("SELECT id, n FROM m ORDER BY id")
			}
			p.requireEqual("SELECT id FROM a ORDER BY id")
			assert.Zero(t, p.after().Committed)
		})
	}
}

func TestG11AStreamThatTheSlotNoLongerWaitsForAsksForAReload(t *testing.T) {
	t.Parallel()
	p := newCapture(t, captureServer(t, "max_slot_wal_keep_size=64MB").Database(t), "--retries", "0")
	p.src.Must(threeTables)
	p.after()
	p.dst.Must("CREATE VIEW report AS SELECT n FROM m")
	p.src.Must("ALTER TABLE m ALTER n TYPE bigint; DELETE FROM m WHERE id = 1")
	p.src.Must("SELECT pg_logical_emit_message(true, '', repeat('x', 17 << 20))")
	p.stopsAlone("stream public.m")

	p.dst.Must("DROP VIEW report")
	p.run(p.sync...).exits(1, "changes to public.m are missing", "--refresh=public.m --keep-history")
	p.ok(with(p.sync, "--refresh=public.m", "--keep-history")...)
	p.requireEqual("SELECT id, n FROM m ORDER BY id")
}

func TestAnAppendedLogGainsRowsOnlyForANewColumn(t *testing.T) {
	p := capturing(t, notesTable, "--mode", "append")
	for _, step := range []struct{ statement, rows string }{
		{"SELECT", "3"}, {"SELECT", "3"}, {"ALTER TABLE notes ADD stage int DEFAULT 5", "6"}, {"SELECT", "6"},
	} {
		p.after(step.statement)
		assert.Equal(t, []string{step.rows}, p.dst.Rows("SELECT count(*) FROM notes"), step.statement)
	}
}
