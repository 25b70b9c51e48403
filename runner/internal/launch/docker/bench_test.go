package docker_test

import (
	"errors"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/docker"
	"github.com/lighterdata/lighter/runner/internal/launch/launchtest"
)

// BenchmarkTwoContainers measures what containers add to a sync: a new launcher, and
// two connectors that are started, ended and removed side by side.
func BenchmarkTwoContainers(b *testing.B) {
	ref := image(testenv.Image(b, launchtest.Probe))
	for _, network := range []string{"host", "bridge"} {
		b.Run(network, func(b *testing.B) {
			for b.Loop() {
				l := docker.New(docker.Options{})
				var running sync.WaitGroup
				for range 2 {
					running.Go(func() {
						p, err := l.Start(b.Context(), launch.Command{Ref: ref, Args: []string{"echo"}, Stdin: true, Network: network})
						if assert.NoError(b, err) {
							p.Stdin().Close()
							_, err = io.Copy(io.Discard, p.Stdout())
							assert.NoError(b, errors.Join(err, p.Close()))
						}
					})
				}
				running.Wait()
			}
		})
	}
}
