package integration

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// followedCases are crashed under `run --follow`.
var followedCases = []chaosCase{
	{"cdc", "postgres", "postgres", 0, true},
	{"cdc", "postgres", "sqlite", 0, false},
	{historyByLog, "postgres", "postgres", 0, false},
	{"cdc", mariaDBLog, "postgres", 0, false},
	{"cdc", mysqlLog, "mysql", 0, false},
}

// TestChaosWhileFollowing is [TestChaos] for a runner that stays attached. Unless it is itself
// killed, it must come back by itself, and no ordinary run makes up for what it has missed.
func TestChaosWhileFollowing(t *testing.T) {
	playEpisodes(t, followedCases, (*episode).playFollowing)
}

func (e *episode) playFollowing(wanted int, tally map[string]int) {
	e.writePipeline()
	if e.source == "postgres" {
		// The first two writers change more rows the longer they run, which a slow machine would never catch up with.
		steady := func(ctx context.Context, random *rand.Rand) { e.transferEvery(ctx, random, 20*time.Millisecond) }
		e.writers = slices.Replace(e.writers, 0, 2, steady)
	}
	ctx, stop := context.WithCancel(e.t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	for _, write := range e.writers {
		random := rand.New(rand.NewPCG(e.random.Uint64(), 0))
		writing.Go(func() { write(ctx, random) })
	}
	run := e.follow()
	for crashes := 0; crashes < wanted; {
		strikes := e.strikes()
		chosen := strikes[e.random.IntN(len(strikes))]
		if e.strikeFollower(run, chosen) {
			tally[chosen.victim]++
			crashes++
		}
		if run.ended() {
			require.Equal(e.t, "runner", chosen.victim, "it has given up:\n%s", run.stderr.String())
			if e.random.IntN(2) == 0 {
				require.NoError(e.t, os.RemoveAll(e.path(".lighter")))
			}
			run = e.follow()
		}
		if e.source == "postgres" { // whose writers keep the sum of the amounts
			require.Equal(e.t, 1, e.wholeCopies(), "a reader sees only whole transactions")
		}
	}
	stop()
	writing.Wait()
	e.awaitWriters()
	e.src.must("INSERT INTO items (id, amount) VALUES (0, 0)")
	eventually(e.t, "the last change to arrive", func() bool { return slices.Contains(e.dst.items(), item{}) })
	run.signal(syscall.SIGTERM).exits(0)
	e.settled()
}

// strikeFollower strikes at a random moment. It reports whether that broke the run, once that has ended or is attached again.
func (e *episode) strikeFollower(run *command, chosen strike) bool {
	const window, noticeTime = 1500 * time.Millisecond, 3 * time.Second
	attached, broken := run.timesPrinted(attachedLine), run.timesPrinted(detachedLine)
	time.Sleep(time.Duration(e.random.Float64() * float64(window)))
	chosen.hit(run)
	for deadline := time.Now().Add(noticeTime); !run.ended() && run.timesPrinted(detachedLine) == broken; time.Sleep(20 * time.Millisecond) {
		if chosen.victim != "runner" && time.Now().After(deadline) {
			return false
		}
	}
	eventually(e.t, "it to be attached again", func() bool { return run.ended() || run.timesPrinted(attachedLine) > attached })
	return true
}

// writePipeline writes the episode's sync as a pipeline file.
func (e *episode) writePipeline() {
	mode := "auto"
	if e.mode == historyByLog {
		mode = "history"
	}
	indented := func(file string) string { return strings.ReplaceAll(e.read(file), "\n", "\n      ") }
	e.write("lighter.yaml", `
endpoints:
  from:
    use: %q
    config:
      %s
  to:
    use: %q
    config:
      %s
connections:
  chaos: {source: from, dest: to, retries: 0, defaults: {mode: %s}}
`, e.by.ref("source-"+cmp.Or(e.src.connector, e.source)), indented("src.yaml"), e.by.ref("destination-"+e.dest), indented("dst.yaml"), mode)
}
