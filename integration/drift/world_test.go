package drift

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A source is a system that a connection reads, with the test's own record of what it holds.
type source interface {
	endpoint() endpoint
	// contents returns what it has committed, given the id of the cursor's column.
	contents(cursor string) contents
}

// A world is the state of one sequence while it is played.
type world struct {
	setup
	rig *rig
	dir string
	// random makes the choices of the present step.
	random *rand.Rand

	// The first connection's source is a folder or a table, which an API may serve.
	folder *folder
	table  *table
	api    *api
	// first is the connection that events happen to. With the option "chain", second reads its output.
	first, second *connection
	// oldName is that of a column which is gone, while lighter.yaml has not been corrected.
	oldName string
	// duringRun, if set, is called while a runner runs. It reports whether it changed the source.
	duringRun func(ended <-chan struct{}) bool
	// follower is nil unless one is running. It starts only while hasJustLoaded says that the last step was a command.
	follower      *follower
	hasJustLoaded bool
	// restores puts back what has been backed up, by its name.
	restores map[string]func()

	lastNumber int
	tally      tally
	transcript []string
	cleanups   []func()
}

// The kinds of failure.
const (
	missingRow   = "a row is missing"
	wrongValue   = "a value is wrong"
	extraRow     = "a row should not be there"
	repeatedRow  = "a version is repeated"
	lostHistory  = "history is lost"
	wrongSpan    = "a span is wrong"
	uselessHint  = "a stop has no hint that works"
	failedRepair = "a repair fails"
	hungRun      = "a run does not end"
	harnessError = "the test itself is at fault"
)

// A failure ends a sequence. It is raised as a panic, which [play] recovers, so that events need not pass errors on.
type failure struct {
	kind, detail string
	// mode is the one that the stream had by then.
	mode string
}

func fail(kind, format string, args ...any) {
	panic(&failure{kind: kind, detail: fmt.Sprintf(format, args...)})
}

func must(err error) {
	if err != nil {
		fail(harnessError, "%v", err)
	}
}

// An outcome is how a sequence went. If it failed, the sequence ends with the step that did.
type outcome struct {
	sequence
	tally      tally
	transcript []string
	failure    *failure
}

func play(rig *rig, s sequence) outcome {
	w := &world{setup: s.setup, rig: rig, random: rand.New(rand.NewPCG(0, 0)), restores: map[string]func(){}}
	defer w.close()
	played := 0
	failure := catch(func() {
		w.start()
		for _, step := range s.steps {
			played++
			w.take(step)
		}
	})
	w.tally.sequences = 1
	if failure != nil {
		w.tally.failures = 1
		s.steps = s.steps[:played]
		if w.first != nil {
			failure.mode = w.first.mode
		}
	}
	return outcome{sequence: s, tally: w.tally, transcript: w.transcript, failure: failure}
}

func catch(do func()) (caught *failure) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *failure:
			caught = raised
		default:
			panic(raised)
		}
	}()
	do()
	return nil
}

func (w *world) start() {
	dir, err := os.MkdirTemp(w.rig.dir, "")
	must(err)
	w.dir = dir
	w.atEnd(func() { _ = os.RemoveAll(dir) })
	w.transcript = append(w.transcript, "  at the start")
	w.first = newFirstConnection(w, sources[w.source](w), destinations[w.dest](w, w.dest))
	if w.has("chain") {
		w.second = newSecondConnection(w)
	}
}

func (w *world) take(s step) {
	e, _ := eventNamed(s.event)
	if !e.fits(w.setup) { // the shrinker has changed the setup
		return
	}
	w.transcript = append(w.transcript, "  "+s.String())
	w.random = rand.New(rand.NewPCG(s.seed, 0))
	w.first.model.learn(w.first.contents())
	if w.has("follow") {
		w.takeWhileFollowing(e)
		return
	}
	e.happen(w)
}

func (w *world) atEnd(cleanup func()) { w.cleanups = append(w.cleanups, cleanup) }

func (w *world) close() {
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
}

// log adds to the transcript what the present step did.
func (w *world) log(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		w.transcript = append(w.transcript, "      "+strings.TrimSuffix(line, "\n"))
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// next returns a number above all earlier ones. Versions of rows and changes of columns are ordered by it.
func (w *world) next() int {
	w.lastNumber++
	return w.lastNumber
}

// restore puts back a backup, if there is one of that name.
func (w *world) restore(name string) {
	if restore := w.restores[name]; restore != nil {
		restore()
	}
}

// where returns the elements that meet a condition, and leaves the list alone.
func where[T any](list []T, meets func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !meets(element) })
}
