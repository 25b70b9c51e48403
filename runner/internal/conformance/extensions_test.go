package conformance_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/conformance"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// extended is [faulty] for testdata/extended, which has typed rows and splits.
func extended(t *testing.T, role protocol.Role, fault string) connector.Endpoint {
	program := testenv.Binary(t, "./runner/internal/conformance/testdata/extended")
	dir := t.TempDir()
	script := filepath.Join(dir, string(role)+"-extended")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nexec %q %s %s %q \"$@\"\n", program, role, fault, dir), 0o755))
	return connector.Endpoint{
		Ref:    launch.Ref{Kind: launch.Exec, Target: script},
		Config: config.FromJSON("config", json.RawMessage(`{"api_token":"private/token-1"}`)),
	}
}

var extensionChecks = map[protocol.Role][]string{
	source:      {"typed-read", "splits", "split-versions"},
	destination: {"typed-write", "stage-publish", "stage-resume", "stage-rounds"},
}

func TestRightExtensionsPassAlsoASecondTime(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/conformance.md"))
	require.NoError(t, err)
	for _, tt := range []struct {
		role    protocol.Role
		variant string
	}{{source, "none"}, {destination, "none"}, {destination, "append-only"}} {
		e := extended(t, tt.role, tt.variant)
		for range 2 {
			report, err := run(t, e, conformance.Options{})
			require.NoError(t, err)
			assert.Empty(t, results(report, conformance.Failed))
			passed := results(report, conformance.Passed)
			for _, name := range extensionChecks[tt.role] {
				assert.Contains(t, passed, name)
				assert.Empty(t, passed[name], "%s left something untested", name)
				assert.Contains(t, string(manual), "| `"+name+"` |")
			}
		}
	}
}

func TestReadingBackAndEvolvingPassAlsoASecondTime(t *testing.T) {
	e := extended(t, destination, "storing")
	for range 2 {
		report, err := run(t, e, conformance.Options{})
		require.NoError(t, err)
		assert.Empty(t, results(report, conformance.Failed))
		assert.Subset(t, results(report, conformance.Passed), map[string]string{"read-back": "", "evolve": ""})
	}
}

func TestEachFaultOfAnExtensionFailsItsCheckAndNoOther(t *testing.T) {
	tests := []struct {
		role               protocol.Role
		fault, check, seen string
	}{
		{source, "typed-value", "typed-read", "they differ in price\n"},
		{source, "typed-spelling", "typed-read", "they differ in price\n"},
		{source, "typed-row-lost", "typed-read", "lack 1 of the 12 records"},
		{source, "gap", "splits", "the splits lack 1 of the 12 records"},
		{source, "overlap", "splits", "have 1 that it lacks or that are repeated"},
		{source, "range-twice", "splits", "the same range"},
		{source, "split-value", "splits", "they differ in note\n"},
		{source, "planner-only", "splits", "read_split failed: no plan is open"},
		{source, "gap-on-resume", "splits", "a plan that resumes lack 1"},
		{source, "plan-disagrees", "split-versions", "another version in its own plan"},
		{source, "version-of-process", "split-versions", "another version when a second process reads it"},
		{source, "version-of-snapshot", "split-versions", "another version in a second plan"},
		{source, "new-ranges", "split-versions", "only 1 of the 2 ranges"},
		{source, "split-leaks", "no-secrets", "session printed the value of api_token on stderr"},

		{destination, "needs-json", "typed-write", "a record has no data"},
		{destination, "reads-raw-values", "typed-write", "changed values of 12 typed rows, and of 0 JSON records"},
		{destination, "ignores-damage", "typed-write", "did not fail at a damaged frame"},
		{destination, "storing-floats", "read-back", `row 6 has another value in "big"`},
		{destination, "storing-until-evolution", "evolve", "gave 2 of its 3 rows"},
		{destination, "shows-splits", "stage-publish", "before the publish, the stream has 9 rows where it had 0"},
		{destination, "empties-early", "stage-publish", "before the publish, the stream has 0 rows where it had 9"},
		{destination, "loses-a-split", "stage-publish", "has 6 rows where it should have 9"},
		{destination, "keeps-old-rows", "stage-publish", "has 15 rows where it should have 6"},
		{destination, "no-checkpoint", "stage-publish", "did not store its checkpoint"},
		{destination, "leaves-stage", "stage-publish", "still there after the publish"},
		{destination, "publishes-incomplete", "stage-publish", "a split that the stage does not have"},
		{destination, "never-drops", "stage-publish", "still there after drop_stage"},
		{destination, "forgets-splits", "stage-resume", "has the splits [] where it should have [1]"},
		{destination, "keeps-unfinished", "stage-resume", "has the splits [1 2 3] where it should have [1 2]"},
		{destination, "keeps-stray-rows", "stage-resume", "has 12 rows where it should have 9"},
		{destination, "ignores-versions", "stage-resume", "has the splits [1 2] where it should have [1]"},
		{destination, "ignores-signature", "stage-resume", "with another signature"},
		{destination, "checks-round-early", "stage-rounds", "a split whose round ended while it was written"},
		{destination, "publishes-old-round", "stage-rounds", "a publish of a round that had ended"},
	}
	for _, tt := range tests {
		t.Run(tt.fault, func(t *testing.T) {
			e := extended(t, tt.role, tt.fault)
			t.Parallel()
			report, err := run(t, e, conformance.Options{})
			require.NoError(t, err)
			assertOnlyFailure(t, report, tt.check, tt.seen)
		})
	}
}

func TestWhatCannotBeSeenOfAnExtensionIsSaid(t *testing.T) {
	report, err := run(t, extended(t, source, "small"), conformance.Options{})
	require.NoError(t, err)
	assert.Contains(t, results(report, conformance.Skipped)["splits"], "rows is read whole")

	report, err = run(t, extended(t, source, "none"), conformance.Options{Limit: 5})
	require.NoError(t, err)
	for _, name := range extensionChecks[source] {
		assert.Contains(t, results(report, conformance.Skipped)[name], "--limit")
	}

	report, err = run(t, extended(t, destination, "no-count"), conformance.Options{})
	require.NoError(t, err)
	assert.Contains(t, results(report, conformance.Passed)["stage-publish"], "does not count")
}
