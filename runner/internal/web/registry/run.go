package registry

import (
	"context"
	"errors"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Releasable reports whether the source may keep something for the connection, such as a replication slot.
func (r *Registry) Releasable(ctx context.Context, c *Connection) bool {
	source, err := r.Inspect(ctx, protocol.RoleSource, c.Source.Ref)
	return c.Confined && err == nil && source.Spec.Has(protocol.FeatureRelease)
}

// DeleteConnection stops the connection, and deletes it with its state and history.
// It touches no data. With release, the source first frees what it keeps for it;
// if that fails, the connection stays, paused.
//
// Of one that the file has taken over, only the copy made here is deleted.
func (r *Registry) DeleteConnection(ctx context.Context, c *Connection, release bool) error {
	if c.Shadows {
		return r.changed(ctx, r.Store.DeleteDocument(ctx, kindConnection, c.Name))
	} else if c.Draft == nil {
		return r.inFile(c.Name)
	}
	if err := errors.Join(r.Scheduler.SetPaused(ctx, c.Name, true), r.Scheduler.Cancel(ctx, c.Name)); err != nil {
		return err
	}
	lock, err := r.awaitLock(ctx, c.Name)
	if err == nil && release {
		lock.Unlock()
		err = r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) (err error) {
			if err = r.vetBoth(ctx, e, c.Connection); err == nil {
				_, err = e.Release(ctx, c.Connection.Connection)
			}
			return err
		})
		if err == nil {
			lock, err = r.awaitLock(ctx, c.Name)
		}
	}
	if err != nil {
		return err
	}
	defer lock.Unlock()
	ctx = context.WithoutCancel(ctx)
	if err := r.changed(ctx, r.Store.DeleteDocument(ctx, kindConnection, c.Name)); err != nil {
		return err
	}
	r.profiling.cancel(c.Name)
	return errors.Join(r.Store.DeleteDocument(ctx, kindProfile, c.Name), r.Store.Forget(ctx, c.Name))
}

// awaitLock gives a cancelled run a minute to end.
func (r *Registry) awaitLock(ctx context.Context, name string) (store.Lock, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		patient := time.Now().Before(deadline) && ctx.Err() == nil
		if r.Scheduler.Status(name, time.Time{}).Running && patient {
			continue
		}
		if lock, err := r.Store.Lock(ctx, name); !errors.Is(err, store.ErrBusy) || !patient {
			return lock, err
		}
	}
}

// run is how the scheduler runs every connection.
func (r *Registry) run(ctx context.Context, c *pipeline.Connection, options engine.Options) *engine.Result {
	e := r.newEngine(c.Confined)
	if c.Problem != nil {
		return e.Failed(c.Name, c.Problem)
	}
	if r.Dispatch != nil {
		return r.Dispatch(ctx, e, c, options)
	}
	if c.Confined {
		quiet := engine.WithLog(ctx, e.Masker, func(store.LogLine) {})
		if err := r.vetBoth(quiet, e, c); err != nil {
			return e.Failed(c.Name, err)
		}
	}
	return e.Run(ctx, c.Connection, options)
}

func (r *Registry) vetBoth(ctx context.Context, e *engine.Engine, c *pipeline.Connection) error {
	return errors.Join(r.vet(ctx, e, protocol.RoleSource, c.Source), r.vet(ctx, e, protocol.RoleDestination, c.Dest))
}
