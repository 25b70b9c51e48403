package objstore

import (
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALocalVersionIsWeakIfTheChangeTimeIsCoarse(t *testing.T) {
	for nanoseconds, want := range map[int64]bool{0: true, 120_000_000: true, 120_000_001: false} {
		files := fstest.MapFS{"x": {Sys: &syscall.Stat_t{Ctim: syscall.Timespec{Sec: 1e9, Nsec: nanoseconds}}}}
		info, err := files.Stat("x")
		require.NoError(t, err)
		assert.Equal(t, want, localObject("x", info).WeakVersion, nanoseconds)
	}
}
