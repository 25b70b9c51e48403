package registry

import (
	"context"
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// version1 holds documents as the first version wrote them.
var version1 = map[string]string{
	kindEndpoint: `{"version":1,"body":{"name":"a","role":"source","use":"vendor/source-a:1","paths":[["dir"]],
		"config":{"dir":"in","host":"h","port":1,"since":"2024-01-01","size":1,"url":"**********","password":"**********"},
		"whole_config":{"dir":"in","host":"h","port":1,"since":"2024-01-01","size":1,"url":"u","password":"hunter2"}}}`,
	kindConnection: `{"version":1,"body":{"name":"a","source":"a","dest":"a","schedule":"@daily","streams":{"s":{"select":["-x"]}}}}`,
	kindProfile:    `{"version":1,"body":{"streams":[{"version":1,"name":"s"}],"of":"{\"Source\":\"a\",\"Streams\":{\"rules\":[{\"pattern\":\"s\",\"select\":[\"-x\"]}]}}"}}`,
}

func openVersion1(t *testing.T) (*Registry, *View) {
	st, err := sqlstore.Open(t.Context(), sqlstore.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() })
	for kind, body := range version1 {
		require.NoError(t, st.SaveDocument(t.Context(), kind, "a", []byte(body)))
	}
	r, err := Open(t.Context(), Options{Engine: engine.Engine{Store: st}, Sandbox: &sandbox.Sandbox{Dir: "/data"}, Secrets: []string{"the token"}})
	require.NoError(t, err)
	return r, r.view
}

func TestVersion1OpensAndANewerOneIsRefused(t *testing.T) {
	r, v := openVersion1(t)
	c := v.Connections[0]
	assert.True(t, c.Confined)
	assert.Contains(t, string(c.Source.Config.JSON()), "hunter2")
	exported, err := r.Export(v)
	require.NoError(t, err)
	assert.Contains(t, string(exported), "dir: /data/in")
	p, err := r.Profile(t.Context(), c)
	require.NoError(t, err)
	assert.Len(t, p.Streams, 1)

	c.Streams.Rules[0].Select = []string{"-y"}
	p, _ = r.Profile(t.Context(), c)
	assert.Empty(t, p.Streams, "it may show a column that is now left out")
	require.NoError(t, r.Store.SaveDocument(t.Context(), kindConnection, "a", []byte(`{"version":2,"body":{}}`)))
	_, err = r.View(t.Context())
	assert.ErrorContains(t, err, "newer Lighter")
}

// slowImages is a launcher that answers for any image named slow only when told to stop.
type slowImages struct {
	launch.Launcher
	asked chan struct{}
}

func (l slowImages) Inspect(ctx context.Context, ref launch.Ref) (launch.Info, error) {
	if ref.Name() == "slow" {
		l.asked <- struct{}{}
		<-ctx.Done()
	}
	return launch.Info{Spec: &protocol.Spec{}}, ctx.Err()
}

func TestLongSamplingsDoNotHoldUpAUser(t *testing.T) {
	r, _ := openVersion1(t)
	defer r.background.close()
	images := slowImages{asked: make(chan struct{}, 2*maxQuestions)}
	r.Engine.Launcher = images
	for i := range 2 * maxQuestions {
		c := &pipeline.Connection{}
		c.Name, c.Source.Ref = strconv.Itoa(i), launch.Ref{Kind: launch.Image, Target: "slow"}
		r.StartProfile(&Connection{Connection: c})
	}
	for range maxTasks {
		<-images.asked
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := r.Inspect(ctx, protocol.RoleSource, launch.Ref{Kind: launch.Image, Target: "quick"})
	assert.NoError(t, err)
	assert.Empty(t, images.asked, "the other samplings wait")
}

func TestNoMaskerOutlivesItsWork(t *testing.T) {
	r, _ := openVersion1(t)
	r.newEngine(true).Masker.Add("of one run")
	assert.Equal(t, "of one run, ***", r.newEngine(true).Masker.Mask("of one run, the token"))
}

func TestASecretIsKeptOnlyByAnEditThatCannotMoveIt(t *testing.T) {
	_, v := openVersion1(t)
	saved := v.Endpoints[0]
	schema, err := configspec.Compile(nil)
	require.NoError(t, err)
	for _, tt := range []struct {
		use, edit string
		kept      bool
	}{
		{"vendor/source-a:2", `{"size":2,"since":"2025-01-01T00:00:00Z","all":true}`, true},
		{"vendor/source-a:1", `{"password":"new"}`, true},
		{"other/source-a:1", `{}`, false},
		{"vendor/source-a:1", `{"host":"elsewhere"}`, false},
		{"vendor/source-a:1", `{"port":2}`, false},
		{"vendor/source-a:1", `{"url":"elsewhere"}`, false},
		{"vendor/source-a:1", `{"verify_ssl":false}`, false},
		{"vendor/source-a:1", `{"options":{"extra":["via=elsewhere"]}}`, false},
		{"vendor/source-a:1", `{"dir":"**********"}`, false},
	} {
		var edited map[string]any
		require.NoError(t, json.Unmarshal(saved.Config, &edited))
		require.NoError(t, json.Unmarshal([]byte(tt.edit), &edited))
		ref, _ := launch.ParseRef(tt.use)
		whole, _, err := restoreSecrets(&connector.Connector{Schema: schema, Endpoint: connector.Endpoint{Ref: ref}}, jsontree.Encode(edited), saved)
		assert.Equal(t, tt.kept, err == nil, "%s %s: %v", tt.use, tt.edit, err)
		assert.NotContains(t, string(whole), Hidden)
	}
}

func TestAnExportReadsBackAsItWasAndExpandsNothing(t *testing.T) {
	r, _ := openVersion1(t)
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"${HOME}", "$${HOME}", "$$${file:x}", "007", "null", "true", "~", "<<", "1e3", " a\n b\n", "a: b", ""}))
	testenv.Check(t, func(t *rapid.T) {
		want := jsontree.Encode(map[string]any{
			"texts": rapid.MapOf(text, text).Draw(t, "texts"), "list": append([]string{}, rapid.SliceOf(text).Draw(t, "list")...),
			"number": json.Number("9007199254740993"),
		})
		exported, err := r.Export(&View{Endpoints: []*Endpoint{{Name: "a", Config: want}}})
		require.NoError(t, err)
		file, err := config.Parse("lighter.yaml", exported, func(string) (string, bool) { return "expanded", true })
		require.NoError(t, err, "%s", exported)
		require.Equal(t, jsontree.Decode(want), jsontree.Decode(file.Get("endpoints").Get("a").Get("config").JSON()), "%s", exported)
	})
}

func TestVerificationsAFilesCopyAndNewerKeysOpen(t *testing.T) {
	r, v := openVersion1(t)
	assert.Equal(t, "0", v.Endpoints[0].Revision)
	ctx := t.Context()
	require.NoError(t, r.Store.SaveDocument(ctx, kindConnection, "a", []byte(`{"version":1,"body":{"name":"a","source":"a","dest":"a","follow":true,
		"verify":"@daily","on_schema_change":"stop","streams":{"s":{"flatten":true,"names":"snake_case","detect_deletes":true}}}}`)))
	v, err := r.View(ctx)
	require.NoError(t, err)
	c := v.Connections[0]
	assert.Equal(t, []any{true, "@daily", true}, []any{c.Follow, c.Verify, c.StopsOnSchemaChange})
	assert.Equal(t, plan.Options{Flatten: new(true), Names: plan.SnakeCase, DetectDeletes: new(true)}, c.Streams.Rules[0].Options)

	require.NoError(t, r.Store.SaveDocument(ctx, kindVerification, "a", []byte(`{"version":1,"body":{"status":"different","finished_at":"2027-01-01T00:00:00Z",
		"streams":[{"name":"s","status":"different","missing":2}],"needs_run":["s"],"of":"`+compared(c.Connection)+`"}}`)))
	status, err := r.VerifyStatus(ctx, "a")
	require.NoError(t, err)
	assert.EqualValues(t, 2, status.Last.Wrong().Total())

	r.File = "/pipelines/lighter.yaml"
	require.NoError(t, r.Store.SaveDocument(ctx, kindFile, r.File, []byte(`{"version":1,"body":{"content":"YTogYg=="}}`)))
	assert.Equal(t, "a: b", string(r.lastGoodContent(ctx)))
}
