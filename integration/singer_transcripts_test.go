package integration

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A recording is a [plugin] that plays what a real tap or target printed.
type recording struct {
	plugin
	transcript string
}

func (w *workspace) recording(transcript, name string) recording {
	return recording{w.plugin(name), transcript}
}

func (r recording) file(name string) string {
	content, err := os.ReadFile(testenv.Corpus(r.w.t, "transcripts", r.transcript, name))
	require.NoError(r.w.t, err)
	return string(content)
}

// replays makes a kind of run play a recorded one.
func (r recording) replays(run, recorded string) recording {
	var runs []struct {
		Name, Stdout, Stderr string
		ExitCode             int `json:"exit_code"`
	}
	require.NoError(r.w.t, json.Unmarshal([]byte(r.file("runs.json")), &runs))
	for _, found := range runs {
		if found.Name == recorded {
			r.plays(run, found.ExitCode, r.file(found.Stdout))
			if found.Stderr != "" {
				r.w.write(r.name+"/"+run+".stderr", r.file(found.Stderr))
			}
			return r
		}
	}
	require.FailNow(r.w.t, "no such run", recorded)
	return r
}

func (w *workspace) recordedTapPostgres() recording {
	tap := w.recording("singer-tap-postgres", "tap-postgres").replays("discover", "discover").replays("properties", "sync").replays("catalog", "sync-catalog-flag")
	tap.plays("help", 0, "usage: tap-postgres [-h] -c CONFIG [-s STATE] [-p PROPERTIES] [--catalog CATALOG] [-d]", "  -s STATE, --state STATE", "  -p PROPERTIES, --properties PROPERTIES", "  -d, --discover")
	return tap
}

func (w *workspace) recordedTapSQLite() recording {
	return w.recording("meltano-tap-sqlite", "reader").replays("about", "about").replays("discover", "discover").replays("catalog", "sync")
}

// streamMetadata returns what a Singer catalog says about how each stream is read.
func streamMetadata(t *testing.T, catalog string) map[string][3]any {
	var c struct {
		Streams []struct {
			ID       string `json:"tap_stream_id"`
			Metadata []struct {
				Breadcrumb []string
				Metadata   map[string]any
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(catalog), &c))
	all := map[string][3]any{}
	for _, s := range c.Streams {
		for _, m := range s.Metadata {
			if len(m.Breadcrumb) == 0 {
				all[s.ID] = [3]any{m.Metadata["selected"], m.Metadata["replication-method"], m.Metadata["replication-key"]}
			}
		}
	}
	return all
}

func TestTapPostgresTranscript(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap := w.recordedTapPostgres()
	sync := w.intoSQLite(tap.ref, tap.file("config.json"), "--cursor", "orders=updated_at", "--name", "shop")
	orders := func() []string {
		return w.sqlite("out.db", "SELECT id || ' ' || coalesce(note, '-') FROM orders ORDER BY id")
	}

	first := w.ok(sync...).summary()
	assert.EqualValues(t, 4, first.Committed)
	assert.EqualValues(t, 4, first.Metrics["tap_record_count"])
	assert.Empty(t, with(first.Warnings, first.SchemaChanges...))
	assert.Equal(t, []string{"1 café", "2 -"}, orders())
	assert.Equal(t, streamMetadata(t, tap.file("catalog.json")), streamMetadata(t, tap.got("properties")))

	tap.replays("properties", "sync-resume")
	w.ok(sync...)
	assert.JSONEq(t, `{"bookmarks":{"shop-public-orders":{"last_replication_method":"INCREMENTAL","replication_key":"updated_at",
		"version":1798698830629,"replication_key_value":"2024-02-02T10:00:00+00:00"}}}`, tap.got("state"), "the full table has no bookmark")
	assert.Equal(t, []string{"1 café", "2 -", "3 new"}, orders())

	w.ok("state", "reset", "shop", "--stream", "orders")
	w.ok(sync...)
	assert.NoFileExists(t, w.path("tap-postgres/got/state"))

	tap.plays("help", 2) // so that it is given only --catalog, which it ignores
	w.run(sync...).exits(1, "--properties")
	assert.Equal(t, []string{"a", "b"}, w.sqlite("out.db", "SELECT name FROM tags ORDER BY 1"))

	tap.replays("discover", "discover-bad")
	w.run("check", tap.ref, "--config", "src.yaml").exits(1, `database "nope" does not exist`)
}

func TestTapSQLiteTranscript(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap := w.recordedTapSQLite()
	w.run(w.intoSQLite(tap.ref, "path_to_db: [1]")...).exits(2, "path_to_db")
	w.run("sync", "--source", "builtin:source-faker", "--dest", tap.ref).exits(2, "is a source")

	sync := w.intoSQLite(tap.ref, tap.file("config.json"), "--cursor", "updated_at")
	w.ok(sync...)
	assert.Equal(t, streamMetadata(t, tap.file("catalog.json")), streamMetadata(t, tap.got("catalog")))
	tap.replays("catalog", "sync-resume")
	w.ok(sync...)
	assert.JSONEq(t, tap.file("state.json"), tap.got("state"))
	assert.Equal(t, []string{"1", "2", "3"}, w.sqlite("out.db", "SELECT id FROM posts ORDER BY id"))
}

type singerMessage struct {
	Type, Stream   string
	Schema, Record json.RawMessage
	Version        int64
	Key            []string `json:"key_properties"`
}

// messages returns what a target was sent, by type, and the types in their order.
func (p plugin) messages() (byType map[string][]singerMessage, order string) {
	byType = map[string][]singerMessage{}
	for line := range strings.Lines(p.got("input")) {
		var m singerMessage
		require.NoError(p.w.t, json.Unmarshal([]byte(line), &m))
		byType[m.Type], order = append(byType[m.Type], m), order+m.Type+" "
	}
	return byType, order
}

func TestTargetJSONLTranscript(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap, target := w.recordedTapSQLite(), w.recording("singer-target-jsonl", "target-jsonl")
	sync := w.syncArgs(tap.ref, tap.file("config.json"), target.ref, target.file("config.json"), "--cursor", "updated_at", "--retries", "0", "--json")
	w.run(with(sync, "--mode", "overwrite")...).exits(2, "does not declare")

	// One echoes a state that it was never sent, and the other none. Both exit 0 after all input.
	for _, run := range []string{"write", "write-ends-in-record"} {
		target.replays("write", run)
		assert.EqualValues(t, 2, w.ok(sync...).summary().Committed)
	}
	assert.JSONEq(t, tap.file("state.json"), tap.got("state"))
	sent, order := target.messages()
	assert.Equal(t, "SCHEMA RECORD RECORD STATE STATE ", order)
	assert.Empty(t, sent["SCHEMA"][0].Key, "an append merges no rows")
	assert.Equal(t, `{"id":1,"title":"héllo","score":1.5,"updated_at":"2024-02-01"}`, string(sent["RECORD"][0].Record))
}

func TestTargetSQLiteTranscript(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap, target := w.recordedTapPostgres(), w.recording("meltano-target-sqlite", "writer").replays("about", "about")
	sync := w.syncArgs(tap.ref, tap.file("config.json"), target.ref, target.file("config.json"), "--retries", "0", "--json")
	upsert := with(sync, "--stream", "orders", "--cursor", "updated_at", "--name", "orders", "--mode", "upsert")

	target.replays("write", "write-draft4")
	w.run(upsert...).exits(1, "exited with code 1")
	target.replays("write", "write")
	assert.Equal(t, "upsert", w.ok(upsert...).summary().Streams[0].Mode)
	assert.NoFileExists(t, w.path("tap-postgres/got/state"), "a target that failed confirmed nothing")
	sent, order := target.messages()
	assert.NotContains(t, order, "ACTIVATE_VERSION")
	assert.Equal(t, []string{"id"}, sent["SCHEMA"][0].Key)
	_, err := jsonschema.CompileString("orders.json", string(sent["SCHEMA"][0].Schema))
	assert.NoError(t, err, "it refuses the draft 4 schema that the tap sends")

	w.ok(with(sync, "--stream", "tags", "--mode", "overwrite", "--name", "tags")...)
	sent, order = target.messages()
	assert.Equal(t, "SCHEMA RECORD RECORD STATE ACTIVATE_VERSION ", order)
	assert.Equal(t, sent["RECORD"][0].Version, sent["ACTIVATE_VERSION"][0].Version)
	assert.Contains(t, target.got("config"), `"add_record_metadata":true`)

	tap.plays("properties", 1, tap.file("sync.stdout"))
	w.run(with(sync, "--stream", "tags", "--mode", "overwrite", "--name", "tags")...).exits(1)
	assert.NotContains(t, target.got("input"), "ACTIVATE_VERSION", "a source that died replaces nothing")
}
