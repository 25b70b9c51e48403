package scheduler

import (
	"time"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Status is where a connection stands with this scheduler.
type Status struct {
	Paused bool
	// Queued says that a requested run waits, and Running that one has been started here.
	Queued, Running bool
	// Next is the next tick, and lies in the past while that waits. It is zero if there is none.
	Next time.Time
	// NextVerify is the same for its verifications.
	NextVerify time.Time
	// Overdue says that two ticks have passed since the last success, and that a run which was due is late or was cancelled.
	Overdue bool
}

// margin is the time that a run is given before it counts as late.
const margin = time.Minute

// Status returns that of the named connection, given its latest jobs. It does not ask the store.
func (s *Scheduler) Status(name string, latest store.LatestJobs) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	clock, e := s.clocks[name], s.entries[name]
	status := Status{Paused: clock.Paused, Queued: s.queued(name) != nil, Running: s.running[name] != nil}
	if e == nil || clock.Paused {
		return status
	}
	if e.verifySchedule != nil {
		status.NextVerify = e.verifySchedule.Next(s.lastTick(s.clocks[verifyClock(name)], e.verifyKey()))
	}
	if e.schedule == nil {
		return status
	}
	tick := s.lastTick(clock, e.key())
	status.Next = e.next.get(tick, e.schedule.Next)
	if success := latest.Outcome; success != nil && success.Status == store.Succeeded {
		second := func(t time.Time) time.Time { return e.schedule.Next(e.schedule.Next(t)) }
		isOld := s.now().Sub(e.overdue.get(success.FinishedAt, second)) > margin
		isLate := s.now().Sub(status.Next) > margin
		status.Overdue = isOld && (isLate || wasCancelled(latest.Finished, tick))
	}
	return status
}

// lastTick returns the time from which a schedule counts. One that is new counts from now.
func (s *Scheduler) lastTick(clock store.Clock, key string) time.Time {
	if clock.Schedule != key {
		return s.now()
	}
	return clock.Tick
}

// wasCancelled reports whether the job is that of the tick, and was cancelled.
func wasCancelled(job *store.Job, tick time.Time) bool {
	isScheduled := job.Trigger == TriggerSchedule || job.Trigger == TriggerCatchUp
	return isScheduled && job.Status == store.Cancelled && !job.StartedAt.Before(tick)
}
