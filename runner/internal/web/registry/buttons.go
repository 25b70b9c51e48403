package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A page may be out of date, and its button may be pressed twice. So a press says which job the page knew of.

// TriggerUI is that of a job which was started from a page.
const TriggerUI = "ui"

// ErrStarted says that a run has been started by hand since the page was made.
var ErrStarted = errors.New("a run has been started since this page was loaded")

// RunFromPage asks for a run, unless a like one is waiting or running. seen is the connection's newest job that the page knew of.
func (r *Registry) RunFromPage(ctx context.Context, c *Connection, seen int64, choices state.Choices) error {
	jobs, err := r.Store.Jobs(ctx, store.JobFilter{Connection: c.Name, Limit: engine.DefaultKeepJobs})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(jobs, func(j store.Job) bool { return j.ID > seen && j.Trigger == TriggerUI && j.Status != store.Skipped }) {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: ErrStarted, Hint: "look at its result on the Status tab first"}
	}
	_, err = r.Scheduler.RequestOnce(c.Name, engine.Options{Trigger: TriggerUI, Choices: choices})
	return err
}

// CancelFromPage cancels the run that a page showed, and no later one. job is 0 if that had not begun.
func (r *Registry) CancelFromPage(ctx context.Context, c *Connection, job int64) error {
	latest, err := r.Store.LatestJobs(ctx, c.Name)
	if err != nil || job != 0 && (latest.Running == nil || latest.Running.ID != job) {
		return err
	}
	return r.Scheduler.Cancel(ctx, c.Name)
}
