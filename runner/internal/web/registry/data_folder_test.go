package registry

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

func TestNoNameReachesOutOfTheDataFolder(t *testing.T) {
	top := t.TempDir()
	s, outside := &sandbox.Sandbox{Dir: filepath.Join(top, "data")}, filepath.Join(top, "private")
	require.NoError(t, s.Write("in/a", strings.NewReader("open"), false))
	require.NoError(t, os.WriteFile(outside, []byte("private"), 0o600))
	require.NoError(t, os.Symlink("..", filepath.Join(s.Dir, "up")))
	require.NoError(t, os.Symlink(outside, filepath.Join(s.Dir, "link")))
	parts := rapid.SliceOfN(rapid.SampledFrom([]string{"", ".", "..", "up", "link", "private", "data", "in", "a", top}), 1, 4)
	testenv.Check(t, func(t *rapid.T) {
		name := strings.Join(parts.Draw(t, "parts"), "/")
		if f, err := s.Open(name); err == nil {
			info, _ := f.Stat()
			require.EqualValues(t, len("open"), info.Size())
			require.NoError(t, f.Close())
		}
		_ = s.Remove(name) // most names are refused
		_ = s.Write(name, strings.NewReader("open"), true)
		content, err := os.ReadFile(outside)
		require.NoError(t, err)
		require.Equal(t, "private", string(content))
		entries, err := os.ReadDir(top)
		require.NoError(t, err)
		require.Len(t, entries, 2)
	})
}
