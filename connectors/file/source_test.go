package file_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A follower reads a source's only stream incrementally, run after run.
type follower struct {
	*sdktest.Harness
	stream protocol.Stream
	states []*protocol.State
	out    *sdktest.Output
}

func follow(h *sdktest.Harness) *follower { return &follower{Harness: h, stream: h.Discover()[0]} }

func (f *follower) next() []string {
	f.T.Helper()
	f.out = f.Read(sdktest.Catalog(sdktest.Configure(f.stream, protocol.Incremental, protocol.Append)), f.states...)
	require.NoError(f.T, f.out.Err())
	f.states = f.out.States()
	return f.out.Records(f.stream.Name)
}

func TestF4LateFileIsReadOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		run := follow(f.put("b.csv", "id\n1\n").put("c.csv", "id\n2\n").source(""))
		assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, run.next())
		assert.Len(t, run.states, 2, "one for each file")

		f.put("a.csv", "id\n3\n")
		if f.Settings["endpoint"] == nil { // a bucket sets the time itself
			require.NoError(t, os.Chtimes(filepath.Join("/", f.key, "a.csv"), time.Time{}, time.Unix(0, 0)))
		}
		assert.Equal(t, []string{`{"id":3}`}, run.next())
		assert.Empty(t, run.next())
	})
}

func TestF4UnchangedFileIsNotOpened(t *testing.T) {
	f := local(t).put("a.csv", "id,x\n1,A7\n")
	run := follow(f.source(""))
	run.next()
	f.put("b.jsonl", `{"id":2}`)
	run.Harness = f.source("", settings{"format": "jsonl", "path": f.URL + "/*"}) // under which a.csv cannot be read
	assert.Equal(t, []string{`{"id":2}`}, run.next())

	f.put("c.csv", "id,x\n2,8\n")
	run.Harness = f.source("")
	assert.Equal(t, []string{`{"id":2,"x":"8"}`}, run.next(), "the types that it showed are remembered")
}

func TestFileWhoseNameIsNotUTF8IsReadOnce(t *testing.T) {
	f := local(t).put("a.csv", "id\n")
	if os.WriteFile(filepath.Join(f.URL, "Zo\xeb.csv"), []byte("id\n1\n"), 0o600) != nil {
		t.Skip("this file system takes only UTF-8")
	}
	run := follow(f.source(""))
	assert.Len(t, run.next(), 1)
	assert.Empty(t, run.next())
}

func TestStateVersions(t *testing.T) {
	run := follow(local(t).put("a.csv", "id\n1\n2\n").source(""))
	saved, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(t, err)
	run.states = []*protocol.State{protocol.NewStreamState(run.stream.ID(), saved)}
	assert.Equal(t, []string{`{"id":2}`}, run.next())

	out := run.Read(sdktest.Catalog(sdktest.Configure(run.stream, protocol.Incremental, protocol.Append)),
		protocol.NewStreamState(run.stream.ID(), json.RawMessage(`{"version":4}`)))
	assert.Contains(t, explain(t, out.Err()), "upgrade Lighter")
}

func TestStreamsOfFilesFoldersAndGlobs(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		for _, name := range []string{"orders_1.csv", "orders_2.csv", "old/users [2].tsv", ".hidden.csv", "_temporary/x.csv", "_SUCCESS", "README.md"} {
			f.put(name, "id\n1\n")
		}
		describe := func(h *sdktest.Harness) (list []string) {
			for _, s := range h.Discover() {
				list = append(list, s.Name+" "+string(s.SupportedSyncModes[len(s.SupportedSyncModes)-1]))
			}
			return list
		}
		assert.Equal(t, []string{"users [2] full_refresh"}, describe(f.source("old/users [2].tsv")), "so that auto overwrites")
		assert.Equal(t, []string{"log incremental"}, describe(f.source("orders_1.csv", settings{"incremental": true, "stream": "log"})))
		assert.Equal(t, []string{"data incremental"}, describe(f.source("")))
		assert.Equal(t, []string{"orders incremental"}, describe(f.source("orders_*.csv")))
		assert.Equal(t, []string{"old_users [2] full_refresh", "orders_1 full_refresh", "orders_2 full_refresh"},
			describe(f.source("", settings{"stream_per_file": true})))
		assert.Len(t, readAll(f.source("")), 3)
		assert.Len(t, readAll(f.source("**/*.csv")), 2)
		assert.Contains(t, explain(t, f.source("absent.csv").Check()), "there is no file to read at "+f.URL+"/absent.csv")
		assert.Contains(t, explain(t, f.source("README.md").Check()), `set "format"`)
	})
}

func TestJSONLayouts(t *testing.T) {
	want := []string{`{"id":9007199254740993,"v":1.10}`, `{"id":2,"v":"n/a","late":[1]}`}
	for name, content := range map[string]string{
		"lines.ndjson": "\ufeff" + strings.Join(want, "\r\n\r\n"),
		"array.json":   "[\n  " + strings.Join(want, ",\n  ") + "\n]\n",
		"pretty.json":  strings.ReplaceAll(strings.Join(want, ""), ",", ",\r\n  "),
		"array.jsonl":  "[" + strings.Join(want, ",") + "]",
	} {
		h := local(t).put(name, content).source(name)
		assert.Equal(t, "id:integer v:string late:array", kinds(h.Discover()[0]))
		assert.Equal(t, want, readAll(h), name)
	}
	for content, want := range map[string]string{
		"{\"a\":1}\n{\"a\":":            "line 2: the object that starts here is never closed",
		"{\"a\":1}\n{\"a\":\n{\"a\":3}": "line 2",
		"[{\"a\":1},\n":                 "line 2: the array is never closed",
		"{\"a\":1}\n\n7\n":              "line 3: expected a JSON object",
		"{\"a\":nan}":                   "line 1: the value that starts here is not valid JSON",
		"{\"a\":1,\"a\":2}":             "line 1: a record has two fields of one name",
		"{}\n{\"a\":\"Zo\xeb\"}":        "line 2: the text is not in UTF-8",
	} {
		assert.Contains(t, refusal(local(t).put("x.json", content).source("x.json")), "x.json: "+want)
	}
}

func TestGzipThatIsCutShortFails(t *testing.T) {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte("id\n1\n2\n"))
	require.NoError(t, w.Close())
	f := local(t).put("whole.csv.gz", b.String()).put("cut.csv.gz", b.String()[:b.Len()-4])
	assert.Equal(t, "whole", f.source("whole.csv.gz").Discover()[0].Name)
	assert.Len(t, readAll(f.source("whole.csv.gz")), 2)
	assert.Contains(t, refusal(f.source("cut.csv.gz")), "cut.csv.gz: its gzip data is broken")
}

func TestCheckingWritesNothingAndIdentityHasNoCredentials(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		out, reply := f.destination().Request(protocol.Request{Command: protocol.CommandCheck})
		require.NoError(t, out.Err())
		assert.Contains(t, reply.Identity.Address, f.URL)
		assert.NotContains(t, reply.Identity.Address, "test-")
		assert.Empty(t, held(f.destination()))
		_, _, err := f.store.Get(t.Context(), f.key+"_lighter/manifest.json")
		assert.ErrorIs(t, err, os.ErrNotExist)
		assert.NoDirExists(t, f.URL)
	})
}
