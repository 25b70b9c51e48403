package registry

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

func TestARepairUnderKubernetesRunsNoHookOnTheServer(t *testing.T) {
	st, err := sqlstore.Open(t.Context(), sqlstore.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() })
	file := filepath.Join(t.TempDir(), "lighter.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`
endpoints: {from: {use: "vendor/source-a:1"}, to: {use: "vendor/destination-b:1"}}
connections: {shop: {source: from, dest: to, hooks: [{run: dbt build}]}}`), 0o600))
	r, err := Open(t.Context(), Options{
		Engine: engine.Engine{Store: st}, Sandbox: &sandbox.Sandbox{Dir: t.TempDir()}, File: file,
		Dispatch: func(context.Context, *engine.Engine, *pipeline.Connection, engine.Options) *engine.Result { return nil },
	})
	require.NoError(t, err)

	result := r.run(t.Context(), r.view.Connections[0].Connection, engine.Options{Choices: state.Choices{Repair: true}})
	assert.Equal(t, store.Failed, result.Status)
	assert.Contains(t, result.Error.Message, "has hooks")
}
