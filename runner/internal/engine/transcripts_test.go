package engine_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A transcript is what a third-party connector really printed.
type transcript struct {
	t   *testing.T
	dir string
}

func openTranscript(t *testing.T, name string) transcript {
	return transcript{t, testenv.Corpus(t, "transcripts", name)}
}

func (tr transcript) file(name string) string {
	content, err := os.ReadFile(filepath.Join(tr.dir, name))
	require.NoError(tr.t, err)
	return string(content)
}

// replay prints a run's output, after reading all input, and gives its exit code.
func (tr transcript) replay(name string) program {
	var runs []struct {
		Name, Stdout, Stderr string
		ExitCode             int `json:"exit_code"`
	}
	require.NoError(tr.t, json.Unmarshal([]byte(tr.file("runs.json")), &runs))
	for _, run := range runs {
		if run.Name != name {
			continue
		}
		stdout, stderr := tr.file(run.Stdout), ""
		if run.Stderr != "" {
			stderr = tr.file(run.Stderr)
		}
		return func(c *invocation) int {
			if c.Stdin {
				_, _ = io.Copy(io.Discard, c.stdin)
			}
			_, _ = io.WriteString(c.stderr, stderr)
			_, _ = io.WriteString(c.stdout, stdout)
			return run.ExitCode
		}
	}
	require.FailNow(tr.t, "no such run", name)
	return nil
}

// replayRig has the transcript's source, with its own catalog and config. Set source.read to a run.
func replayRig(t *testing.T, name string) (*rig, transcript) {
	tr, r := openTranscript(t, name), newRig(t)
	spec, discover := tr.replay("spec"), tr.replay("discover")
	r.source.check = tr.replay("check")
	r.programs["source"] = func(c *invocation) int {
		switch c.Args[0] {
		case "spec":
			return spec(c)
		case "discover":
			return discover(c)
		}
		return r.source.run(c)
	}
	r.conn.Source = endpoint("source", tr.file("config.json"))
	var catalog protocol.ConfiguredCatalog
	require.NoError(t, json.Unmarshal([]byte(tr.file("catalog.json")), &catalog))
	for _, c := range catalog.Streams {
		mode := map[bool]plan.Mode{true: plan.Append, false: plan.FullAppend}[c.SyncMode == protocol.Incremental]
		r.conn.Streams.Rules = append(r.conn.Streams.Rules, plan.Rule{Pattern: c.Stream.Name, Options: plan.Options{Mode: mode}})
	}
	return r, tr
}

func recordLines(output string) (lines []string) {
	for line := range strings.Lines(output) {
		if m, err := protocol.Decode([]byte(line)); err == nil && m.Record != nil {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func TestPythonCDKTranscripts(t *testing.T) {
	for _, cdk := range []string{"python-cdk4", "python-cdk7"} {
		t.Run(cdk, func(t *testing.T) {
			r, tr := replayRig(t, cdk+"-source")
			check := r.source.check
			r.source.check, r.conn.Name = tr.replay("check-bad"), "new"
			r.fails("check failed")
			r.source.check = check

			r.source.read = tr.replay("read")
			assert.EqualValues(t, 6, r.succeeds().RecordsCommitted)
			assert.Equal(t, recordLines(tr.file("read.stdout")), r.dest.got(`"RECORD"`), "records pass byte for byte")

			r.source.read = tr.replay("read-resume")
			r.succeeds()
			assert.Equal(t, `events={"updated_at":"2024-02-03T10:00:00Z"}`, r.resumedFrom(), "given its own state back, users would emit nothing")

			r.source.read = tr.replay("read-partial")
			result := r.fails("stream users", "Forbidden")
			assert.EqualValues(t, 4, result.RecordsCommitted)
			assert.Equal(t, `events={"updated_at":"2024-03-01T00:00:00Z"}`, r.saved())
			assert.Empty(t, r.dest.got("COMPLETE"))

			r.source.read = tr.replay("read-legacy-state")
			r.fails("source")
		})
	}
}

func TestFarosCDKTranscripts(t *testing.T) {
	r, tr := replayRig(t, "faros-source")
	r.source.read = tr.replay("read-bad")
	r.fails("token refused")
	r.source.read = tr.replay("read-crash")
	r.fails("upstream went away")
	assert.Empty(t, r.dest.got("COMPLETE"), "both exit 0, yet nothing is complete")

	r.source.read = tr.replay("read-legacy")
	assert.EqualValues(t, 4, r.succeeds().RecordsCommitted)
	r.source.read = tr.replay("read-legacy-resume")
	r.succeeds()
	assert.JSONEq(t, tr.file("state-legacy.json"), r.source.lastRead().file("state"))

	r.source.check, r.conn.Name = tr.replay("check-bad"), "new"
	r.fails("check failed")
}

func TestFarosPerStreamTranscript(t *testing.T) {
	r, _ := replayRig(t, "faros-source")
	tr := openTranscript(t, "faros-source-per-stream")
	r.source.read = tr.replay("read-stream")
	r.succeeds()
	assert.Empty(t, r.dest.got("__faros__"), "a destination would crash on a stream outside its catalog")
	r.source.read = tr.replay("read-stream-resume")
	r.succeeds()
	for _, stream := range []string{"notes=", "__faros__.__noop__=", "__stream_freshness_state="} {
		assert.Contains(t, r.resumedFrom(), stream)
	}
}

func TestDestinationTranscripts(t *testing.T) {
	for name, want := range map[string]string{"python-cdk4": "2024-02-03T10:00:00Z", "python-cdk7": "2024-02-03T10:00:00Z", "faros": "base64/gzip"} {
		t.Run(name, func(t *testing.T) {
			r, _ := replayRig(t, name+"-source")
			tr := openTranscript(t, name+"-destination")
			r.source.says(0, tr.file("input.jsonl"))
			runs := map[string]program{"spec": tr.replay("spec"), "check": tr.replay("check"), "write": tr.replay("write")}
			r.programs["dest"] = func(c *invocation) int { return runs[c.Args[0]](c) }
			r.conn.Dest = endpoint("dest", tr.file("config.json"))
			assert.EqualValues(t, len(recordLines(tr.file("input.jsonl"))), r.succeeds().RecordsCommitted)
			assert.Contains(t, r.saved(), want)

			if name != "faros" { // echoes of states that were never sent confirm nothing
				r.conn.Name, runs["write"] = "odd", tr.replay("write-odd")
				r.fails("without confirming")
				assert.Empty(t, r.saved())
			}
		})
	}
}

func TestFarosSliceFailureKeepsTheCursorBeforeIt(t *testing.T) {
	record := func(id string) string {
		return `{"type":"RECORD","record":{"stream":"a","emitted_at":1,"data":{"id":` + id + `}}}`
	}
	const failed = `,"sourceStatus":{"status":"RUNNING","message":{"summary":"page 2 failed"}},"streamStatus":{"name":"a","status":"ERROR"}`
	for kind, body := range map[string]string{
		"per stream": `{"type":"STREAM","stream":{"stream_descriptor":{"name":"a"},"stream_state":{"at":"%s"}}}`,
		"legacy":     `{"data":{"at":"%s"}}`,
	} {
		t.Run(kind, func(t *testing.T) {
			state := func(at, extra string) string { return `{"type":"STATE","state":` + fmt.Sprintf(body, at) + extra + `}` }
			r := newRig(t, "a").mode(plan.Append)
			r.source.says(0, record("1"), `{"type":"RECORD","record":{"stream":"a","emitted_at":1,"data":{"__faros_heartbeat":true}}}`,
				state("before", failed), record("3"), state("after", `,"sourceStatus":{"status":"SUCCESS"}`))
			r.fails("page 2 failed")
			assert.Contains(t, r.saved(), "before")
			assert.Equal(t, []string{record("1")}, r.dest.got(`"RECORD"`))
		})
	}
}

func TestAStateQuotedInALogIsLeftOut(t *testing.T) {
	r := newRig(t, "a").mode(plan.Append)
	var lines []string
	for _, start := range []string{"State: [", "Setting state of a stream to ", "Last recorded state of a stream is ", "Emitting state "} {
		lines = append(lines, `{"type":"LOG","log":{"level":"INFO","message":"`+start+`{'at': 'a-cursor-value'}"}}`, start+`{'at': 'a-cursor-value'}`)
	}
	r.source.says(0, lines...)
	r.requireNowhere(r.succeeds(), "a-cursor-value")
}

func TestAProductionSpecWithNestedChoices(t *testing.T) {
	r := newRig(t, "a").mode(plan.Append)
	spec := openTranscript(t, "airbyte-faros-destination").replay("spec")
	r.programs["dest"] = func(c *invocation) int {
		if c.Args[0] == "spec" {
			return spec(c)
		}
		_, _ = io.WriteString(c.stderr, c.file("config")+"\n")
		return r.dest.run(c)
	}
	r.conn.Dest = endpoint("dest", `{"edition_configs":{"edition":"cloud","api_key":5}}`)
	r.fails("edition_configs.api_key")
	r.conn.Dest = endpoint("dest", `{"edition_configs":{"edition":"cloud","api_key":"a-faros-api-key","graph":"g"}}`)
	r.source.says(0)
	r.requireNowhere(r.succeeds(), "a-faros-api-key")
}
