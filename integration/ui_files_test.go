package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestFilesComeInAndGoOutThroughTheUI(t *testing.T) {
	t.Parallel()
	v := newVisit(newWorkspace(t), "--max-upload", "10MiB")
	u := v.u
	upload := func(path string) {
		u.Until(`document.querySelector("[data-upload]")?.disabled === false`)
		u.Do(chromedp.SetUploadFiles(chromedp.CSS("[data-upload]"), []string{path}))
	}
	const odd = "<b>a #1?.csv"

	v.step("a CSV file is uploaded, previewed, synced and downloaded", func(t *testing.T) {
		v.open("/new")
		u.Press("Files")
		u.Sees("This folder is empty", "up to 10 MiB")
		v.open("/add/form?wizard&use=builtin:source-file")
		u.Press("Choose or upload…")
		upload(v.path(v.write("people.csv", "id,name,email,ssn,password\n1,<i>Ada</i>,secret-a,secret-b,secret-c\n2,,secret-d,secret-e,secret-f\n")))
		u.Until(`document.querySelector("[name='config/path']").value === "people.csv"`)
		u.Press("Save and continue")
		u.Sees("Choose a destination")
		u.click("[value='builtin:destination-file']")
		u.Type(`[name="config/path"]`, "out/people.csv\r")
		u.Sees("Choose what to sync")
		u.openColumns("people")
		u.toggleHash("email")
		u.Press("ssn")
		u.look("panel")
		u.Press("Preview the first rows")
		u.Sees("<i>Ada</i>", "hashed", "may be secret", "null")
		assert.NotContains(t, u.Eval("document.body.innerHTML"), "secret-")
		u.look("preview")
		u.Press("Close")
		u.Press("password")
		u.Type("#name", "csv")
		u.create("Hashes email")
		v.ran("csv", 1, "Succeeded")
		u.Press("Preview")
		u.Sees("<i>Ada</i>")
		assert.NotContains(t, u.text()+v.api("GET /connections/csv/rows?stream=people", "").is(200, "Ada").body, "secret-")

		u.Press("Settings")
		u.Sees("Save changes")
		u.openColumns("people")
		u.toggleHash("email")
		u.Press("Preview the first rows")
		u.Sees("save your change first")

		v.open("/connections/csv")
		u.Press("Output files")
		u.Sees("Download")
		got := u.Eval(`fetch(document.querySelector("[data-download]").href).then(async r => r.headers.get("content-disposition") + await r.text())`)
		assert.Equal(t, "attachment; filename=people.csv"+v.read("data/out/people.csv"), got)
	})

	v.step("a preview shows no protected field, nor a column that may be one", func(t *testing.T) {
		v.write("data/nested.jsonl", `{"id":1,"user":{"email":"secret-a"},"links":{"site":"shown","api_token":"secret-b"}}`)
		v.add("nested", "source-file", `{"path":"nested.jsonl"}`).is(201)
		v.api("POST /connections", `{"name":"nested","source":"nested","dest":"files-2","streams":{"nested":{"flatten":true,"hash":["user.email"]}}}`).is(201)
		assert.NotContains(t, v.api("GET /connections/nested/rows?stream=nested", "").is(200, "shown", "has protected fields").body, "secret-")
		v.api("PUT /connections/nested", `{"source":"nested","dest":"files-2","streams":{"nested":{"hash":["user.email"]}}}`).is(200)
		v.open("/connections/nested/profile")
		u.Press("Sample the source")
		u.Sees("shown")
		assert.NotContains(t, u.text(), "secret-")

		v.write("data/people.csv", "id,name,mail,ssn,password\n1,Ada,secret-a,secret-b,secret-c\n")
		assert.NotContains(t, v.api("GET /connections/csv/rows?stream=people", "").is(422, "email").body, "secret-")
	})

	v.step("a workbook and a Slack export become sources", func(t *testing.T) {
		var export bytes.Buffer
		archive := zip.NewWriter(&export)
		require.NoError(t, archive.AddFS(os.DirFS(filepath.Join(testenv.Root(), "examples/slack-archive/export"))))
		require.NoError(t, archive.Close())
		for path, link := range map[string]string{
			v.path(v.write("export.zip", export.String())):                                "source-slack",
			filepath.Join(testenv.Root(), "connectors/file/testdata/workbooks/shop.xlsx"): "source-file",
		} {
			v.open("/files")
			upload(path)
			u.Sees("The upload is complete.")
			u.click(fmt.Sprintf("[data-name='%s'] [href*=%s]", filepath.Base(path), link))
			u.Press("Test connection")
			u.Sees("The connection works.")
		}
	})

	v.step("replacing and deleting ask first", func(t *testing.T) {
		v.open("/files")
		upload(v.path(v.write(odd, "a\n1\n")))
		u.Sees("The upload is complete.", odd)
		u.look("files")
		asked := u.questions.Load()
		v.open("/files")
		upload(v.path(v.write(odd, "a\n2\n")))
		u.Sees("The upload is complete.")
		assert.Equal(t, asked+1, u.questions.Load())
		assert.Equal(t, "a\n2\n", v.read("data/"+odd))
		u.click("[data-name^='<b>'] button")
		u.Sees("Delete " + odd + "?")
		assert.FileExists(t, v.path("data/"+odd))
		u.Press("Delete the file")
		u.Sees("It was deleted.")
		assert.NoFileExists(t, v.path("data/"+odd))

		v.open("/add/form?use=builtin:source-file")
		u.Press("Choose or upload…")
		u.Sees("Choose a file or folder")
		u.look("picker")
		u.Press("out/")
		u.Sees("Use this folder")
		u.Press("people.csv")
		assert.Equal(t, "out/people.csv", u.Eval(`document.querySelector("[name='config/path']").value`))
	})

	v.step("a database is not parted from its log", func(*testing.T) {
		v.write("data/busy.db", "old")
		v.write("data/busy.db-wal", "changes")
		for _, method := range []string{"GET", "PUT", "DELETE"} {
			v.api(method+" /files/busy.db?replace=true", "new").is(422, "still in busy.db-wal")
		}
		v.open("/files")
		u.click("[data-name='busy.db'] [data-download]")
		u.Sees("still in busy.db-wal")
		v.open("/files")
		u.click("[data-name='busy.db-wal'] button")
		u.Sees("It is part of the database busy.db")
		u.Press("Keep it")
		v.write("data/busy.db-wal", "")
		v.api("GET /files/busy.db", "").is(200, "old")
	})

	v.step("nothing leaves the data folder or passes the limit", func(t *testing.T) {
		v.write("private/rows.csv", "private-value")
		require.NoError(t, os.Symlink("../private", v.path("data/way-out")))
		require.NoError(t, os.Symlink("../private/rows.csv", v.path("data/link.csv")))
		for _, name := range []string{"way-out/rows.csv", "link.csv", "..%2Fprivate%2Frows.csv", "%2E%2E/private/rows.csv", ".hidden", "out", strings.Repeat("n", 256)} {
			for _, method := range []string{"GET", "PUT", "DELETE"} {
				assert.Contains(t, []int{404, 422}, v.api(method+" /files/"+name+"?replace=true", "new").status, "%s %s", method, name)
			}
		}
		assert.Equal(t, "private-value", v.read("private/rows.csv"))
		v.api("GET /files?folder=way-out", "").is(404)
		v.api("GET /files?folder=..", "").is(422)
		assert.NotContains(t, v.api("GET /files", "").is(200, "people.csv").body, "link.csv")

		v.api("PUT /files/new/large.csv", strings.Repeat("x", 9<<20)).is(204)
		v.api("PUT /files/new/large.csv", "y").is(409)
		v.open("/files?folder=new")
		upload(v.path(v.write("huge.csv", strings.Repeat("x", 11<<20))))
		u.Sees("is over the limit of 10 MiB")
		// With no length given, it is cut off at the limit, and the file that it was to replace stays.
		req, err := http.NewRequestWithContext(t.Context(), "PUT", v.url+"/api/v1/files/new/large.csv?replace=true", io.MultiReader(strings.NewReader(strings.Repeat("y", 10<<20+1))))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+v.token)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)
		left, err := os.ReadDir(v.path("data/new"))
		require.NoError(t, err)
		assert.Len(t, left, 1)
		assert.Len(t, v.read("data/new/large.csv"), 9<<20)
	})
}
