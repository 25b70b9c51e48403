//go:build unix

package file_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// A stagedLoad loads users for the connection "shop". Each of its steps has a session of its own.
type stagedLoad struct {
	*sdktest.Harness
	catalog *protocol.ConfiguredCatalog
	stage   protocol.Stage
}

func newStagedLoad(h *sdktest.Harness, columns []protocol.Column) *stagedLoad {
	stream := overwriting(users, columns)
	stream.Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{}}
	return &stagedLoad{Harness: h, catalog: catalogOf("shop", stream), stage: protocol.Stage{Stream: users, Signature: "s"}}
}

func (l *stagedLoad) ask(command protocol.Command, splits []protocol.Split) (*protocol.Reply, error) {
	stage := l.stage
	stage.Splits = splits
	out, reply := l.Request(protocol.Request{Command: command, Connection: "shop", Catalog: l.catalog, Stage: &stage})
	return reply, out.Err()
}

// open starts a round, and returns the splits that were kept.
func (l *stagedLoad) open(keep ...protocol.Split) []protocol.Split {
	l.T.Helper()
	reply, err := l.ask(protocol.CommandOpenStage, keep)
	require.NoError(l.T, err)
	l.stage.Round = reply.Stages[0].Round
	return reply.Stages[0].Splits
}

func (l *stagedLoad) stages() []protocol.Stage {
	l.T.Helper()
	reply, err := l.ask(protocol.CommandStages, nil)
	require.NoError(l.T, err)
	return reply.Stages
}

func (l *stagedLoad) publish(splits ...protocol.Split) error {
	_, err := l.ask(protocol.CommandPublish, splits)
	return err
}

func numberedSplit(id, rows int) protocol.Split {
	return protocol.Split{ID: id, Range: json.RawMessage(fmt.Sprint(id)), Version: "v", Rows: int64(rows)}
}

// startSplit returns a process that has been sent the records of a split, but not its end.
func (l *stagedLoad) startSplit(id int, records ...string) *process {
	split := numberedSplit(id, 0)
	p := startRequest(l.Harness, "", protocol.Request{Command: protocol.CommandWriteSplit, Catalog: l.catalog, Stage: &l.stage, Split: &split})
	p.send(complete(users, records...)[:len(records)]...)
	return p
}

func (p *process) endSplit(split protocol.Split) error {
	p.send(&protocol.Message{Type: protocol.TypeSplitEnd, Split: &split})
	return p.wait()
}

func (l *stagedLoad) write(id int, records ...string) protocol.Split {
	l.T.Helper()
	split := numberedSplit(id, len(records))
	require.NoError(l.T, l.startSplit(id, records...).endSplit(split))
	return split
}

// inStages lists the files of all stages.
func (f *folder) inStages() (names []string) {
	f.t.Helper()
	require.NoError(f.t, f.store.List(f.t.Context(), f.key+"_lighter/stages/", true, func(o objstore.Object) error {
		names = append(names, strings.TrimPrefix(o.Key, f.key))
		return nil
	}))
	return names
}

// stageFileWith returns the name of the one that holds the text.
func (f *folder) stageFileWith(text string) string {
	f.t.Helper()
	names := slices.DeleteFunc(f.inStages(), func(name string) bool { return !strings.Contains(f.get(name), text) })
	require.Len(f.t, names, 1)
	return names[0]
}

func TestSplitsArePublishedInThePlansOrder(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		for _, format := range []string{"jsonl", "csv", "parquet"} {
			f := newFolder(t, &testenv.Bucket{URL: f.URL + "/" + format, Settings: f.Settings})
			h := f.destination(settings{"format": format}, smallParts)
			export(h, idOnly, large(3)...)
			l := newStagedLoad(h, idOnly)
			assert.Empty(t, l.open())
			last, empty, first := l.write(1, `{"id":3}`), l.write(2), l.write(3, `{"id":1}`, `{"id":2}`)
			assert.Equal(t, []protocol.Split{last, empty, first}, l.stages()[0].Splits)
			assert.Len(t, readAll(f.source("")), 3)
			assert.NotContains(t, strings.Join(f.inStages(), " "), ".", "no glob for data selects them")

			require.NoError(t, l.publish(first, empty, last))
			assert.Equal(t, []string{`{"id":1}`, `{"id":2}`, `{"id":3}`}, readAll(f.source("")))
			assert.ElementsMatch(t, []string{"users." + format}, f.names())
			assert.Empty(t, f.inStages())
			assert.Empty(t, l.stages())
			assert.EqualValues(t, 1, held(h)[0].Seq)
			assert.NotRegexp(t, "writers|stages|pending", f.get("_lighter/manifest.json"))
		}
	})
}

func TestPublishingNoRowsAndPublishingAnAppend(t *testing.T) {
	f := local(t)
	export(f.destination(asCSV), idOnly, `{"id":1}`)
	l := newStagedLoad(f.destination(asCSV), idOnly)
	stream := &l.catalog.Streams[0]
	stream.DestinationMode, stream.Lighter = protocol.Append, nil
	l.open()
	require.NoError(t, l.publish(l.write(1)))
	assert.Empty(t, l.stages())
	l.open()
	require.NoError(t, l.publish(l.write(1, `{"id":2}`)))
	assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, readAll(f.source("")))

	stream.DestinationMode = protocol.Overwrite
	l.open()
	require.NoError(t, l.publish(l.write(1)))
	assert.Equal(t, []string{"users.csv"}, f.names())
	assert.Equal(t, "id\n", f.get("users.csv"))
}

func TestARoundKeepsOnlyWhatIsAskedForAndWhole(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		l := newStagedLoad(f.destination(), idOnly)
		l.open()
		var splits []protocol.Split
		for id := 1; id <= 6; id++ {
			splits = append(splits, l.write(id, fmt.Sprintf(`{"id":%d0}`, id)))
		}
		f.remove(f.stageFileWith(`{"id":20}`))
		f.put(f.stageFileWith(`{"id":30}`), `{"id`)
		f.put(f.stageFileWith(`"range":4`), `{"ver`)
		splits[4].Version = "other"
		assert.Equal(t, splits[:1], l.open(splits[:5]...))
		assert.Len(t, f.inStages(), 2)
		assert.Equal(t, splits[:1], l.open(splits...), "a second time")

		added := l.write(2, `{"id":21}`)
		assert.EqualError(t, l.publish(splits[0]), sdk.ErrStageMoved.Message, "it has one more")
		assert.EqualError(t, l.publish(splits[0], splits[0]), sdk.ErrStageMoved.Message)
		assert.EqualError(t, l.publish(splits[0], added, splits[5]), sdk.ErrStageMoved.Message)
		require.NoError(t, l.publish(splits[0], added))
		assert.Equal(t, []string{`{"id":10}`, `{"id":21}`}, readAll(f.source("")))
	})
}

func TestSplitsOfAnotherFormAreNotKept(t *testing.T) {
	f := local(t)
	resigned := newStagedLoad(f.destination(), idOnly)
	resigned.stage.Signature = "other"
	for name, next := range map[string]*stagedLoad{
		"format":      newStagedLoad(f.destination(asCSV), idOnly),
		"compression": newStagedLoad(f.destination(settings{"compression": "gzip"}), idOnly),
		"columns":     newStagedLoad(f.destination(), []protocol.Column{column("id", protocol.KindString)}),
		"signature":   resigned,
	} {
		l := newStagedLoad(f.destination(), idOnly)
		l.open()
		assert.Empty(t, next.open(l.write(1, `{"id":1}`)), name)
		assert.Empty(t, f.inStages(), name)
	}
}

func TestAWriterOfAnEndedRoundAddsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		temp := t.TempDir()
		t.Setenv("TMPDIR", temp)
		l := newStagedLoad(f.destination(smallParts), idOnly)
		l.open()
		stale := *l
		late, killed := l.startSplit(1, large(8)...), l.startSplit(2, large(8)...)
		killed.kill()
		assert.Empty(t, l.stages()[0].Splits)

		l.open()
		split := l.write(1, `{"id":1}`)
		assert.EqualError(t, late.endSplit(numberedSplit(1, 8)), sdk.ErrStageMoved.Message)
		assert.EqualError(t, stale.startSplit(3).endSplit(numberedSplit(3, 0)), sdk.ErrStageMoved.Message)
		assert.EqualError(t, stale.publish(split), sdk.ErrStageMoved.Message)
		require.NoError(t, l.publish(split))
		assert.Equal(t, []string{`{"id":1}`}, readAll(f.source("")))
		assert.Empty(t, f.inStages())
		spools, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, spools)
	})
}

func TestARecordThatArrivesAfterItsRoundIsNoSplit(t *testing.T) {
	f := local(t)
	l := newStagedLoad(f.destination(), idOnly)
	l.open()
	split := l.write(1, `{"id":1}`)
	late := map[string]string{}
	for _, name := range f.inStages() {
		late[name] = f.get(name)
	}
	l.open()
	for name, content := range late {
		f.put(name, content)
	}
	assert.Empty(t, l.stages()[0].Splits)
	assert.EqualError(t, l.publish(split), sdk.ErrStageMoved.Message)
}

func TestOtherWritersSpareAStageUntilItExpires(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		age := func(name, field string) {
			f.put(name, regexp.MustCompile(`"`+field+`":"\d{4}-\d\d-\d\d`).ReplaceAllString(f.get(name), `"`+field+`":"2020-01-01`))
		}
		l := newStagedLoad(f.destination(smallParts), idOnly)
		l.open()
		atWork := l.startSplit(1, large(8)...)
		exportOrders(f)
		require.NoError(t, atWork.endSplit(numberedSplit(1, 8)))

		age("_lighter/manifest.json", "opened")
		exportOrders(f)
		assert.Len(t, f.inStages(), 9, "a split was written since")

		age(f.stageFileWith(`"written"`), "written")
		require.NoError(t, f.destination(settings{"name": "other"}).Write(catalogOf("other", overwriting(users, idOnly)), complete(users)...).Err())
		assert.Empty(t, f.inStages())
		assert.Empty(t, l.stages())
	})
}

func TestDroppingAStageEndsItsRound(t *testing.T) {
	f := local(t)
	l := newStagedLoad(f.destination(), idOnly)
	_, err := l.ask(protocol.CommandDropStage, nil)
	require.NoError(t, err)
	assert.Empty(t, l.stages())
	assert.NoDirExists(t, f.URL)

	l.open()
	split := l.write(1, `{"id":1}`)
	_, err = l.ask(protocol.CommandDropStage, nil)
	require.NoError(t, err)
	assert.Empty(t, f.inStages())
	assert.EqualError(t, l.publish(split), sdk.ErrStageMoved.Message)
}

func TestAStageIsRefusedWhatALoadIs(t *testing.T) {
	f := local(t).put("users.jsonl", "mine")
	l := newStagedLoad(f.destination(), idOnly)
	_, err := l.ask(protocol.CommandOpenStage, nil)
	assert.Contains(t, explain(t, err), "--adopt")

	f.remove("users.jsonl")
	l.open()
	split := l.write(1, `{"id":1}`)
	f.put("users.jsonl", "mine")
	assert.Contains(t, explain(t, l.publish(split)), "--adopt")
	assert.Equal(t, "mine", f.get("users.jsonl"))

	f.remove("users.jsonl")
	l.catalog.Streams[0].Lighter.Checkpoint.Seq = 4
	assert.EqualError(t, l.publish(split), sdk.ErrCheckpointMoved.Message)
	assert.Equal(t, []protocol.Split{split}, l.open(split), "a refusal loses no split")
}

func TestPartsOfSplitsHaveTheColumnsThatOneWriterWouldGive(t *testing.T) {
	columns := []protocol.Column{column("open", protocol.KindDecimal), decimal("n", 4, 1), list("grid", protocol.KindInteger), column("text", protocol.KindString)}
	records := []string{`{"open":1.5,"grid":[1],"text":"=1"}`, `{"open":1e-30,"n":1.25,"late":"x"}`, `{"open":100,"grid":[[1]],"text":"","other":{"a":1}}`, `{}`}
	for _, more := range []settings{asCSV, asParquet, {"format": "csv", "compression": "zstd"}} {
		whole, f := local(t), local(t)
		export(whole.destination(more), columns, records...)
		l := newStagedLoad(f.destination(more), columns)
		l.open()
		var splits []protocol.Split
		for i, record := range records {
			splits = append(splits, l.write(i+1, record))
		}
		require.NoError(t, l.publish(splits...))
		assert.Equal(t, readAll(whole.source("")), readAll(f.source("")))
		assert.Equal(t, whole.names(), f.names())
		assert.Empty(t, f.inStages())
		if more["format"] == "parquet" {
			assert.ElementsMatch(t, strings.Split(duckdb(whole, "FROM '**/*.parquet'"), "\n"), strings.Split(duckdb(f, "FROM '**/*.parquet'"), "\n"))
		}
	}
}

func TestALoadThatFitsOnePartIsTheFileOfAWholeLoad(t *testing.T) {
	columns := []protocol.Column{column("id", protocol.KindInteger), column("pad", protocol.KindString)}
	records := append(large(2), `{"id":2,"pad":"a,\n"}`, `{}`)
	for _, format := range []string{"jsonl", "csv", "parquet"} {
		for _, compression := range []string{"none", "gzip", "zstd"} {
			config := settings{"format": format, "compression": compression}
			whole, f := local(t), local(t)
			export(whole.destination(config), columns, records...)
			l := newStagedLoad(f.destination(config), columns)
			l.open()
			require.NoError(t, l.publish(l.write(1, records[0]), l.write(2, records[1:3]...), l.write(3), l.write(4, records[3])))

			require.Equal(t, whole.names(), f.names())
			assert.True(t, slices.Equal(readAll(whole.source("")), readAll(f.source(""))), config)
			assert.EqualValues(t, len(records), *inspect(l.Harness, catalogOf("shop", counting(overwriting(users, columns))))[0].Rows)
			if name := f.names()[0]; format != "parquet" {
				assert.True(t, whole.get(name) == f.get(name), config)
			}
		}
	}
}

func TestALargerLoadKeepsThePartsOfItsSplits(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		l := newStagedLoad(f.destination(smallParts), idOnly)
		l.open()
		records := append(large(2), `{"id":2}`)
		last, first := l.write(1, records[2]), l.write(2, records[:2]...)
		require.NoError(t, l.publish(first, last))
		assert.Equal(t, []string{"users.jsonl", "users.part00002.jsonl", "users.part00003.jsonl"}, f.names())
		assert.True(t, slices.Equal(records, readAll(f.source(""))))
		assert.Empty(t, f.inStages())
	})
}

func TestAJoinedPartHasTheFieldsOfAllItsSplits(t *testing.T) {
	f := local(t)
	l := newStagedLoad(f.destination(), nil)
	l.open()
	require.NoError(t, l.publish(l.write(1, `{"a":1}`), l.write(2, `{"b":2}`)))
	assert.Equal(t, "a:json b:json", kinds(f.source("").Discover()[0]))
}

func TestALoadThatPassesMidnightHasTheDateOfItsStart(t *testing.T) {
	f := local(t)
	l := newStagedLoad(f.destination(settings{"name": "{date}"}), idOnly)
	l.open()
	split := l.write(1, `{"id":1}`)
	const name = "_lighter/manifest.json"
	f.put(name, regexp.MustCompile(`"opened":"[\d-]+`).ReplaceAllString(f.get(name), `"opened":"2020-01-01`))
	require.NoError(t, l.publish(split))
	assert.Equal(t, []string{"2020-01-01.jsonl"}, f.names())
}

func TestAColumnIsAddedFromThePartThatNeedsIt(t *testing.T) {
	f := local(t)
	l := newStagedLoad(f.destination(asCSV, smallParts), append(idOnly[:1:1], column("pad", protocol.KindString)))
	l.open()
	rows := large(3)
	require.NoError(t, l.publish(l.write(1, rows[0]), l.write(2, `{"late":1,`+rows[1][1:]), l.write(3, rows[2])))
	var headers []string
	for _, name := range f.names() {
		header, _, _ := strings.Cut(f.get(name), "\n")
		headers = append(headers, header)
	}
	assert.Equal(t, []string{"id,pad", "id,pad,late", "id,pad,late"}, headers)
}

// Each write to the bucket is in turn the last that a publish gets through, as if it were killed there.
func TestAPublishThatIsCutLeavesTheOldStateOrTheNew(t *testing.T) {
	bucket := testenv.S3(t)
	server, err := url.Parse(bucket.Settings["endpoint"].(string))
	require.NoError(t, err)
	var allowed atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(server)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isWrite := r.Method == http.MethodPut || r.Method == http.MethodDelete
		if isWrite && allowed.Add(-1) < 0 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()

	outcomes := map[string]int{}
	for writes := int32(0); allowed.Load() <= 0; writes++ {
		f := newFolder(t, &testenv.Bucket{URL: fmt.Sprint(bucket.URL, "/", writes), Settings: bucket.Settings})
		export(f.destination(), idOnly, `{"id":0}`)
		l := newStagedLoad(f.destination(), idOnly)
		l.open()
		splits := []protocol.Split{l.write(1, `{"id":1}`), l.write(2, `{"id":2}`)}
		cut := *l
		cut.Harness = f.destination()
		cut.Config.(settings)["endpoint"] = front.URL
		allowed.Store(writes)
		err := cut.publish(splits...)

		if len(held(l.Harness)) == 0 {
			outcomes["old"]++
			require.Error(t, err)
			require.Equal(t, []string{`{"id":0}`}, readAll(f.source("")))
			require.Equal(t, splits, l.open(splits...))
			require.NoError(t, l.publish(splits...))
		} else {
			outcomes["new"]++
			require.Empty(t, l.stages())
			exportOrders(f) // its sweep must spare what has not moved yet
			require.Equal(t, []string{`{"id":1}`, `{"id":2}`}, readAll(f.source("users*")))
			require.NoError(t, f.destination().Write(catalogOf("shop", appending(users, 1))).Err())
		}
		require.Equal(t, "{\"id\":1}\n{\"id\":2}\n", f.get("users.jsonl"))
		require.Subset(t, []string{"orders.jsonl", "users.jsonl"}, f.names())
		require.Empty(t, f.inStages())
	}
	assert.Equal(t, 5, outcomes["old"], "the test of conditional writes, the claim, the joined part with its schema, and the commit")
	assert.Greater(t, outcomes["new"], 4)
}

func TestStageOfVersion1IsPublished(t *testing.T) {
	f := local(t)
	require.NoError(t, os.CopyFS(f.URL, os.DirFS("testdata/stage-v1")))
	const name = "_lighter/manifest.json"
	f.put(name, regexp.MustCompile(`"opened":"\d{4}`).ReplaceAllString(f.get(name), `"opened":"9999`))
	l := newStagedLoad(f.destination(asCSV), idOnly)
	splits := l.stages()[0].Splits
	require.Len(t, splits, 2)
	require.Equal(t, splits, l.open(splits...))
	require.NoError(t, l.publish(splits...))
	assert.Equal(t, "id,late\n1,\n2,x\n", f.get("users.csv"))
}
