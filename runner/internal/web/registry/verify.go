package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// A Verification is a comparison of a connection's two ends. It is no job, so it says nothing of the connection's health.
type Verification struct {
	engine.Verification
	FinishedAt time.Time `json:"finished_at"`
	// NeedsRun has patterns of the streams that differ and have no load for a repair to add to.
	// KeepsExtra has those whose extra rows a repair would leave.
	NeedsRun   []string `json:"needs_run,omitempty"`
	KeepsExtra []string `json:"keeps_extra,omitempty"`
}

type storedVerification struct {
	Verification
	// Of is a digest of the settings that were compared.
	Of string `json:"of"`
}

func compared(c *pipeline.Connection) string { return digest(c.Source, c.Dest, c.Streams) }

// Digest changes with the connection's two ends and its streams. It covers their secrets, so it must not be shown.
func (c *Connection) Digest() string { return compared(c.Connection) }

func newVerification(result *engine.Verification) Verification {
	v := Verification{Verification: *result, FinishedAt: time.Now()}
	for _, s := range result.Streams {
		switch {
		case s.Status != engine.Different:
		case s.NeedsRun:
			v.NeedsRun = append(v.NeedsRun, s.ID().Pattern())
		case s.KeepsExtra:
			v.KeepsExtra = append(v.KeepsExtra, s.ID().Pattern())
		}
	}
	return v
}

// Wrong counts the wrong rows of all streams.
func (v *Verification) Wrong() (total verify.Counts) {
	for _, s := range v.Streams {
		total.Add(s.Counts)
	}
	return total
}

// keepOthers adds what an earlier verification found of the streams that this one did not compare.
func (v *Verification) keepOthers(earlier *Verification) {
	for _, s := range earlier.Streams {
		if slices.ContainsFunc(v.Streams, func(own engine.StreamVerification) bool { return own.ID() == s.ID() }) {
			continue
		}
		v.Streams = append(v.Streams, s)
		pattern := s.ID().Pattern()
		if slices.Contains(earlier.NeedsRun, pattern) {
			v.NeedsRun = append(v.NeedsRun, pattern)
		}
		if slices.Contains(earlier.KeepsExtra, pattern) {
			v.KeepsExtra = append(v.KeepsExtra, pattern)
		}
		if v.Status == engine.Equal {
			v.Status = s.Status
		}
	}
}

func (r *Registry) addVerifications(ctx context.Context, v *View) error {
	all, err := readAll[storedVerification](ctx, r.Store, kindVerification)
	for name, stored := range all {
		if c := v.connections[name]; c != nil && stored.Of == compared(c.Connection) {
			c.Verified = &stored.Verification
		}
	}
	return err
}

// A VerifyStatus is where a connection's verification stands.
type VerifyStatus struct {
	Running bool `json:"running"`
	// Last is nil if none has ended under the present settings.
	Last *Verification `json:"last,omitempty"`
}

// VerifyStatus returns that of the named connection. Once it is no longer running, Last is its result.
func (r *Registry) VerifyStatus(ctx context.Context, name string) (VerifyStatus, error) {
	status := VerifyStatus{Running: r.background.has(task{kindVerification, name})}
	v, err := r.View(ctx)
	if err != nil {
		return status, err
	}
	c, err := v.Connection(name)
	if err == nil {
		status.Last = c.Verified
	}
	return status, err
}

// StartVerify compares the connection's two ends in the background, unless that is under way.
func (r *Registry) StartVerify(c *Connection) {
	r.background.start(task{kindVerification, c.Name}, func(ctx context.Context) { r.verify(ctx, c.Connection) })
}

// CancelVerify stops the connection's verification on this server. The last result stays.
func (r *Registry) CancelVerify(c *Connection) { r.background.cancel(task{kindVerification, c.Name}) }

// verifyOnSchedule announces a copy that is not found equal as a failure, since nobody is watching.
func (r *Registry) verifyOnSchedule(c *pipeline.Connection) {
	r.background.start(task{kindVerification, c.Name}, func(ctx context.Context) {
		v := r.verify(ctx, c)
		if v == nil || v.Status == engine.Equal {
			return
		}
		problem := &engine.Problem{Message: "verify found " + plural.Count(v.Wrong().Total(), "wrong row"), Hint: "see them, and repair them, on its Verify tab"}
		if v.Error != nil {
			problem = &engine.Problem{Message: "verify failed: " + v.Error.Message, Hint: v.Error.Hint, Kind: v.Error.Kind}
		}
		result := engine.NotRun(c.Name, store.Failed, problem)
		c.Announce(ctx, result, r.Scheduling.Link(result))
	})
}

// verify returns nil if it is cancelled.
func (r *Registry) verify(ctx context.Context, c *pipeline.Connection) *Verification {
	var result *engine.Verification
	err := r.askAbout(ctx, c, func(ctx context.Context, e *engine.Engine) {
		result = e.Verify(ctx, c.Connection, engine.Options{})
	})
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		result = &engine.Verification{Connection: c.Name, Status: engine.NotCompared, Streams: []engine.StreamVerification{}, Error: r.Describe(err)}
	}
	v := newVerification(result)
	r.saveVerification(ctx, c, v)
	return &v
}

func (r *Registry) saveVerification(ctx context.Context, c *pipeline.Connection, v Verification) {
	_ = r.Store.SaveDocument(ctx, kindVerification, c.Name, encode(&storedVerification{v, compared(c)})) // the page then offers it again
}

// repair runs a job whose choices ask for one, and keeps how the ends compare after it.
func (r *Registry) repair(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) *engine.Result {
	v := newVerification(e.Repair(ctx, c.Connection, options))
	isCancelled := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	if v.JobID == 0 {
		return engine.NotRun(c.Name, store.Failed, v.Error)
	}
	if !isCancelled {
		if earlier, _ := r.VerifyStatus(ctx, c.Name); earlier.Last != nil && options.Only != nil {
			v.keepOthers(earlier.Last)
		}
		r.saveVerification(ctx, c, v)
	}
	result := &engine.Result{}
	job, err := r.Store.Job(ctx, v.JobID)
	if err == nil {
		err = json.Unmarshal(job.Summary, result)
	}
	if err != nil {
		result = e.Failed(c.Name, fmt.Errorf("read the repair's result: %w", err))
		result.JobID = v.JobID
	}
	return result
}

// forgetTasks stops a connection's tasks, and deletes their results.
func (r *Registry) forgetTasks(ctx context.Context, name string) error {
	var failures []error
	for _, kind := range []string{kindProfile, kindVerification} {
		r.background.cancel(task{kind, name})
		failures = append(failures, r.Store.DeleteDocument(ctx, kind, name))
	}
	return errors.Join(failures...)
}
