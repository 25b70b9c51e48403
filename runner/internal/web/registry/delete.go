package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Releasable reports whether the source may keep something for the connection, such as a replication slot.
func (r *Registry) Releasable(ctx context.Context, c *Connection) bool {
	source, err := r.Inspect(ctx, protocol.RoleSource, c.Source.Ref)
	return c.Confined && err == nil && source.Spec.Has(protocol.FeatureRelease)
}

// DeleteConnection stops the connection, and deletes it with its state and history.
// It touches no data. With release, the source first frees what it keeps for it.
// If that fails, the connection stays and its schedule goes on as it did.
//
// Of one that the file has taken over, only the copy made here is deleted.
func (r *Registry) DeleteConnection(ctx context.Context, c *Connection, release bool) error {
	if c.Shadows {
		return r.deleteDraft(ctx, c.Name)
	} else if c.Draft == nil {
		return r.inFile(c.Name)
	}
	wasPaused := r.Scheduler.Status(c.Name, store.LatestJobs{}).Paused
	lock, err := r.stopForGood(ctx, c, release)
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		defer lock.Unlock()
		err = r.deleteDraft(ctx, c.Name)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s was not deleted: %w", c.Name, err), r.Scheduler.SetPaused(ctx, c.Name, wasPaused))
	}
	return errors.Join(r.forgetTasks(ctx, c.Name), r.Store.Forget(ctx, c.Name))
}

func (r *Registry) deleteDraft(ctx context.Context, name string) error {
	return r.exclusively(ctx, func(*View) error { return r.changed(ctx, r.Store.DeleteDocument(ctx, kindConnection, name)) })
}

// stopForGood pauses the connection, ends its run, and returns its lock.
func (r *Registry) stopForGood(ctx context.Context, c *Connection, release bool) (store.Lock, error) {
	if err := errors.Join(r.Scheduler.SetPaused(ctx, c.Name, true), r.Scheduler.Cancel(ctx, c.Name)); err != nil {
		return nil, err
	}
	r.CancelVerify(c)
	lock, err := r.awaitLock(ctx, c.Name)
	if err != nil || !release {
		return lock, err
	}
	lock.Unlock()
	err = r.ask(ctx, true, func(ctx context.Context, e *engine.Engine) error {
		if err := r.vetBoth(ctx, e, c.Connection); err != nil {
			return err
		}
		_, err := e.Release(ctx, c.Connection.Connection)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.awaitLock(ctx, c.Name)
}

// awaitLock gives a cancelled run a minute to end.
func (r *Registry) awaitLock(ctx context.Context, name string) (store.Lock, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		patient := time.Now().Before(deadline) && ctx.Err() == nil
		if r.Scheduler.Status(name, store.LatestJobs{}).Running && patient {
			continue
		}
		if lock, err := r.Store.Lock(ctx, name); !errors.Is(err, store.ErrBusy) || !patient {
			return lock, err
		}
	}
}
