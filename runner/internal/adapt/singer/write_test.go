package singer

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

// startWrite starts a write of stream a into a target that is a shell script.
func startWrite(t *testing.T, script string) (launch.Process, *bufio.Reader) {
	file := filepath.Join(t.TempDir(), "target-sh")
	require.NoError(t, os.WriteFile(file, []byte("#!/bin/sh\n[ $1 = --config ] || exit 2\n"+script), 0o700))
	p, err := New(process.New(process.Options{}), nil).Start(t.Context(), launch.Command{
		Ref: launch.Ref{Kind: launch.Exec, Target: file, Singer: true}, Args: []string{"write"}, Stdin: true,
		Files: []launch.File{{Name: "catalog.json", Data: encode(configure(family(t), "a=append"))}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	go func() { _, _ = io.Copy(io.Discard, p.Stderr()) }()
	return p, bufio.NewReader(p.Stdout())
}

func stateLine(n int) string {
	return fmt.Sprintf(`{"type":"STATE","state":{"data":{"at":%d}}}`+"\n", n)
}

func TestWhatConfirmsAState(t *testing.T) {
	const echoSecond = `echo '{"lighter_checkpoint": 99}'; cat > /dev/null; echo text; echo '{"lighter_checkpoint": 2}'; `
	for script, confirmed := range map[string]int{echoSecond + "exit 1": 2, echoSecond + "exit 0": 3, "cat > /dev/null; exit 1": 0} {
		p, stdout := startWrite(t, script)
		lines := []string{stateLine(1), stateLine(2), stateLine(3)}
		_, err := io.WriteString(p.Stdin(), strings.Join(lines, ""))
		require.NoError(t, err)
		require.NoError(t, p.Stdin().Close())
		out, err := io.ReadAll(stdout)
		require.NoError(t, err)
		assert.Equal(t, strings.Join(lines[:confirmed], ""), string(out), script)
	}
}

func TestAnEarlyExit0ConfirmsNothing(t *testing.T) {
	p, stdout := startWrite(t, "read -r schema; read -r state")
	_, err := io.WriteString(p.Stdin(), stateLine(1))
	require.NoError(t, err)
	out, _ := io.ReadAll(stdout)
	assert.Contains(t, string(out), "before the end of its input")
	assert.NotContains(t, string(out), "STATE")
	_, err = io.WriteString(p.Stdin(), stateLine(2))
	assert.Error(t, err)
}

func TestATargetThatWasStoppedConfirmsNothingMore(t *testing.T) {
	p, stdout := startWrite(t, `trap 'exit 0' TERM; cat > /dev/null; echo '{"lighter_checkpoint":1}'; while :; do sleep 1 & wait; done`)
	_, err := io.WriteString(p.Stdin(), stateLine(1)+stateLine(2))
	require.NoError(t, err)
	require.NoError(t, p.Stdin().Close())
	line, err := stdout.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, stateLine(1), line)
	p.Stop(time.Minute)
	out, _ := io.ReadAll(stdout)
	assert.NotContains(t, string(out), "STATE")
}

func TestPendingStatesStayBounded(t *testing.T) {
	var e echoes
	e.expect(protocol.NewStreamState(protocol.StreamID{Name: "a"}, nil), []byte("early"))
	for range 100 {
		e.expect(&protocol.State{}, make([]byte, 1<<20))
	}
	lines := e.take(e.latest())
	assert.Less(t, len(lines), 2*maxPendingBytes)
	assert.Equal(t, "early\n", string(lines[:6]))
}

func TestWritesThatWouldGoWrongAreRefused(t *testing.T) {
	sdk := parseObject([]byte(`{"properties":{"add_record_metadata":{},"load_method":{}}}`))
	for _, tt := range []struct {
		capability, config, mode, want string
	}{
		{"", `{}`, "overwrite", "does not declare activate-version"},
		{canActivate, `{"add_record_metadata":false}`, "overwrite", "would keep the rows"},
		{canActivate, `{"load_method":"overwrite"}`, "append", "would drop the rows"},
	} {
		s := idleSession(t)
		s.plugin.settings, s.plugin.capabilities, s.config = sdk, []string{tt.capability}, parseObject([]byte(tt.config))
		_, err := newWriter(s, configure(family(t), "a="+tt.mode))
		assert.ErrorContains(t, err, tt.want)
	}
	twins := configure(family(t), "a=append", "a=append")
	twins.Streams[1].Stream.Namespace = "other"
	_, err := newWriter(idleSession(t), twins)
	assert.ErrorContains(t, err, "no namespaces")
}

func TestADeleteReachesATargetInSingersWords(t *testing.T) {
	w, err := newWriter(idleSession(t), configure(catalogOf(t, withMeta("a", `{"replication-method":"LOG_BASED"}`)), "a=upsert"))
	require.NoError(t, err)
	var sent strings.Builder
	require.NoError(t, w.feed(strings.NewReader(`{"type":"RECORD","record":{"stream":"a","emitted_at":1500,"data":{"_ab_cdc_deleted_at":"now"}}}`), &sent))
	schema, record, _ := strings.Cut(sent.String(), "\n")
	assert.Contains(t, schema, fieldDeletedAt)
	assert.JSONEq(t, `{"type":"RECORD","stream":"a","record":{"_ab_cdc_deleted_at":"now","_sdc_deleted_at":"now"},"time_extracted":"1970-01-01T00:00:01.5Z"}`, record)
}
