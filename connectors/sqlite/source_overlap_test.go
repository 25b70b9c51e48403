package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/protocol"
)

func systemAt(t *testing.T, path string) string {
	system, err := Connection{Path: path}.system()
	require.NoError(t, err)
	return system
}

func TestG5ATableIsFoundHoweverItIsRead(t *testing.T) {
	db := sourceDB(t)
	readtest.G5(db, systemAt(t, db.Config["path"].(string)), "")
}

func TestG5ALinkIsTheSameFileAndACopyIsNot(t *testing.T) {
	db := sourceDB(t)
	db.Must(`CREATE TABLE "Été" (id integer); PRAGMA wal_checkpoint(TRUNCATE)`)
	path, dir := db.Config["path"].(string), t.TempDir()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "copy"), content, 0o600))
	require.NoError(t, os.Symlink(path, filepath.Join(dir, "soft")))
	require.NoError(t, os.Link(path, filepath.Join(dir, "hard")))
	for name, want := range map[string][]string{"soft": {"ÉTé"}, "hard": {"ÉTé"}, "copy": {}, "unmade": {}} {
		system := systemAt(t, filepath.Join(dir, name))
		assert.Equal(t, want, db.TablesRead(system, protocol.StreamID{Name: "Été"}, protocol.StreamOptions{}, "ÉTé", "été"), name)
	}
}
