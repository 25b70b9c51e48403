package file_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper/keepertest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func held(h *sdktest.Harness) []protocol.Checkpoint {
	h.T.Helper()
	out, reply := h.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: "shop"})
	require.NoError(h.T, out.Err())
	return reply.Checkpoints
}

// large returns n records of about 600 KiB, so that each fills a part of 1 MiB.
func large(n int) (records []string) {
	for i := range n {
		records = append(records, fmt.Sprintf(`{"id":%d,"pad":"%s"}`, i, strings.Repeat("x", 600<<10)))
	}
	return records
}

var smallParts = settings{"part_size_mb": 1}

func TestF5OverwriteDeletesOnlyItsOwnFiles(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		f.put("users_old/users.jsonl", "mine").put("users.backup.jsonl", "mine").put("users.csv", "mine")
		require.NoError(t, f.destination(settings{"name": "{stream}_eu"}).Write(catalogOf("other", overwriting(users, idOnly)), complete(users, `{"id":7}`)...).Err())
		others := f.names()

		export(f.destination(smallParts), idOnly, large(3)...)
		assert.ElementsMatch(t, append(others, "users.jsonl", "users.part00002.jsonl", "users.part00003.jsonl"), f.names())
		export(f.destination(), idOnly, `{"id":1}`)
		assert.ElementsMatch(t, append(others, "users.jsonl"), f.names())
		assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
		export(f.destination(settings{"compression": "gzip"}), idOnly)
		assert.ElementsMatch(t, append(others, "users.jsonl.gz"), f.names())
		assert.Equal(t, "{\"id\":7}\n", f.get("users_eu.jsonl"))
	})
}

func TestD1OverwriteNeedsTheWholeStream(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.destination(smallParts)
		export(h, idOnly, `{"id":1}`)
		catalog, input := catalogOf("shop", overwriting(users, idOnly)), complete(users, large(3)...)[:3]
		require.Error(t, h.Write(catalog, input...).Err())
		h.Write(catalog, append(input, protocol.StatusMessage(users, protocol.StatusIncomplete))...)
		assert.Equal(t, []string{"users.jsonl"}, f.names())
		assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
	})
}

func TestS4RetryRepeatsNoRow(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.destination()
		out := h.Write(catalogOf("shop", appending(users, 0)),
			sdktest.Record(users, `{"id":1}`), sdktest.State(users, `{"at":1}`), sdktest.Record(users, `{"id":2}`))
		require.Error(t, out.Err())
		checkpoints := held(h)
		require.Len(t, checkpoints, 1)
		assert.Contains(t, string(checkpoints[0].Body), `{"at":1}`)

		rest := []*protocol.Message{sdktest.Record(users, `{"id":2}`), sdktest.State(users, `{"at":2}`)}
		require.NoError(t, h.Write(catalogOf("shop", appending(users, 1)), rest...).Err())
		assert.EqualError(t, h.Write(catalogOf("shop", appending(users, 1)), rest...).Err(), sdk.ErrCheckpointMoved.Message)
		assert.Equal(t, []string{"users.jsonl", "users.part00002.jsonl"}, f.names())
		assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, readAll(f.source("")))

		f.remove("users.jsonl")
		assert.False(t, held(h)[0].Missing, "old files may expire")
		f.remove("users.part00002.jsonl")
		assert.True(t, held(h)[0].Missing)
		require.NoError(t, h.Write(catalogOf("shop", appending(users, 2)), rest...).Err())
		assert.Equal(t, []string{"users.jsonl"}, f.names())
		assert.False(t, held(h)[0].Missing)
	})
}

func TestAnAppendDoesNotResumeInASingleFileThatIsGone(t *testing.T) {
	f := local(t)
	h := f.destination(settings{"path": f.URL + "/users.jsonl"})
	require.NoError(t, h.Write(catalogOf("shop", appending(users, 0)), sdktest.Record(users, `{"id":1}`), sdktest.State(users, `{"at":1}`), sdktest.Complete(users)).Err())
	f.remove("users.jsonl")

	resuming := appending(users, 1)
	resuming.Lighter.Resumes = true
	assert.ErrorContains(t, h.Write(catalogOf("shop", resuming), complete(users, `{"id":2}`)...).Err(), "was deleted during the load")
	assert.True(t, held(h)[0].Missing)
}

func TestCommitWhoseAnswerIsLostHappensOnce(t *testing.T) {
	f := newFolder(t, testenv.S3(t))
	server, err := url.Parse(f.Settings["endpoint"].(string))
	require.NoError(t, err)
	var swaps atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPut && strings.HasSuffix(r.Request.URL.Path, "manifest.json") && swaps.Add(1) == 2 {
			r.StatusCode = http.StatusServiceUnavailable // the first was the claim
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	f.Settings["endpoint"] = front.URL

	require.NoError(t, f.destination().Write(catalogOf("shop", appending(users, 0)), complete(users, `{"id":1}`)...).Err())
	assert.Greater(t, swaps.Load(), int32(3))
	assert.Equal(t, []string{"users.jsonl"}, f.names())
	assert.EqualValues(t, 1, held(f.destination())[0].Seq)
}

func TestGlobalCheckpointCommitsAllStreamsOrNone(t *testing.T) {
	f := local(t)
	state := &protocol.Message{Type: protocol.TypeState, State: &protocol.State{
		Type: protocol.StateGlobal, Global: &protocol.GlobalState{Shared: json.RawMessage(`{"lsn":1}`)},
	}}
	write := func(streamSeq, sharedSeq int64) error {
		catalog := catalogOf("shop", appending(users, streamSeq), appending(orders, streamSeq))
		catalog.Lighter.Checkpoint = &protocol.DestinationCheckpoint{Seq: sharedSeq}
		return f.destination().Write(catalog, sdktest.Record(users, `{"id":1}`), sdktest.Record(orders, `{"id":2}`), state).Err()
	}
	require.NoError(t, write(0, 0))
	before := held(f.destination())
	require.Len(t, before, 3)
	require.Error(t, write(1, 0))
	assert.Equal(t, before, held(f.destination()))
	assert.Equal(t, []string{"orders.jsonl", "users.jsonl"}, f.names())
}

func TestKeeper(t *testing.T) {
	keepertest.Run(t, func(t *testing.T) keepertest.Destination {
		f := local(t)
		return keepertest.Destination{
			Harness: f.destination(),
			Count: func(string) (rows int) {
				for _, name := range f.names() {
					rows += strings.Count(f.get(name), "\n")
				}
				return rows
			},
			Plant:  func(stream string) { f.put(stream+".jsonl", "{\"id\":1}\n") },
			Remove: func(stream string) { f.remove(stream + ".jsonl") },
			RaiseFormat: func(string) {
				const name = "_lighter/manifest.json"
				f.put(name, strings.Replace(f.get(name), `"version":1`, `"version":2`, 1))
			},
		}
	})
}

func TestD11UnownedFilesNeedAdopting(t *testing.T) {
	f := local(t).put("users.jsonl", "{\"id\":0}\n")
	catalog := catalogOf("shop", appending(users, 0))
	input := complete(users, `{"id":1}`)
	assert.Regexp(t, `users\.jsonl exists.*--adopt`, explain(t, f.destination().Write(catalog, input...).Err()))
	assert.NoDirExists(t, filepath.Join(f.URL, "_lighter"))

	catalog.Lighter.Adopt = true
	require.NoError(t, f.destination().Write(catalog, input...).Err())
	assert.Equal(t, []string{`{"id":0}`, `{"id":1}`}, readAll(f.source("")))

	other := catalogOf("other", overwriting(users, idOnly))
	assert.Regexp(t, `connection "shop".*connection "other".*--adopt`, explain(t, f.destination().Write(other, input...).Err()))
	other.Lighter.Adopt = true
	require.NoError(t, f.destination().Write(other, input...).Err())
	assert.Equal(t, []string{"users.jsonl"}, f.names())
	assert.True(t, held(f.destination())[0].Missing)
}

func TestD5NamesThatCollideAreRefused(t *testing.T) {
	f := local(t)
	one, two := protocol.StreamID{Namespace: "s1", Name: "users"}, protocol.StreamID{Namespace: "s2", Name: "users"}
	odd := protocol.StreamID{Name: "../a/{date}"}
	catalog := catalogOf("shop", overwriting(one, idOnly), overwriting(two, idOnly), overwriting(odd, idOnly))
	input := []*protocol.Message{sdktest.Complete(one), sdktest.Complete(two), sdktest.Complete(odd)}
	assert.Contains(t, explain(t, f.destination().Write(catalog, input...).Err()), `"s1.users" and "s2.users"`)
	assert.NoDirExists(t, f.URL)

	require.NoError(t, f.destination(settings{"name": "{namespace}/{stream}"}).Write(catalog, input...).Err())
	assert.Equal(t, []string{"%2E.%2Fa%2F%7Bdate%7D.jsonl", "s1/users.jsonl", "s2/users.jsonl"}, f.names())
	for _, name := range []string{"../{stream}", "/{stream}", "{table}"} {
		assert.Contains(t, explain(t, f.destination(settings{"name": name}).Check()), `"name"`)
	}
}

func TestDatedSnapshotsOfOtherDaysStay(t *testing.T) {
	f := local(t)
	h := f.destination(settings{"name": "{stream}/{date}"})
	export(h, idOnly, `{"id":1}`)
	today := f.names()[0]
	date, err := time.Parse("users/2006-01-02.jsonl", today)
	require.NoError(t, err)
	f.put("users/2020-01-01.jsonl", f.get(today)).remove(today)
	f.put("_lighter/manifest.json", strings.ReplaceAll(f.get("_lighter/manifest.json"), date.Format(time.DateOnly), "2020-01-01"))

	export(h, idOnly, `{"id":2}`)
	assert.Len(t, f.names(), 2)
	assert.Equal(t, []string{`{"id":2}`}, readAll(f.source("")))
	assert.Equal(t, []string{`{"id":2}`}, readAll(f.source("users")))
	assert.Equal(t, []string{`{"id":1}`}, readAll(f.source("users/2020-*")))
}

// The fixture is a folder as a crash leaves it just after a commit of new rows over old ones.
func TestHalfSwitchedFolderOfVersion1(t *testing.T) {
	f := local(t)
	require.NoError(t, os.CopyFS(f.URL, os.DirFS("testdata/folder-v1")))
	want := []string{`{"id":3,"zip":"10"}`, `{"id":4,"zip":"=1"}`}
	assert.Equal(t, want, readAll(f.source("")))
	assert.Equal(t, want, readAll(f.source("*.csv")))
	assert.Equal(t, protocol.List[protocol.SyncMode]{protocol.FullRefresh}, f.source("").Discover()[0].SupportedSyncModes)
	assert.EqualValues(t, 2, held(f.destination())[0].Seq)
	assert.True(t, held(f.destination())[0].Unfinished)

	require.NoError(t, f.destination().Write(catalogOf("shop", appending(users, 2))).Err())
	assert.False(t, held(f.destination())[0].Unfinished)
	assert.Equal(t, []string{"users.csv", "users.part00002.csv"}, f.names())
	assert.Equal(t, want, readAll(f.source("")))

	manifest := f.get("_lighter/manifest.json")
	f.put("_lighter/manifest.json", strings.Replace(manifest, `"version":1`, `"version":2`, 1))
	assert.Contains(t, explain(t, f.destination().Check()), "upgrade Lighter")
	assert.Contains(t, explain(t, f.source("").Check()), "upgrade Lighter")
	f.put("_lighter/manifest.json", strings.ReplaceAll(manifest, `"stem":"users"`, `"stem":"../users"`))
	assert.Contains(t, explain(t, f.destination().Check()), "is damaged")
}

func TestSourceFollowsAnAppendingDestination(t *testing.T) {
	f := local(t)
	write := func(seq int64, record string) {
		require.NoError(t, f.destination().Write(catalogOf("shop", appending(users, seq)), complete(users, record)...).Err())
	}
	write(0, `{"id":1}`)
	run := follow(f.source(""))
	assert.Equal(t, []string{`{"id":1}`}, run.next())
	write(1, `{"id":2}`)
	assert.Equal(t, []string{`{"id":2}`}, run.next())
	out, _ := f.source("users.jsonl").Request(protocol.Request{Command: protocol.CommandDiscover})
	assert.Contains(t, warnings(out), "has further parts")
}

// A pause runs a function when the input gets to it.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func asInput(t *testing.T, messages ...*protocol.Message) io.Reader {
	var lines bytes.Buffer
	for _, m := range messages {
		line, err := protocol.Marshal(m)
		require.NoError(t, err)
		lines.Write(append(line, '\n'))
	}
	return &lines
}

func TestAnAppendStopsIfItsPartsAreDeletedDuringTheLoad(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.destination()
		removeFirstPart := pause(func() {
			assert.Eventually(t, func() bool { return slices.Contains(f.names(), "users.jsonl") }, time.Minute, 10*time.Millisecond)
			f.remove("users.jsonl")
		})
		out := h.WriteFrom(catalogOf("shop", appending(users, 0)), io.MultiReader(
			asInput(t, sdktest.Record(users, `{"id":1}`), sdktest.State(users, `{"at":1}`)),
			removeFirstPart,
			asInput(t, sdktest.Record(users, `{"id":2}`), sdktest.State(users, `{"at":2}`), sdktest.Complete(users))))
		require.ErrorContains(t, out.Err(), "was deleted during the load")
		assert.Equal(t, users, out.FailedStream())
		assert.True(t, held(h)[0].Missing)
	})
}

func TestAnOverwriteStopsIfAWaitingPartIsDeleted(t *testing.T) {
	f := local(t)
	h := f.destination(smallParts)
	export(h, idOnly, `{"id":1}`)
	removeWaitingPart := pause(func() {
		assert.Eventually(t, func() bool { return len(f.names()) > 2 }, time.Minute, 10*time.Millisecond)
		f.remove(f.names()[0])
	})
	input := complete(users, large(3)...)
	out := h.WriteFrom(catalogOf("shop", overwriting(users, idOnly)), io.MultiReader(asInput(t, input[:3]...), removeWaitingPart, asInput(t, input[3])))
	require.ErrorContains(t, out.Err(), "was deleted before its commit")
	assert.Equal(t, []string{`{"id":1}`}, readAll(f.source("")))
}
