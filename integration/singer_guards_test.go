package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A slotTap is testdata/slot_tap.py, whose streams a and b share one slot.
type slotTap struct {
	*workspace
	sync []string
}

func newSlotTap(t *testing.T, metadata string, flags ...string) slotTap {
	testenv.Program(t, "python3")
	w := newWorkspace(t)
	script, err := os.ReadFile(filepath.Join(testenv.Root(), "integration", "testdata", "slot_tap.py"))
	require.NoError(t, err)
	w.write("tap-slot", string(script))
	w.write("tap.yaml", "use: exec:./tap-slot\ncapabilities: [discover, catalog, state]\nsettings: {type: object}\nmetadata: {\"*\": {%s: LOG_BASED}}", metadata)
	w.write("changes", "a +1\nb +1\n")
	w.write("slot", "0")
	return slotTap{w, w.intoSQLite("singer:tap.yaml", "", with(flags, "--name", "shop")...)}
}

func (s slotTap) change(lines ...string) {
	s.write("changes", s.read("changes")+strings.Join(lines, "\n")+"\n")
}

func (s slotTap) ids(table string) string {
	return strings.Join(s.sqlite("out.db", "SELECT id FROM "+table+" ORDER BY id"), " ")
}

// leaveOutB moves the slot past changes of b.
func (s slotTap) leaveOutB() {
	s.ok(s.sync...)
	s.change("b +2", "b -1", "a +2")
	s.ok(with(s.sync, "--stream", "a")...)
	s.ok(with(s.sync, "--stream", "a")...)
	require.Equal(s.t, "5", s.read("slot"))
	s.change("b +3", "a +3")
}

func TestP6ALogBasedTapRunsAgain(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method")
	s.ok(s.sync...)
	s.change("a +2", "b -1")
	assert.EqualValues(t, 2, s.ok(s.sync...).summary().Read)
	assert.Equal(t, "1 2", s.ids("a"))
	assert.Empty(t, s.ids("b"))
}

func TestP7AnUpsertThatWasLeftOutGetsANewSnapshot(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method")
	s.leaveOutB()

	s.write("crash", "")
	s.run(s.sync...).exits(1)
	require.Equal(t, "1", s.ids("b"), "a snapshot that dies removes nothing")
	require.NoError(t, os.Remove(s.path("crash")))

	s.ok(s.sync...)
	assert.Equal(t, "1 2 3", s.ids("a"))
	assert.Equal(t, "2 3", s.ids("b"))
	s.change("b +4")
	assert.EqualValues(t, 1, s.ok(s.sync...).summary().Read, "it follows the log again")
	assert.Equal(t, "2 3 4", s.ids("b"))
}

func TestP7AnAppendThatWasLeftOutStopsAlone(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method", "--mode", "append")
	s.leaveOutB()
	for range 2 {
		s.run(s.sync...).exits(1, "may have missed changes", "--refresh=b --keep-history")
		assert.Equal(t, "1 2 3", s.ids("a"))
		assert.Equal(t, "1", s.ids("b"))
	}

	s.ok(with(s.sync, "--refresh=b", "--keep-history")...)
	s.change("b +4")
	s.ok(s.sync...)
	assert.Equal(t, "1 2 3", s.ids("a"))
	assert.Equal(t, "1 2 3 4", s.ids("b"))
}

func TestP7AStreamThatJoinsGetsOneSnapshot(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method", "--mode", "append")
	s.ok(with(s.sync, "--stream", "a")...)
	s.ok(s.sync...)
	s.change("b +2")
	s.ok(s.sync...)
	assert.Equal(t, "1 2", s.ids("b"))
}

func TestP7ASnapshotThatDiesBeforeItsFirstRowIsTakenAgain(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method")
	s.write("crash", "")
	s.run(s.sync...).exits(1)
	require.NoError(t, os.Remove(s.path("crash")))
	s.ok(s.sync...)
	assert.Equal(t, "1", s.ids("a"))
}

func TestP3APreviewLeavesATapsSlotAlone(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method")
	s.ok(s.sync...)
	s.change("a +2")
	dry := s.ok(with(s.sync, "--dry-run")...).summary()
	assert.EqualValues(t, 3, dry.Read)
	assert.Contains(t, strings.Join(dry.Warnings, "\n"), "it is read in full here")
	s.ok("profile", "singer:tap.yaml")
	assert.Equal(t, "0", s.read("slot"))
}

func TestP3ATapThatInsistsOnItsLogIsReadOnlyByASync(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "forced-replication-method", "--parallelism", "2")
	s.run(with(s.sync, "--mode", "overwrite")...).exits(2, "the connectors offer these modes: append")
	s.ok(s.sync...)
	s.run(with(s.sync, "--dry-run")...).exits(1, "only with its change log")
	profile := s.run("profile", "singer:tap.yaml")
	assert.Contains(t, profile.stdout+profile.stderr, "only with its change log")
	assert.Equal(t, "0", s.read("slot"))
}

func TestP3TheConformanceKitReadsATapsLogOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	s := newSlotTap(t, "replication-method")
	s.ok(s.sync...)
	s.change("a +2")
	test := []string{"connector", "test", "singer:tap.yaml"}
	s.run(test...).exits(2, "replication slot", "--move-slot")
	assert.Equal(t, "0", s.read("slot"))

	assert.NotEqual(t, 2, s.run(with(test, "--move-slot")...).code)
	assert.NotEqual(t, "0", s.read("slot"))
}

func TestP8AnOlderVersionRemovesNothing(t *testing.T) {
	t.Parallel()
	for mode, code := range map[string]int{"upsert": 0, "append": 0, "overwrite": 1} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
			sync := w.intoSQLite(tap.ref, "", "--mode", mode)
			if mode != "overwrite" {
				sync = with(sync, "--cursor", "id")
			}
			tap.plays("catalog", 0, usersSchema, userAt(200, 1), userAt(200, 2), userAt(200, 3), activateUsers(200), usersBookmark(200, 3))
			w.ok(sync...)

			for _, lines := range [][]string{{activateUsers(100)}, {usersSchema, activateUsers(100)}} {
				tap.plays("catalog", 0, lines...)
				warnings := w.run(sync...).exits(code).summary().Warnings
				require.Equal(t, "1 2 3", w.userIDs())
				require.Len(t, warnings, 1)
				assert.Regexp(t, `users.*100.*200`, warnings[0])
			}
			if mode == "append" {
				return
			}
			if mode == "upsert" {
				tap.plays("catalog", 0, usersSchema, userAt(100, 9), activateUsers(100))
				w.run(sync...).exits(1, "older than version 200", "--refresh=users --keep-history")
				require.Equal(t, "1 2 3", w.userIDs())
			}

			tap.plays("catalog", 0, usersSchema, userAt(1000, 1), userAt(1000, 4), activateUsers(1000), usersBookmark(1000, 4))
			newer := w.ok(sync...).summary()
			assert.Empty(t, newer.Warnings)
			assert.Equal(t, "1 4", w.userIDs())

			tap.plays("catalog", 0, usersSchema, activateUsers(1001))
			w.ok(sync...)
			assert.Empty(t, w.userIDs(), "a newer version may be empty")
		})
	}
}

// intoTarget returns a target with the capabilities, and the command line that syncs one user into it.
func (w *workspace) intoTarget(capabilities string) (plugin, []string) {
	tap := w.plugin("tap-users").plays("discover", 0, usersCatalog).plays("catalog", 0, usersSchema, userAt(1, 1), activateUsers(1), usersBookmark(1, 1))
	target := w.plugin("target-rows").plays("about", 0, `{"capabilities": [`+capabilities+`]}`)
	return target, w.syncArgs(tap.ref, "", target.ref, "", "--retries", "0")
}

func TestP2AReloadStopsAtATargetThatCannotReplace(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	target, sync := w.intoTarget("")
	sync = with(sync, "--cursor", "id", "--mode", "append")
	w.ok(sync...)
	refused := w.run(with(sync, "--refresh", "--discard-history")...)
	assert.NotZero(t, refused.code)
	assert.Contains(t, refused.stderr, "cannot replace rows")
	assert.NotContains(t, refused.stderr, "state reset")
	assert.Empty(t, target.got("input"))
}

func TestP2ATargetThatIgnoresActivationFailsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	_, sync := w.intoTarget(`"activate-version"`)
	w.write("target-rows/write.stderr", "WARNING | ACTIVATE_VERSION message received but not implemented by this target. Ignoring.\n")
	w.run(with(sync, "--mode", "overwrite")...).exits(1, "ignored ACTIVATE_VERSION")
}

func TestP1AnOverwriteFromANewStoreHasAHigherVersion(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	target, sync := w.intoTarget(`"activate-version"`)
	var last int64
	for _, store := range []string{"first", "first", "second"} {
		w.ok(with(sync, "--mode", "overwrite", "--state-dir", store)...)
		sent, _ := target.messages()
		require.Greater(t, sent["ACTIVATE_VERSION"][0].Version, last)
		last = sent["ACTIVATE_VERSION"][0].Version
	}
}

func TestP9AutoUpsertsOnlyIntoATargetThatIsKnownToMerge(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"target-sqlite": "append", "target-postgres": "upsert"} {
		w := newWorkspace(t)
		target, sync := w.intoTarget("")
		target.plays("about", 0, `{"name": "`+name+`", "capabilities": ["target-schema"]}`)
		sync = with(sync, "--cursor", "id", "--json")
		assert.Equal(t, want, w.ok(sync...).summary().Streams[0].Mode, name)

		sync = with(sync, "--name", "chosen")
		w.ok(with(sync, "--mode", "upsert")...)
		assert.Equal(t, "upsert", w.ok(sync...).summary().Streams[0].Mode, "a stream that has been upserted goes on so")
	}
}
