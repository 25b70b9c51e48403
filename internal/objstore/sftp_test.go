package objstore_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestSFTPSwapsLoseNoUpdateAndOutliveACrash(t *testing.T) {
	local := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(local, ".count.proposal-OFADEADWRITER"), []byte("99"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(local, "count"), []byte("0"), 0o600))
	const writers, each = 4, 10
	var all sync.WaitGroup
	for range writers {
		s, dir := open(t, testenv.SSH(t).Folder(local))
		all.Go(func() {
			for done := 0; done < each; {
				data, tag, err := s.Get(t.Context(), dir+"count")
				if err == nil {
					n, _ := strconv.Atoi(string(data))
					_, err = s.Swap(t.Context(), dir+"count", []byte(strconv.Itoa(n+1)), tag)
				}
				if errors.Is(err, objstore.ErrChanged) {
					continue
				}
				assert.NoError(t, err)
				done++
			}
		})
	}
	all.Wait()
	count, err := os.ReadFile(filepath.Join(local, "count"))
	require.NoError(t, err)
	assert.Equal(t, strconv.Itoa(writers*each), string(count))
	entries, err := os.ReadDir(local)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestALostSFTPConnectionIsNeverTheEndOfAFileOrAListing(t *testing.T) {
	local := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(local, "large"), bytes.Repeat([]byte("x"), 4<<20), 0o600))
	for i := range 1000 {
		require.NoError(t, os.WriteFile(filepath.Join(local, strconv.Itoa(i)), nil, 0o600))
	}
	server, proxy := testenv.SSH(t).Proxy(t)
	for name, use := range map[string]func(objstore.Store, string) error{
		"list": func(s objstore.Store, dir string) error {
			_, err := list(t, s, dir, true)
			return err
		},
		"read": func(s objstore.Store, dir string) error {
			o, err := s.Stat(t.Context(), dir+"large")
			require.NoError(t, err)
			r, err := s.Read(t.Context(), o, 0, o.Size)
			require.NoError(t, err)
			_, err = io.ReadAll(r)
			return err
		},
	} {
		s, dir := open(t, server.Folder(local))
		proxy.CutAt.Store(proxy.Received.Load() + 30_000)
		err := use(s, dir)
		require.Error(t, err, name)
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind, name)
		assert.NotErrorIs(t, err, io.EOF, name)
	}
}

func TestSFTPTellsApartTwoWritesInOneSecond(t *testing.T) {
	local := t.TempDir()
	version := func(content string, written time.Time) string {
		require.NoError(t, os.WriteFile(filepath.Join(local, "x"), []byte(content), 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(local, "x"), written, written))
		s, dir := open(t, testenv.SSH(t).Folder(local))
		o, err := s.Stat(t.Context(), dir+"x")
		require.NoError(t, err)
		return o.Version
	}
	soon, yesterday := time.Now().Add(5*time.Second), time.Now().AddDate(0, 0, -1)
	assert.NotEqual(t, version("one", soon), version("two", soon))
	assert.Equal(t, version("one", yesterday), version("one", yesterday))
}

func TestSFTPPaths(t *testing.T) {
	server := testenv.SSH(t)
	s, dir := open(t, server.Folder("/~/in"))
	require.NoError(t, s.Put(t.Context(), dir+"a/x", nil))
	assert.FileExists(t, filepath.Join(server.Home, "in/a/x"))

	require.NoError(t, os.Symlink("a", filepath.Join(server.Home, "in/link")))
	require.NoError(t, os.Symlink("..", filepath.Join(server.Home, "in/a/loop")))
	keys, err := list(t, s, dir, true)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"a/x", "link/x"}, keys)
	actual, err := objstore.RealKey(s, dir+"link/not/yet")
	require.NoError(t, err)
	assert.Equal(t, dir+"a/not/yet", actual)

	for _, location := range []string{"sftp://u:hunter2/x@127.0.0.1/in", "sftp://u:1/hunter2@127.0.0.1/in", "sftp://u:hunter2#@127.0.0.1/in", "sftp:///in"} {
		_, _, err := objstore.Open(t.Context(), location, objstore.Config{})
		assert.EqualError(t, err, "the path is not of the form sftp://user@host:port/path")
	}
}

func TestAnSFTPServerThatCannotReplaceTakesOnlyNewFiles(t *testing.T) {
	local := t.TempDir()
	s, dir := open(t, testenv.StartSSH(t, "ForceCommand internal-sftp -P posix-rename").Folder(local))
	require.NoError(t, s.Put(t.Context(), dir+"x", []byte("first")))
	assert.ErrorContains(t, s.Put(t.Context(), dir+"x", []byte("second")), "cannot replace a file")
	assert.ErrorContains(t, objstore.CheckWrites(t.Context(), s, dir+"m"), "cannot replace a file")
	data, _, err := s.Get(t.Context(), dir+"x")
	require.NoError(t, err)
	assert.Equal(t, "first", string(data))
}
