package spool

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLinesComeBackInOrderAndLeaveNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var s Spool
	for _, n := range []int{3, 50_000, 0} {
		for i := range n {
			require.NoError(t, s.Add([]byte(strconv.Itoa(i))))
		}
		files, _ := os.ReadDir(dir)
		require.Empty(t, files)
		got := 0
		require.NoError(t, s.Drain(func(line []byte) error {
			require.Equal(t, strconv.Itoa(got), string(line))
			got++
			return nil
		}))
		require.Equal(t, n, got)
	}
}

func TestALongLineLeavesNoMemoryBehind(t *testing.T) {
	var s Spool
	lines := []string{"before", strings.Repeat("x", 1<<20), strings.Repeat("y", 1<<20), "after"}
	for _, line := range lines {
		require.NoError(t, s.Add([]byte(line)))
		require.Less(t, cap(s.tail), 2*inMemory)
	}
	var got []string
	require.NoError(t, s.Drain(func(line []byte) error {
		got = append(got, string(line))
		return nil
	}))
	require.Equal(t, lines, got)
}
