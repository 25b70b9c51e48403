package state_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

const (
	keep, discard = state.KeepHistory, state.DiscardHistory
	bothResume    = "a: resume add; b: resume add"
	onlyB         = "b: resume add; a: stopped"
)

// A rule is one case: the connection runs once in the mode, something changes, and a run is asked for.
type rule struct {
	name          string
	mode          plan.Mode
	setUp, change func(*world)
	choices       state.Choices
	want          string
	says          []string
}

func check(t *testing.T, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			w := newWorld(t, r.mode)
			if r.setUp != nil {
				r.setUp(w)
			}
			w.run(state.Choices{})
			if r.change != nil {
				r.change(w)
			}
			outcome, text := w.outcome(r.choices)
			assert.Equal(t, r.want, outcome, text)
			for _, said := range r.says {
				assert.Contains(t, text, said)
			}
		})
	}
}

func says(texts ...string) []string { return texts }

func setMode(mode plan.Mode) func(*world) { return func(w *world) { w.a().Mode = mode } }

func hashEmail(w *world) { w.a().Hash = []string{"email"} }

func softDeletes(w *world) {
	w.holds("a", func(found *protocol.Inspection) { found.SoftDeletes = true })
}

func oldVersions(w *world) { w.holds("a", func(found *protocol.Inspection) { found.OldVersions = 3 }) }

func thirdParty(w *world) { w.intoThirdParty(allModes...) }

// conflicts are the edits of an upserted stream that need a reload, with what their refusals say.
var conflicts = map[string]func(*world){
	"its key was":                 func(w *world) { w.a().Key = []string{"customer"} },
	"its cursor was":              func(w *world) { w.a().Cursor = "id" },
	"would lack its earlier rows": func(w *world) { w.a().As = "z" },
	"both hashed and plain":       hashEmail,
	"its key column":              func(w *world) { w.a().Rename = map[string]string{"id": "n"} },
	"would read all of it again":  setMode(plan.FullAppend),
	"and is now elsewhere":        func(w *world) { w.from = "elsewhere" },
}

func TestG1EveryWayOfStartingALoadPassesTheRulesForEdits(t *testing.T) {
	var rules []rule
	for refusal, edit := range conflicts {
		for way, choices := range map[string]state.Choices{"run": {}, "backfill": backfill("a"), "a refresh of b": refresh(discard, "b"), "adopt": adopt("*")} {
			rules = append(rules, rule{name: refusal + "/" + way, mode: plan.Upsert, change: edit, choices: choices, want: "refused", says: says(refusal, "--refresh")})
		}
	}
	check(t, rules)
}

func TestEditsThatNeedNoReload(t *testing.T) {
	check(t, []rule{
		{name: "none", mode: plan.Upsert, want: bothResume},
		{name: "fewer columns", mode: plan.Upsert, change: func(w *world) { w.a().Select = []string{"-email"} }, want: bothResume},
		{name: "a filter", mode: plan.Append, change: func(w *world) { w.a().Where = "id > 1" }, want: bothResume},
		{name: "upsert to append", mode: plan.Upsert, change: setMode(plan.Append), want: bothResume},
		{name: "append to upsert, with no old version", mode: plan.Append, change: setMode(plan.Upsert), want: bothResume},
		{name: "overwrite to append", mode: plan.Overwrite, change: setMode(plan.Append), want: "a: restart replace; b: restart replace"},
		{name: "overwrite to full-append", mode: plan.Overwrite, change: setMode(plan.FullAppend), want: "a: restart add; b: restart replace"},
		{name: "a move, with --keep-state", mode: plan.Upsert, change: func(w *world) { w.from = "x" }, choices: state.Choices{KeepState: true}, want: bothResume},
	})
}

func TestG2ABackfillOfAnAppendedStreamKeepsItsVersions(t *testing.T) {
	check(t, []rule{
		{name: "upsert", mode: plan.Upsert, choices: backfill("a"), want: "a: span add"},
		{name: "append", mode: plan.Append, choices: backfill("a"), want: "a: span merge"},
		{name: "the run after it may meet the same versions", mode: plan.Append, change: func(w *world) { w.run(backfill("a")) }, want: "a: resume merge; b: resume add"},
		{name: "and only that run", mode: plan.Append, change: func(w *world) { w.run(backfill("a")); w.run(state.Choices{}) }, want: bothResume},
		{name: "into files", mode: plan.Append, setUp: func(w *world) { w.dest = firstParty() }, choices: backfill("a"), want: "refused", says: says("would repeat")},
		{name: "into a third party", mode: plan.Append, setUp: thirdParty, choices: backfill("a"), want: "refused", says: says("would repeat")},
		{name: "after an edit of the mode", mode: plan.Append, change: setMode(plan.Upsert), choices: backfill("a"), want: "refused", says: says("sync it first")},
		{name: "after an overwrite", mode: plan.Overwrite, change: setMode(plan.Upsert), choices: backfill("a"), want: "refused", says: says("sync it first")},
		{name: "with no cursor", mode: plan.Overwrite, choices: backfill("a"), want: "refused", says: says("no cursor column")},
	})
}

func TestG3AReloadErasesHistoryOnlyOnRequest(t *testing.T) {
	const merged, replaced = "a: restart merge; b: resume add", "a: restart replace; b: resume add"
	both := says("--keep-history", "--discard-history")
	cannot := func(why string) []string { return says("cannot keep that history", why, `a new name with "as"`) }
	toUpsert := func(w *world) { oldVersions(w); w.a().Mode = plan.Upsert }
	check(t, []rule{
		{name: "append", mode: plan.Append, choices: refresh("", "a"), want: "refused", says: both},
		{name: "append, kept", mode: plan.Append, choices: refresh(keep, "a"), want: merged},
		{name: "append, discarded", mode: plan.Append, choices: refresh(discard, "a"), want: replaced},
		{name: "full-append", mode: plan.FullAppend, choices: refresh("", "*"), want: "refused", says: both},
		{name: "full-append, kept", mode: plan.FullAppend, choices: refresh(keep, "a"), want: "a: restart add; b: restart add"},
		{name: "soft deletes", mode: plan.Upsert, change: softDeletes, choices: refresh("", "*"), want: "refused", says: both},
		{name: "soft deletes, kept", mode: plan.Upsert, change: softDeletes, choices: refresh(keep, "a"), want: merged},
		{name: "no history", mode: plan.Upsert, choices: refresh("", "a"), want: replaced},
		{name: "an upsert keeps the rows that its source has forgotten", mode: plan.Upsert, choices: refresh(keep, "a"), want: "a: restart reapply; b: resume add"},
		{name: "no history to keep", mode: plan.Overwrite, choices: refresh(keep, "a"), want: "a: restart replace; b: restart replace"},
		{name: "the hint for an edited upsert says what goes", mode: plan.Upsert, change: hashEmail, want: "refused", says: says("erases the rows that the source no longer has")},
		{
			name: "one is erased and the other kept", mode: plan.Append, change: hashEmail, want: "a: restart replace; b: restart merge",
			choices: state.Choices{Refresh: []string{"*"}, History: keep, Discard: []string{"a"}},
		},
		{
			name: "erasing one says nothing of the other", mode: plan.Append, want: "refused", says: says("stream b: a reload would erase"),
			choices: state.Choices{Refresh: []string{"*"}, Discard: []string{"a"}},
		},
		{name: "a table that was dropped", mode: plan.Append, change: func(w *world) { delete(w.found, "a") }, choices: refresh("", "a"), want: replaced},
		{name: "a new name leaves the old table", mode: plan.Append, change: func(w *world) { w.a().As = "z" }, choices: refresh("", "a"), want: replaced},
		{name: "the hint for an edit names the safe way", mode: plan.Append, change: func(w *world) { w.a().Cursor = "id" }, want: "refused", says: says("--refresh=a --keep-history")},
		{name: "or says what is erased", mode: plan.Append, change: hashEmail, want: "refused", says: says("--discard-history=a, which erases the earlier versions")},
		{name: "plain values cannot be kept", mode: plan.Append, change: hashEmail, choices: refresh(keep, "a"), want: "refused", says: cannot("hashed and plain")},
		{name: "append to overwrite", mode: plan.Append, change: setMode(plan.Overwrite), choices: refresh("", "a"), want: "refused", says: cannot("overwrite keeps none")},
		{name: "append to upsert", mode: plan.Append, change: toUpsert, want: "refused", says: says("would remove the earlier versions of its rows (3)")},
		{name: "append to upsert, kept", mode: plan.Append, change: toUpsert, choices: refresh(keep, "a"), want: "refused", says: cannot("one row for each key")},
		{name: "append to upsert, discarded", mode: plan.Append, change: toUpsert, choices: refresh(discard, "a"), want: replaced},
		{name: "files would repeat rows", mode: plan.Append, setUp: func(w *world) { w.dest = firstParty() }, choices: refresh(keep, "a"), want: "refused", says: cannot("would repeat")},
		{
			name: "soft deletes under another key", mode: plan.Upsert, change: func(w *world) { softDeletes(w); w.a().Key = []string{"customer"} },
			choices: refresh(keep, "a"), want: "refused", says: cannot("its key was"),
		},
		{
			name: "a key that the old rows lack", mode: plan.Append, change: func(w *world) { w.tables["a"] = append(w.tables["a"], "uid"); w.a().Key = []string{"uid"} },
			choices: refresh(keep, "a"), want: "refused", says: cannot(`no column "uid"`),
		},
		{
			name: "a change log gains a snapshot", mode: plan.Append, choices: refresh(keep, "a"), want: merged,
			setUp: func(w *world) { thirdParty(w); w.tables["a"] = append(w.tables["a"], protocol.FieldCDCDeletedAt) },
		},
		{
			name: "another stream's history", mode: plan.Append, choices: refresh("", "a"), want: "refused", says: cannot("that of stream b"),
			change: func(w *world) { delete(w.tables, "b"); w.a().As, w.a().Mode = "b", plan.Overwrite },
		},
		{
			name: "a third party's table, from a new store", mode: plan.Append, setUp: thirdParty, change: func(w *world) { clear(w.saved.Stored) },
			choices: refresh("", "a"), want: "refused", says: says("--discard-history"),
		},
		{name: "an answer with no question", mode: plan.Append, choices: state.Choices{History: discard}, want: "refused", says: says("no stream is to be reloaded")},
	})
}

func TestG3AStreamThatGetsAnEarlierNameBackMeetsItsOldRows(t *testing.T) {
	overwrittenElsewhere := func(w *world) {
		w.a().As, w.a().Mode = "z", plan.Overwrite
		w.run(refresh("", "a"))
		w.a().As = ""
	}
	check(t, []rule{
		{name: "appended", mode: plan.Append, change: overwrittenElsewhere, want: "refused", says: says("still holds the rows", "--discard-history=a")},
		{name: "full-append", mode: plan.FullAppend, change: overwrittenElsewhere, want: "refused", says: says("still holds the rows")},
		{name: "overwritten", mode: plan.Overwrite, change: overwrittenElsewhere, want: "a: restart replace; b: restart replace"},
		{
			name: "plain there and hashed now", mode: plan.Append, choices: refresh(keep, "a"), want: "refused", says: says("hashed and plain"),
			change: func(w *world) {
				w.a().As, w.a().Hash = "z", []string{"email"}
				w.run(refresh("", "a"))
				w.a().As = ""
			},
		},
	})
}

func TestG3TheHistoryOfOneSourceIsNotMixedWithAnother(t *testing.T) {
	move := func(w *world) { w.from = "elsewhere" }
	mixes := says("would mix the rows of both", "--keep-state")
	check(t, []rule{
		{name: "append", mode: plan.Append, change: move, choices: refresh(keep, "*"), want: "refused", says: mixes},
		{name: "upsert", mode: plan.Upsert, change: move, choices: refresh(keep, "*"), want: "refused", says: mixes},
		{name: "full-append", mode: plan.FullAppend, change: move, choices: refresh(keep, "*"), want: "refused", says: mixes},
		{name: "overwrite", mode: plan.Overwrite, change: move, choices: refresh(keep, "*"), want: "a: restart replace; b: restart replace"},
		{name: "erased", mode: plan.Append, change: move, choices: refresh(discard, "*"), want: "a: restart replace; b: restart replace"},
		{
			name: "the same data", mode: plan.Append, change: move, want: "a: restart merge; b: restart merge",
			choices: state.Choices{Refresh: []string{"*"}, History: keep, KeepState: true},
		},
	})
}

func TestG3ErasingTheHistoryOfAStreamThatIsNotReloadedIsAMistake(t *testing.T) {
	choices := state.Choices{Refresh: []string{"a"}, Discard: []string{"b"}}
	check(t, []rule{{name: "b", mode: plan.Upsert, choices: choices, want: "refused", says: says("no such stream is to be reloaded")}})
}

func TestG5AConnectionDoesNotCopyItsOwnCopies(t *testing.T) {
	findsItsOutput := func(w *world) {
		w.tables["c"] = w.tables["a"]
		w.readBy = map[protocol.StreamID]protocol.StreamID{{Name: "a"}: {Name: "c"}}
	}
	check(t, []rule{{name: "c", mode: plan.Upsert, change: findsItsOutput, want: onlyB + "; c: stopped", says: says("copy its own copies")}})
}

func TestG5AnotherNameIsOfferedOnlyWhereItCanHelp(t *testing.T) {
	w := newWorld(t, plan.Overwrite)
	w.readBy = map[protocol.StreamID]protocol.StreamID{{Name: "a"}: {Name: "a"}}
	_, text := w.outcome(state.Choices{})
	assert.Contains(t, text, "narrow the source's path")
	assert.NotContains(t, text, `"as"`)

	w.hasOwnTable("a", 1)
	_, text = w.outcome(state.Choices{})
	assert.Contains(t, text, `another name with "as"`)
}

func TestG4OneRefusalListsEveryTableAndAChoiceCoversOnlyWhatItNames(t *testing.T) {
	w := newWorld(t, plan.Upsert)
	w.tables["c"] = w.tables["b"]
	w.a().Mode, w.a().As = plan.Overwrite, "alpha"
	w.hasOwnTable("alpha", 1200)
	w.hasOwnTable("b", 1)

	outcome, text := w.outcome(state.Choices{})
	assert.Equal(t, "refused", outcome)
	assert.Contains(t, text, `table "alpha" already exists with 1,200 rows, and connection "shop" did not write it. It would be replaced`)
	assert.Contains(t, text, `table "b" already exists with 1 row, and connection "shop" did not write it. It would be merged into`)
	assert.Contains(t, text, "--adopt=alpha")

	for _, pattern := range []string{"alpha", "a", "al*"} {
		outcome, _ = w.outcome(adopt(pattern))
		assert.Equal(t, "a: restart replace; c: restart add; b: stopped", outcome)
	}
	outcome, _ = w.outcome(adopt("*"))
	assert.Equal(t, "a: restart replace; b: restart add; c: restart add", outcome)
	_, text = w.outcome(adopt("alhpa"))
	assert.Contains(t, text, `did you mean "alpha"`)
}

func TestG4APatternNamesTheTableAndNotAStreamOfThatName(t *testing.T) {
	w := newWorld(t, plan.Overwrite)
	w.a().As = "b"
	w.selection.Rules = append(w.selection.Rules, plan.Rule{Pattern: "b", Adjusts: true, Options: plan.Options{As: "c"}})
	w.hasOwnTable("b", 1)
	w.hasOwnTable("c", 1)
	outcome, _ := w.outcome(adopt("b"))
	assert.Equal(t, "a: restart replace; b: stopped", outcome)
}

func TestG6AnAdoptedTableIsNotAppendedTwice(t *testing.T) {
	check(t, []rule{{name: "restored alone", mode: plan.Append, change: func(w *world) { w.hasOwnTable("a", 5) }, choices: adopt("a"), want: "a: resume merge; b: resume add"}})
}

func TestTheFlagsOfOneRefusalWorkTogether(t *testing.T) {
	w := newWorld(t, plan.Append)
	w.run(state.Choices{})
	w.from, w.a().Cursor, w.tables["c"] = "elsewhere", "id", w.tables["b"]
	w.hasOwnTable("c", 0)
	outcome, text := w.outcome(state.Choices{})
	assert.Equal(t, "refused", outcome)
	for _, said := range []string{"3 problems", "--keep-state", "--refresh=a --keep-history", "--adopt=c", "work together"} {
		assert.Contains(t, text, said)
	}
	outcome, _ = w.outcome(state.Choices{KeepState: true, Refresh: []string{"a"}, History: keep, Adopt: []string{"c"}})
	assert.Equal(t, "a: restart merge; b: resume add; c: restart add", outcome)
}

func TestG5NoChoiceWritesToWhatIsRead(t *testing.T) {
	a := protocol.StreamID{Name: "a"}
	read := func(w *world) { w.readBy = map[protocol.StreamID]protocol.StreamID{a: a} }
	everything := state.Choices{Adopt: []string{"*"}, KeepState: true, Refresh: []string{"a"}, History: discard}
	check(t, []rule{
		{name: "run", mode: plan.Upsert, change: read, want: onlyB, says: says("never writes to what it reads")},
		{name: "every flag", mode: plan.Upsert, change: read, choices: everything, want: onlyB},
		{name: "backfill", mode: plan.Upsert, change: read, choices: backfill("a"), want: "refused", says: says("never writes to what it reads")},
	})
}

func TestG7AProtectedColumnThatMayHaveBeenRenamedStopsItsStream(t *testing.T) {
	columns := func(names ...string) func(*world) { return func(w *world) { w.tables["a"] = names } }
	renamed := columns("id", "at", "customer", "contact")
	hashedEverywhere := func(w *world) { w.selection.Defaults.Hash = []string{"email"} }
	leftOutEverywhere := func(w *world) { w.selection.Defaults.Select = []string{"-EMAIL"} }
	said := says("may have been renamed", "contact")
	check(t, []rule{
		{name: "hashed", mode: plan.Upsert, setUp: hashEmail, change: renamed, want: onlyB, says: said},
		{name: "hashed everywhere", mode: plan.Upsert, setUp: hashedEverywhere, change: renamed, want: onlyB, says: said},
		{name: "left out everywhere", mode: plan.Upsert, setUp: leftOutEverywhere, change: renamed, want: onlyB, says: said},
		{name: "overwritten", mode: plan.Overwrite, setUp: hashedEverywhere, change: renamed, want: "b: restart replace; a: stopped", says: said},
		{name: "refreshed", mode: plan.Upsert, setUp: hashedEverywhere, change: renamed, choices: refresh(discard, "a"), want: onlyB, says: said},
		{name: "backfilled", mode: plan.Upsert, setUp: hashedEverywhere, change: renamed, choices: backfill("a"), want: "refused", says: said},
		{name: "only dropped", mode: plan.Upsert, setUp: hashedEverywhere, change: columns("id", "at"), want: bothResume},
		{name: "only added", mode: plan.Upsert, setUp: hashedEverywhere, change: columns("id", "at", "email", "contact"), want: bothResume},
		{name: "in another case", mode: plan.Upsert, setUp: hashedEverywhere, change: columns("id", "at", "Email"), want: bothResume},
		{name: "then hashed too", mode: plan.Upsert, setUp: hashEmail, change: func(w *world) { renamed(w); w.a().Hash = []string{"contact"} }, want: bothResume},
	})
}

func TestG7AStreamThatMayHaveBeenRenamedKeepsItsColumnsProtected(t *testing.T) {
	renameTo := func(columns ...string) func(*world) {
		return func(w *world) {
			w.tables["c"] = columns
			delete(w.tables, "a")
			w.selection.Rules = nil
		}
	}
	leaveOutEmail := func(w *world) { w.a().Select = []string{"-email"} }
	same := renameTo("id", "at", "customer", "email")
	check(t, []rule{
		{name: "hashed", mode: plan.Upsert, setUp: hashEmail, change: same, want: "refused", says: says("may be stream a under a new name")},
		{name: "left out", mode: plan.Upsert, setUp: leaveOutEmail, change: same, want: "refused", says: says(`column "email"`)},
		{name: "another table", mode: plan.Upsert, setUp: hashEmail, change: renameTo("id", "at", "email"), want: "b: resume add; c: restart add"},
		{name: "nothing was protected", mode: plan.Upsert, change: same, want: "b: resume add; c: restart add"},
	})
}

func TestAfterAnUpgradeOnlyAnEditRefusesTheWholeRun(t *testing.T) {
	upgraded := func(change func(*world)) func(*world) {
		return func(w *world) {
			for _, streams := range []map[protocol.StreamID]state.Stream{w.saved.Stored, w.saved.Checkpoints} {
				for id, s := range streams {
					s.Record.Settings = ""
					streams[id] = s
				}
			}
			change(w)
		}
	}
	obstacle := func(w *world) {
		w.holds("a", func(found *protocol.Inspection) { found.Obstacle = &protocol.ErrorTrace{Message: "a view"} })
	}
	check(t, []rule{
		{name: "an edit", mode: plan.Upsert, change: upgraded(conflicts["its cursor was"]), want: "refused"},
		{name: "trouble that came by itself", mode: plan.Upsert, change: upgraded(obstacle), want: onlyB},
	})
}

func TestTroubleThatCameByItselfStopsOnlyItsStream(t *testing.T) {
	obstacle := func(w *world) {
		w.holds("a", func(found *protocol.Inspection) {
			found.Obstacle = &protocol.ErrorTrace{Message: "a view is in the way"}
		})
	}
	check(t, []rule{
		{name: "its cursor was dropped", mode: plan.Upsert, change: func(w *world) { w.tables["a"] = []string{"id"} }, want: onlyB, says: says("needs a cursor")},
		{name: "the destination cannot take it", mode: plan.Upsert, change: obstacle, want: onlyB, says: says("a view is in the way")},
		{
			name: "a new table meets one of the user's", mode: plan.Upsert, change: func(w *world) { w.tables["c"] = w.tables["b"]; w.hasOwnTable("c", 2) },
			want: bothResume + "; c: stopped", says: says("--adopt=c"),
		},
		{name: "but after an edit nothing moves", mode: plan.Upsert, change: func(w *world) { w.a().Cursor = "typo" }, want: "refused", says: says(`no column "typo"`)},
	})
}

func TestP2AReloadDoesNotRelyOnAThirdPartysGenerations(t *testing.T) {
	failedReload := func(w *world) {
		d, err := w.decide(refresh(discard, "a"))
		require.NoError(w.t, err)
		a := w.saved.Stored[d.Loads[0].ID()]
		a.Record, _ = d.Loads[0].Begun(a.Record)
		w.saved.Stored[d.Loads[0].ID()] = a
	}
	check(t, []rule{
		{name: "append", mode: plan.Append, setUp: thirdParty, choices: refresh(discard, "a"), want: "a: restart overwrite; b: resume add"},
		{name: "upsert", mode: plan.Upsert, setUp: thirdParty, choices: refresh("", "a"), want: "a: restart clear, then add; b: resume add"},
		{name: "overwrite to append", mode: plan.Overwrite, setUp: thirdParty, change: setMode(plan.Append), want: "a: restart overwrite; b: restart replace"},
		{name: "one that failed may have emptied the table", mode: plan.Append, setUp: thirdParty, change: failedReload, want: "a: restart overwrite; b: resume add"},
		{
			name: "a queue", mode: plan.Append, setUp: func(w *world) { w.intoThirdParty(protocol.Append) }, choices: refresh(discard, "*"),
			want: "refused", says: says("would repeat every row"),
		},
	})
}

func TestP7AStreamThatAThirdPartysLogHasPassedNeedsAReload(t *testing.T) {
	followsLog := func(w *world) { thirdParty(w); w.movesLog = true }
	leftOutOnce := func(w *world) {
		w.selection.Rules[0].Adjusts, w.a().Enabled = false, new(false)
		w.run(state.Choices{})
		w.selection.Rules[0].Adjusts, w.a().Enabled = true, nil
	}
	check(t, []rule{
		{name: "never left out", mode: plan.Upsert, setUp: followsLog, want: bothResume},
		{name: "left out", mode: plan.Upsert, setUp: followsLog, change: leftOutOnce, want: onlyB, says: says("has missed changes", "--refresh=a")},
		{name: "reloaded", mode: plan.Upsert, setUp: followsLog, change: func(w *world) { leftOutOnce(w); w.run(refresh("", "a")) }, want: bothResume},
		{name: "with a cursor of its own", mode: plan.Upsert, setUp: thirdParty, change: leftOutOnce, want: bothResume},
	})
}

// Whatever is edited and whichever flags are given, in any order of runs.
func TestNothingIsDestroyedThatTheUserDidNotNameProperty(t *testing.T) {
	modes := []plan.Mode{plan.Overwrite, plan.FullAppend, plan.Append, plan.Upsert}
	testenv.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.SampledFrom(modes).Draw(t, "mode"))
		patterns := rapid.SampledFrom([][]string{nil, nil, {"a"}, {"b"}, {"*"}})
		hasHistory := map[string]bool{} // by table
		for range rapid.IntRange(1, 8).Draw(t, "runs") {
			switch rapid.IntRange(0, 5).Draw(t, "change") {
			case 0:
				w.a().Mode = rapid.SampledFrom(modes).Draw(t, "new mode")
			case 1:
				w.a().As = rapid.SampledFrom([]string{"", "z"}).Draw(t, "as")
			case 2:
				w.a().Key = []string{rapid.SampledFrom([]string{"id", "customer"}).Draw(t, "key")}
			case 3:
				w.hasOwnTable("b", 3)
				hasHistory["b"] = false
			}
			choices := state.Choices{Refresh: patterns.Draw(t, "refresh"), Adopt: patterns.Draw(t, "adopt")}
			if choices.Refresh != nil {
				choices.History = rapid.SampledFrom([]state.History{"", keep, discard}).Draw(t, "history")
			}
			d, err := w.decide(choices)
			for _, q := range questionsOf(d, err) {
				require.NotEmpty(t, q.Hint, q.Message)
			}
			if err != nil {
				continue
			}
			for _, l := range d.Loads {
				named := func(patterns []string) bool {
					return slices.Contains(patterns, "*") || slices.Contains(patterns, l.Source.Name)
				}
				table := l.Dest.Name
				if w.inspection(table).Owner == protocol.OwnerOther {
					require.True(t, named(choices.Adopt), "it writes to the user's table %s", table)
				}
				if hasHistory[table] && (l.Replaces() || l.Mode == plan.Upsert) {
					require.True(t, named(choices.Refresh) && choices.History == discard, "it erases the history of %s", table)
				}
				hasHistory[table] = l.Mode == plan.Append || l.Mode == plan.FullAppend
				w.holds(table, func(found *protocol.Inspection) {
					found.OldVersions = 0
					if hasHistory[table] {
						found.OldVersions = 1
					}
				})
			}
			w.commit(d)
		}
	})
}
