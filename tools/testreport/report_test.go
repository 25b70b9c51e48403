package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheReportShowsFailuresAndCountsSkipsByReason(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod": "module sample\n",
		"a/a_test.go": `package a
			import ("os"; "testing")
			func TestPasses(t *testing.T) { t.Log("quiet") }
			func TestOne(t *testing.T)    { t.Log("starting"); t.Skip("no server") }
			func TestTwo(t *testing.T)    { t.Skip("no server") }
			func TestThree(t *testing.T)  { t.Skip("no corpus") }
			func TestFails(t *testing.T)  { t.Error("wrong sum") }
			func TestDies(t *testing.T)   { t.Log("last words"); os.Exit(3) }`,
		"b/b_test.go": "package b\nvar _ = missing\n",
	} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	test := exec.Command("go", "test", "-json", "-vet=off", "./...")
	test.Dir = dir
	events, err := test.Output()
	require.Error(t, err)

	var report strings.Builder
	require.NoError(t, printReport(&report, strings.NewReader(string(events))))
	for _, shown := range []string{"wrong sum", "last words", "undefined: missing", "FAIL\tsample/a"} {
		assert.Contains(t, report.String(), shown)
	}
	assert.NotContains(t, report.String(), "quiet")
	assert.Regexp(t, `\n1 test passed, \d failed, 3 skipped\n +2 skipped: no server\n +1 skipped: no corpus\n$`, report.String())
}
