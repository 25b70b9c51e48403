package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestG5AFolderThatIsReadIsNeverWritten(t *testing.T) {
	const people = "id,name\n1,Zoe\n"
	tests := []struct {
		name, source, dest string
		refused            bool
	}{
		{"inside", "data", "./data/../data/out", true},
		{"through the destination's link", "data", "alias/out", true},
		{"through the source's link", "alias", "data/out", true},
		{"the same file through a link", "alias/people.csv", "data", true},
		{"a glob", "alias/*.csv", "data", true},
		{"below a glob", "data/*.csv", "data/out", false},
		{"beside", "data", "data-out", false},
	}
	eachWay(t, func(t *testing.T, way way) {
		for _, tt := range tests {
			t.Run(tt.name, func(t *testing.T) {
				w := newWorkspace(t)
				w.write("data/people.csv", people)
				require.NoError(t, os.Symlink("data", w.path("alias")))
				sync := w.syncArgs(way.ref("source-file"), "{stream: people, path: '"+tt.source+"'}", way.ref("destination-file"), "{format: csv, path: "+tt.dest+"}",
					"--adopt", "--keep-state", "--refresh", "--discard-history")
				if !tt.refused {
					w.ok(sync...)
					assert.Equal(t, people, w.read(tt.dest+"/people.csv"))
					return
				}
				w.run(sync...).exits(2, "never writes to what it reads")
				assert.NoDirExists(t, w.path(tt.dest+"/_lighter"))
			})
		}
		if way.images {
			t.Run("mounted under two names", func(t *testing.T) {
				w := newWorkspace(t)
				w.write("data/people.csv", people)
				sync := w.syncArgs(way.ref("source-file"), "path: /in", way.ref("destination-file"), "path: /out/copy",
					"--mount", w.path("data")+":/in", "--mount", w.path("data")+":/out")
				w.run(sync...).exits(2, "never writes to what it reads")
				assert.NoDirExists(t, w.path("data/copy"))
			})
		}
	})
}

func TestG4OneRefusalListsEveryFileAndAdoptTakesOnlyThoseNamed(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for _, name := range []string{"alpha", "omega"} {
		w.write("in/"+name+".csv", "id\n1\n")
		w.write("out/"+name+".csv", "theirs\n")
	}
	sync := fileSync(w, "{path: in, stream_per_file: true}", "{path: out, format: csv}")
	w.run(sync...).exits(2, "alpha.csv already exists", "--adopt=alpha", "omega.csv already exists", "--adopt=omega", "would be replaced")

	w.run(with(sync, "--adopt=alpha")...).exits(1, "--adopt=omega")
	assert.Equal(t, "id\n1\n", w.read("out/alpha.csv"))
	assert.Equal(t, "theirs\n", w.read("out/omega.csv"))
}

func TestG10AFileThatCannotBeWrittenDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in/alpha.csv", "id\n1\n")
	w.write("out/alpha.csv/in-the-way", "")
	sync := fileSync(w, "{path: in, stream_per_file: true}", "{path: out, format: csv}")
	for _, omega := range []string{"id\n2\n", "id\n3\n"} {
		w.write("in/omega.csv", omega)
		w.run(sync...).exits(1, "stream alpha", "cannot take their names")
		assert.Equal(t, omega, w.read("out/omega.csv"))
	}

	require.NoError(t, os.RemoveAll(w.path("out/alpha.csv")))
	w.ok(sync...)
	assert.Equal(t, "id\n1\n", w.read("out/alpha.csv"))
}
