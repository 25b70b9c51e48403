package cdc

import "context"

// maxAwaited bounds the values that wait for a destination which holds its confirmations back.
const maxAwaited = 1024

// An awaited is a queue of values, each of which holds once a checkpoint is confirmed.
type awaited[V any] struct {
	checkpoints []int64
	values      []V
}

// add queues a value for the checkpoint of that number. It may take the place of the one before it.
func (a *awaited[V]) add(checkpoint int64, v V) {
	n := len(a.values)
	if n == maxAwaited || n > 0 && a.checkpoints[n-1] == checkpoint {
		n--
	}
	a.checkpoints = append(a.checkpoints[:n], checkpoint)
	a.values = append(a.values[:n], v)
}

// take removes the values up to a confirmed checkpoint, and returns the last of them.
func (a *awaited[V]) take(confirmed int64) (last V, found bool) {
	for len(a.values) > 0 && a.checkpoints[0] <= confirmed {
		last, found = a.values[0], true
		a.checkpoints, a.values = a.checkpoints[1:], a.values[1:]
	}
	return last, found
}

// passOnConfirmed tells the log how far the destination has come.
func (c *Capture[T, P]) passOnConfirmed() {
	at, found := c.positions.take(c.Global.Confirmed())
	if found {
		c.log.Confirm(at)
	}
}

// AwaitConfirmed reports whether [Log.Confirm] has been told of the last checkpoint. It waits if that is worthwhile.
func (c *Capture[T, P]) AwaitConfirmed(ctx context.Context) bool {
	all := c.Global.AwaitConfirmed(ctx)
	c.passOnConfirmed()
	return all
}
