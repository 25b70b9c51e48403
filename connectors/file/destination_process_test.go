//go:build unix

package file_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A process is destination-file in the middle of a write.
type process struct {
	*exec.Cmd
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Scanner
}

// start runs the destination after the shell commands in limits.
func start(h *sdktest.Harness, limits string, catalog *protocol.ConfiguredCatalog) *process {
	h.T.Helper()
	return startRequest(h, limits, protocol.Request{Command: protocol.CommandWrite, Catalog: catalog})
}

func startRequest(h *sdktest.Harness, limits string, req protocol.Request) *process {
	t := h.T.(*testing.T)
	t.Helper()
	p := &process{t: t, Cmd: exec.CommandContext(t.Context(), "sh", "-c", limits+` exec "$0" session`, os.Args[0])}
	p.Env = append(os.Environ(), asDestination+"=1")
	stdout, err := p.StdoutPipe()
	require.NoError(t, err)
	p.out = bufio.NewScanner(stdout)
	p.in, err = p.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	req.Config, _ = protocol.Marshal(h.Config)
	request, _ := protocol.Marshal(req)
	_, err = p.in.Write(append(request, '\n'))
	require.NoError(t, err)
	return p
}

func (p *process) send(messages ...*protocol.Message) {
	for _, m := range messages {
		line, _ := protocol.Encode(m)
		_, _ = p.in.Write(line) // wait tells why it stopped reading
	}
}

// wait ends the input, and returns the failure that was reported.
func (p *process) wait() error {
	p.in.Close()
	var out sdktest.Output
	for p.out.Scan() {
		m, err := protocol.Decode(p.out.Bytes())
		require.NoError(p.t, err)
		out.Messages = append(out.Messages, m)
	}
	_ = p.Wait()
	return out.Err()
}

func (p *process) kill() {
	require.NoError(p.t, p.Process.Kill())
	_ = p.Wait()
}

// midway returns a process that has staged parts of users. It has taken them
// in, since neither the pipe nor its buffer holds as much as was sent after them.
func midway(f *folder) *process {
	p := start(f.destination(smallParts), "", catalogOf("shop", overwriting(users, idOnly)))
	p.send(complete(users, large(8)...)[:8]...)
	return p
}

func TestF8KilledExportLeavesYesterdaysFile(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		temp := t.TempDir()
		t.Setenv("TMPDIR", temp)
		export(f.destination(), idOnly, `{"id":1}`)
		midway(f).kill()
		require.Greater(t, len(f.names()), 1, "it had staged parts")
		assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
		assert.Equal(t, []string{`{"id":1}`}, readAll(f.source("")))

		export(f.destination(), idOnly, `{"id":2}`)
		assert.Equal(t, []string{"users.jsonl"}, f.names())
		spools, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, spools)
	})
}

func TestLaterRunShutsOutAnEarlierOne(t *testing.T) {
	f := local(t)
	p := midway(f)
	export(f.destination(), idOnly, `{"id":2}`)
	p.send(sdktest.Complete(users))
	assert.EqualError(t, p.wait(), sdk.ErrCheckpointMoved.Message)
	assert.Equal(t, []string{"users.jsonl"}, f.names())
	assert.Equal(t, "{\"id\":2}\n", f.get("users.jsonl"))
}

func TestConnectionsShareAFolderAtOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		p := midway(f)
		require.NoError(t, f.destination().Write(catalogOf("other", overwriting(orders, idOnly)), complete(orders, `{"id":1}`)...).Err())
		p.send(sdktest.Complete(users))
		require.NoError(t, p.wait())
		assert.Len(t, f.source("").Discover(), 2)
		assert.Len(t, f.names(), 9)
	})
}

func TestFailedWriteNamesTheFileAndLeavesTheOldOne(t *testing.T) {
	f := local(t)
	export(f.destination(), idOnly, `{"id":1}`)
	p := start(f.destination(), "trap '' XFSZ; ulimit -f 100;", catalogOf("shop", overwriting(users, idOnly)))
	p.send(complete(users, large(1)...)...)
	assert.ErrorContains(t, p.wait(), f.URL+"/users.jsonl")
	assert.Equal(t, []string{"users.jsonl"}, f.names())
	assert.Equal(t, "{\"id\":1}\n", f.get("users.jsonl"))
}

func TestInterleavedStreamsNeedFewOpenFiles(t *testing.T) {
	const streams, rounds = 100, 3
	f, catalog := local(t), catalogOf("shop")
	for i := range streams {
		catalog.Streams = append(catalog.Streams, overwriting(protocol.StreamID{Name: fmt.Sprint("t", i)}, idOnly))
	}
	p := start(f.destination(), "ulimit -n 24;", catalog)
	record := `{"pad":"` + strings.Repeat("x", 50<<10) + `"}` // together more than the buffers hold
	for round := range rounds + 1 {
		for _, s := range catalog.Streams {
			if round < rounds {
				p.send(sdktest.Record(s.Stream.ID(), record))
			} else {
				p.send(sdktest.Complete(s.Stream.ID()))
			}
		}
	}
	require.NoError(t, p.wait())
	require.Len(t, f.names(), streams)
	for _, name := range f.names() {
		require.Equal(t, strings.Repeat(record+"\n", rounds), f.get(name))
	}
}
