package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func TestAFollowerRetriesOnlyWhatMayPass(t *testing.T) {
	var (
		outage      = &protocol.Failure{Kind: protocol.TransientError, Message: "the server cannot be reached"}
		unknownHost = &protocol.Failure{Kind: protocol.ConfigError, Message: "the host is not known", MayPass: true}
		lostSlot    = protocol.Configf("the slot no longer exists")
		crash       = errors.New("the connector crashed")
	)
	forTwoMinutes := []int{0, 1, 3, 7, 15, 31, 61, 91}
	tests := []struct {
		name string
		// successes is how many jobs succeed, before all others fail with fault.
		successes int
		fault     error
		served    bool
		// failsAt has the second at which each job fails.
		failsAt []int
		ends    bool
	}{
		{name: "an outage", successes: 1, fault: outage, failsAt: forTwoMinutes},
		{name: "an outage at the start", fault: outage, failsAt: forTwoMinutes},
		{name: "a host that was known", successes: 1, fault: unknownHost, failsAt: forTwoMinutes},
		{name: "a host that never was", fault: unknownHost, failsAt: []int{0}, ends: true},
		{name: "a decision", successes: 1, fault: lostSlot, failsAt: []int{0, 1}, ends: true},
		{name: "a crash each time", successes: 1, fault: crash, failsAt: []int{0, 1, 3, 7, 15, 31}, ends: true},
		{name: "a crash each time, in a server", successes: 1, fault: crash, served: true, failsAt: forTwoMinutes},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				start, jobs := time.Now(), 0
				var failedAt []int
				f := &pipeline.Follower{
					Connection: &pipeline.Connection{}, Served: tt.served,
					TakeTurn: func() (func(), bool) { return func() {}, true },
					Finished: func(*engine.Result) {},
					Link:     func(*engine.Result) string { return "" },
					Run: func(context.Context, engine.Options) *engine.Result {
						jobs++
						if jobs <= tt.successes {
							return &engine.Result{Status: store.Succeeded, Streams: []engine.StreamResult{{Logged: true, Status: engine.StreamComplete}}}
						}
						failedAt = append(failedAt, int(time.Since(start).Seconds()))
						return (&engine.Engine{Masker: &secret.Masker{}}).Failed("shop", tt.fault)
					},
				}
				assert.ErrorIs(t, f.Follow(ctx).Err(), tt.fault)
				assert.Equal(t, tt.failsAt, failedAt)
				assert.Equal(t, tt.ends, ctx.Err() == nil)
			})
		})
	}
}

func TestAFollowerPausesToCompareKeysOnlyIfAStreamNeedsThat(t *testing.T) {
	for compared, want := range map[bool]time.Duration{true: time.Minute, false: 24 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f := &pipeline.Follower{
				Connection: &pipeline.Connection{},
				TakeTurn:   func() (func(), bool) { return func() {}, true },
				Finished:   func(*engine.Result) {},
				Link:       func(*engine.Result) string { return "" },
				Run: func(_ context.Context, options engine.Options) *engine.Result {
					if options.Follow.Phase == engine.Attach {
						assert.Equal(t, want, time.Until(options.Follow.Until))
						cancel()
					}
					return &engine.Result{Status: store.Succeeded, Streams: []engine.StreamResult{{Logged: true, Compared: compared, Status: engine.StreamComplete}}}
				},
			}
			f.Follow(ctx)
		})
	}
}
