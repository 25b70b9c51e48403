package web

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const testToken = "a-token-for-the-tests"

// labelled stands for images that carry their specs in a label, and are never started.
type labelled struct {
	launch.Launcher
	specs map[string]*protocol.Spec
}

func (l labelled) Inspect(_ context.Context, ref launch.Ref) (launch.Info, error) {
	return launch.Info{Spec: l.specs[ref.Name()], Isolated: true}, nil
}

type fixture struct {
	*Server
	t   *testing.T
	url string
}

func newFixture(t *testing.T, specs map[string]*protocol.Spec, file string) *fixture {
	st, err := sqlstore.Open(t.Context(), sqlstore.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() })
	s, err := New(Options{Token: testToken, URL: "http://localhost"})
	require.NoError(t, err)
	options := registry.Options{Engine: engine.Engine{Store: st, Launcher: labelled{specs: specs}}, Sandbox: &sandbox.Sandbox{Dir: t.TempDir()}}
	if file != "" {
		options.File = filepath.Join(t.TempDir(), "lighter.yaml")
		require.NoError(t, os.WriteFile(options.File, []byte(file), 0o600))
	}
	s.reg, err = registry.Open(t.Context(), options)
	require.NoError(t, err)
	server := httptest.NewServer(s.handler())
	t.Cleanup(server.Close)
	return &fixture{s, t, server.URL}
}

func (f *fixture) get(path string) string {
	r, w := httptest.NewRequest("GET", f.url+path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+testToken)
	r.AddCookie(f.cookie(f.newSession(time.Now().Add(time.Hour)), time.Hour))
	f.handler().ServeHTTP(w, r)
	require.Equal(f.t, 200, w.Code, w.Body.String())
	return w.Body.String()
}

func TestTheOpenAPIDocumentListsExactlyTheRoutes(t *testing.T) {
	var document struct {
		Paths      map[string]map[string]any
		Components map[string]map[string]any
	}
	require.NoError(t, json.Unmarshal(openAPI, &document))
	var listed []string
	for path, item := range document.Paths {
		delete(item, "parameters")
		for method := range item {
			listed = append(listed, strings.ToUpper(method)+" "+strings.Replace(path, "{path}", "{path...}", 1))
		}
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys((&Server{}).apiRoutes())), listed)
	for _, ref := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(string(openAPI), -1) {
		assert.Contains(t, document.Components[ref[1]], ref[2])
	}
}

func TestASessionEnds(t *testing.T) {
	f := newFixture(t, nil, "")
	r := httptest.NewRequest("GET", "/", nil)
	r.AddCookie(f.cookie(f.newSession(time.Now().Add(-time.Minute)), time.Hour))
	id, err := f.sessionOf(r)
	require.NoError(t, err)
	assert.Empty(t, id)
}

func TestWhatIsFailingOrStaleComesFirstAndFiguresShow(t *testing.T) {
	file := "endpoints: {a: {use: a}}\nconnections:\n"
	for i := range 50 {
		file += fmt.Sprintf("  c%02d: {source: a, dest: a, schedule: \"@every 1h\"}\n", i)
	}
	f := newFixture(t, nil, file)
	ran := func(name string, status store.Status, ago time.Duration, summary string) {
		at := time.Now().Add(-ago)
		job := &store.Job{Connection: name, Kind: "sync", Status: status, StartedAt: at, FinishedAt: at, Summary: []byte(summary)}
		require.NoError(t, f.reg.Store.CreateJob(t.Context(), job))
	}
	first := func() (names []string) {
		for _, match := range regexp.MustCompile(`class="main" href="/connections/(\w+)"`).FindAllStringSubmatch(f.get("/"), 4) {
			names = append(names, match[1])
		}
		return names
	}
	ran("c30", store.Succeeded, 90*time.Minute, `{"metrics":{"retained_wal_bytes":5000000,"a\"\nb":1}}`)
	ran("c40", store.Succeeded, 3*time.Hour, "")
	_, err := f.reg.Store.SwapClock(t.Context(), "c40", store.Clock{}, store.Clock{Schedule: "@every 1h ", Tick: time.Now().Add(-3 * time.Hour)})
	require.NoError(t, err)
	require.NoError(t, f.reg.Scheduler.SetPaused(t.Context(), "c40", false)) // which reads the clocks
	ran("c49", store.Failed, 0, "")
	ran("c49", store.Cancelled, 0, "")
	require.NoError(t, f.reg.Store.CreateJob(t.Context(), &store.Job{Connection: "c49", Kind: "repair", Status: store.Succeeded}))
	for range 20 {
		ran("c30", store.Skipped, 0, "")
	}
	assert.Equal(t, []string{"c49", "c40", "c30", "c00"}, first())
	ran("c49", store.Succeeded, 0, "")
	assert.Equal(t, []string{"c40", "c30", "c49", "c00"}, first())
	assert.Contains(t, f.get("/?page=3"), "c48")
	assert.Contains(t, f.get("/connections/c30"), "<dt>Retained WAL</dt><dd>5.0 MB</dd>")
	assert.Contains(t, f.get("/connections/c30/settings"), "edited in its file")

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(f.get("/metrics")))
	require.NoError(t, err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	require.NoError(t, err)
	values := map[string]float64{}
	for _, sample := range samples {
		values[sample.Metric.String()] = float64(sample.Value)
	}
	assert.Subset(t, values, map[string]float64{
		`lighter_connector_metric{connection="c30", metric="retained_wal_bytes"}`: 5_000_000,
		`lighter_connector_metric{connection="c30", metric="a\"\nb"}`:             1,
		`lighter_connection_health{connection="c40", health="stale"}`:             1,
	})
}

// sampleValues gives text that each field under f takes, by the keys that lead to it.
func sampleValues(f *configspec.Field, path string, values map[string]string) {
	if f == nil {
		return
	}
	for i, c := range f.Choices {
		sampleValues(c, fmt.Sprintf("%s/!%d", path, i), values)
	}
	for _, c := range f.Fields {
		sampleValues(c, path+"/"+url.QueryEscape(c.Name), values)
	}
	candidates := []any{"typed-value"}
	for _, raw := range append(slices.Clip(f.Examples), f.Default) {
		var v any
		_ = json.Unmarshal(raw, &v)
		candidates = append(candidates, v)
	}
	pattern, _ := regexp.Compile(f.Pattern)
	for _, v := range append(candidates, "2024-01-01", "2024-01-01T00:00:00Z", "1", strings.Repeat("a", 32)) {
		if text, ok := v.(string); ok && text != "" && (pattern == nil || pattern.MatchString(text)) {
			values[path] = text
			break
		}
	}
	switch {
	case f.Is("integer") || f.Is("number"):
		values[path] = max(string(f.Minimum), "1", string(f.Maximum))
	case f.Is("object"):
		values[path] = "{}"
	case f.Items != nil:
		sampleValues(f.Items, path+"/#", values)
		values[path] = values[path+"/#"]
	case f.Is("array"):
		values[path] = `["a"]`
	}
}

// fillIn takes the nth option of every choice, adds an item to every list and fills in every input.
const fillIn = `((values, n) => {
	const form = document.querySelector("form[data-stay]"), done = new Set();
	for (let control; control = [...form.querySelectorAll("[name^=config], [data-add]")].find(e => !done.has(e) && !e.matches(":disabled")); ) {
		done.add(control);
		const options = [...control.options ?? []].filter(o => o.value);
		if (control.type === "hidden" || control.closest("[data-field][hidden]")) continue;
		if ("add" in control.dataset) control.click();
		else if (control.type === "checkbox") control.checked = n %% 2 === 0 || Boolean(control.closest(".grid"));
		else if (options.length) options[n %% options.length].selected = true;
		else control.value = values[control.name.replace(/\/n?\d+(?=\/|$)/g, "/#")] ?? values[control.name.replace(/\/n?\d+(?=\/|$)/g, "/#") + "/!0"];
		control.dispatchEvent(new Event("change", {bubbles: true}));
	}
})(%s, %s)`

// load puts a page's form into the present one, unseen, which is much quicker than going there.
const load = `(async (path, use) => {
	const body = new URLSearchParams({use, csrf: document.querySelector("[name=csrf]").value});
	const page = new DOMParser().parseFromString(await (await fetch(path, use ? {method: "POST", body} : {})).text(), "text/html");
	const main = Object.assign(document.querySelector("main"), {hidden: true});
	main.replaceChildren(page.querySelector("form[data-stay]"));
	showBranches(main);
})(%s, %s)`

const submit = `(async name => {
	const form = document.querySelector("form[data-stay]"), body = new URLSearchParams(new FormData(form));
	body.set("action", "anyway");
	body.set("name", name);
	return (await fetch(form.getAttribute("action"), {method: "POST", headers: {Accept: "application/json"}, body})).text();
})(%s)`

func TestEveryPublishedSpecsFormGivesAValidConfig(t *testing.T) {
	specs := map[string]*protocol.Spec{}
	for path, raw := range testenv.CorpusFiles(t, "airbyte/specs/*.json") {
		var spec protocol.Spec
		require.NoError(t, json.Unmarshal(raw, &spec))
		specs[strings.TrimSuffix(filepath.Base(path), ".json")] = &spec
	}
	f, tab := newFixture(t, specs, ""), testenv.NewTab(t)
	tab.Open(f.url+"/login#"+testToken, "Sign out")
	saved := func(name string) string {
		view, err := f.reg.View(t.Context())
		require.NoError(t, err)
		e, err := view.Endpoint(name)
		require.NoError(t, err)
		return string(e.Config)
	}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		schema, err := configspec.Compile(specs[name].ConnectionSpecification)
		require.NoError(t, err)
		values := map[string]string{}
		sampleValues(schema.Root, "config", values)
		const variants = 6
		for n := range variants {
			tab.Eval(load, "/add", "a/"+name)
			tab.Eval(fillIn, values, n)
			// The server saves only what is valid.
			require.Contains(t, tab.Eval(submit, fmt.Sprint(name, n)), `"redirect"`, "%s, variant %d", name, n)
		}
		for _, edited := range []string{name + "0", name + "1"} {
			before := saved(edited)
			tab.Eval(load, "/endpoints/"+edited, "")
			assert.Contains(t, tab.Eval(submit, edited), `"redirect"`, edited)
			assert.JSONEq(t, before, saved(edited), "its own form changed %s", edited)
		}
	}
}

func TestEverySpecOfTheRegistryGivesAFormWithItsFields(t *testing.T) {
	specs := map[string]*protocol.Spec{}
	for name, raw := range testenv.PublishedSpecs(t) {
		specs[name] = &protocol.Spec{}
		require.NoError(t, json.Unmarshal(raw, specs[name]))
	}
	f, tab := newFixture(t, specs, ""), testenv.NewTab(t)
	tab.Open(f.url+"/login#"+testToken, "Sign out")
	for name, spec := range specs {
		schema, err := configspec.Compile(spec.ConnectionSpecification)
		require.NoError(t, err, name)
		tab.Eval(load, "/add", "a/"+name)
		inputs := tab.Eval(`[...document.querySelectorAll("form[data-stay] [name]")].map(input => input.name).join(" ")`)
		for _, field := range schema.Root.Fields {
			if field.Required && field.Default == nil && field.Is("string") && len(field.Enum) != 1 {
				assert.Contains(t, inputs, field.Name, name)
			}
		}
	}
}
