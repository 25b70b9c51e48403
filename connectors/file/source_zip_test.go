package file_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// zipped takes each file's name and then its content.
func zipped(files ...string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for file := range slices.Chunk(files, 2) {
		entry, _ := w.Create(file[0])
		_, _ = entry.Write([]byte(file[1]))
	}
	_ = w.Close()
	return b.String()
}

// readEach returns the records of each of the source's streams.
func readEach(h *sdktest.Harness) map[string][]string {
	h.T.Helper()
	records := map[string][]string{}
	for _, stream := range h.Discover() {
		out := h.Read(sdktest.Catalog(sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite)))
		require.NoError(h.T, out.Err())
		records[stream.Name] = out.Records(stream.Name)
	}
	return records
}

func TestT10ZipArchives(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		var long strings.Builder // it is larger than a block when packed
		for i := range 30_000 {
			fmt.Fprintf(&long, "%d\n", i*7919%100_003)
		}
		f.put("stock.csv.zip", zipped("export 7.csv", "id\n"+long.String(), "__MACOSX/._export 7.csv", "\x00", "README.txt", "hello"))
		assert.Len(t, readEach(f.source("stock.csv.zip"))["stock"], 30_000)
	})

	parquet := local(t)
	export(parquet.destination(settings{"format": "parquet"}), idOnly, `{"id":3}`)
	f := local(t).put("all.zip", zipped("a.csv", "id\n1\n", "in/b.jsonl.gz", gzipped(`{"id":2}`), "c.parquet", parquet.get("users.parquet"), "d.xlsx", workbook(idRows(4))))
	want := map[string][]string{"a": {`{"id":1}`}, "in_b": {`{"id":2}`}, "c": {`{"id":3}`}, "d_Data": {`{"id":4}`}}
	assert.Equal(t, want, readEach(f.source("all.zip")))
	assert.Equal(t, []int{1, 3, 4, 2}, ids(t, readAll(f.source("all.zip", settings{"stream": "one"}))))
}

func TestZipArchivesInAFolder(t *testing.T) {
	f := local(t).put("a.csv", "id\n1\n").put("b.zip", zipped("b1.csv", "id\n2\n", "b2.csv", "id\n3"))
	run := follow(f.source(""))
	assert.Equal(t, []int{1, 2, 3}, run.ids())

	whole := zipped("c.csv", "id\n6\n")
	f.put("a.csv.zip", zipped("a.csv", "id\n1\n")).remove("a.csv")
	f.put("b.zip", zipped("b1.csv", "id\n2\n4\n", "b2.csv", "id\n3", "b3.csv", "id\n5\n")).put("c.zip", whole[:40])
	assert.Equal(t, []int{4, 5}, run.ids())
	assert.Contains(t, warnings(run.out), "c.zip")
	assert.Contains(t, explain(t, run.Read(sdktest.Catalog(inFull(run.Harness))).Err()), "c.zip: its zip data is broken", "an overwrite cannot wait")
	f.put("c.zip", whole)
	assert.Equal(t, []int{6}, run.ids())

	h := f.source("", anySize)
	owner := newSplitReader(h, inFull(h))
	records, read := newSplitReader(h, inFull(h)).read(owner.plan().Splits...)
	assert.Equal(t, []int{1, 2, 4, 3, 5, 6}, ids(t, records))
	assert.Empty(t, owner.changed(read))
}

func TestZipThatIsTooLargeOrDamagedIsRefused(t *testing.T) {
	stating := func(header zip.FileHeader) string {
		var b bytes.Buffer
		w := zip.NewWriter(&b)
		header.Name, header.CompressedSize64 = "a.csv", 5
		entry, _ := w.CreateRaw(&header)
		_, _ = entry.Write([]byte("id\n1\n"))
		_ = w.Close()
		return b.String()
	}
	huge := stating(zip.FileHeader{UncompressedSize64: 2 << 30})
	assert.Contains(t, refusal(local(t).put("x.xlsx", huge).source("x.xlsx")), "more than the limit")
	for content, want := range map[string]string{
		huge: "unpacks to more than the limit, which is 1 GiB",
		stating(zip.FileHeader{UncompressedSize64: 3}):           "x.zip/a.csv: its zip data is broken",
		stating(zip.FileHeader{UncompressedSize64: 5, CRC32: 1}): "checksum",
		stating(zip.FileHeader{UncompressedSize64: 5, Flags: 1}): "password",
		zipped("a.csv", "id\n", "a.csv", "id\n"):                 "two files named a.csv",
		zipped("a.pdf", "", "b.pdf", ""):                         "nothing to read",
	} {
		assert.Contains(t, refusal(local(t).put("x.zip", content).source("x.zip")), want)
	}
}
