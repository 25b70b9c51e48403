package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// scripts returns the indented blocks of a page.
func scripts(t *testing.T, page string) []string {
	blocks := regexp.MustCompile(`(?m)(^    .*\n)+`).FindAllString(projectFile(t, page), -1)
	require.NotEmpty(t, blocks)
	return blocks
}

// pages returns the path of each page of the manual.
func pages() (all []string) {
	for _, glob := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		matches, _ := filepath.Glob(filepath.Join(testenv.Root(), glob))
		all = append(all, matches...)
	}
	return all
}

func TestTheReadmeRunsAsWrittenInAReleaseArchive(t *testing.T) {
	t.Parallel()
	if exec.Command("git", "log", "-1").Run() != nil {
		t.Skip("a release archive can be made only from a git checkout")
	}
	testenv.Program(t, "shasum")
	w := newWorkspace(t)
	dist, err := testenv.TempDir("dist")
	require.NoError(t, err)
	w.dir = testenv.Root()
	w.program("go", "run", "-trimpath", "./tools/dist", "-out", dist, "-version", "v1.2.3", runtime.GOOS+"/"+runtime.GOARCH)

	platform := runtime.GOOS + "-" + runtime.GOARCH
	const quickstart = "bin/runner sync faker demo.db\n"
	cmd := exec.Command("sh", "-ec", strings.ReplaceAll(scripts(t, "docs/install.md")[0], "linux-amd64", platform)+quickstart+quickstart)
	cmd.Dir, cmd.Env = dist, []string{"PATH=/usr/bin:/bin", "LIGHTER_CONNECTOR_INDEX=none"}
	require.NoError(t, testenv.AsUser(cmd, "nobody"))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `(?s)tar.gz: OK\nLighter runner v1.2.3\n.*3,100 records read, 3,100 committed.*: 0 records read`, string(out))
	w.dir = filepath.Join(dist, "lighter-v1.2.3-"+platform)
	assert.Equal(t, []string{"1000|100|2000"}, w.sqlite("demo.db", "SELECT count(*), (SELECT count(*) FROM products), (SELECT count(*) FROM orders) FROM users"))
	assert.Contains(t, w.read("LICENSE"), "The Lighter authors")
	assert.Regexp(t, `go-sql-driver/mysql@\S+/LICENSE\n=+\n\nMozilla Public License`, w.read("NOTICES"))
	assert.Regexp(t, `docker/docker@\S+/NOTICE\n`, w.read("NOTICES"))

	t.Run("CI examples", func(t *testing.T) {
		if platform != "linux-amd64" {
			t.Skip("the CI examples download the archive for linux-amd64")
		}
		testenv.Program(t, "curl")
		release := httptest.NewServer(http.FileServer(http.Dir(dist)))
		defer release.Close()
		download := regexp.MustCompile(`(?m)\|\n((?: +curl .*\n)(?:.+\n){5})`)
		for name, then := range map[string]string{"github-actions.yml": `"$(cat "$GITHUB_PATH")/runner" --version`, "gitlab-ci.yml": "runner --version"} {
			job := newWorkspace(t, "RELEASE_URL="+release.URL, "GITHUB_PATH=path.txt")
			script := download.FindStringSubmatch(projectFile(t, "examples/ci/"+name))[1]
			assert.Contains(t, job.program("sh", "-ec", script+then), "Lighter runner v1.2.3")
		}
	})

	t.Run("README", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("an image can hold the runner only on Linux")
		}
		shop, warehouse, source, dest := sampleShop(t), testenv.Postgres(t), localTag(t), localTag(t)
		r := &reader{workspace: newWorkspace(t, "PATH="+w.path("bin")+":/usr/bin:/bin", "SHOP_URL="+shop.URL, "WAREHOUSE_URL="+warehouse.URL)}
		r.follow("README.md", "go run ./runner", "runner",
			"builtin:source-postgres", "builtin:source-postgres --tag "+source, "lighter.local/source-postgres", source,
			"builtin:destination-postgres", "builtin:destination-postgres --tag "+dest, "lighter.local/destination-postgres", dest)
		const columns = "id, name, email, city, updated_at"
		assert.Equal(t, shop.Checksum("customers", columns), warehouse.Checksum("customers", columns))
		assert.Equal(t, 834, strings.Count(r.read("paid.csv"), "\n"))
	})
}

func TestTheAPIGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := newWorkspace(t, "PATH="+filepath.Dir(testenv.Binary(t, "./runner"))+":"+os.Getenv("PATH"))
	guide := scripts(t, "docs/api.md")
	assert.Contains(t, w.program("sh", "-ec", strings.ReplaceAll(guide[0]+guide[1], "http://localhost:8000", w.serve().url)), succeeded)
	assert.Equal(t, []string{"100"}, w.sqlite("data/sample.db", "SELECT count(*) FROM users"))
}

func TestEveryCommandAndFlagInTheManualExists(t *testing.T) {
	t.Parallel()
	w, helps := newWorkspace(t), map[string]string{}
	call := regexp.MustCompile("(?m)(?:^ *|`)runner ((?:connector|state|jobs) [a-z]+|[a-z]+)([^`#\n]*)")
	code, flag := regexp.MustCompile("(?m)^```sh\n[^`]*```|^    .*|`[^`]*`"), regexp.MustCompile(` --?[a-z][a-z-]*`)
	for _, page := range pages() {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		commands := strings.Join(code.FindAllString(strings.ReplaceAll(string(content), "\\\n", ""), -1), "\n")
		for _, m := range call.FindAllStringSubmatch(commands, -1) {
			if helps[m[1]] == "" {
				helps[m[1]] = w.run(with(strings.Fields(m[1]), "--help")...).stdout
			}
			assert.Contains(t, helps[m[1]], "Usage:\n  runner "+m[1], page)
			for _, name := range flag.FindAllString(m[2], -1) {
				assert.Regexp(t, name+`[ ,\[]`, helps[m[1]], "%s: %s", page, m[0])
			}
		}
	}
	assert.Greater(t, len(helps), 20)
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n#-]`)
	for _, page := range pages() {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, m := range link.FindAllStringSubmatch(string(content), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && m[2] != "" {
				text, _ := os.ReadFile(target)
				anchors := notInAnchor.ReplaceAllString(strings.ReplaceAll(strings.ToLower(string(text)), " ", "-"), "")
				assert.True(t, strings.Contains(anchors, "#-"+m[2]+"\n"), "%s: no heading for %s", page, m[0])
			}
		}
	}
}

func TestARefusalNamesItsCodesInJSON(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	refusal := func(exitCode int, args ...string) (codes, sections []string) {
		var result struct {
			Error struct{ Codes, See []string }
		}
		w.run(with(args, "--json")...).exits(exitCode).decode(&result)
		return result.Error.Codes, result.Error.See
	}
	codes, sections := refusal(1, "sync", w.write("days.csv", "id,day\n1,01/02/2025\n"), "out.db")
	assert.Equal(t, []string{"ambiguous-file"}, codes, "from a connector")
	assert.Equal(t, []string{"docs/troubleshooting.md#ambiguous-file"}, sections)

	w.ok("sync", "faker", "out.db", "--name", "first", "--stream", "users")
	w.ok("sync", "faker", "out.db", "--name", "second", "--stream", "orders")
	codes, _ = refusal(2, "sync", "faker", "out.db", "--name", "second", "--mode", "full-append")
	assert.ElementsMatch(t, []string{"not-owned", "settings-changed"}, codes, "from several questions")
}
