package drift

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A rig is what one worker plays its sequences on. Each sequence empties the databases that it uses.
type rig struct {
	t *testing.T
	// name starts the names of its databases on shared servers.
	name        string
	runner, dir string
	// sourcePostgres is a server of its own, since a restore stops it, and a snapshot waits for all of its transactions.
	sourcePostgres *testenv.PostgresServer
	destPostgres   *testenv.PostgresDB
	mysql          map[testenv.Flavor]*testenv.MySQLServer
}

var postgresSettings = []string{"fsync=off", "full_page_writes=off", "autovacuum=off", "jit=off", "shared_buffers=16MB", "min_wal_size=32MB", "max_wal_size=32MB"}

// startRigs starts the servers that the sequences need.
func startRigs(t *testing.T, count int, sequences []sequence) []*rig {
	runner := testenv.Binary(t, "./runner")
	keepFilesInMemory(t)
	needs := func(c condition) bool {
		return slices.ContainsFunc(sequences, func(s sequence) bool { return c(s.setup) })
	}
	mysql := map[testenv.Flavor]*testenv.MySQLServer{}
	for _, flavor := range []testenv.Flavor{testenv.MariaDB, testenv.OracleMySQL} {
		switch {
		case needs(func(s setup) bool { return s.source == string(flavor)+"-cdc" }):
			mysql[flavor] = testenv.StartMySQL(t, flavor, testenv.LogOptions(flavor, 1)...)
		case needs(func(s setup) bool { return s.source == string(flavor) || s.dest == string(flavor) }):
			mysql[flavor] = testenv.StartMySQL(t, flavor)
		}
	}
	var rigs []*rig
	for i := range count {
		dir, err := testenv.TempDir("drift")
		require.NoError(t, err)
		r := &rig{t: t, name: fmt.Sprint("rig", i), runner: runner, dir: dir, mysql: mysql}
		if needs(fromPostgres) {
			r.sourcePostgres = testenv.StartPostgres(t, postgresSettings...)
		}
		if needs(func(s setup) bool { return s.dest == "postgres" }) {
			r.destPostgres = testenv.Postgres(t)
		}
		rigs = append(rigs, r)
	}
	return rigs
}

// keepFilesInMemory puts temporary folders where a sync to disk costs nothing, if there is room.
func keepFilesInMemory(t *testing.T) {
	const memoryDisk, neededBytes = "/dev/shm", 4 << 30
	var disk unix.Statfs_t
	err := unix.Statfs(memoryDisk, &disk)
	if err == nil && disk.Bavail*uint64(disk.Bsize) >= neededBytes {
		t.Setenv("TMPDIR", memoryDisk)
	}
}
