package testenv

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// CorpusFiles returns the content of the files in the [Corpus] that match a glob, by path.
func CorpusFiles(t testing.TB, glob string) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob(Corpus(t, glob))
	require.NotEmpty(t, paths, glob)
	files := map[string][]byte{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		files[path] = content
	}
	return files
}

// AirbyteLines returns every message that the Airbyte connectors in the [Corpus] printed.
func AirbyteLines(t testing.TB) (lines [][]byte) {
	t.Helper()
	for _, glob := range []string{"transcripts/*faros*/*.stdout", "transcripts/python-*/*.stdout"} {
		for _, content := range CorpusFiles(t, glob) {
			for line := range bytes.Lines(content) {
				if line[0] == '{' {
					lines = append(lines, bytes.TrimSpace(line))
				}
			}
		}
	}
	return lines
}

// PublishedSpecs returns every spec of Airbyte's in the [Corpus], by a name that is the same in no two.
func PublishedSpecs(t testing.TB) map[string]json.RawMessage {
	t.Helper()
	specs := map[string]json.RawMessage{}
	for path, content := range CorpusFiles(t, "airbyte*/specs/*.json") {
		specs[filepath.Base(filepath.Dir(filepath.Dir(path)))+"-"+strings.TrimSuffix(filepath.Base(path), ".json")] = content
	}
	type entry struct {
		DockerRepository string
		Spec             json.RawMessage
	}
	var registry struct{ Sources, Destinations []entry }
	content, err := os.ReadFile(Corpus(t, "registry", "oss_registry.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &registry))
	for _, e := range append(registry.Sources, registry.Destinations...) {
		specs[filepath.Base(e.DockerRepository)] = e.Spec
	}
	return specs
}
