package integration

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A silencer is a loopback proxy that can swallow all that is sent, and close nothing.
type silencer struct {
	url      string
	accepted atomic.Int64
	// silentUpTo is the number of the last connection that is silent.
	silentUpTo atomic.Int64
}

func newSilencer(t *testing.T, db *testenv.PostgresDB) *silencer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	address := fmt.Sprintf("127.0.0.1:%d", db.Server.Port)
	s := &silencer{url: strings.Replace(db.URL, address, listener.Addr().String(), 1)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if !assert.NoError(t, err) {
				return
			}
			number := s.accepted.Add(1)
			go s.pass(t, number, client, server)
			go s.pass(t, number, server, client)
		}
	}()
	return s
}

func (s *silencer) pass(t *testing.T, number int64, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if number <= s.silentUpTo.Load() {
			<-t.Context().Done()
			return
		}
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:n]) // the other direction notices
	}
}

func (s *silencer) silenceAll()  { s.silentUpTo.Store(1 << 62) }
func (s *silencer) silenceOpen() { s.silentUpTo.Store(s.accepted.Load()) }

// ticker is a tap that never ends. It numbers its log lines, and notes each number in the file ticks.
const ticker = `#!/bin/sh
case "$*" in
--discover*) echo '%s'; exit ;;
--config*) ;;
*) exit 2 ;;
esac
n=0
while :; do
	n=$((n + 1))
	echo "tick $n." >&2
	echo $n >> ticks
	echo '{"type":"RECORD","stream":"users","record":{"id":'$n'}}'
	echo '{"type":"STATE","value":{"bookmarks":{"users":'$n'}}}'
	sleep 0.2
done
`

// A ticking is a workspace whose connection, clock, runs until it is stopped. Its store is behind a silencer.
type ticking struct {
	*workspace
	*silencer
	db *testenv.PostgresDB
}

func newTicking(t *testing.T) ticking {
	t.Parallel()
	db := testenv.Postgres(t)
	w := newWorkspace(t, "LIGHTER_SECRET_KEY=a-key-for-the-tests")
	w.write("tap-ticker", ticker, strings.ReplaceAll(usersCatalog, "\n", ""))
	w.write("ticks", "")
	w.write("lighter.yaml", `
endpoints:
  ticker: {use: "singer:exec:./tap-ticker"}
  out: {use: "singer:exec:./target-echo"}
connections:
  clock: {source: ticker, dest: out, streams: {users: {mode: append, cursor: id}}}`)
	w.write("target-echo", "#!/bin/sh\n[ $1 = --config ] || exit 2\ngrep --line-buffered STATE\nexit 0")
	return ticking{w, newSilencer(t, db), db}
}

func (k ticking) ticks() int { return strings.Count(k.read("ticks"), "\n") }

func (k ticking) awaitTicks(more int) {
	want := k.ticks() + more
	eventually(k.t, "the tap", func() bool { return k.ticks() >= want })
}

func (k ticking) storedLog() string {
	return strings.Join(k.db.Rows(`SELECT message FROM lighter_store.logs`), "\n")
}

// hasEveryTick requires all lines but the last, which the tap may have printed as it was stopped.
func (k ticking) hasEveryTick(log string) {
	for n := 1; n < k.ticks(); n++ {
		require.Contains(k.t, log, "tick "+strconv.Itoa(n)+".")
	}
}

func TestG9ARunStopsWhenItsStoreGoesSilent(t *testing.T) {
	k := newTicking(t)
	run := k.start("run", "--store", k.url)
	k.awaitTicks(5)
	k.silenceAll()
	began := time.Now()
	ended := run.wait().exits(1, "store")
	assert.Less(t, time.Since(began), 25*time.Second)
	k.hasEveryTick(k.storedLog() + ended.stderr)
}

func TestG9ARunWhoseOldConnectionsAreSilentStoresItsEnd(t *testing.T) {
	k := newTicking(t)
	run := k.start("run", "--store", k.url)
	k.awaitTicks(5)
	k.silenceOpen()
	began := time.Now()
	run.wait().exits(1, "store")
	assert.Less(t, time.Since(began), 25*time.Second)
	k.hasEveryTick(k.storedLog())
	assert.Equal(t, []string{"failed"}, k.db.Rows(`SELECT status FROM lighter_store.jobs`))
}

func TestG9ARunObeysSIGTERMWhileItsStoreIsSilent(t *testing.T) {
	k := newTicking(t)
	run := k.start("run", "--store", k.url)
	k.awaitTicks(5)
	k.silenceAll()
	k.awaitTicks(5)
	began := time.Now()
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	ended := run.wait().exits(143)
	assert.Less(t, time.Since(began), 10*time.Second)
	k.hasEveryTick(k.storedLog() + ended.stderr)
}

func TestG9AServerObeysSIGTERMWhileItsStoreIsSilent(t *testing.T) {
	k := newTicking(t)
	s := k.serve("--store", k.url, "--drain", "1s")
	s.api("POST /connections/clock/run", "").is(202)
	k.awaitTicks(5)
	k.silenceAll()
	k.awaitTicks(10)
	began := time.Now()
	ended := s.stop()
	assert.Less(t, time.Since(began), 12*time.Second)
	k.hasEveryTick(k.storedLog() + ended.stderr)
}

func TestG9NoLogLineIsLostToAStoreError(t *testing.T) {
	k := newTicking(t)
	run := k.start("run", "--store", k.db.URL)
	k.awaitTicks(5)
	k.db.Must(`ALTER TABLE lighter_store.logs ADD CONSTRAINT refuse CHECK (false) NOT VALID`)
	k.awaitTicks(10)
	k.db.Must(`ALTER TABLE lighter_store.logs DROP CONSTRAINT refuse`)
	require.NoError(t, run.Process.Signal(syscall.SIGTERM))
	run.wait().exits(143)
	k.hasEveryTick(k.storedLog())
}
