package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// player is a tap or target that plays the files in its folder: for each kind
// of run, NAME.stdout, NAME.stderr and NAME.exit. It keeps what it is given in got/.
const player = `#!/bin/sh
cd "$(dirname "$0")" || exit 9
case "$*" in
*--about*) run=about ;;
*--help*) run=help ;;
*--discover*) run=discover ;;
*--properties*) run=properties ;;
*--catalog*) run=catalog ;;
*) run=write ;;
esac
[ $run = write ] || [ -f $run.stdout ] || { echo "unrecognized arguments" >&2; exit 2; }
mkdir -p got && rm -f got/state
while [ $# -gt 0 ]; do
	[ -f "$2" ] && cp "$2" "got/${1#--}"
	shift
done
if [ $run = write ]; then
	cat > got/input
	[ -s got/input ] || exit 0
fi
[ ! -f $run.stderr ] || cat $run.stderr >&2
[ ! -f $run.stdout ] || cat $run.stdout
exit $(cat $run.exit 2>/dev/null)
`

// A plugin is a [player] in a workspace.
type plugin struct {
	w         *workspace
	name, ref string
}

func (w *workspace) plugin(name string) plugin {
	return plugin{w, name, "singer:exec:" + w.write(name+"/"+name, player)}
}

// plays sets what a kind of run prints, and its exit code.
func (p plugin) plays(run string, code int, lines ...string) plugin {
	p.w.write(p.name+"/"+run+".stdout", strings.Join(lines, "\n")+"\n")
	p.w.write(p.name+"/"+run+".exit", fmt.Sprint(code))
	return p
}

func (p plugin) got(name string) string { return p.w.read(p.name + "/got/" + name) }

const usersCatalog = `{"streams": [{"stream": "users", "tap_stream_id": "users", "key_properties": ["id"], "metadata": [],
	"schema": {"type": "object", "properties": {"id": {"type": "integer"}, "score": {"type": ["null", "number"]}}}}]}`

const usersSchema = `{"type":"SCHEMA","stream":"users","key_properties":["id"],"schema":{"properties":{"id":{"type":"integer"}}}}`

func userAt(version, id int) string {
	return fmt.Sprintf(`{"type":"RECORD","stream":"users","version":%d,"record":{"id":%d}}`, version, id)
}

func activateUsers(version int) string {
	return fmt.Sprintf(`{"type":"ACTIVATE_VERSION","stream":"users","version":%d}`, version)
}

func usersBookmark(version, id int) string {
	return fmt.Sprintf(`{"type":"STATE","value":{"bookmarks":{"users":{"version":%d,"id":%d}}}}`, version, id)
}

// intoSQLite returns the command line that syncs a tap into out.db.
func (w *workspace) intoSQLite(ref, config string, more ...string) []string {
	return w.syncArgs(ref, config, "builtin:destination-sqlite", "path: out.db", with(more, "--retries", "0", "--json")...)
}

func (w *workspace) userIDs() string {
	return strings.Join(w.sqlite("out.db", "SELECT id FROM users ORDER BY id"), " ")
}

func TestS5ActivateVersionLeavesExactlyThatVersion(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"overwrite": nil, "upsert": {"--cursor", "id"}} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
			sync := w.intoSQLite(tap.ref, "", flags...)

			tap.plays("catalog", 0, usersSchema, activateUsers(1), userAt(1, 1), userAt(1, 2), userAt(1, 3), usersBookmark(1, 3))
			require.Equal(t, mode, w.ok(sync...).summary().Streams[0].Mode)

			second := []string{usersSchema, userAt(2, 1), usersBookmark(2, 1), userAt(2, 2), usersBookmark(2, 2)}
			for _, died := range [][]string{second, with([]string{usersSchema, activateUsers(2)}, second[1:3]...)} {
				tap.plays("catalog", 1, died...)
				w.run(sync...).exits(1, "exited with code 1")
				require.Equal(t, "1 2 3", w.userIDs())
			}

			tap.plays("catalog", 0, with(second, activateUsers(2))...)
			w.ok(sync...)
			assert.Equal(t, "1 2", w.userIDs())
			if mode == "overwrite" {
				assert.NoFileExists(t, w.path("tap-users/got/state"))
				tap.plays("catalog", 0, usersSchema, userAt(3, 1))
				w.run(sync...).exits(1, "without activating")
				assert.Equal(t, "1 2", w.userIDs())
				return
			}
			assert.JSONEq(t, `{"bookmarks":{"users":{"version":1,"id":3}}}`, tap.got("state"), "rows that were held back moved no bookmark")
			tap.plays("catalog", 0, usersSchema, activateUsers(2), userAt(2, 4), usersBookmark(2, 4))
			w.ok(sync...)
			assert.Equal(t, "1 2 4", w.userIDs(), "activating the same version again removes nothing")
		})
	}
}

func TestOnlyATapThatSpokeOfATableEmptiesIt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
	sync := w.intoSQLite(tap.ref, "")
	tap.plays("catalog", 0, usersSchema, "Fetching page 1...", `{"type":"record","stream":"users","record":{"id":1,"score":NaN}}`)
	w.ok(sync...)
	assert.Equal(t, []string{"NaN"}, w.sqlite("out.db", "SELECT score FROM users"))

	for complaint, lines := range map[string][]string{
		"without a SCHEMA":      nil,
		"nothing was changed":   {usersBookmark(1, 1)},
		"cut off or malformed":  {usersSchema, `{"type":"RECORD","stream":"users","rec`},
		"is not in its catalog": {usersSchema, `{"type":"RECORD","stream":"people","record":{"id":1}}`},
	} {
		tap.plays("catalog", 0, lines...)
		w.run(sync...).exits(1, complaint)
		require.Equal(t, "1", w.userIDs(), complaint)
	}

	tap.plays("catalog", 0, usersSchema)
	w.ok(sync...)
	assert.Empty(t, w.userIDs())
}

func TestADescriptorSetsUpATap(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	deleted := `{"type":"RECORD","stream":"users","record":{"id":1,"_sdc_deleted_at":"2024-01-01T00:00:00Z"}}`
	tap := w.plugin("tap-postgres").plays("discover", 0, usersCatalog).plays("properties", 0, usersSchema, userAt(1, 1), userAt(1, 2), deleted, usersBookmark(1, 2))
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "singer", "tap-postgres.yaml"))
	require.NoError(t, err)
	w.write("project/taps/pg.yaml", strings.Replace(string(example), "exec:", "exec:../../tap-postgres/", 1)+`metadata: {"us*": {replication-method: LOG_BASED}}`)
	w.write("project/lighter.yaml", `
endpoints:
  shop: {use: "singer:taps/pg.yaml", config: {host: db, user: me, password: 123456, database: shop}}
  out: {use: builtin:destination-sqlite, config: {path: ../out.db}}
connections:
  shop: {source: shop, dest: out}`)

	spec := w.ok("spec", "singer:project/taps/pg.yaml", "--json").stdout
	assert.Contains(t, spec, `"airbyte_secret": true`)
	assert.NotContains(t, spec, "filter_dbs")
	w.run("check", "singer:project/taps/pg.yaml").exits(2, "database")

	w.ok("run", "-f", "project/lighter.yaml")
	assert.JSONEq(t, `{"host":"db","port":5432,"user":"me","password":"123456","database":"shop","dbname":"shop","filter_dbs":"shop","itersize":5000}`, tap.got("config"))
	assert.Contains(t, tap.got("properties"), `"replication-method":"LOG_BASED"`)
	assert.Equal(t, "2", w.userIDs(), "_sdc_deleted_at deletes its row")

	tap.plays("properties", 0, usersSchema, userAt(1, 5))
	w.ok("refresh", "shop", "--state-dir", "project/.lighter")
	assert.Equal(t, "5", w.userIDs(), "a saved connection finds the descriptor from any folder")
}

func TestATapWithNoDiscovery(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("old", `#!/bin/sh
[ "$1" = --config ] || exit 2
[ "$3" = --state ] && cp "$4" state
echo '`+userAt(1, 1)+`'
echo '{"type":"STATE","value":{"since":5}}'`)
	w.write("old.yaml", `
use: exec:./old
capabilities: [state]
streams:
  - {stream: users, key_properties: [id], replication_method: INCREMENTAL, schema: {properties: {id: {type: integer}}}}`)
	sync := w.intoSQLite("singer:old.yaml", "")
	assert.Equal(t, "upsert", w.ok(sync...).summary().Streams[0].Mode)
	w.ok(sync...)
	assert.Equal(t, "1", w.userIDs())
	assert.JSONEq(t, `{"since":5}`, w.read("state"))
}

// rotatingTap spends its token on each run, and saves the next one as Singer's taps do.
const rotatingTap = `#!/bin/sh
case "$*" in
--discover*) config=$3 ;;
--config*) config=$2 ;;
*) exit 2 ;;
esac
read -r line < "$config"
token=${line##*token-}
token=${token%%\"*}
echo "logging in with $line" >&2
echo "{\"refresh_token\": \"token-$((token + 1))\"}" > "$config"
case "$*" in
--discover*) echo '%s' ;;
*) echo "{\"type\":\"RECORD\",\"stream\":\"users\",\"record\":{\"id\":$token}}" ;;
esac
`

func TestATapKeepsTheTokenThatItRotates(t *testing.T) {
	eachWay(t, func(t *testing.T, by way) {
		w := newWorkspace(t)
		script := w.path(w.write("tap-oauth", strings.Replace(rotatingTap, "%s", strings.ReplaceAll(usersCatalog, "\n", ""), 1)))
		ref := "singer:exec:" + script
		if by.images {
			ref = "singer:" + testenv.ForeignImage(t, testenv.Foreign{
				Name: "tap-oauth", Entrypoint: []string{"/tap"}, Files: map[string]string{"/tap": script}, Programs: map[string]string{"/bin/sh": "/bin/sh"},
			})
		}
		sync := w.intoSQLite(ref, "refresh_token: token-1000")
		by.runClean(w, sync...).exits(0)
		assert.Equal(t, "1001", w.userIDs(), "discovery ran once, and spent the first token")
		w.ok(sync...)
		assert.Equal(t, "1003", w.userIDs())

		logs := w.ok("jobs", "logs", "1").stdout
		assert.Contains(t, logs, "logging in with")
		assert.NotContains(t, logs, "token-100", "a key that looks like a secret is masked with no schema")
	})
}
