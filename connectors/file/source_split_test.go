package file_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

var anySize = settings{"split_bytes": 1}

// A splitReader is one worker's session of a source, for one stream.
type splitReader struct {
	*sdktest.Session
	t      testing.TB
	stream protocol.ConfiguredStream
}

func newSplitReader(h *sdktest.Harness, stream protocol.ConfiguredStream) *splitReader {
	return &splitReader{Session: h.Session(), t: h.T, stream: stream}
}

func inFull(h *sdktest.Harness) protocol.ConfiguredStream {
	return sdktest.Configure(h.Discover()[0], protocol.FullRefresh, protocol.Overwrite)
}

func (r *splitReader) try(req protocol.Request) (*sdktest.Output, *protocol.Reply) {
	req.Catalog = sdktest.Catalog(r.stream)
	return r.Request(req)
}

func (r *splitReader) plan(staged ...protocol.Split) *protocol.SplitPlan {
	r.t.Helper()
	out, reply := r.try(protocol.Request{Command: protocol.CommandPlanSplits, Workers: 1, Splits: staged})
	require.NoError(r.t, out.Err())
	return reply.Plan
}

func (r *splitReader) version(split protocol.Split) string {
	r.t.Helper()
	out, reply := r.try(protocol.Request{Command: protocol.CommandSplitVersion, Split: &split})
	require.NoError(r.t, out.Err())
	return reply.Split.Version
}

// read returns the records of the splits, and those with their versions.
func (r *splitReader) read(splits ...protocol.Split) (records []string, read []protocol.Split) {
	r.t.Helper()
	for _, split := range splits {
		out, reply := r.try(protocol.Request{Command: protocol.CommandReadSplit, Split: &split})
		require.NoError(r.t, out.Err())
		records = append(records, out.Records(r.stream.Stream.Name)...)
		read = append(read, *reply.Split)
	}
	return records, read
}

// changed returns those of the splits that have another version in the plan.
func (r *splitReader) changed(splits []protocol.Split) []protocol.Split {
	r.t.Helper()
	return slices.DeleteFunc(slices.Clone(splits), func(s protocol.Split) bool { return r.version(s) == s.Version })
}

func (f *folder) putNumbered(count int) *folder {
	for i := range count {
		f.put(fmt.Sprintf("f%02d.csv", i), fmt.Sprintf("id,dob\n%d,1980-01-01\n", 100+i))
	}
	return f
}

func TestAWorkerReadsWhatAWholeReadGives(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		f.put("a.csv", "id,code,code\n1,7,x\n").put("b.csv", "id;code;day\r\n2;A7;13/07/2024\r\n").put("c.csv", "id,code\n3,\"\"\n").
			put("d/e.csv", "id,late\n4,true\n").put("empty.csv", "id\n")
		h := f.source("", anySize, settings{"file_column": "file"})
		owner, worker := newSplitReader(h, inFull(h)), newSplitReader(h, inFull(h))
		plan := owner.plan()
		require.Len(t, plan.Splits, 5)
		assert.Empty(t, plan.Snapshot)

		records, read := worker.read(plan.Splits...)
		assert.Equal(t, readAll(h), records)
		assert.Contains(t, records[0], `"code":"7"`, "another file has made it text")
		assert.Empty(t, owner.changed(read))
		records, again := owner.read(plan.Splits...)
		assert.Equal(t, readAll(h), records)
		assert.Equal(t, read, again)

		f.put("f.jsonl", `{"id":5,"late":[1]}`)
		records, _ = newSplitReader(h, inFull(h)).read(newSplitReader(h, inFull(h)).plan().Splits...)
		assert.Equal(t, readAll(h), records, "among other formats")
	})
}

func TestAWorkerOpensOnlyTheFilesOfItsSplitAndWarnsOfThem(t *testing.T) {
	f := local(t).put("a.csv", "id,n\n1,1\nid,n\n2,2\n").put("b.csv", "id,n\n3,3\n")
	h := f.source("", anySize)
	stream := inFull(h)
	whole := h.Read(sdktest.Catalog(stream))
	plan := newSplitReader(h, stream).plan()

	f.put("b.csv", "\xff\xff")
	out, _ := newSplitReader(h, stream).try(protocol.Request{Command: protocol.CommandReadSplit, Split: &plan.Splits[0]})
	require.NoError(t, out.Err())
	assert.Len(t, out.Records("data"), 2)
	require.NotEmpty(t, warnings(whole))
	assert.Equal(t, warnings(whole), warnings(out))
}

func TestStreamsThatAreReadWhole(t *testing.T) {
	f := local(t).putNumbered(3)
	h := f.source("", anySize)
	named := f.source("", anySize, settings{"file_column": "file"})
	upsert := sdktest.Configure(h.Discover()[0], protocol.Incremental, protocol.AppendDedup)
	single := f.source("f00.csv", anySize)
	for name, r := range map[string]*splitReader{
		"small":              newSplitReader(f.source(""), inFull(h)),
		"one file":           newSplitReader(single, inFull(single)),
		"upsert":             newSplitReader(h, upsert),
		"unknown":            newSplitReader(h, overwriting(users, idOnly)),
		"not incremental":    newSplitReader(f.source("", anySize, settings{"incremental": false}), follow(h).appended()),
		"file names hashed":  newSplitReader(named, seentest.Hash(inFull(named), "file", 1)),
		"file names omitted": newSplitReader(named, seentest.Deny(inFull(named), "file")),
	} {
		assert.Empty(t, r.plan().Splits, name)
	}
}

func TestOnlySplitsWhoseFilesChangedAreReadAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.putNumbered(24).source("", anySize)
		first := newSplitReader(h, inFull(h))
		_, staged := first.read(first.plan().Splits...)
		require.Len(t, staged, 12)

		f.put("f03.csv", "id,dob\n999,1980-01-01\n").put("f08b.csv", "id,dob\n1,1980-01-01\n").put("z.csv", "id,dob\n2,1980-01-01\n").remove("f14.csv")
		second := newSplitReader(h, inFull(h))
		plan := second.plan(staged...)
		assert.Equal(t, []protocol.Split{staged[1], staged[4], staged[7], staged[11]}, second.changed(staged))
		records, _ := second.read(plan.Splits...)
		assert.Equal(t, readAll(h), records)
	})
}

func TestAFileThatIsReplacedWithItsSizeAndTimeIsReadAgain(t *testing.T) {
	dir := t.TempDir()
	put := func(name, content string) {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
		require.NoError(t, os.Chtimes(path+".new", time.Unix(1, 0), time.Unix(1, 0)))
		require.NoError(t, os.Rename(path+".new", path))
	}
	put("a.csv", "id\n1\n")
	put("b.csv", "id\n2\n")
	h := local(t).source("", anySize, settings{"path": dir})
	first := newSplitReader(h, inFull(h))
	_, staged := first.read(first.plan().Splits...)
	require.Len(t, staged, 2)

	put("a.csv", "id\n3\n")
	second := newSplitReader(h, inFull(h))
	second.plan(staged...)
	assert.Equal(t, staged[:1], second.changed(staged))
}

func TestAVersionCoversSettingsAndTheTypesOfOtherFiles(t *testing.T) {
	f := local(t).putNumbered(2)
	h := f.source("", anySize)
	first := newSplitReader(h, inFull(h))
	_, staged := first.read(first.plan().Splits...)
	changedUnder := func(h *sdktest.Harness) []protocol.Split {
		r := newSplitReader(h, inFull(h))
		r.plan(staged...)
		return r.changed(staged[:1])
	}
	assert.Empty(t, changedUnder(f.source("", settings{"split_bytes": 2})))
	assert.NotEmpty(t, changedUnder(f.source("", anySize, settings{"null_values": []string{"100"}})))
	f.put("g.csv", "id,dob\nA1,1980-01-01\n")
	assert.NotEmpty(t, changedUnder(h), "its ids are now text")
}

func TestAFileThatChangesAfterThePlanIsNotTaken(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		h := f.putNumbered(2).source("", anySize)
		owner := newSplitReader(h, inFull(h))
		plan := owner.plan()
		f.put("f00.csv", "id,dob\n7,1980-01-01\n")

		_, read := newSplitReader(h, owner.stream).read(plan.Splits...)
		assert.Equal(t, read[:1], owner.changed(read))
		out, _ := owner.try(protocol.Request{Command: protocol.CommandReadSplit, Split: &plan.Splits[0]})
		require.ErrorContains(t, out.Err(), "changed")
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(out.Err()).Kind)
	})
}

func TestAPlansStateIsThatOfAWholeRead(t *testing.T) {
	f := local(t).putNumbered(3).put("g.jsonl", `{"id":1,"dob":"1990-02-02"}`)
	duckdb(f, `COPY (SELECT 5 id, DATE '2000-03-03' dob) TO 'h.parquet'`)
	h := f.source("", anySize)
	plain := follow(h).appended()
	for _, stream := range []protocol.ConfiguredStream{plain, seentest.Deny(plain, "dob"), seentest.Hash(plain, "dob", 1)} {
		whole := follow(h)
		whole.read(stream)
		owner := newSplitReader(h, stream)
		plan := owner.plan()
		assert.JSONEq(t, whole.saved(), string(plan.State))
		_, read := newSplitReader(h, stream).read(plan.Splits...)
		assert.Empty(t, owner.changed(read))
	}
}

func TestG8SplitsDoNotLetOutAProtectedColumn(t *testing.T) {
	f := local(t).put("a.csv", "id,dob,dob_2\n1,1980-01-01,x\n").put("b.csv", "id,dob\n2,1980-01-01\n")
	h := f.source("", anySize)
	stream := seentest.Deny(inFull(h), "dob")
	plan := newSplitReader(h, stream).plan()

	f.put("b.csv", "id,dob,dob\n2,1980-01-01,1980-01-01\n")
	out, _ := newSplitReader(h, stream).try(protocol.Request{Command: protocol.CommandReadSplit, Split: &plan.Splits[1]})
	assert.ErrorContains(t, out.Err(), "repeats the protected column")
	assert.Empty(t, out.Records("data"))

	f.put("b.csv", "id,born\n2,1980-01-01\n")
	out, _ = newSplitReader(h, stream).try(protocol.Request{Command: protocol.CommandPlanSplits})
	assert.Contains(t, explain(t, out.Err()), "has the unknown column born")
}

func TestAFolderOfDestinationFileIsSplitInItsOwnOrder(t *testing.T) {
	f := local(t)
	for i, more := range []settings{{"name": "z"}, {"name": "z", "format": "parquet"}, {"name": "a", "format": "csv"}} {
		stream := sdktest.Configure(overwriting(users, idOnly).Stream, protocol.FullRefresh, protocol.Append)
		require.NoError(t, f.destination(more).Write(catalogOf("shop", stream), complete(users, fmt.Sprintf(`{"id":%d}`, i))...).Err())
	}
	h := f.source("", anySize)
	owner := newSplitReader(h, inFull(h))
	plan := owner.plan()
	require.Len(t, plan.Splits, 3)
	records, read := newSplitReader(h, owner.stream).read(plan.Splits...)
	assert.Equal(t, []string{`{"id":0}`, `{"id":1}`, `{"id":2}`}, records)
	assert.Empty(t, owner.changed(read))
}

func TestRangesOfManyFilesAreSmall(t *testing.T) {
	f := local(t).put("_SUCCESS", "")
	for i := range 1200 {
		require.NoError(t, os.WriteFile(filepath.Join(f.URL, fmt.Sprintf("%04d.jsonl", i)), []byte("{}"+strings.Repeat(" ", i%7)), 0o600))
	}
	h := f.source("", anySize)
	owner := newSplitReader(h, inFull(h))
	_, read := owner.read(owner.plan().Splits...)
	require.Len(t, read, 12)
	for _, split := range read {
		assert.InDelta(t, 100, split.Rows, 10)
	}
	assert.Equal(t, json.RawMessage(`{"to":{"name":"0101.jsonl"}}`), read[0].Range)
}
