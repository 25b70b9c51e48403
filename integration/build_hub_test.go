package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// pipImage stands in for the official Python image. It holds this machine's interpreter, its standard library and pip.
func pipImage(w *workspace) string {
	files := strings.Fields(w.program(testenv.Program(w.t, "python3"), "-c", `
import os, pathlib, pip, sys
print(os.path.realpath(sys.executable))
unused = {"test", "tests", "site-packages", "__pycache__", "idlelib", "tkinter", "lib2to3", "ensurepip", "pydoc_data"}
for root in pathlib.Path(os.__file__).parent, pathlib.Path(pip.__file__).parent:
    for folder, folders, names in os.walk(root):
        folders[:] = set(folders) - unused
        print(*(os.path.join(folder, n) for n in names if n.endswith((".py", ".so", ".pem")) and not n.startswith(("_test", "_tk"))))`))
	bin := files[0][:strings.LastIndex(files[0], "/")]
	f := testenv.Foreign{
		Name: "python-pip", Entrypoint: []string{}, Changes: []string{"ENV PATH=" + bin},
		Programs: map[string]string{bin + "/python3": files[0]}, Files: map[string]string{},
	}
	for _, file := range files[1:] {
		if strings.HasSuffix(file, ".so") {
			f.Programs[file] = file
		} else {
			f.Files[file] = file
		}
	}
	return testenv.ForeignImage(w.t, f)
}

// wheel writes a package into wheels/, whose one command runs the code. It returns the file.
func (w *workspace) wheel(command, version, code string) string {
	module := strings.ReplaceAll(command, "-", "_")
	info := module + "-" + version + ".dist-info/"
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	require.NoError(w.t, zipped.AddFS(fstest.MapFS{
		module + ".py":            {Data: []byte(code + "\ndef main(): pass\n")},
		info + "METADATA":         {Data: fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", command, version)},
		info + "WHEEL":            {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")},
		info + "entry_points.txt": {Data: fmt.Appendf(nil, "[console_scripts]\n%s = %s:main\n", command, module)},
		info + "RECORD":           {Data: []byte(module + ".py,,\n")},
	}))
	require.NoError(w.t, zipped.Close())
	return w.write("wheels/"+module+"-"+version+"-py3-none-any.whl", archive.String())
}

// newHub returns a workspace whose runner takes the Hub's entries, by name, from a folder.
func newHub(t *testing.T, entries map[string]string) *workspace {
	w := newWorkspace(t)
	listed := map[string][]string{"extractors": nil, "loaders": nil}
	for name, fields := range entries {
		kind := "extractors"
		if strings.HasPrefix(name, "target-") {
			kind = "loaders"
		}
		w.write("index/plugins/"+kind+"/"+name+"--acme", `{"name": %q, "variant": "acme", %s}`, name, fields)
		listed[kind] = append(listed[kind], fmt.Sprintf(`%q: {"default_variant": "acme", "variants": {"acme": {}}}`, name))
	}
	for kind, names := range listed {
		w.write("index/plugins/"+kind+"/index", "{%s}", strings.Join(names, ","))
	}
	w.write("index/oss_registry.json", `{"sources": [], "destinations": []}`)
	w.env = append(w.env, "LIGHTER_CONNECTOR_INDEX="+w.path("index"))
	return w
}

// shopTap knows no --about. Its one row holds its uid.
var shopTap = fmt.Sprintf(`
import json, os, sys
if "--config" not in sys.argv:
    sys.exit(2)
config = json.load(open(sys.argv[sys.argv.index("--config") + 1]))
if "--discover" in sys.argv:
    print(%q)
elif "--properties" in sys.argv:
    print("signing in with", config["login"]["pin"], file=sys.stderr)
    print(json.dumps({"type": "RECORD", "stream": "users", "record": {"id": os.getuid(), "score": config["score"]}}))
`, usersCatalog)

const shopEntry = `"pip_url": "tap-shop", "capabilities": ["discover", "properties"], "settings_group_validation": [["login.pin"]], "settings": [
	{"name": "login.pin", "sensitive": true, "description": "Not $HOME, \"it's\" text\\\nRUN false"}, {"name": "score", "kind": "integer", "value": 5}]`

func TestAHubTapBecomesAnImage(t *testing.T) {
	t.Parallel()
	tag, w := localTag(t), newHub(t, map[string]string{"tap-shop": shopEntry})
	w.wheel("tap-shop", "1.2.3", shopTap)
	mirror := httptest.NewServer(http.StripPrefix("/tap-shop/", http.FileServer(http.Dir(w.path("wheels")))))
	defer mirror.Close()
	index := strings.Replace(mirror.URL, "//", "//me:mirror-password@", 1)

	built := w.ok("connector", "build", "hub:tap-shop", "--tag", tag, "--python-image", pipImage(w), "--package-index", index)
	assert.Contains(t, built.stdout, "Installed tap-shop 1.2.3\nLoaded "+tag)
	assert.Equal(t, "tap-shop 1.2.3", label(t, tag, "io.lighter.package"))
	assert.NotContains(t, built.stderr+testenv.Docker(t, "history", "--no-trunc", tag), "mirror-password")
	assert.Contains(t, label(t, tag, protocol.LabelSinger), `Not $HOME, \"it's\" text\\\nRUN false`)
	assert.JSONEq(t, label(t, tag, protocol.LabelSinger), testenv.Docker(t, "run", "--rm", "--network", "none", tag, "--about"))

	for _, ref := range []string{tag, "singer:" + tag} {
		assert.Contains(t, w.ok("spec", ref).stdout, "pin:")
		w.run(w.intoSQLite(ref, "login: {}")...).exits(2, "login.pin")
	}
	w.ok(w.intoSQLite(tag, "login: {pin: open-sesame}")...)
	assert.Equal(t, "65532", w.userIDs())
	assert.Equal(t, []string{"1"}, w.sqlite("out.db", "SELECT count(*) FROM users WHERE score = 5"))
	logs := w.ok("jobs", "logs", "1").stdout
	assert.Contains(t, logs, "signing in with")
	assert.NotContains(t, logs, "open-sesame")
}

// fileTarget answers --about, as a program on Meltano's SDK does.
const fileTarget = `
import json, sys
if "--about" in sys.argv:
    print(json.dumps({"name": "target-file", "capabilities": ["about"], "settings": {"properties": {"file": {"type": "string"}, "word": {"type": "string"}}}}))
    sys.exit()
config = json.load(open(sys.argv[2]))
for line in sys.stdin:
    with open(config["file"], "a") as file:
        file.write(line)
`

func TestAHubTargetBecomesAnImage(t *testing.T) {
	t.Parallel()
	tag := localTag(t)
	w := newHub(t, map[string]string{"target-file": `"pip_url": "-r list.txt", "settings": [{"name": "word", "sensitive": true}, {"name": "outdated"}]`})
	w.ok("connector", "build", "hub:target-file--acme", "--tag", tag, "--python-image", pipImage(w), "--package", w.wheel("target-file", "2", fileTarget))
	assert.JSONEq(t, `{"name": "target-file", "kind": "target", "capabilities": ["about"],
		"settings": {"properties": {"file": {"type": "string"}, "word": {"type": "string", "airbyte_secret": true}}}}`, label(t, tag, protocol.LabelSinger))

	require.NoError(t, os.Mkdir(w.path("out"), 0o755))
	sync := func(file string) []string {
		return w.syncArgs("builtin:source-faker", "", tag, "file: "+file, "--mount", w.path("out")+":/out", "--stream", "products", "--mode", "full-append", "--retries", "0")
	}
	w.run(sync("lost.jsonl")...).exits(1, "Permission denied")
	loaded := w.ok(sync("/out/rows.jsonl")...)
	assert.Equal(t, 1, strings.Count(loaded.stderr, "to use its mounts"), "though it is started for check and for write")
	assert.Equal(t, 100, strings.Count(w.read("out/rows.jsonl"), `"RECORD"`))
}

func TestAHubPackageThatDoesNotWorkMakesNoImage(t *testing.T) {
	t.Parallel()
	for name, complaint := range map[string]string{"tap-gone": "cannot install tap-gone", "tap-old": "No module named 'removed'"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tag, w := localTag(t), newHub(t, map[string]string{name: `"pip_url": "` + name + `"`})
			w.wheel("tap-old", "1", "import removed")
			w.run("connector", "build", "hub:"+name, "--tag", tag, "--python-image", pipImage(w), "--package-index", "wheels").exits(2, complaint, "--python-image")
			assert.Empty(t, testenv.Docker(t, "images", "--quiet", tag))
		})
	}
}

func TestAHubBuildRefusesMistakes(t *testing.T) {
	t.Parallel()
	testenv.NeedDocker(t)
	w := newHub(t, map[string]string{
		"tap-shop":    shopEntry,
		"tap-wrapped": `"pip_url": "tap-airbyte", "executable": "tap-airbyte"`,
		"tap-local":   `"pip_url": "-e ../tap"`,
	})
	build := func(args ...string) []string {
		return with([]string{"connector", "build", "--python-image", "lighter.local/test/never"}, args...)
	}
	w.run(build("hub:tap-shpo")...).exits(2, "tap-shop")
	w.run(build("hub:tap-wrapped")...).exits(2, "Docker inside", "runner connector search wrapped")
	w.run(build("hub:tap-local")...).exits(2, `"../tap"`, "--package")
	w.run(build("hub:tap-shop", "--package", "./gone")...).exits(2, "no such file")
	w.run(build("hub:tap-shop", "--package-index", "ftp://127.0.0.1")...).exits(2, "http or https")
	w.run(build("hub:tap-shop", "--python-image", "No Image")...).exits(2, "not an image name")
	w.run(build("builtin:source-faker")...).exits(2, "are for hub:NAME")
	w.run("spec", "lighter.local/tap-never-built").exits(2, "`runner connector build hub:tap-never-built`")

	naming := testenv.ForeignImage(t, testenv.Foreign{
		Name: "tap-naming", Entrypoint: []string{"/none"}, Changes: []string{"LABEL " + protocol.LabelSinger + `='{"use": "exec:true"}'`},
	})
	w.run("spec", naming).exits(2, "can name no program")
}

func TestTheServerTakesAHubImageForAThirdPartys(t *testing.T) {
	t.Parallel()
	tap := testenv.ForeignImage(t, testenv.Foreign{
		Name: "tap-labelled", Entrypoint: []string{"/none"},
		Changes: []string{"LABEL " + protocol.LabelSinger + `='{"kind": "tap", "capabilities": ["discover"], "settings": {}}'`},
	})
	s := newWorkspace(t).serve()
	s.api("POST /connectors/check", `{"role":"source","use":%q,"config":{"host":"localhost"}}`, tap).is(422, "may not join the server's own network")
}
