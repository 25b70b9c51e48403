package conformance_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/conformance"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
)

const (
	source      = protocol.RoleSource
	destination = protocol.RoleDestination
)

// python is the interpreter itself, since a version manager's shim is slow to start.
var python = sync.OnceValues(exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output)

// faulty returns testdata/faulty.py with a fault. Call it before t.Parallel: a
// script cannot be started while a fork elsewhere holds it open for writing.
func faulty(t *testing.T, role protocol.Role, fault string) connector.Endpoint {
	testenv.Program(t, "python3")
	interpreter, err := python()
	require.NoError(t, err)
	program, err := filepath.Abs("testdata/faulty.py")
	require.NoError(t, err)
	script := filepath.Join(t.TempDir(), string(role)+"-faulty")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\nexec %q -S %q %s %s \"$@\"\n", interpreter, program, role, fault), 0o755))
	return connector.Endpoint{
		Ref:    launch.Ref{Kind: launch.Exec, Target: script},
		Config: config.FromJSON("config", json.RawMessage(`{"api_token":"private/token-1"}`)),
	}
}

func run(t *testing.T, e connector.Endpoint, options conformance.Options) (*conformance.Report, error) {
	cache, err := sqlstore.Open(t.Context(), sqlstore.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	defer cache.Close()
	rt := &connector.Runtime{Launcher: process.New(process.Options{}), Cache: cache, Masker: &secret.Masker{}}
	return conformance.Run(t.Context(), rt, e, options)
}

func results(report *conformance.Report, status conformance.Status) map[string]string {
	found := map[string]string{}
	for _, c := range report.Checks {
		if c.Status == status {
			found[c.Name] = c.Details()
		}
	}
	return found
}

var wrongToken = config.FromJSON("bad config", json.RawMessage(`{"api_token":"wrong-private-token"}`))

func TestRightConnectorPassesEveryCheck(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/conformance.md"))
	require.NoError(t, err)
	for _, role := range []protocol.Role{source, destination} {
		report, err := run(t, faulty(t, role, "none"), conformance.Options{BadConfig: wrongToken})
		require.NoError(t, err)
		assert.Equal(t, role, report.Role)
		assert.Equal(t, conformance.Passed, report.Status)
		assert.Empty(t, results(report, conformance.Failed))
		assert.Empty(t, results(report, conformance.Skipped))
		for _, c := range report.Checks {
			assert.Contains(t, string(manual), "| `"+c.Name+"` |")
		}
	}
}

func TestEachFaultFailsItsCheckAndNoOther(t *testing.T) {
	tests := []struct {
		role               protocol.Role
		fault, check, seen string
		options            conformance.Options
	}{
		{role: source, fault: "no-spec", check: "spec", seen: "ended without a SPEC"},
		{role: source, fault: "invalid-spec", check: "spec", seen: "properties.size.examples: expected array"},
		{role: destination, fault: "no-modes", check: "spec", seen: "declares no mode"},
		{role: source, fault: "unmarked-secret", check: "secrets-marked", seen: "api_token is named like a secret"},
		{role: source, fault: "check-fails", check: "check", seen: "closed today"},
		{role: source, fault: "any-config", check: "bad-config", seen: "wrong type for size, check succeeded"},
		{role: source, fault: "crash-on-bad-config", check: "bad-config", seen: "TypeError"},
		{role: source, fault: "no-reason", check: "bad-config", seen: "without a message"},
		{role: source, fault: "any-token", check: "bad-config", seen: "--bad-config, check succeeded", options: conformance.Options{BadConfig: wrongToken}},
		{role: source, fault: "banner", check: "messages", seen: "line 1 of read is not JSON"},
		{role: source, fault: "bad-message", check: "messages", seen: "emitted_at"},
		{role: source, fault: "leak-in-error", check: "no-secrets", seen: "check printed the value of api_token on stdout"},
		{role: source, fault: "leak-on-stderr", check: "no-secrets", seen: "read printed the value of api_token on stderr"},

		{role: source, fault: "invalid-schema", check: "discover", seen: "properties.format.type"},
		{role: source, fault: "stream-twice", check: "discover", seen: "used twice"},
		{role: source, fault: "unknown-cursor", check: "discover", seen: "when of rows is not in its schema"},
		{role: source, fault: "full-refresh-crashes", check: "full-refresh", seen: "not implemented"},
		{role: source, fault: "incomplete", check: "full-refresh", seen: "left rows INCOMPLETE"},
		{role: source, fault: "other-stream", check: "full-refresh", seen: "not in the catalog", options: conformance.Options{Skip: []string{"incremental"}}},
		{role: source, fault: "wrong-type", check: "records", seen: "record 3 of rows: format: expected string, but got number"},
		{role: source, fault: "undeclared-field", check: "records", seen: "extra is not in the schema"},
		{role: source, fault: "bad-date", check: "records", seen: "day is declared as a date"},
		{role: source, fault: "null-key", check: "keys", seen: "record 3 of rows has no id"},
		{role: source, fault: "same-key", check: "keys", seen: "records 1 and 3 of rows have the same id"},
		{role: source, fault: "incremental-crashes", check: "incremental", seen: "not implemented"},
		{role: source, fault: "incremental-skips", check: "incremental", seen: "lacks 1 of the 14 records"},
		{role: source, fault: "no-last-state", check: "incremental", seen: "no state follows the last 2 records"},
		{role: source, fault: "misnamed-state", check: "incremental", seen: "states of other streams"},
		{role: source, fault: "source-miscounts", check: "incremental", seen: "counts 9 records, but 2 came"},
		{role: source, fault: "state-ahead", check: "resume", seen: "after record 2 lost 11 records"},
		{role: source, fault: "newest-first", check: "resume", seen: "after record 2 lost 12 records"},
		{role: source, fault: "skips-ties", check: "resume", seen: "after record 4 lost 1 record, the first being record 5"},
		{role: source, fault: "ignores-state", check: "progress", seen: "all 14 records again"},

		{role: destination, fault: "no-dedup", check: "modes", seen: "in mode append_dedup failed"},
		{role: destination, fault: "no-echo", check: "state-echo", seen: "was sent the states [1 2], and echoed []"},
		{role: destination, fault: "reversed-echo", check: "state-echo", seen: "echoed [2 1]"},
		{role: destination, fault: "floats", check: "state-echo", seen: "a state that it was not sent", options: conformance.Options{Skip: []string{"messages"}}},
		{role: destination, fault: "running-total", check: "counts", seen: "counts 5 records, but covers 2"},
		{role: destination, fault: "ascii-only", check: "awkward-values", seen: "UnicodeEncodeError"},
		{role: destination, fault: "needs-a-record", check: "empty-stream", seen: "AssertionError"},
		{role: destination, fault: "drops-broken-lines", check: "early-eof", seen: "ends inside a record, it exited 0"},
		{role: destination, fault: "overwrites-at-eof", check: "early-eof", seen: "before the stream's COMPLETE, it exited 0"},
		{role: destination, fault: "hangs", check: "early-eof", seen: "did not end", options: conformance.Options{Timeout: 8 * time.Second}},
	}
	for _, tt := range tests {
		t.Run(tt.fault, func(t *testing.T) {
			e := faulty(t, tt.role, tt.fault)
			t.Parallel()
			report, err := run(t, e, tt.options)
			require.NoError(t, err)
			assertOnlyFailure(t, report, tt.check, tt.seen)
		})
	}
}

func assertOnlyFailure(t *testing.T, report *conformance.Report, check, seen string) {
	t.Helper()
	failed := results(report, conformance.Failed)
	assert.Len(t, failed, 1, "%v", failed)
	assert.Contains(t, failed[check], seen)
	assert.Regexp(t, `\nfix:  \w`, failed[check])
	assert.Equal(t, conformance.Failed, report.Status)
	text, err := json.Marshal(report)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "private", "a secret or a record's value")
}

func TestStreamOverTheLimitIsNotCalledResumable(t *testing.T) {
	report, err := run(t, faulty(t, source, "none"), conformance.Options{Limit: 5})
	require.NoError(t, err)
	assert.Equal(t, conformance.Passed, report.Status)
	assert.Contains(t, results(report, conformance.Passed)["full-refresh"], "only the first 5 records")
	assert.Contains(t, results(report, conformance.Skipped)["resume"], "--limit")
}

func TestMistakeInTheOptionsIsNoVerdict(t *testing.T) {
	e := faulty(t, source, "none")
	for want, options := range map[string]conformance.Options{
		`did you mean "resume"`: {Skip: []string{"resum"}},
		"rowz":                  {Streams: []string{"rowz"}},
		"--cursor id":           {Cursors: []string{"id"}},
	} {
		_, err := run(t, e, options)
		assert.ErrorContains(t, err, want)
	}
}

func TestJUnitHasACaseForEachCheck(t *testing.T) {
	report, err := run(t, faulty(t, source, "check-fails"), conformance.Options{})
	require.NoError(t, err)
	var text bytes.Buffer
	require.NoError(t, report.WriteJUnit(&text))
	var suite struct {
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testcase"`
	}
	require.NoError(t, xml.Unmarshal(text.Bytes(), &suite))
	assert.Equal(t, 1, suite.Failures)
	require.Len(t, suite.Cases, len(report.Checks))
	assert.Equal(t, "check", suite.Cases[2].Name)
	assert.Contains(t, suite.Cases[2].Failure, "closed today")
	assert.Equal(t, report.Count(conformance.Skipped), strings.Count(text.String(), "<skipped "))
}
