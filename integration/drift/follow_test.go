package drift

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"syscall"
	"time"
)

// With the option "follow", `runner run --follow` is attached while the source changes. It is stopped before a command,
// an edit, or anything that happens to the destination. If it exits 0, its copy is compared with no other run in between.

// A follower is such a runner.
type follower struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
	// options are those of the stream when it started.
	options map[string]any
	// alterations counts the statements since then that can make it copy rows again.
	alterations int
}

func (f *follower) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

// takeWhileFollowing is [world.take] for that option.
func (w *world) takeWhileFollowing(e event) {
	isNamed := func(other event) bool { return other.name == e.name }
	isCommand := slices.ContainsFunc(commandEvents, isNamed)
	// A slot cannot be dropped while it is read.
	if isCommand || e.name == "drop-slot" || slices.ContainsFunc(slices.Concat(destinationEvents, editEvents), isNamed) {
		w.stopFollowing()
	} else if w.hasJustLoaded && isIncremental(w.first.mode) {
		w.startFollowing()
	}
	e.happen(w)
	w.hasJustLoaded = isCommand
}

func (w *world) startFollowing() {
	w.log("$ runner run --follow &")
	f := &follower{cmd: w.command(w.rig.t.Context(), "run", "--follow"), ended: make(chan struct{}), options: w.first.streamOptions()}
	f.cmd.Stdout, f.cmd.Stderr = &f.output, &f.output
	must(f.cmd.Start())
	go func() {
		_ = f.cmd.Wait() // the exit code says how it went
		close(f.ended)
	}()
	w.atEnd(func() {
		_ = f.cmd.Process.Kill()
		<-f.ended
	})
	w.follower = f
	w.awaitFollower(time.Time{})
	if f.hasEnded() {
		fail(uselessHint, "it cannot follow, though the last run succeeded: %s", &f.output)
	}
}

// stopFollowing lets the follower catch up, stops it, and compares its copy. If it has stopped by itself, a run follows the hints.
func (w *world) stopFollowing() {
	f := w.follower
	if f == nil {
		return
	}
	w.awaitFollower(time.Now())
	_ = f.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	<-f.ended
	w.follower = nil
	w.tally.runs++
	w.log("the follower ends with %d:\n%s", f.cmd.ProcessState.ExitCode(), &f.output)
	var l load
	if f.cmd.ProcessState.ExitCode() != 0 || !reflect.DeepEqual(f.options, w.first.streamOptions()) {
		l = w.first.load("run", w.first.name)
	}
	l.alterations = f.alterations
	w.first.compare(l)
	w.oldName = ""
}

// awaitFollower returns when the follower has ended, or is attached with all that was committed before a moment confirmed.
func (w *world) awaitFollower(moment time.Time) {
	for deadline := time.Now().Add(patience); !w.follower.hasEnded(); time.Sleep(250 * time.Millisecond) {
		if w.table.open != nil && w.table.isWaitedFor() {
			w.table.commit()
			moment = time.Now()
		}
		if w.followedUpTo().After(moment) {
			return
		}
		if time.Now().After(deadline) {
			_ = w.follower.cmd.Process.Kill()
			<-w.follower.ended
			fail(hungRun, "the follower does not catch up:\n%s", &w.follower.output)
		}
	}
}

// followedUpTo takes the lag that the running job reports at its word. It returns the zero time if there is none.
func (w *world) followedUpTo() time.Time {
	const oldestReport = 2 * time.Second
	var job struct {
		Status    string
		StartedAt time.Time `json:"started_at"`
		Summary   struct {
			Seconds float64
			Lag     *float64 `json:"lag_seconds"`
		}
	}
	out, err := w.command(w.rig.t.Context(), "jobs", "show", w.first.name, "--json").Output()
	if err != nil || json.Unmarshal(out, &job) != nil || job.Status != "running" || job.Summary.Lag == nil {
		return time.Time{}
	}
	sinceStart := time.Duration((job.Summary.Seconds - *job.Summary.Lag) * float64(time.Second))
	return job.StartedAt.Add(sinceStart - oldestReport)
}
