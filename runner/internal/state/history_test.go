package state_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

func dropCursor(w *world) { w.selection.Defaults.Cursor = "" }

func TestAHistoryIsNeverErasedUnasked(t *testing.T) {
	const erases = "--discard-history=a, which erases the earlier versions"
	var rules []rule
	for way, setUp := range map[string]func(*world){"by a cursor": nil, "by comparing": dropCursor} {
		for _, mode := range []plan.Mode{plan.Overwrite, plan.FullAppend, plan.Append, plan.Upsert} {
			change := func(w *world) { w.a().Mode, w.a().Cursor = mode, "at" }
			name := way + " to " + string(mode)
			rules = append(rules,
				rule{name: name, setUp: setUp, change: change, want: "refused", says: says("set the mode to history", erases)},
				rule{name: name + ", reloaded", setUp: setUp, change: change, choices: refresh("", "a"), want: "refused"},
				rule{name: name + ", kept", setUp: setUp, change: change, choices: refresh(keep, "a"), want: "refused"},
			)
		}
		rules = append(rules,
			rule{name: way + ", reloaded", setUp: setUp, choices: refresh("", "a"), want: "refused", says: says("--keep-history")},
			rule{name: way + ", hashed", setUp: setUp, change: hashEmail, want: "refused", says: says("both hashed and plain", erases)},
			rule{name: way + ", hashed and kept", setUp: setUp, change: hashEmail, choices: refresh(keep, "a"), want: "refused"},
			rule{name: way + ", another key", setUp: setUp, change: conflicts["its key was"], want: "refused", says: says(erases)},
		)
	}
	for i := range rules {
		rules[i].mode = plan.History
	}
	check(t, rules)
}

func TestHowAHistoryStartsAndGoesOn(t *testing.T) {
	toHistory := setMode(plan.History)
	check(t, []rule{
		{name: "by a cursor", mode: plan.History, want: bothResume},
		{name: "by comparing", mode: plan.History, setUp: dropCursor, want: "a: restart add; b: restart add"},
		{name: "kept", mode: plan.History, choices: refresh(keep, "a"), want: "a: restart merge; b: resume add"},
		{name: "discarded", mode: plan.History, choices: refresh(discard, "a"), want: "a: restart replace; b: resume add"},
		{name: "backfilled", mode: plan.History, choices: backfill("a"), want: "a: span add"},
		{name: "without its cursor", mode: plan.History, change: dropCursor, want: "refused", says: says("--refresh=a --keep-history")},
		{name: "from an upsert", mode: plan.Upsert, change: toHistory, want: bothResume},
		{name: "from an overwrite", mode: plan.Overwrite, change: toHistory, want: "a: restart replace; b: restart replace"},
		{name: "from old versions", mode: plan.Append, setUp: oldVersions, change: toHistory, want: "refused", says: says("nothing says when")},
		{name: "into a third party", mode: plan.Upsert, setUp: thirdParty, change: toHistory, want: "refused", says: says("SQL destinations")},
	})
}

func TestAHistorySaysThatItKeepsWhatIsNowLeftOut(t *testing.T) {
	for pattern, want := range map[string]string{"-email": `column "email" is left out`, "-customer.phone": `a field in column "customer" is left out`} {
		w := newWorld(t, plan.History)
		w.run(state.Choices{})
		w.a().Select = []string{pattern}
		warnings := w.run(state.Choices{}).Warnings
		require.Len(t, warnings, 1, pattern)
		assert.Contains(t, warnings[0], want)
		assert.Empty(t, w.run(state.Choices{}).Warnings)
	}
}
