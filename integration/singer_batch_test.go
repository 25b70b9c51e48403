package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func batchOf(stream, encoding string, manifest ...string) string {
	return fmt.Sprintf(`{"type":"BATCH","stream":%q,"encoding":{%s},"manifest":["%s"]}`, stream, encoding, strings.Join(manifest, `","`))
}

const (
	plainLines   = `"format":"jsonl"`
	gzippedLines = `"format":"jsonl","compression":"gzip"`
)

// batchingTap writes three files into the folder, and prints the messages.
func batchingTap(folder string, messages ...string) string {
	return fmt.Sprintf(`case "$*" in
--discover*) echo '%s'; exit ;;
--config*) cd '%s' ;;
*) exit 2 ;;
esac
printf '{"id":1,"score":NaN}\r\n\n{"id":2}' > 'a b.jsonl'
echo '{"id":3}' | $BUSYBOX gzip > b.gzip
echo '{"id":4}' | $BUSYBOX gzip > c.json.gz
printf '%%s\n' '%s'
`, strings.ReplaceAll(usersCatalog, "\n", ""), folder, strings.Join(append([]string{usersSchema}, messages...), "' '"))
}

func threeBatches(folder string) string {
	return batchingTap(folder,
		batchOf("users", plainLines, "file://"+folder+"/a%20b.jsonl"),
		batchOf("users", gzippedLines, folder+"/b.gzip"),
		batchOf("users", `"format":"jsonl","compression":"none"`, "file://"+folder+"/c.json.gz")) // as Meltano's SDK says it
}

// shellImage returns an image that runs a script, in which $BUSYBOX has the usual commands.
func (w *workspace) shellImage(script string) string {
	return testenv.ForeignImage(w.t, testenv.Foreign{
		Name: "tap-script", Entrypoint: []string{"/busybox", "sh", "/tap.sh"}, Programs: map[string]string{"/busybox": testenv.Program(w.t, "busybox")},
		Files: map[string]string{"/tap.sh": filepath.Join(writeScript(w, "BUSYBOX=/busybox\n"+script), "tap.sh")},
	})
}

// writeScript writes tap.sh into a new folder, and returns that.
func writeScript(w *workspace, script string) string {
	dir := w.t.TempDir()
	require.NoError(w.t, os.WriteFile(filepath.Join(dir, "tap.sh"), []byte(script), 0o755))
	return dir
}

func TestATapSendsBatches(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w, folder := newWorkspace(t), t.TempDir()
		ref := "singer:exec:./" + w.write("tap-users", "%s", "#!/bin/sh\n"+threeBatches(folder))
		if by.images {
			ref = "singer:" + w.shellImage(threeBatches("/tmp"))
		}
		by.runClean(w, w.intoSQLite(ref, "")...).exits(0)
		assert.Equal(t, "1 2 3 4", w.userIDs())
		assert.Equal(t, []string{"NaN"}, w.sqlite("out.db", "SELECT score FROM users WHERE id = 1"))
		left, _ := os.ReadDir(folder)
		assert.Empty(t, left)
	})
}

func TestKubernetesReadsATapsBatches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pipeline(fmt.Sprintf(`
  tap: {use: "singer:%s"}`, s.Load(t, s.shellImage(threeBatches("/tmp")))), `
  batches: {source: tap, dest: dst}`)
	s.ok("run", "--kubernetes")
	assert.Equal(t, []string{"1", "2", "3", "4"}, s.dst.Rows("SELECT id FROM users ORDER BY id"))
}

func TestABatchThatCannotBeReadSavesNoState(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
	sync := w.intoSQLite(tap.ref, "", "--cursor", "id")
	kept := w.path(w.write("kept.jsonl", `{"id":1}`))
	yesterday := time.Now().Add(-24 * time.Hour)
	require.NoError(t, os.Chtimes(kept, yesterday, yesterday))
	tap.plays("catalog", 0, usersSchema, batchOf("users", plainLines, kept), usersBookmark(1, 1))
	w.ok(sync...)
	assert.FileExists(t, kept, "a file that the tap did not write is not removed")

	w.program("sh", "-c", `echo '{"id":2}' | gzip | head -c -4 > cut.gz`)
	for complaint, batch := range map[string]string{
		"only jsonl is read":     batchOf("users", `"format":"parquet"`, kept),
		`the compression "zstd"`: batchOf("users", `"format":"jsonl","compression":"zstd"`, kept),
		"not a local file":       batchOf("users", plainLines, "s3://bucket/a.jsonl"),
		"no such file":           batchOf("users", plainLines, w.path("gone.jsonl")),
		"not a regular file":     batchOf("users", plainLines, w.path("tap-users")),
		"invalid header":         batchOf("users", gzippedLines, w.path(w.write("plain.jsonl", `{"id":2,"score":2}`))),
		"unexpected EOF":         batchOf("users", gzippedLines, w.path("cut.gz")),
		"not a JSON object":      batchOf("users", plainLines, w.path(w.write("two.jsonl", `{"id":2}{"id":3}`))),
		"cut off or malformed":   `{"type":"BATCH","stream":"users"}`,
	} {
		tap.plays("catalog", 0, usersSchema, batch, usersBookmark(1, 2))
		w.run(sync...).exits(1, complaint)
	}
	tap.plays("catalog", 0, usersSchema)
	w.ok(sync...)
	assert.JSONEq(t, `{"bookmarks":{"users":{"version":1,"id":1}}}`, tap.got("state"))
}

func TestABookmarkWaitsForItsOwnBatch(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	entry := `{"stream": %q, "tap_stream_id": %[1]q, "key_properties": ["id"], "metadata": [], "schema": {"properties": {"id": {"type": "integer"}}}}`
	tap := w.plugin("tap-users").plays("discover", 0, `{"streams": [`+fmt.Sprintf(entry, "users")+","+fmt.Sprintf(entry, "posts")+`]}`)
	sync := w.intoSQLite(tap.ref, "batch_config: {encoding: {format: jsonl}}", "--cursor", "id")
	posts := func() string { return batchOf("posts", plainLines, w.path(w.write("posts.jsonl", `{"id":7}`))) }

	// The child's state has the bookmark of a user whose file is never sent.
	const both = `{"bookmarks":{"users":{"id":1},"posts":{"id":7}}}`
	tap.plays("catalog", 1, usersSchema, posts(), `{"type":"STATE","value":`+both+`}`)
	w.run(sync...).exits(1)
	tap.plays("catalog", 0, usersSchema, batchOf("users", plainLines, w.path(w.write("users.jsonl", `{"id":1}`))), posts(), `{"type":"STATE","value":`+both+`}`)
	w.ok(sync...)
	assert.JSONEq(t, `{"bookmarks":{"posts":{"id":7}}}`, tap.got("state"))
	tap.plays("catalog", 0, usersSchema)
	w.ok(sync...)
	assert.JSONEq(t, both, tap.got("state"), "at a clean end every bookmark counts")
}

func TestABatchInAContainerNamesNoFileOfTheHost(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	hosts := w.path(w.write("shared/rows.jsonl", `{"id":9}`))
	require.NoError(t, os.Chmod(w.path("shared"), 0o755))
	ref := "singer:" + w.shellImage(batchingTap("/tmp", batchOf("users", plainLines, hosts)))
	w.run(w.intoSQLite(ref, "")...).exits(1, "cannot read the batch")

	if os.Geteuid() != 1000 { // which is the image's user
		require.NoError(t, os.Chmod(hosts, 0o600))
		w.run(w.intoSQLite(ref, "", "--mount", w.path("shared")+":"+w.path("shared")+":ro")...).exits(1, "does not belong to the container's user")
	}
	assert.FileExists(t, hosts)
}
