package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARepairDoesNotAppendOldRowsAgainForANewColumn(t *testing.T) {
	t.Parallel()
	l := newEventLog(t)
	l.into("file", "path: out")
	l.addAndRun()
	l.src.Must("ALTER TABLE events ADD kind text DEFAULT 'click'")
	l.ok("run")
	l.verifies(isEqual, "log")
	l.ok("verify", "log", "--repair")
	assert.Equal(t, 1, strings.Count(l.read("out/events.jsonl"), "\n"))
	assert.NoFileExists(t, l.path("out/events.part00002.jsonl"))
}

func TestAReloadRepeatsNoRowThatLacksTheKeyOrTheCursor(t *testing.T) {
	for name, edit := range map[string]struct{ statement, stream string }{
		"a renamed key":  {"ALTER TABLE orders RENAME id TO number", "{orders: {mode: append, cursor: at}}"},
		"a later column": {"ALTER TABLE orders ADD seen date DEFAULT '2024-01-01'", "{orders: {mode: append, cursor: seen}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			s.streams("{orders: {mode: append, cursor: at}}")
			s.ok("run")
			s.src.Must(edit.statement)
			s.ok("run")
			s.ok("run")
			s.streams(edit.stream)
			s.run("refresh", "shop", "--keep-history").exits(2, "its earlier rows have no column")
			assert.Equal(t, []string{"3"}, s.dst.Rows("SELECT count(*) FROM orders"))
		})
	}
}

func TestTheCopiesOfAFullAppendAreNotExtraOnceItIsAppended(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.streams("{orders: {mode: full-append}}")
	s.ok("run")
	s.ok("run")
	s.streams("{orders: {mode: append, cursor: id}}")
	s.run("refresh", "shop", "--keep-history").exits(0)
	s.ok("run")
	s.verifies(isEqual, "shop")
	s.dst.Must("DELETE FROM orders WHERE id = 1")
	s.run("verify", "shop").exits(1)
}
