package cluster

import (
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sample(t *testing.T, replacements ...string) (*jobSpec, error) {
	text, err := os.ReadFile("testdata/spec-v1.json")
	require.NoError(t, err)
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = strings.NewReplacer(replacements...).WriteString(w, string(text))
	require.NoError(t, w.Close())
	return decodeSpec(&buf)
}

func TestVersion1Opens(t *testing.T) {
	spec, err := sample(t)
	require.NoError(t, err)
	assert.JSONEq(t, `{"password":"0123"}`, string(spec.Connection.Source.Config.JSON()))
	assert.Equal(t, []string{"email"}, spec.Connection.Streams.Rules[0].Hash)
	assert.Equal(t, []any{int64(7), 2, []string{"users"}}, []any{spec.Worker.Job, spec.Worker.Count, spec.Options.Refresh})
}

func TestVersion1AdoptsAllAndVersion2ThoseThatItNames(t *testing.T) {
	spec, err := sample(t, `"Adopt": false`, `"Adopt": true`)
	require.NoError(t, err)
	assert.Equal(t, []string{"*"}, spec.Options.Adopt)

	spec, err = sample(t, `"version": 1`, `"version": 2`, `"Adopt": false`, `"AdoptNames": ["users"], "History": "keep"`)
	require.NoError(t, err)
	assert.Equal(t, []string{"users"}, spec.Options.Adopt)
	assert.EqualValues(t, "keep", spec.Options.History)
}

func TestAJobSpecFromANewerRunnerIsRefused(t *testing.T) {
	for _, change := range [][]string{{`"version": 1`, `"version": 3`}, {`"hash"`, `"redact"`}} {
		_, err := sample(t, change...)
		assert.ErrorContains(t, err, "cannot read this Job")
	}
}

func TestAStoreThatPodsCannotReachIsRefused(t *testing.T) {
	for _, url := range []string{"", "postgres:///db", "postgres://localhost/db", "postgres://u:p@127.0.0.1:5433/db", "postgres://[::1]/db", "postgres:///db?host=/run/postgresql"} {
		assert.Error(t, CheckStore(url), url)
	}
	assert.NoError(t, CheckStore("postgres://u:p@db.example.com/db"))
}
