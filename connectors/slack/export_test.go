package slack

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/protocol"
)

func exportFiles() map[string]string {
	return map[string]string{
		"channels.json": `[{"id":"C1","name":"general","members":["U1","U2"]},{"id":"C2","name":"café"}]`,
		"groups.json":   `[{"id":"G1","name":"board"}]`,
		"dms.json":      `[{"id":"D1","members":["U1","U2"]}]`,
		"users.json":    `[{"id":"U9","team_id":"TGUEST"},{"id":"U1","team_id":"T0HARBOR","real_name":"Ada"},{"id":"U2","team_id":"T0HARBOR"}]`,
		"general/2024-01-01.json": "[\r\n  {\r\n    \"ts\": \"1704100000.000100\",\n    \"text\": \"one  <@U1>\",\n    \"files\": [\n      {\"id\": \"F1\",\n" +
			`"url_private": "https:\/\/files.slack.test\/a.pdf?t=xoxe-123-abc"}` + "\n]\n}\n]",
		"general/2024-01-02.json":   `[{"ts":"1704200000.000100","thread_ts":"1704100000.000100","text":"two","files":[{"id":"F1"}]}]`,
		"café/2024-01-01.json":      `[{"ts":"1704100000.000100","text":"three"}]`,
		"board/2024-01-01.json":     `[{"ts":"1704100000.000100","text":"private"}]`,
		"D1/2024-01-01.json":        `[{"ts":"1704100000.000100","text":"direct"}]`,
		"FC:F1:x/2024-01-01.json":   `[]`,
		"general/._2024-01-01.json": "\x00\x05",
	}
}

func pack(t testing.TB, files map[string]string, method uint16, rename func(string) string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := z.CreateHeader(&zip.FileHeader{Name: rename(name), Method: method})
		require.NoError(t, err)
		_, _ = io.WriteString(w, files[name])
	}
	require.NoError(t, z.Close())
	return b.Bytes()
}

func asIs(name string) string { return name }

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "export.zip")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestAnExportAsPeopleKeepIt(t *testing.T) {
	folder := t.TempDir()
	for name, content := range exportFiles() {
		require.NoError(t, os.MkdirAll(filepath.Join(folder, filepath.Dir(name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte("\uFEFF"+content), 0o600))
	}
	for name, path := range map[string]string{
		"as sent":    save(t, pack(t, exportFiles(), zip.Deflate, asIs)),
		"unpacked":   folder,
		"by macOS":   save(t, pack(t, exportFiles(), zip.Store, func(name string) string { return "Export/" + strings.ReplaceAll(name, "é", "e\u0301") })),
		"by Windows": save(t, pack(t, exportFiles(), zip.Deflate, func(name string) string { return strings.ReplaceAll(name, "/", `\`) })),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, object{"export_path": path})
			assert.Equal(t, "slack:"+slacktest.TeamID, f.identity())
			assert.Equal(t, []string{"three", "one  @Ada", "two"}, f.sync("messages", "plain_text"))
			assert.NotContains(t, fmt.Sprint(f.last.Records("messages")), "xoxe")
			assert.Equal(t, []string{"https://files.slack.test/a.pdf"}, f.sync("files", "url_private"))
			assert.Equal(t, []string{"general", "café"}, f.sync("channels", "name"))
			assert.Equal(t, []string{"U1", "U2"}, f.sync("channel_members", "member_id"))
			assert.Len(t, f.sync("users", "id"), 3)
			assert.Empty(t, f.texts())

			f.config["include_private_channels"], f.config["include_direct_messages"] = true, true
			assert.ElementsMatch(t, []string{"private", "direct"}, f.texts())
		})
	}
}

func TestAFolderIsKnownByItsContentAndNotItsSizesAndTimes(t *testing.T) {
	folder := t.TempDir()
	unpack := func(text string) {
		files := exportFiles()
		files["café/2024-01-01.json"] = `[{"ts":"1704100000.000100","text":"` + text + `"}]`
		for name, content := range files {
			file := filepath.Join(folder, name)
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
			require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
			require.NoError(t, os.Chtimes(file, time.Time{}, time.Unix(1, 0)))
		}
	}
	unpack("old")
	f := newFixture(t, object{"export_path": folder, "channels": []string{"café"}})
	byTime := xxhash.Sum64String("café/2024-01-01.json 41 1000000000")
	f.setState(fmt.Sprintf(`{"version":1,"channels":{"C2":{"export":"%016x"}}}`, byTime))
	assert.Empty(t, f.texts(), "release 0.1.0 has loaded it")

	unpack("new")
	assert.Equal(t, []string{"new"}, f.texts())
	assert.Empty(t, f.texts())
}

func TestFromAnExportToTheAPIAndBack(t *testing.T) {
	s, f := newWorkspace(t)
	api, files := f.Config, exportFiles()
	s.Channels[0].Post("1600000000.000100", "before the export")
	s.Channels[0].Post(ago(1), "after the export")
	f.Config = object{"export_path": save(t, pack(t, files, zip.Deflate, asIs))}
	assert.Len(t, f.texts(), 3)
	f.Config = api
	assert.Equal(t, []string{"after the export", "before the export"}, f.texts())

	files["general/2019-01-01.json"] = `[{"ts":"1546300000.000100","text":"from an older export"}]`
	f.Config = object{"export_path": save(t, pack(t, files, zip.Deflate, asIs))}
	assert.Equal(t, []string{"from an older export", "one  <@U1>", "two"}, f.texts())
}

func TestABadExport(t *testing.T) {
	with := func(name, content string) []byte {
		files := exportFiles()
		files[name] = content
		return pack(t, files, zip.Deflate, asIs)
	}
	stored := pack(t, exportFiles(), zip.Store, asIs)
	for want, content := range map[string][]byte{
		"not downloaded to its end":                         stored[:len(stored)/2],
		"2024-01-02.json in the export: the zip is damaged": bytes.Replace(stored, []byte(`"two"`), []byte(`"twq"`), 1),
		"0 files named channels.json":                       pack(t, map[string]string{"a.txt": ""}, zip.Store, asIs),
		"2024-01-02.json in the export: it is not a whole":  with("general/2024-01-02.json", `[{"ts":"1.0"},{"ts`),
		"2024-01-02.json: a message has no ts":              with("general/2024-01-02.json", `[{"ts":1704200000.0001}]`),
		"over the limit of 8 MiB":                           with("general/2024-01-02.json", `[{"text":"`+strings.Repeat("x", 9<<20)+`"}]`),
		"no channel is named after: lost":                   with("lost/2024-01-02.json", `[]`),
	} {
		f := newFixture(t, object{"export_path": save(t, content)})
		_, err := f.try("messages", "text")
		require.ErrorContains(t, err, want)
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
		if len(f.states) > 0 && !strings.Contains(want, "lost") {
			assert.NotContains(t, f.state(), "C1")
		}
	}
}

// contents reads all that can be read of a zip.
func contents(data []byte) (map[string]string, error) {
	tree, err := newZipTree(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	return files, tree.walk(func(e entry) error {
		return e.read(func(r io.Reader) error {
			content, err := io.ReadAll(io.LimitReader(r, 1<<20))
			files[e.name] = string(content)
			return err
		})
	})
}

func TestZip64(t *testing.T) {
	files := map[string]string{}
	for i := range 1<<16 + 1 {
		files[fmt.Sprint(i)] = fmt.Sprint("content ", i)
	}
	got, err := contents(pack(t, files, zip.Store, asIs))
	require.NoError(t, err)
	assert.True(t, maps.Equal(files, got))

	// A file that lies past 4 GiB has its offset in an extra field.
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	const gap = 5 << 30
	z.SetOffset(gap)
	w, _ := z.Create("far")
	_, _ = io.WriteString(w, "away")
	require.NoError(t, z.Close())
	tree, err := newZipTree(shifted{bytes.NewReader(append(make([]byte, 1<<17), b.Bytes()...)), gap - 1<<17}, gap+int64(b.Len()))
	require.NoError(t, err)
	var content bytes.Buffer
	require.NoError(t, tree.walk(func(e entry) error {
		return e.read(func(r io.Reader) error {
			_, err := content.ReadFrom(r)
			return err
		})
	}))
	assert.Equal(t, "away", content.String())
}

type shifted struct {
	io.ReaderAt
	by int64
}

func (s shifted) ReadAt(p []byte, offset int64) (int, error) {
	return s.ReaderAt.ReadAt(p, offset-s.by)
}

func FuzzZip(f *testing.F) {
	f.Add(pack(f, exportFiles(), zip.Deflate, asIs))
	f.Add(pack(f, map[string]string{"a": "b"}, zip.Store, asIs))
	f.Fuzz(func(t *testing.T, data []byte) {
		ours, err := contents(data)
		theirs, theirErr := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err == nil && theirErr == nil {
			assert.LessOrEqual(t, len(ours), len(theirs.File))
		}
	})
}
