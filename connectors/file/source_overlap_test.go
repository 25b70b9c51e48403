package file_test

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// destinationAt writes CSV to a folder inside f.
func (f *folder) destinationAt(name, template string) *sdktest.Harness {
	return f.destination(settings{"path": strings.TrimSuffix(f.URL+"/"+name, "/"), "format": "csv", "name": template})
}

// overlaps reports whether the source says that it reads where the destination would write the stream users.
func overlaps(source, dest *sdktest.Harness) bool {
	source.T.Helper()
	catalog := catalogOf("shop", overwriting(users, idOnly))
	places := []protocol.Place{inspect(dest, catalog)[0].Place}
	out, reply := source.Request(protocol.Request{Command: protocol.CommandOverlaps, Catalog: catalog, Places: places})
	require.NoError(source.T, out.Err())
	return len(reply.Overlaps) > 0
}

func TestG5TheSourceKnowsWhatItWouldRead(t *testing.T) {
	tests := []struct {
		source, dest, name string
		want               bool
	}{
		{"in", "in", "{stream}", true},
		{"in", "in/out/new", "{stream}", true},
		{"in", "in/_hidden", "{stream}", true},
		{"in", "", "in/{stream}/{date}", true},
		{"in", "", "{stream}", false},
		{"in", "inbox", "{stream}", false},
		{"in/*.csv", "in", "copy", true},
		{"in/*.csv", "in/out", "{stream}", false},
		{"in/**/*.csv", "in/out", "{stream}", true},
		{"in/us*.csv", "in", "copy", false},
		{"in/users.csv", "in", "{stream}", true},
		{"in/users.csv", "in", "copy", false},
		{"in/log.part00007.csv", "in", "log", true},
		{"in/2020-01-01.csv", "in", "{date}", true},
	}
	eachStore(t, func(t *testing.T, f *folder) {
		for _, name := range []string{"users.csv", "log.part00007.csv", "2020-01-01.csv"} {
			f.put("in/"+name, "id\n1\n")
		}
		for _, tt := range tests {
			assert.Equal(t, tt.want, overlaps(f.source(tt.source), f.destinationAt(tt.dest, tt.name)), "%+v", tt)
		}
	})
}

func TestG5TheSameKeyInAnotherBucketIsNoOverlap(t *testing.T) {
	here, there := newFolder(t, testenv.S3(t)), newFolder(t, testenv.GCS(t))
	here.put("users.csv", "id\n1\n")
	there.URL = there.URL[:len("gs://")+strings.Index(there.URL[len("gs://"):]+"/", "/")] + "/" + strings.Trim(here.key, "/")
	assert.True(t, overlaps(here.source(""), here.destinationAt("", "{stream}")))
	assert.False(t, overlaps(here.source(""), there.destinationAt("", "{stream}")))
}

// Whatever the links, the source names a place exactly if writing there changes what it reads.
func TestG5AnOverlapIsAWriteThatTheSourceWouldRead(t *testing.T) {
	folders := []string{"a", "a/b", "a/b/c", "d", "d/e"}
	links := []string{"l", "a/l", "a/b/l", "d/l"}
	testenv.Check(t, func(rt *rapid.T) {
		f := local(t)
		for _, name := range folders {
			f.put(name+"/seed.csv", "id\n1\n")
		}
		reachable := slices.Clone(folders)
		for _, link := range rapid.SliceOfNDistinct(rapid.SampledFrom(links), 0, 2, rapid.ID).Draw(rt, "links") {
			target, err := filepath.Rel(path.Dir(link), rapid.SampledFrom(folders).Draw(rt, "target"))
			require.NoError(rt, err)
			require.NoError(rt, os.Symlink(target, filepath.Join(f.URL, link)))
			reachable = append(reachable, link)
		}
		draw := func(label string, endings ...string) string {
			return path.Join(rapid.SampledFrom(reachable).Draw(rt, label), rapid.SampledFrom(endings).Draw(rt, label+" ending"))
		}
		from := draw("source", "", "*.csv", "**/*.csv", "s*.csv", "seed.csv")
		dest := f.destinationAt(draw("destination", "", "new", "new/er"), rapid.SampledFrom([]string{"{stream}", "seed", "b/{stream}"}).Draw(rt, "name"))

		predicted := overlaps(f.source(from), dest)
		catalog := catalogOf("shop", overwriting(users, idOnly))
		catalog.Lighter.Adopt = true
		require.NoError(rt, dest.Write(catalog, complete(users, `{"id":2}`)...).Err())

		source, read := f.source(from), false
		for _, stream := range source.Discover() {
			out := source.Read(sdktest.Catalog(sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite)))
			require.NoError(rt, out.Err())
			read = read || slices.Contains(out.Records(stream.Name), `{"id":2}`)
		}
		require.Equal(rt, read, predicted)
	})
}
