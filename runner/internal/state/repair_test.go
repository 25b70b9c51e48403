package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

var repairA = state.Choices{Repair: true, Only: []string{"a"}}

func TestARepairPassesTheGuardsOfALoad(t *testing.T) {
	check(t, []rule{
		{name: "a new key", mode: plan.Upsert, change: func(w *world) { w.a().Key = []string{"customer"} },
			choices: repairA, want: "refused", says: says("its key was", "verify cannot settle that")},
		{name: "another source", mode: plan.Upsert, change: func(w *world) { w.from = "another" }, choices: repairA, want: "refused"},
		{name: "a column that is now hashed", mode: plan.Upsert, change: hashEmail, choices: repairA, want: "refused", says: says("hashed and plain")},
		{name: "a new column", mode: plan.Append, change: func(w *world) { w.tables["a"] = append(w.tables["a"], "phone") },
			choices: repairA, want: "refused", says: says("sync it first")},
	})
}

func TestEachModeHasItsWayToMend(t *testing.T) {
	for mode, want := range map[plan.Mode]state.Mend{
		plan.Upsert: state.MendByKey, plan.Overwrite: state.MendByKey, plan.Append: state.MendByMerge, plan.FullAppend: state.MendByLoad,
	} {
		w := newWorld(t, mode)
		w.run(state.Choices{})
		d, err := w.decide(repairA)
		require.NoError(t, err)
		require.Len(t, d.Loads, 1)
		assert.Equal(t, want, d.Loads[0].Mend, mode)
		assert.False(t, new(d.Loads[0].ForMending()).Replaces() && want != state.MendByLoad, "%s is mended without replacing its data", mode)
	}
}
