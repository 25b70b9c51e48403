package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// dropInDestination removes the table of stream a, and leaves its checkpoint.
func dropInDestination(w *world) {
	id := protocol.StreamID{Name: "a"}
	s := w.saved.Checkpoints[id]
	s.Missing = true
	w.saved.Checkpoints[id] = s
	delete(w.found, "a")
}

func TestG7ARenameIsNoticedWhateverElseHasChanged(t *testing.T) {
	rename := func(to string, columns ...string) func(*world) {
		return func(w *world) {
			w.tables[to] = columns
			delete(w.tables, "a")
			w.selection.Rules = nil
		}
	}
	toNew := rename("c", "id", "at", "customer", "email")
	renamed := says("may be stream a under a new name")
	check(t, []rule{
		{name: "to another stream's name", mode: plan.Upsert, setUp: hashEmail, change: rename("b", "id", "at", "customer", "email"), want: "refused", says: renamed},
		{name: "with columns in another case", mode: plan.Upsert, setUp: hashEmail, change: rename("c", "id", "at", "CUSTOMER", "EMAIL"), want: "refused", says: renamed},
		{
			name: "the old table was dropped in the destination", mode: plan.Upsert, setUp: hashEmail, want: "refused", says: renamed,
			change: func(w *world) { dropInDestination(w); toNew(w) },
		},
		{
			name: "and there is no store", mode: plan.Upsert, setUp: hashEmail, want: "refused", says: renamed,
			change: func(w *world) { dropInDestination(w); toNew(w); clear(w.saved.Stored) },
		},
		{
			name: "a stream that always had the column", mode: plan.Upsert, want: "b: resume add",
			setUp:  func(w *world) { hashEmail(w); w.tables["b"] = w.tables["a"] },
			change: rename("b", "id", "at", "customer", "email"),
		},
		{
			name: "a column, after the table was dropped in the destination", mode: plan.Upsert, want: onlyB, says: says("may have been renamed"),
			setUp:  func(w *world) { w.tables["b"], w.selection.Defaults.Hash = w.tables["a"], []string{"email"} },
			change: func(w *world) { dropInDestination(w); w.tables["a"] = []string{"id", "at", "customer", "mail"} },
		},
	})
}

func TestACopyOfATableDoesNotLetOutItsProtectedColumn(t *testing.T) {
	add := func(name string, columns ...string) func(*world) {
		return func(w *world) { w.tables[name] = columns }
	}
	copied := says("may be a copy of stream a")
	check(t, []rule{
		{name: "a shadow table", mode: plan.Upsert, setUp: hashEmail, change: add("_a_gho", "id", "at", "email"), want: bothResume + "; _a_gho: stopped", says: copied},
		{name: "a shadow table that renames it", mode: plan.Upsert, setUp: hashEmail, change: add("_a_new", "id", "at", "contact"), want: bothResume + "; _a_new: stopped", says: copied},
		{name: "a backup", mode: plan.Upsert, setUp: hashEmail, change: add("a_old", "id", "at", "customer", "email"), want: bothResume + "; a_old: stopped", says: copied},
		{name: "another table", mode: plan.Upsert, setUp: hashEmail, change: add("a_tags", "id", "at", "email"), want: "a: resume add; a_tags: restart add; b: resume add"},
	})
}

func TestG7AColumnThatWasLeftOutStillHoldsItsValues(t *testing.T) {
	leaveOut := func(w *world) {
		w.a().Select = []string{"-email"}
		w.run(state.Choices{})
		w.run(state.Choices{})
	}
	comesBackHashed := func(between func(*world)) func(*world) {
		return func(w *world) {
			leaveOut(w)
			between(w)
			w.a().Select = nil
			hashEmail(w)
		}
	}
	check(t, []rule{
		{name: "after a reload that keeps", mode: plan.Upsert, change: comesBackHashed(func(w *world) { w.run(refresh(keep, "a")) }), want: "refused", says: says("hashed and plain")},
		{name: "after one that replaces", mode: plan.Upsert, change: comesBackHashed(func(w *world) { w.run(refresh("", "a")) }), want: bothResume},
		{name: "under a new name", mode: plan.Upsert, change: comesBackHashed(func(w *world) { w.a().Rename = map[string]string{"email": "digest"} }), want: bothResume},
	})

	w := newWorld(t, plan.Upsert)
	w.run(state.Choices{})
	leaveOut(w)
	warnings := w.run(refresh(keep, "a")).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], `column "email" is left out, but the history that is kept still has its values`)
	w.run(refresh("", "a"))
	assert.Empty(t, w.run(refresh(keep, "a")).Warnings)
}
