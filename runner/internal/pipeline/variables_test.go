package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "lighter.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func lookup(variables map[string]string) config.Lookup {
	return func(name string) (string, bool) {
		value, isSet := variables[name]
		return value, isSet
	}
}

const twoConnections = `x-unused: ${NEVER}
endpoints:
  shop: {use: builtin:source-postgres, config: {url: "${SHOP_URL}"}}
  crm: {use: "${CRM_IMAGE}", config: {key: "${file:crm.key}"}}
  lake: {use: builtin:destination-file, config: {path: "${LAKE:-out}"}}
connections:
  shop: {source: shop, dest: lake}
  crm:
    source: crm
    dest: lake
    parallelism: ${WORKERS}
    notify: [{url: "${EMPTY}"}, {url: "https://example.com/${TOKEN}"}]
`

var shopOnly = lookup(map[string]string{"SHOP_URL": "postgres://shop", "EMPTY": ""})

func TestAConnectionNeedsOnlyItsOwnVariables(t *testing.T) {
	path := writeFile(t, twoConnections)
	p, err := pipeline.Load(path, pipeline.LoadOptions{Env: shopOnly, Only: []string{"shop"}})
	require.NoError(t, err)
	require.NoError(t, p.Connections[0].Problem)
	assert.JSONEq(t, `{"path": "out"}`, string(p.Connections[0].Dest.Config.JSON()))

	for _, only := range [][]string{nil, {"crm"}} {
		_, err = pipeline.Load(path, pipeline.LoadOptions{Env: shopOnly, Only: only})
		require.Error(t, err)
		assert.Regexp(t, `(?s)^5 problems:.*4:14: the variable CRM_IMAGE is not set.*crm.key.*WORKERS.*12:20: .*URL.*TOKEN`, err.Error())
	}
}

func TestUnderAServerAMissingVariableIsOneConnectionsTrouble(t *testing.T) {
	p, err := pipeline.Load(writeFile(t, twoConnections), pipeline.LoadOptions{Env: shopOnly, Tolerant: true})
	require.NoError(t, err)
	require.NoError(t, p.Connections[0].Problem)
	require.ErrorContains(t, p.Connections[1].Problem, "CRM_IMAGE is not set")
	assert.Empty(t, p.Connections[1].Notify)
}

func TestAMistakeInAnotherConnectionIsStillReported(t *testing.T) {
	_, err := pipeline.Load(writeFile(t, twoConnections+"    retires: 1\n"), pipeline.LoadOptions{Env: shopOnly, Only: []string{"shop"}})
	assert.ErrorContains(t, err, `did you mean "retries"`)
}

func TestAnEndpointNeedsOnlyItsOwnVariables(t *testing.T) {
	path := writeFile(t, twoConnections)
	assert.Equal(t, []string{"shop", "crm", "lake"}, pipeline.EndpointNames(path))
	e, err := pipeline.LoadEndpoint(path, "shop", shopOnly)
	require.NoError(t, err)
	assert.Equal(t, "builtin:source-postgres", e.Ref.String())
	assert.Equal(t, filepath.Dir(path), e.Dir)
	assert.JSONEq(t, `{"url": "postgres://shop"}`, string(e.Config.JSON()))

	_, err = pipeline.LoadEndpoint(path, "crm", shopOnly)
	require.ErrorContains(t, err, "CRM_IMAGE is not set")
	_, err = pipeline.LoadEndpoint(path, "shpo", shopOnly)
	assert.ErrorContains(t, err, `did you mean "shop"`)
}
