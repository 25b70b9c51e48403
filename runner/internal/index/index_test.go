package index_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func image(name string) launch.Ref { return launch.Ref{Kind: launch.Image, Target: name} }

func registryOf(repository, tag string) string {
	return fmt.Sprintf(`{"sources":[{"name":"Shop","dockerRepository":%q,"dockerImageTag":%q}],"destinations":[]}`, repository, tag)
}

// A mirror serves a registry from loopback to an index with a cache of its own.
type mirror struct {
	*index.Index
	t        *testing.T
	answer   atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
	log      strings.Builder
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		(*m.answer.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	m.Index = &index.Index{Location: server.URL + "/registry.json", CacheDir: t.TempDir()}
	return m
}

func (m *mirror) answers(handler http.HandlerFunc) { m.answer.Store(&handler) }

func (m *mirror) serves(body string) {
	m.answers(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
}

func (m *mirror) ctx() context.Context {
	return zerolog.New(zerolog.SyncWriter(&m.log)).WithContext(m.t.Context())
}

func (m *mirror) find(name string) []index.Entry {
	entries, err := m.Entries(m.ctx())
	require.NoError(m.t, err)
	return index.Named(entries, name, protocol.RoleSource)
}

func (m *mirror) ageCache() {
	files, _ := filepath.Glob(filepath.Join(m.CacheDir, "*.json"))
	require.Len(m.t, files, 1)
	require.NoError(m.t, os.Chtimes(files[0], time.Time{}, time.Now().Add(-48*time.Hour)))
}

func TestAListIsDownloadedOnceADay(t *testing.T) {
	m := newMirror(t)
	m.serves(registryOf("acme/source-shop", "1.0.0"))
	assert.Equal(t, image("acme/source-shop:1.0.0"), m.find("shop")[0].Ref())
	m.serves(registryOf("acme/source-shop", "2.0.0"))
	assert.Equal(t, "1.0.0", m.find("shop")[0].Version)
	m.ageCache()
	assert.Equal(t, "1.0.0", m.EntryOf(m.ctx(), image("acme/source-shop:0.1")).Version, "a run takes a copy of any age")
	assert.EqualValues(t, 1, m.requests.Load())
	assert.Equal(t, "2.0.0", m.find("shop")[0].Version)
}

func TestABadDownloadKeepsTheCache(t *testing.T) {
	body := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	for name, tt := range map[string]struct {
		answer http.HandlerFunc
		says   string
	}{
		"cut off":       {body(`{"sources":[{"na`), "it is damaged"},
		"a login page":  {body("<html>"), "it is damaged"},
		"another shape": {body(`{"sources":{"shop":{}}}`), "perhaps a newer one"},
		"other keys":    {body(`{"connectors":[{}]}`), "perhaps a newer one"},
		"a later one":   {body(`{"version":1,` + registryOf("acme/source-shop", "9.0.0")[1:]), "perhaps a newer one"},
		"oversized":     {body(strings.Repeat(" ", 65<<20)), "larger than the limit of 64 MiB"},
		"not found":     {http.NotFound, "404"},
		"no answer":     {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "cannot download"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t)
			m.answers(tt.answer)
			assert.Equal(t, "airbyte/source-stripe", m.find("stripe")[0].Image, "the built-in list answers")
			assert.Contains(t, m.log.String(), tt.says)

			m.serves(registryOf("acme/source-shop", "1.0.0"))
			m.find("shop")
			m.ageCache()
			m.answers(tt.answer)
			for range 2 {
				assert.Equal(t, "1.0.0", m.find("shop")[0].Version)
			}
			assert.Contains(t, m.log.String(), "The copy of ")
		})
	}
}

func TestAFileThatIsNoRegistryIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "registry.json")
	_, err := (&index.Index{Location: file}).Entries(t.Context())
	require.ErrorContains(t, err, "no such file")
	require.NoError(t, os.WriteFile(file, []byte("{"), 0o600))
	_, err = (&index.Index{Location: file}).Entries(t.Context())
	require.ErrorContains(t, err, "it is damaged")
}

func TestRunsDoNotEachWaitForAListThatCannotBeHad(t *testing.T) {
	m := newMirror(t)
	m.answers(http.NotFound)
	for range 3 {
		assert.Nil(t, m.EntryOf(m.ctx(), image("acme/source-shop:1.0.0")))
	}
	assert.EqualValues(t, 1, m.requests.Load())

	m.serves(registryOf("acme/source-shop", "1.0.0"))
	assert.Len(t, m.find("shop"), 1, "a search tries at once")
	assert.NotNil(t, m.EntryOf(m.ctx(), image("acme/source-shop:1.0.0")))
}

func TestAFieldOfAnotherTypeDoesNotHideItsEntry(t *testing.T) {
	m := newMirror(t)
	m.serves(`{"sources":[7,{"maxSecondsBetweenMessages":"7200","license":{},"dockerRepository":"acme/source-shop","dockerImageTag":"1.0.0"}]}`)
	assert.Equal(t, image("acme/source-shop:1.0.0"), m.find("shop")[0].Ref())
}

func TestOddLocations(t *testing.T) {
	_, err := (&index.Index{Location: "file://" + t.TempDir()}).Entries(t.Context())
	require.NoError(t, err, "a folder may lack any list")

	m := newMirror(t)
	m.Location = "ftp://me:hunter22@mirror.invalid/lists"
	_, err = m.Entries(t.Context())
	require.ErrorContains(t, err, "a URL of that kind")
	assert.Nil(t, m.EntryOf(m.ctx(), image("acme/source-shop:1.0.0")))
	assert.Contains(t, m.log.String(), "is not used")
	assert.NotContains(t, err.Error()+m.log.String(), "hunter22")
}

func TestAnEntryCanNameNothingButAnImage(t *testing.T) {
	file := filepath.Join(t.TempDir(), "registry.json")
	parts := rapid.SampledFrom([]string{"exec", "builtin", "singer", "docker", ":", "/", ".", "sh", "5000", "-v", " ", "lighter.local", "tap.yaml", "@", "acme"})
	testenv.Check(t, func(t *rapid.T) {
		repository := strings.Join(rapid.SliceOfN(parts, 1, 6).Draw(t, "repository"), "")
		tag := strings.Join(rapid.SliceOfN(parts, 0, 2).Draw(t, "tag"), "")
		require.NoError(t, os.WriteFile(file, []byte(registryOf(repository, tag)), 0o600))
		entries, _ := (&index.Index{Location: file}).Entries(t.Context())
		for _, e := range index.Named(entries, "shop", protocol.RoleSource) {
			written, err := launch.ParseRef(e.Ref().String())
			require.NoError(t, err)
			require.Equal(t, image(repository+":"+tag), written)
			require.NotContains(t, written.Target, " ")
			require.False(t, strings.HasPrefix(written.Target, launch.LocalRegistry))
		}
	})
}

func TestTheRealRegistry(t *testing.T) {
	m := newMirror(t)
	file := testenv.Corpus(t, "registry", "oss_registry.json")
	m.answers(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
	entries, err := m.Entries(m.ctx())
	require.NoError(t, err)
	listed := 0
	for _, e := range entries {
		if e.Origin == index.Airbyte {
			listed++
		}
	}
	assert.Equal(t, 510+49, listed)

	stripe := index.Search(entries, "Stripe")[0]
	assert.Equal(t, image("airbyte/source-stripe:5.8.3"), stripe.Ref())
	assert.Equal(t, []string{"ELv2", "certified"}, []string{stripe.Licence, stripe.Support})
	assert.Contains(t, stripe.SuggestedStreams, "invoices")
	assert.Equal(t, "farosai/airbyte-jenkins-source", m.find("jenkins")[0].Image)
	assert.Equal(t, "source-google-sheets", index.Search(entries, "google", "sheets")[0].Name)

	upgrade := m.UpgradeOf(m.ctx(), image("docker.io/airbyte/source-stripe:4.0.0"))
	require.Len(t, upgrade.BreakingChanges, 2)
	assert.Equal(t, []string{"5.8.3", "5.0.0", "5.4.0"}, []string{upgrade.Latest, upgrade.BreakingChanges[0].Version, upgrade.BreakingChanges[1].Version})
	for _, tag := range []string{":5.8.3", ":5.10.0", ":dev", ""} {
		assert.Nil(t, m.UpgradeOf(m.ctx(), image("airbyte/source-stripe"+tag)), tag)
	}

	bigQuery := m.EntryOf(m.ctx(), image("airbyte/destination-bigquery:1"))
	assert.True(t, bigQuery.SupportsRefreshes)
	assert.EqualValues(t, 1<<30, bigQuery.Memory)
	assert.False(t, index.IsAtLeast("1.0.0", bigQuery.Version))
}

func TestTheHubsListsAndEntriesComeFromAMirror(t *testing.T) {
	dir := t.TempDir()
	taps := filepath.Join(dir, "plugins", "extractors")
	require.NoError(t, os.MkdirAll(taps, 0o700))
	for name, content := range map[string]string{
		"index": `{"tap-shop": {"default_variant": "airbyte", "variants": {"airbyte": {}, "acme": {"ref": "file:///etc/passwd"}, "../../x": {}}},
			"tap-wrapped": {"default_variant": "airbyte", "variants": {"airbyte": {}}}}`,
		"tap-shop--acme": `{"name": "tap-shop", "variant": "acme", "pip_url": "tap-shop==1.0"}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(taps, name), []byte(content), 0o600))
	}
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	for _, location := range []string{dir, server.URL} {
		x := &index.Index{Location: location}
		plugin, err := x.HubPlugin(t.Context(), "tap-shop")
		require.NoError(t, err)
		assert.Equal(t, "tap-shop==1.0", plugin.PipURL)
		for name, want := range map[string]string{"tap-shopp": `did you mean "tap-shop"`, "tap-shop--../../x": "no variant", "tap-wrapped": "no Singer program"} {
			_, err = x.HubPlugin(t.Context(), name)
			assert.ErrorContains(t, err, want)
		}
	}
}
