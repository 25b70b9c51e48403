package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestAFileAsTheDestinationIsExactlyThatFile(t *testing.T) {
	t.Parallel()
	shop, w := smallShop(t), newWorkspace(t)
	top := func(n int) []string {
		return []string{"sync", shop.URL, "out/top.csv", "--sql", fmt.Sprintf("select * from orders order by amount desc limit %d", n)}
	}
	w.ok(top(2)...)
	require.Equal(t, "id,amount,note\n1000,1500.00,\"note, 1000\"\n999,1498.50,\"note, 999\"\n", w.read("out/top.csv"))
	require.NoError(t, os.Chmod(w.path("out/top.csv"), 0o600))
	w.ok(top(0)...)
	require.Equal(t, "id,amount,note\n", w.read("out/top.csv"))
	require.Equal(t, []string{"top.csv"}, w.names("out"))
	info, err := os.Stat(w.path("out/top.csv"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	// A read that fails after some rows leaves the old file.
	w.run("sync", shop.URL, "out/top.csv", "--retries", "0", "--sql", "select 1 / (n - 200000) as q from generate_series(1, 200000) n").exits(1, "division by zero")
	require.Equal(t, "id,amount,note\n", w.read("out/top.csv"))
	require.Equal(t, []string{"top.csv"}, w.names("out"))

	w.write("out/top.csv", "my,own\nnotes,here\n")
	w.run(top(1)...).exits(2, "has changed since it was loaded", "--adopt")
	require.Equal(t, "my,own\nnotes,here\n", w.read("out/top.csv"))
	w.ok(with(top(1), "--adopt")...)

	w.run("sync", shop.URL, "out/all.csv").exits(2, "takes one stream, and 2 are selected", "--stream NAME", "name a folder")
	w.run("sync", "out/top.csv", "./out/../out/top.csv", "--adopt").exits(2, "never writes to what it reads")
	w.run("sync", shop.URL, "out/users.xlsx", "--stream", "users").exits(1, "name a .csv")
	require.Equal(t, []string{"top.csv"}, w.names("out"))
}

func TestOneFileHasTheFormatOfItsName(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in.jsonl", `{"id": 1, "text": "=1+1"}`+"\n"+`{"id": 2, "text": "a\tb, \"c\"\n", "more": {"x": [1]}}`+"\n")
	for _, name := range []string{"o.csv", "O.TSV", "o.json", "o.jsonl.gz", "o.csv.zst", "o.parquet"} {
		connection := "to-" + name
		w.ok("sync", "in.jsonl", "out/"+name, "--name", connection)
		w.ok("verify", connection)
		w.ok("verify", "in.jsonl", "out/"+name)
	}
	require.Len(t, w.names("out"), 6)
	require.True(t, strings.HasPrefix(w.read("out/O.TSV"), "id\ttext\tmore\n"))
	var array []map[string]any
	require.NoError(t, json.Unmarshal([]byte(w.read("out/o.json")), &array))
	require.Len(t, array, 2)

	w.ok("sync", "in.jsonl", "out/o.txt", "--format", "csv")
	require.Equal(t, w.read("out/o.csv"), w.read("out/o.txt"))
	w.run("sync", "in.jsonl", "out/p.csv", "--format", "parquet").exits(1, "is named as csv")
	w.ok("sync", "in.jsonl", "folder.csv/", "--format", "csv")
	require.Equal(t, w.read("out/o.csv"), w.read("folder.csv/in.csv"))
}

const oneFilePipeline = `endpoints:
  shop: {use: builtin:source-postgres, config: {url: %q}}
  file: {use: %q, config: {path: out/users.csv}}
connections:
  users: {source: shop, dest: file, streams: {users: {cursor: id}}}
`

func TestOneFileIsAppendedToOnce(t *testing.T) {
	t.Parallel()
	shop, w := smallShop(t), newWorkspace(t)
	w.write("lighter.yaml", oneFilePipeline, shop.URL, "builtin:destination-file")
	w.ok("run")
	shop.Must("alter table users add city text; insert into users values (3, '=cy', 'Köln')")
	require.NoError(t, os.RemoveAll(w.path(".lighter")), "the checkpoint is beside the file")
	w.ok("run")
	w.ok("run")
	const all = "id,email,city\n1,ann@example.com,\n2,bo@example.com,\n3,\"'=cy\",Köln\n"
	require.Equal(t, all, w.read("out/users.csv"))
	require.Equal(t, []string{".users.csv.lighter", "users.csv"}, w.names("out"))
	w.ok("verify", "users")

	require.NoError(t, os.Remove(w.path("out/users.csv")))
	w.ok("run")
	require.Equal(t, all, w.read("out/users.csv"))

	w.write("theirs.csv", "email;id\nx;9\n")
	adopt := []string{"sync", shop.URL, "theirs.csv", "--stream", "users", "--mode", "full-append", "--adopt"}
	w.run(adopt...).exits(1, "not a column of the stream")
	w.write("theirs.csv", "email,id\r\nx,9")
	w.ok(adopt...)
	require.Equal(t, "email,id,city\nx,9,\nann@example.com,1,\nbo@example.com,2,\n\"'=cy\",3,Köln\n", w.read("theirs.csv"))
	w.run("sync", shop.URL, "users.parquet", "--stream", "users", "--cursor", "id").exits(2, "cannot be added", "mode overwrite")
}

func TestOneFileInABucket(t *testing.T) {
	t.Parallel()
	bucket, w := testenv.S3(t), newWorkspace(t)
	config, err := json.Marshal(bucket.Settings)
	require.NoError(t, err)
	w.write("s3.json", "%s", config)
	url := bucket.URL + "/people.jsonl.gz"
	for _, rows := range []string{"id\n1\n", "id\n2\n"} {
		w.piped(rows, "sync", "-", url, "--format", "csv", "--mode", "full-append", "--dest-config", "s3.json").exits(0)
	}
	require.Equal(t, "id\n1\n2\n", w.ok("sync", url, "-", "--format", "csv", "--source-config", "s3.json").stdout)
}

func TestAFolderOfTheReleaseThatIsNamedLikeAFileStaysOne(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in.csv", "id\n1\n")
	w.write("src.yaml", "path: in.csv")
	w.write("dst.yaml", "path: out.csv")
	args := []string{"sync", "--source", "builtin:source-file", "--source-config", "src.yaml", "--dest", "builtin:destination-file", "--dest-config", "dst.yaml"}
	w.released = true
	w.ok(args...)
	w.released = false
	w.write("in.csv", "id\n2\n")
	w.ok(args...)
	require.JSONEq(t, `{"id": 2}`, w.read(filepath.Join("out.csv", "in.jsonl")))
}

func TestOneFileMayHaveAnOddNameOrBeALink(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "none.sock"))
	const rows = "id\n1\n"
	w.write("in.csv", rows)
	w.write("real/other.txt", "")
	for link, target := range map[string]string{"latest.csv": "real/new.csv", "linked": "real", "loop.csv": "loop.csv/x.csv"} {
		require.NoError(t, os.Symlink(target, w.path(link)))
	}
	for name, file := range map[string]string{
		"at-10:30:00.csv":   "at-10:30:00.csv",
		"copy [1].csv":      "copy [1].csv",
		"latest.csv":        "real/new.csv",
		"linked/sub/in.csv": "real/sub/in.csv",
	} {
		require.NotContains(t, w.ok("sync", "in.csv", name).stderr, "auto chose", "it is known to be one file")
		w.ok("sync", "in.csv", name)
		require.Equal(t, rows, w.read(file))
	}
	w.run("sync", "in.csv", "loop.csv", "--retries", "0").exits(1, "too many levels of symbolic links")
}

func TestOneFileIsWrittenByTheImage(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("in.csv", "id\n1\n")
	for range 2 {
		w.ok("sync", "in.csv", testenv.Image(t, "destination-file"), "--dest-set", "path=out/all.csv", "--mode", "full-append")
	}
	require.Equal(t, "id\n1\n1\n", w.read("out/all.csv"))
	require.Equal(t, []string{".all.csv.lighter", "all.csv"}, w.names("out"))
}
