package file_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func (f *folder) move(from, to string) *folder {
	f.t.Helper()
	require.NoError(f.t, f.store.Move(f.t.Context(), f.key+from, f.key+to))
	return f
}

func (f *folder) grow(name, more string) *folder { return f.put(name, f.get(name)+more) }

func (f *folder) compress(name string) *folder {
	f.put(name+".gz", gzipped(f.get(name))).remove(name)
	return f
}

// age gives a local file a time that is some minutes after a day in the past.
func (f *folder) age(name string, minutes int) *folder {
	f.t.Helper()
	require.NoError(f.t, os.Chtimes(filepath.Join(f.URL, name), time.Time{}, time.Unix(1e9+60*int64(minutes), 0)))
	return f
}

func ids(t testing.TB, records []string) []int {
	list := []int{}
	for _, record := range records {
		var r struct{ ID int }
		require.NoError(t, json.Unmarshal([]byte(record), &r))
		list = append(list, r.ID)
	}
	return list
}

func (f *follower) ids() []int {
	f.T.Helper()
	return ids(f.T, f.read(f.appended()))
}

// stop returns the message and the hint of an append that must stop before it sends anything.
func (f *follower) stop() string {
	f.T.Helper()
	records, err := f.try(f.appended())
	assert.Empty(f.T, records)
	assert.Empty(f.T, f.out.States())
	return explain(f.T, err)
}

// An upserted is the value of v for each id, as a destination has it.
type upserted map[int]string

func (f *follower) upserting() protocol.ConfiguredStream {
	return sdktest.Configure(f.stream, protocol.Incremental, protocol.AppendDedup)
}

func (u upserted) apply(t testing.TB, records []string) upserted {
	for _, record := range records {
		var r struct {
			ID int
			V  string
		}
		require.NoError(t, json.Unmarshal([]byte(record), &r))
		u[r.ID] = r.V
	}
	return u
}

func TestI14AFileThatIsMovedCompressedOrAwayIsNotRepeated(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		run := follow(f.put("a.csv", "id\n1\n2\n").put("b.jsonl", `{"id":3}`+"\n").put("c.csv", "id\n4\n").source(""))
		require.Len(t, run.ids(), 4)

		f.move("a.csv", "done/a.csv").compress("b.jsonl").remove("c.csv")
		assert.Empty(t, run.ids())
		f.put("c.csv", "id\n4\n").move("done/a.csv", "done/loaded.csv")
		assert.Empty(t, run.ids(), "back, and renamed")
		f.grow("c.csv", "5\n").compress("c.csv").move("c.csv.gz", "done/c.csv.gz")
		assert.Equal(t, []int{5}, run.ids(), "grown, compressed and moved at once")
		assert.Empty(t, warnings(run.out))
	})
}

func TestI14ARotatedLog(t *testing.T) {
	line := func(id int) string { return fmt.Sprintf(`{"id":%d}`+"\n", id) }
	eachStore(t, func(t *testing.T, f *folder) {
		for log, h := range map[string]*sdktest.Harness{"a/app.log": f.source("a/app.log*", settings{"format": "jsonl"}), "b/app.jsonl": f.source("b")} {
			f.put(log, line(1))
			run := follow(h)
			run.ids()
			f.grow(log, line(2)).move(log, log+".1").put(log, line(3))
			assert.ElementsMatch(t, []int{2, 3}, run.ids())
			f.move(log+".1", log+".2").compress(log+".2").put(log+".1", f.get(log)+line(4)).put(log, "")
			assert.Equal(t, []int{4}, run.ids(), "copied and truncated")
			f.grow(log, line(5))
			assert.Equal(t, []int{5}, run.ids())
		}
	})
}

func TestI14DifferentFilesWithEqualRowsAreEachLoaded(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		const content = "id\n1\n"
		run := follow(f.put("day1.csv", content).put("north.csv", content).source(""))
		assert.Len(t, run.ids(), 2)
		f.put("south.csv", content)
		assert.Len(t, run.ids(), 1, "beside the first")
		f.put("day2.csv", content).remove("day1.csv")
		assert.Len(t, run.ids(), 1, "the next of a series")
		f.move("day2.csv", "done/day2.csv")
		run.ids()
		f.put("day3.csv", content).remove("done/day2.csv")
		assert.Len(t, run.ids(), 1, "while the last expires from an archive")
		f.remove("north.csv")
		run.ids()
		f.put("east.csv", content)
		assert.Len(t, run.ids(), 1, "after the first has gone")
	})
}

func TestI14AMoveThatIsCaughtBetweenItsCopyAndItsRemoval(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		run := follow(f.put("a.csv", "id\n1\n2\n").source(""))
		run.ids()
		f.put("done/a.csv", "id\n1\n")
		assert.Empty(t, run.ids())
		assert.Contains(t, warnings(run.out), "done/a.csv starts like a loaded file")
		f.grow("done/a.csv", "2\n").remove("a.csv")
		assert.Empty(t, run.ids())
	})
	f := local(t).put("a.csv", "id\n1\n")
	run := follow(f.source(""))
	run.ids()
	f.put("copy/a.csv", "id\n1\n").age("copy/a.csv", 0)
	assert.Len(t, run.ids(), 1, "a copy that stays is loaded, as a fresh load would")
}

func TestI14AnEditStopsAnAppend(t *testing.T) {
	for name, edit := range map[string]func(*folder){
		"in the middle":  func(f *folder) { f.put("a.csv", "id,v\n1,a\n2,B\n3,c\n") },
		"the first row":  func(f *folder) { f.put("a.csv", "id,v\n1,A\n2,b\n3,c\n") },
		"shrunk":         func(f *folder) { f.put("a.csv", "id,v\n1,a\n") },
		"saved by Excel": func(f *folder) { f.put("a.csv", "id;v\r\n1;a\r\n2;b\r\n3;c\r\n") },
		"a new column":   func(f *folder) { f.put("a.csv", "id,v,w\n1,a,x\n2,b,x\n3,c,x\n4,d,x\n") },
		"a new header":   func(f *folder) { f.put("a.csv", "id,w\n1,a\n2,b\n3,c\n") },
		"in every row":   func(f *folder) { f.put("a.csv", "id,v\n1,A\n2,B\n3,C\n") },
		"and moved":      func(f *folder) { f.put("done/x.csv", "id,v\n1,a\n2,B\n3,c\n").remove("a.csv") },
		"joined":         func(f *folder) { f.grow("b.csv", "1,a\n2,b\n3,c\n").remove("a.csv") },
		"with its size and time": func(f *folder) {
			require.NoError(t, os.WriteFile(filepath.Join(f.URL, "a.csv"), []byte("id,v\n1,a\n2,B\n3,c\n"), 0o600))
			f.age("a.csv", 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := local(t).put("a.csv", "id,v\n1,a\n2,b\n3,c\n").age("a.csv", 0).put("b.csv", "id,v\n4,d\n")
			run := follow(f.source(""))
			for range 3 { // which also lets the file system's clock move on
				run.ids()
			}
			edit(f)
			refusal := run.stop()
			assert.Contains(t, refusal, "a.csv")
			assert.Contains(t, refusal, "--refresh=data --discard-history=data")

			run.Harness = f.source("", settings{"on_edit": "append"})
			assert.Contains(t, run.ids(), 1)
			run.Harness = f.source("")
			assert.Empty(t, run.ids())
		})
	}
}

func TestAnEditThatLeavesOneRowStopsAnAppend(t *testing.T) {
	var lines []string
	for id := range 200 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"at":"%d.0"}`+"\n", id, id))
	}
	whole := strings.Join(lines, "")
	f := local(t).put("a.jsonl", whole)
	run := follow(f.source(""))
	run.ids()
	for _, edited := range []string{lines[50], lines[100], lines[150], strings.ReplaceAll(whole, ".0", "")} {
		f.put("a.jsonl", edited)
		assert.Contains(t, run.stop(), "was edited")
	}
}

func TestI14AFileThatIsSavedAgainOrReplaced(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		run := follow(f.put("a.csv", "id\n1\n2\n").source(""))
		run.ids()
		f.put("a.csv", "id\r\n1\r\n2\r\n")
		assert.Empty(t, run.ids())
		f.put("a.csv", "")
		assert.Empty(t, run.ids())
		f.put("a.csv", "id\n1\n2\n3\n")
		assert.Equal(t, []int{3}, run.ids(), "caught while it was rewritten")
		f.put("a.csv", "id\n4\n5\n")
		assert.Equal(t, []int{4, 5}, run.ids(), "it shares no row with the last")
	})
}

func TestI14TheOutputOfAnotherConnection(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		write := func(mode protocol.DestinationMode, records ...string) {
			stream := sdktest.Configure(overwriting(users, idOnly).Stream, protocol.Incremental, mode)
			require.NoError(t, f.destination().Write(catalogOf("shop", stream), complete(users, records...)...).Err())
		}
		write(protocol.Append, `{"id":1}`)
		run, upsert := follow(f.source("")), follow(f.source(""))
		run.ids()
		write(protocol.Append, `{"id":1}`)
		write(protocol.Append, `{"id":2}`)
		f.remove("users.jsonl")
		assert.Equal(t, []int{1, 2}, run.ids(), "an equal part, while an old one expires")
		upsert.read(upsert.upserting())

		write(protocol.Overwrite, `{"id":1}`, `{"id":2}`, `{"id":3}`)
		assert.Contains(t, run.stop(), "has reloaded them")
		assert.Equal(t, []int{1, 2, 3}, ids(t, upsert.read(upsert.upserting())))
	})
}

func TestI15AnUnendedLastLineWaits(t *testing.T) {
	for _, tt := range []struct{ name, start, rest, want string }{
		{"number.csv", "id,v\n1,10\n2,25", "00\n", `{"id":2,"v":2500}`},
		{"short.csv", "id,v\n1,10\n2", ",7\n", `{"id":2,"v":7}`},
		{"date.csv", "id,v\n1,2024-01-01\n2,2024-0", "2-03\n", `{"id":2,"v":"2024-02-03"}`},
		{"quoted.csv", "id,v\n1,a\n2,\"b\n", "c\"\n", `{"id":2,"v":"b\nc"}`},
		{"letter.csv", "id,v\n1,a\n2,Zo\xc3", "\xab\n", `{"id":2,"v":"Zoë"}`},
		{"lines.jsonl", `{"id":1}` + "\n" + `{"id":2,"v":25`, "00}", `{"id":2,"v":2500}`},
		{"array.json", `[{"id":1},`, `{"id":2}]`, `{"id":2}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, f *folder) {
				run := follow(f.put(tt.name, tt.start).source(""))
				assert.Equal(t, []int{1}, run.ids())
				assert.Empty(t, run.ids())
				assert.Contains(t, warnings(run.out), "the last line of "+tt.name+" has no end yet")
				f.grow(tt.name, tt.rest)
				assert.Equal(t, []string{tt.want}, run.next())
				assert.Empty(t, warnings(run.out))
				assert.True(t, strings.HasPrefix(kinds(run.Discover()[0]), kinds(run.stream)), "half a value changed a type")
			})
		})
	}
}

func TestI15AFileThatIsHalfWrittenWaits(t *testing.T) {
	f := local(t).put("a.csv", "id\n1\n")
	duckdb(f, `COPY (SELECT 2 id) TO 'b.parquet'`)
	whole := map[string]string{"b.parquet": f.get("b.parquet"), "c.csv.gz": gzipped("id\n3"), "d.csv": "id\n4\n"}
	for name, content := range whole {
		f.put(name, content[:len(content)-4])
	}
	run := follow(f.source(""))
	assert.Equal(t, []int{1}, run.ids())
	assert.Contains(t, warnings(run.out), "b.parquet, c.csv.gz, d.csv may still be being written")
	assert.ErrorContains(t, run.Read(sdktest.Catalog(inFull(run.Harness))).Err(), "b.parquet", "an overwrite cannot wait")
	f.age("c.csv.gz", 0)
	_, err := run.try(run.appended())
	assert.ErrorContains(t, err, "c.csv.gz: its gzip data is broken")

	for name, content := range whole {
		f.put(name, content)
	}
	assert.Equal(t, []int{2, 3, 4}, run.ids())
}

func TestI15AFileWithNoFinalNewlineLoadsWhole(t *testing.T) {
	f := local(t).put("a.csv", "id,code\n1,7\n2,A7")
	want := []string{`{"id":1,"code":"7"}`, `{"id":2,"code":"A7"}`}
	assert.Equal(t, want, readAll(f.source("a.csv")), "an overwrite, just after it was saved")
	assert.Equal(t, want, readAll(f.source("")), "the same of its folder")

	run := follow(f.source(""))
	assert.Equal(t, []int{1}, run.ids())
	f.age("a.csv", 0)
	assert.Equal(t, []int{2}, run.ids(), "once it has been left alone")
	assert.Equal(t, want, follow(f.source("")).next())
	f.put("a.csv", f.get("a.csv"))
	assert.Empty(t, run.ids(), "saved again")
	f.grow("a.csv", "\n3,x\n")
	assert.Equal(t, []int{3}, run.ids())
}

func TestI15SplitsTakeNoUnendedLineInAnIncrementalRead(t *testing.T) {
	h := local(t).putNumbered(2).put("g.csv", "id,dob\n7,1980-01-01").source("", anySize)
	assert.Empty(t, newSplitReader(h, follow(h).appended()).plan().Splits)
	full := newSplitReader(h, inFull(h))
	records, _ := full.read(full.plan().Splits...)
	assert.Equal(t, []int{100, 101, 7}, ids(t, records))
}

func TestI15AFileThatGrowsDuringTheRead(t *testing.T) {
	f := local(t).put("a.csv", "id\n1\n")
	name := filepath.Join(f.URL, "a.csv")
	readAfterListing := func(content string) *sdktest.Output {
		run := follow(f.source(""))
		session := run.Session()
		session.Request(protocol.Request{Command: protocol.CommandDiscover})
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		out, _ := session.Request(protocol.Request{Command: protocol.CommandRead, Catalog: sdktest.Catalog(run.appended())})
		return out
	}
	out := readAfterListing("id\n1\n2\n")
	require.NoError(t, out.Err())
	assert.Equal(t, []int{1}, ids(t, out.Records("data")))
	assert.ErrorContains(t, readAfterListing("id\n3\n4\n5\n").Err(), "changed", "it is longer, but was rewritten")
}

func TestI16TheNewerFileWins(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		run := follow(f.put("export_8.csv", "id,v\n1,eight\n").source(""))
		table := upserted{}
		sync := func() upserted { return table.apply(t, run.read(run.upserting())) }
		sync()
		f.put("export_9.csv", "id,v\n1,nine\n2,nine\n").put("export_10.csv", "id,v\n1,ten\n")
		assert.Equal(t, upserted{1: "ten", 2: "nine"}, sync())
		f.put("export_9.csv", "id,v\n1,edited\n2,edited\n")
		assert.Equal(t, upserted{1: "ten", 2: "edited"}, sync(), "an older file is edited")
		f.put("export_7.csv", "id,v\n1,seven\n3,seven\n")
		assert.Equal(t, upserted{1: "ten", 2: "edited", 3: "seven"}, sync(), "or comes late")
		f.move("export_9.csv", "done/export_9.csv").remove("export_7.csv")
		assert.Empty(t, run.read(run.upserting()), "or is moved, or expires")
		f.remove("export_10.csv")
		assert.Equal(t, "edited", sync()[1], "the newest is taken back")
	})
}

func TestI16TheOrderOfFiles(t *testing.T) {
	// The names are oldest first, and each has its time.
	for name, tt := range map[string]struct {
		names []string
		times []int
	}{
		"by time":                    {[]string{"jan.csv", "feb.csv", "apr.csv"}, []int{1, 2, 3}},
		"a series, whatever it took": {[]string{"e_9.csv", "e_10.csv", "e_11.csv"}, []int{3, 2, 1}},
		"dates":                      {[]string{"2024-01/part-0.csv", "2024-01/part-1.csv", "2024-02/part-0.csv"}, []int{3, 2, 1}},
		"archived by the day":        {[]string{"done/2024-05-01/e_9.csv", "e_10.csv"}, []int{2, 1}},
		"dates with the day first":   {[]string{"31-01-2024.csv", "01-02-2024.csv"}, []int{1, 2}},
		"folders that each count":    {[]string{"mon/p0.csv", "mon/p1.csv", "tue/p0.csv"}, []int{1, 2, 3}},
		"rotated in one second":      {[]string{"a.csv.10", "a.csv.2", "a.csv.1", "a.csv"}, []int{1, 1, 1, 1}},
	} {
		f := local(t)
		var want []int
		for i, file := range tt.names {
			f.put(file, fmt.Sprintf("id\n%d\n", i)).age(file, tt.times[i])
			want = append(want, i)
		}
		run := follow(f.source(""))
		assert.Equal(t, want, ids(t, run.read(run.upserting())), name)
	}
}

func TestI1AnUpsertReadsItsFilesAgainForAColumnOrASetting(t *testing.T) {
	f := local(t).put("a1.csv", "id,v\n1,NA\n")
	run := follow(f.source(""))
	run.read(run.upserting())
	filling := func(column string) []int {
		stream := run.upserting()
		stream.Lighter = &protocol.StreamOptions{Fill: []string{column}}
		return ids(t, run.read(stream))
	}
	f.put("a2.csv", "id,v,late\n2,b,c\n")
	assert.Equal(t, []int{2}, filling("late"), "the old file does not have it")
	assert.Equal(t, []int{1, 2}, filling("v"))
	run.Harness = f.source("", settings{"null_values": []string{"NA"}})
	assert.Contains(t, run.read(run.upserting()), `{"id":1,"v":null}`)
	assert.Empty(t, run.read(run.upserting()))
}

func TestAnOlderStateGoesOnWithoutRepeats(t *testing.T) {
	saved, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(t, err)
	f := local(t).put("a.csv", "id\n1\n")
	resume := func() *follower {
		run := follow(f.source(""))
		run.states = []*protocol.State{protocol.NewStreamState(run.stream.ID(), saved)}
		return run
	}
	run := resume()
	assert.Empty(t, run.read(run.upserting()))
	f.move("a.csv", "a.csv.1").grow("a.csv.1", "2\n").put("a.csv.2", "id\n0\n").put("a.csv", "id\n3\n")
	assert.Equal(t, []int{3, 2}, resume().ids(), "a.csv.2 may have been loaded as a.csv")
}

func TestAStateWithGoneFilesOpens(t *testing.T) {
	run := follow(local(t).put("a.csv", "id\n1\n2\n").put("b.csv", "id\n3\n4\n").source(""))
	saved, err := os.ReadFile("testdata/state-v3.json")
	require.NoError(t, err)
	run.states = []*protocol.State{protocol.NewStreamState(run.stream.ID(), saved)}
	assert.Equal(t, []int{2, 4}, run.ids())
}

// A driftingFolder makes random changes to a folder, and knows its rows.
type driftingFolder struct {
	*folder
	rt    *rapid.T
	rows  map[string][]string // by file
	away  map[string][]string
	count int
}

func (d *driftingFolder) newRow() string {
	d.count++
	return fmt.Sprintf("%d,v%d\n", rapid.IntRange(1, 3).Draw(d.rt, "id"), d.count)
}

func (d *driftingFolder) write(name string, rows []string) {
	content := "id,v\n" + strings.Join(rows, "")
	if strings.HasSuffix(name, ".gz") {
		content = gzipped(content)
	}
	d.rows[name] = rows
	local := filepath.Join(d.URL, name) // put would wait for the disk
	require.NoError(d.rt, os.MkdirAll(filepath.Dir(local), 0o700))
	require.NoError(d.rt, os.WriteFile(local, []byte(content), 0o600))
	d.age(name, rapid.IntRange(0, 1e6).Draw(d.rt, "time"))
}

func (d *driftingFolder) take(name string) []string {
	rows := d.rows[name]
	delete(d.rows, name)
	d.remove(name)
	return rows
}

func (d *driftingFolder) change(kinds ...string) {
	names := slices.Sorted(maps.Keys(d.rows))
	name := rapid.SampledFrom(names).Draw(d.rt, "file")
	switch rapid.SampledFrom(kinds).Draw(d.rt, "change") {
	case "add":
		rows := []string{d.newRow(), d.newRow()}
		d.write(fmt.Sprintf("%s%d.csv", rapid.SampledFrom([]string{"a", "b"}).Draw(d.rt, "series"), d.count), rows)
	case "grow":
		d.write(name, append(d.rows[name], d.newRow()))
	case "move":
		d.write("done/"+name, d.take(name))
	case "compress":
		d.write(strings.TrimSuffix(name, ".gz")+".gz", d.take(name))
	case "leave":
		if len(names) > 1 {
			d.away[name] = d.take(name)
		}
	case "return":
		for _, name := range slices.Sorted(maps.Keys(d.away)) {
			d.write(name, d.away[name])
		}
		clear(d.away)
	case "edit":
		d.write(name, append([]string{d.newRow()}, d.rows[name][1:]...))
	}
}

func driftingRuns(t *testing.T, kinds []string, check func(*driftingFolder, *follower) func()) {
	testenv.Check(t, func(rt *rapid.T) {
		d := &driftingFolder{folder: local(t), rt: rt, rows: map[string][]string{}, away: map[string][]string{}}
		d.write("first.csv", []string{d.newRow()})
		sync := check(d, follow(d.source("")))
		for range 4 {
			for range rapid.IntRange(0, 3).Draw(rt, "changes") {
				d.change(kinds...)
			}
			sync()
		}
	})
}

var harmlessChanges = []string{"add", "grow", "move", "compress", "leave", "return"}

func TestI14AnAppendHasEachRowOnceProperty(t *testing.T) {
	driftingRuns(t, harmlessChanges, func(d *driftingFolder, run *follower) func() {
		var table []string
		return func() {
			for _, record := range run.read(run.appended()) {
				require.NotContains(d.rt, table, record)
				table = append(table, record)
			}
			require.Subset(d.rt, table, readAll(run.Harness))
		}
	})
}

// cutShort keeps only what the last read had sent by one of its checkpoints, and returns those records.
func (f *follower) cutShort(rt *rapid.T) (records []string) {
	states := f.out.States()
	kept := rapid.IntRange(1, len(states)).Draw(rt, "checkpoints")
	f.states = f.states[:len(f.states)-len(states)+kept]
	for i, m := range f.out.Messages {
		if m.State == states[kept-1] {
			return (&sdktest.Output{Messages: f.out.Messages[:i]}).Records(f.stream.Name)
		}
	}
	return nil
}

func TestI16AnUpsertHasWhatAFreshLoadGivesProperty(t *testing.T) {
	driftingRuns(t, append([]string{"edit"}, harmlessChanges...), func(d *driftingFolder, run *follower) func() {
		table := upserted{}
		return func() {
			run.read(run.upserting())
			table.apply(t, run.cutShort(d.rt))
			table.apply(t, run.read(run.upserting()))
			require.Subset(d.rt, table, upserted{}.apply(t, follow(run.Harness).read(run.upserting())))
			require.Empty(d.rt, run.read(run.upserting()))
		}
	})
}

func TestI14AFileThatWentUnderAnUpsertStopsAnAppend(t *testing.T) {
	f := local(t).put("a.csv", "id\n1\n").age("a.csv", 0).put("b.csv", "id\n2\n")
	run := follow(f.source(""))
	run.read(run.upserting())
	f.remove("a.csv")
	run.read(run.upserting())
	assert.Empty(t, run.ids())
	f.put("a.csv", "id\n1\n")
	assert.Contains(t, run.stop(), "a.csv has the name of a loaded file")
}
