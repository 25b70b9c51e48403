package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestFollowingIntoFilesWritesFew(t *testing.T) {
	p := capturing(t, logTable)
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-file", "{path: out, format: jsonl}", "")
	run := p.follow()
	for n := range 15 {
		p.src.Must(fmt.Sprintf("INSERT INTO log VALUES (%d); SELECT pg_sleep(0.1)", n))
	}
	assert.Contains(t, run.signal(syscall.SIGTERM).exits(0).stdout, "15 committed")
	var parts []string
	require.NoError(t, filepath.WalkDir(p.path("out"), func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, ".jsonl") {
			parts = append(parts, path)
		}
		return err
	}))
	assert.NotEmpty(t, parts)
	assert.LessOrEqual(t, len(parts), 3)
}

func TestAThirdPartyDestinationConfirmsForTheSlot(t *testing.T) {
	p := capturing(t, logTable)
	testenv.Program(t, "python3")
	p.write("dest.py", `#!/usr/bin/env python3
import json, os, sys
if sys.argv[1] == "spec":
    print(json.dumps({"type": "SPEC", "spec": {"connectionSpecification": {}, "supported_destination_sync_modes": ["append"]}}))
elif sys.argv[1] == "check":
    print(json.dumps({"type": "CONNECTION_STATUS", "connectionStatus": {"status": "SUCCEEDED"}}))
else:
    for line in sys.stdin:
        kind = json.loads(line)["type"]
        if kind == "RECORD":
            with open(%q, "a") as rows:
                rows.write(line)
        elif kind == "STATE" and not os.path.exists(%q):
            print(line, end="", flush=True)
`, p.path("rows"), p.path("mute"))
	p.write("rows", "")
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "exec:./dest.py", "{}", "")
	run := p.follow()
	p.src.Must("INSERT INTO log VALUES (1)")
	written := p.present()
	p.src.Must("INSERT INTO log VALUES (2)")
	eventually(t, "the slot to advance", func() bool { return p.slotIsPast(written) && strings.Count(p.read("rows"), "\n") == 2 })

	p.write("mute", "")
	p.src.Must("INSERT INTO log VALUES (3)")
	written = p.present()
	run.signal(syscall.SIGTERM).exits(143, "without confirming")
	assert.False(t, p.slotIsPast(written))
}

func TestTheSourceDoesNotWaitForOneFileToConfirm(t *testing.T) {
	p := capturing(t, logTable+"INSERT INTO log VALUES (1)")
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-file", "{path: log.jsonl}", "timeout: 55s")
	run := p.follow()
	p.src.Must("INSERT INTO log VALUES (2)")
	run.signal(syscall.SIGTERM).exits(0)
	assert.Equal(t, 2, strings.Count(p.read("log.jsonl"), "\n"))
}

func TestFollowingToStandardOutputPrintsOnlyRows(t *testing.T) {
	p := capturing(t, logTable)
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-file", `{path: "-"}`, "")
	run := p.follow()
	for n := 1; n <= 2; n++ {
		p.src.Must(fmt.Sprintf("INSERT INTO log VALUES (%d)", n))
		eventually(t, "the row", func() bool { return strings.Contains(run.stdout.String(), fmt.Sprintf(`"n":%d`, n)) })
	}
	assert.Equal(t, 2, strings.Count(run.signal(syscall.SIGTERM).exits(0).stdout, "\n"))
}

func TestOnlyDurableCommitsFreeTheLogAndARestoreIsNoticed(t *testing.T) {
	p := following(t, logTable, "")
	p.dst.Must("ALTER DATABASE " + p.dst.Name + " SET synchronous_commit = off")
	run := p.follow()
	p.dst.Must(`ALTER TABLE log ADD durability text DEFAULT current_setting('synchronous_commit');
		CREATE TABLE backup AS TABLE _lighter_checkpoints`)
	p.src.Must("BEGIN; INSERT INTO log VALUES (1)")
	written := p.src.Rows("SELECT pg_current_wal_insert_lsn()")[0]
	p.src.Must("COMMIT")
	p.arrives(allLog)
	assert.Equal(t, []string{"local"}, p.dst.Rows("SELECT durability FROM log"))
	eventually(t, "the slot to advance", func() bool { return p.slotIsPast(written) })

	p.dst.Must("DELETE FROM _lighter_checkpoints; DELETE FROM log; INSERT INTO _lighter_checkpoints TABLE backup")
	p.src.Must("INSERT INTO log VALUES (2)")
	run.wait().exits(1, "has moved past the saved state", "runner refresh shop --keep-history")
	assert.Empty(t, p.dst.Rows(allLog))
}

func TestFollowingIntoAWebhookSendsEachChangeOnce(t *testing.T) {
	p := capturing(t, logTable+"INSERT INTO log VALUES (0)")
	var posts atomic.Int64
	url := localAPI(t, func(http.ResponseWriter, *http.Request) { posts.Add(1) })
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-webhook", fmt.Sprintf("{url: %q}", url), "")
	run := p.follow()
	for n := range int64(2) {
		p.src.Must("INSERT INTO log VALUES (1)")
		eventually(t, "the request", func() bool { return posts.Load() >= n+2 })
	}
	run.signal(syscall.SIGTERM).exits(0)
	p.ok("run")
	assert.EqualValues(t, 3, posts.Load())
}

func TestFollowingIntoMeilisearchUpsertsAndDeletes(t *testing.T) {
	p := capturing(t, "CREATE TABLE followed (id int PRIMARY KEY, n int); INSERT INTO followed VALUES (1, 0), (2, 0)")
	meili := testenv.Meilisearch(t)
	config := fmt.Sprintf("{host: %q, api_key: %s}", meili.URL, meili.Key)
	p.write("lighter.yaml", followPipeline, "builtin:source-postgres", p.src.URL, "builtin:destination-meilisearch", config, `defaults: {as: followed}`)
	run := p.follow()
	p.src.Must("UPDATE followed SET n = 7; DELETE FROM followed WHERE id = 2")
	eventually(t, "the changes", func() bool {
		documents := meili.Documents("followed")
		return len(documents) == 1 && fmt.Sprint(documents[0]["n"]) == "7"
	})
	run.signal(syscall.SIGTERM).exits(0)
}

func TestOneOfTwoServersFollowsAndTheOtherTakesOver(t *testing.T) {
	p := following(t, logTable, "follow: true")
	store := []string{"--store", testenv.Postgres(t).URL}
	p.env = append(p.env, "LIGHTER_SECRET_KEY=a key that both of the servers have")
	first := p.serve(store...)
	p.src.Must("INSERT INTO log VALUES (1)")
	p.arrives(allLog)
	second := p.serve(store...)
	p.src.Must("INSERT INTO log VALUES (2)")
	p.arrives(allLog)
	first.stop()
	p.src.Must("INSERT INTO log VALUES (3)")
	p.arrives(allLog)
	second.stop()
}
