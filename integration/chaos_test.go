package integration

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// crashesPerEpisode is how many crashes one source and destination go through before they are compared.
	crashesPerEpisode = 5
	// shortFormCrashes is that number if CHAOS_CRASHES is not set.
	shortFormCrashes = 2
	initialItems     = 3000
)

// TestChaos crashes syncs at random moments while writers keep changing the
// source. CHAOS_CRASHES and CHAOS_SEED change the short form; see `make chaos`.
func TestChaos(t *testing.T) { playEpisodes(t, chaosCases, (*episode).play) }

// playEpisodes plays the cases their share of the crashes.
func playEpisodes(t *testing.T, cases []chaosCase, play func(e *episode, wanted int, tally map[string]int)) {
	if _, err := os.Stat("/proc/self/task"); err != nil {
		t.Skip("it finds a runner's children through /proc")
	}
	crashes, _ := strconv.Atoi(os.Getenv("CHAOS_CRASHES"))
	seed, _ := strconv.ParseUint(os.Getenv("CHAOS_SEED"), 10, 64)
	allCases := slices.Concat(chaosCases, followedCases)
	withImages := slices.DeleteFunc(slices.Clone(allCases), func(c chaosCase) bool { return !c.withImages })
	perRound := (len(allCases) + len(withImages)) * crashesPerEpisode
	episodes, crashesEach := (crashes+perRound-1)/perRound, crashesPerEpisode
	if crashes <= 0 {
		episodes, crashesEach = 1, shortFormCrashes
	}
	eachWay(t, func(t *testing.T, by way) {
		for i, c := range cases {
			if by.images && !c.withImages {
				continue
			}
			t.Run(c.String(), func(t *testing.T) {
				t.Parallel()
				random, tally := rand.New(rand.NewPCG(cmp.Or(seed, 1), uint64(i))), map[string]int{}
				for range episodes {
					t.Run("episode", func(t *testing.T) { play(newEpisode(t, by, c, random), crashesEach, tally) })
				}
				t.Logf("crashes: %v", tally)
			})
		}
	})
}

// An episode is one source and one destination, on their way through some crashes.
type episode struct {
	*workspace
	chaosCase
	by       way
	random   *rand.Rand
	src, dst *system
	sync     []string
	// sourceOptions is the rest of the source's config.
	sourceOptions string
	writers       []func(context.Context, *rand.Rand)
	// compareCaptured is the last check in mode "cdc".
	compareCaptured func()

	succeeded bool // the last run
	copies    int
}

func newEpisode(t *testing.T, by way, c chaosCase, random *rand.Rand) *episode {
	e := &episode{workspace: newWorkspace(t), chaosCase: c, by: by, random: random}
	e.env = append(e.env, "TMPDIR="+e.dir)
	e.src, e.dst = systems[c.source](e.workspace), systems[c.dest](e.workspace)
	e.src.create()
	e.sync = []string{"--json", "--name", "chaos", "--stream", "items"}
	e.writers = append(e.writers, e.scribble, e.scribble)
	switch c.mode {
	case "cdc":
		if c.source == "postgres" {
			e.capture()
		} else {
			e.captureBinlog()
		}
	case "upsert", "append":
		e.sync = with(e.sync, "--mode", c.mode, "--cursor", "updated_at")
	case historyByLog, historyByCursor, historyByComparing:
		e.keepHistory()
	default:
		e.sync = with(e.sync, "--mode", c.mode)
	}
	if c.workers > 0 {
		e.sourceOptions = "split_bytes: 1"
		e.sync = with(e.sync, "--parallelism", strconv.Itoa(c.workers))
		e.writers = []func(context.Context, *rand.Rand){e.transfer}
	}
	destConfig := e.dst.config
	if c.dest == "postgres" {
		destConfig += "\nschema: public"
	}
	checkpointRows := 100
	if c.dest == "iceberg" { // its commits take longer, and a run that falls behind the writers never catches up
		checkpointRows = 600
	}
	sourceConfig := fmt.Sprintf("%s\ncheckpoint_rows: %d\n%s", e.src.config, checkpointRows, e.sourceOptions)
	e.sync = e.syncArgs(by.ref("source-"+cmp.Or(e.src.connector, c.source)), sourceConfig, by.ref("destination-"+c.dest), destConfig, e.sync...)
	return e
}

// awaitOrphans waits for the connectors of a run that was killed, which may yet commit.
func (e *episode) awaitOrphans() {
	eventually(e.t, "a killed run's connectors to end", func() bool {
		return len(e.src.sessions()) == 0 && (e.dst.sessions == nil || len(e.dst.sessions()) == 0)
	})
}

// awaitWriters waits for the sessions of writers that were stopped, which may yet commit.
func (e *episode) awaitWriters() {
	if e.source == "postgres" {
		eventually(e.t, "the writers' sessions to end", func() bool {
			return len(e.src.rows("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'scribbler'")) == 0
		})
	}
}

func (e *episode) play(wanted int, tally map[string]int) {
	ctx, stop := context.WithCancel(e.t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	for _, write := range e.writers {
		random := rand.New(rand.NewPCG(e.random.Uint64(), 0))
		writing.Go(func() { write(ctx, random) })
	}
	// The window narrows when a run ends before its crash, and widens otherwise.
	window := 400 * time.Millisecond
	for crashes := 0; crashes < wanted; {
		if strike, hit := e.crashOnce(window); hit {
			tally[strike]++
			crashes++
			window = window * 3 / 2
		} else {
			window /= 2
		}
		if e.mode == "full-append" {
			e.awaitOrphans()
		}
		e.survived()
		if e.source == "postgres" {
			e.src.must(fmt.Sprintf(insertPairs, 400))
		}
		if e.random.IntN(4) == 0 {
			require.NoError(e.t, os.RemoveAll(e.path(".lighter")), "as on a CI machine with no disk")
		}
	}
	stop()
	writing.Wait()
	e.awaitWriters()
	e.awaitOrphans()
	e.ok(e.sync...)
	e.succeeded = true
	e.survived()
	e.settled()
}

// A strike breaks one thing. Where workers have one each, it is that of any one worker.
type strike struct {
	victim string
	hit    func(*command)
}

func (e *episode) strikes() []strike {
	killOne := func(name string) func(*command) {
		return func(c *command) {
			if pids := e.by.connectors(c, name); len(pids) > 0 {
				_ = syscall.Kill(pids[e.random.IntN(len(pids))], syscall.SIGKILL) // it may have ended meanwhile
			}
		}
	}
	cutOne := func(s *system) func(*command) {
		return func(*command) {
			if sessions := s.sessions(); len(sessions) > 0 {
				s.cut(sessions[e.random.IntN(len(sessions))])
			}
		}
	}
	strikes := []strike{
		{"runner", func(c *command) { _ = c.Process.Kill() }},
		{"source", killOne("source-")},
		{"destination", killOne("destination-")},
		{"source connection", cutOne(e.src)},
	}
	if e.dst.cut != nil {
		strikes = append(strikes, strike{"destination connection", cutOne(e.dst)})
	}
	return strikes
}

// awaitLog waits until the run has logged the text, or has ended. It looks often, since a publish is short.
func (c *command) awaitLog(text string) {
	for !c.ended() && !strings.Contains(c.stderr.String(), text) {
		time.Sleep(time.Millisecond)
	}
}

// crashOnce starts a run and strikes at a random moment: after it has connected, once its
// workers share the table, or as it publishes. It reports whether that broke the run or one of its workers.
func (e *episode) crashOnce(window time.Duration) (name string, hit bool) {
	c := e.start(with(e.sync, "--retries", strconv.Itoa(e.random.IntN(3)/2))...)
	strikes := e.strikes()
	chosen := strikes[e.random.IntN(len(strikes))]
	name = chosen.victim
	switch moment := e.random.IntN(3); {
	case moment == 0 && e.workers > 0:
		c.awaitLog("publishing")
		name, window = name+" while publishing", 30*time.Millisecond
	case moment == 1 && e.workers > 1:
		c.awaitLog("workers share")
	default:
		eventually(e.t, "the run to connect", func() bool { return c.ended() || len(e.src.sessions()) > 0 })
	}
	select {
	case <-c.done:
	case <-time.After(time.Duration(e.random.Float64() * float64(window))):
		chosen.hit(c)
	}
	o := c.wait()
	require.NotEqual(e.t, 2, o.code, "a crash must not need the user's help:\n%s", o.stderr)
	e.succeeded = o.code == 0
	if e.succeeded && strings.Contains(o.stderr, "leaves it to the others") {
		return name + " of a worker that helps", true
	}
	return name, !e.succeeded || o.summary().Attempts > 1
}

func (c *command) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
