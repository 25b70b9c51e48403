package drift

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// commandEvents are the ways to start a load. One ends each round of changes.
var commandEvents = []event{
	{"run", 30, always, func(w *world) { w.sync("run", w.first.name) }},
	{"refresh", 1, always, func(w *world) { w.sync("refresh", w.first.name) }},
	{"refresh-and-keep-history", 2, always, func(w *world) { w.sync("refresh", w.first.name, "--keep-history") }},
	{"backfill", 2, all(fromSQLCursor, intoSQL, not(with("keyless"))), func(w *world) {
		w.backfill()
		w.sync("run", w.first.name)
	}},
	{"repair", 2, always, func(w *world) { w.repairAndRun() }},
	{"damage-and-repair", 2, intoSQL, func(w *world) {
		w.sync("run", w.first.name)
		w.damageAndRepair()
	}},
	{"run-while-updating", 8, fromAPI, func(w *world) {
		if isIncremental(w.first.mode) {
			w.api.changeBetweenPages(func() { updating((*table).now)(w) })
		}
		w.sync("run", w.first.name)
	}},
}

// sync loads the first connection with a command, and then the second, if there is one.
func (w *world) sync(command ...string) {
	w.first.compare(w.first.load(command...))
	w.runSecond()
}

func (w *world) runSecond() {
	w.oldName = ""
	if w.second != nil {
		w.second.follow(w.first)
	}
}

// backfill reads the span between two rows again. It may be refused, since the ordinary run that follows must settle that.
func (w *world) backfill() {
	c := w.first
	cursor, _ := findColumn(w.table.columns, c.cursor)
	var positions []int64
	for _, r := range w.table.rows {
		if at, hasPosition := position(r.cells[c.cursor]); hasPosition && !r.cells[c.cursor].mayNotFit {
			positions = append(positions, at)
		}
	}
	if len(positions) == 0 || !isIncremental(c.mode) {
		return
	}
	span := [2]int64{oneOf(w.random, positions), oneOf(w.random, positions)}
	slices.Sort(span[:])
	typed := func(at int64) string {
		switch {
		case cursor.kind == date:
			return time.UnixMilli(at).UTC().Format(time.DateOnly)
		case cursor.kind.isTime():
			return time.UnixMilli(at).UTC().Format(time.RFC3339Nano)
		}
		return strconv.FormatInt(at, 10)
	}
	r := w.runner("backfill", c.name, "--stream", c.stream, "--from", typed(span[0]), "--to", typed(span[1]))
	switch {
	case r.code == 0:
		c.compare(load{span: &span})
	case len(hintsIn(r.stderr)) == 0:
		fail(uselessHint, "there is no hint")
	}
}

// repairAndRun repairs a copy that is not up to date. A repair leaves newer rows for the next run, so the two are judged together.
func (w *world) repairAndRun() {
	c := w.first
	if c.mode == fullAppend { // whether it adds a copy is for the repair to say
		w.sync("run", c.name)
		return
	}
	r := w.runner("verify", c.name, "--repair")
	if r.code != 0 && len(hintsIn(r.stderr)) == 0 {
		fail(failedRepair, "it exits %d with no hint", r.code)
	}
	l := c.load("run", c.name)
	l.repairs = r.code == 0
	c.compare(l)
	w.runSecond()
}

// damageAndRepair damages a copy that is up to date. An appended one is left alone, since its history cannot be repaired.
func (w *world) damageAndRepair() {
	c := w.first
	if c.mode == fullAppend {
		return
	}
	if c.mode != appendMode {
		c.to.(*sqlDestination).damage(w, c.table)
		c.model.last.records = c.to.read(c.table)
	}
	r := w.runner("verify", c.name, "--repair")
	switch {
	case r.code == 0:
		if strings.Contains(r.stdout, "not counting") { // it has left some rows to a run that is due to read them
			c.load("run", c.name)
		}
		c.compare(load{repairs: true})
		w.runSecond()
	case c.mode == appendMode: // it cannot always be repaired, and then a run must do
		w.tally.stopsFollowed++
		w.sync(c.followHints([]string{"run", c.name}, r.stderr)...)
	case len(c.model.last.records) == 0 && strings.Contains(r.stderr, "sync it first"): // the damage emptied the table, which a run loads again
		w.tally.stopsFollowed++
		w.sync("run", c.name)
	default:
		fail(failedRepair, "it exits %d", r.code)
	}
}
