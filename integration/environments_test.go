package integration

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestTheCommandInAHintActsOnTheSameEnvironment(t *testing.T) {
	w := sqliteShop(t, "    on_schema_change: stop\n")
	require.NoError(t, os.Rename(w.path("lighter.yaml"), w.path("shop.yaml")))
	w.write("live env", "COPY=live.db")
	run := []string{"run", "shop", "-f", "shop.yaml", "--env-file", "live env"}
	w.ok(run...)
	w.sqlite("shop.db", "ALTER TABLE orders ADD note TEXT; INSERT INTO orders VALUES (2, 2, 'new')")
	w.run(with(run, "--accept-schema-change", "orders")...).exits(2, "write --accept-schema-change=orders")

	hinted := regexp.MustCompile("`runner (.*)`").FindStringSubmatch(w.run(run...).exits(1).stderr)
	require.NotNil(t, hinted)
	args, err := shellquote.Split(hinted[1])
	require.NoError(t, err)
	w.ok(args...)
	assert.Equal(t, []string{"new"}, w.sqlite("live.db", "SELECT note FROM orders WHERE id = 2"))
	assert.NoFileExists(t, w.path("copy.db"))
}

func TestAPlanLeavesTheStoreToTheRunsWithNoEnvFile(t *testing.T) {
	w := sqliteShop(t, "")
	w.ok("plan", "shop")
	w.ok("run", "shop", "--env-file", w.write("prod.env", "COPY=live.db"))
	assert.EqualValues(t, 2, w.ok("run", "shop", "--json").summaries()[0].Read)
}

func TestAVariableThatOverridesAnEnvFileIsNamed(t *testing.T) {
	w := sqliteShop(t, "", "SHOP=shop.db", "COPY=dev.db")
	o := w.run("plan", "shop", "--env-file", w.write("prod.env", "SHOP=shop.db\nCOPY=live.db")).exits(0, "warning: COPY is set already")
	assert.NotContains(t, o.stderr, "SHOP")
}

func TestAnEnvFileFromAPipeNamesNoState(t *testing.T) {
	w := sqliteShop(t, "")
	for _, path := range []string{"/dev/stdin", "/dev/fd/0"} {
		w.input = strings.NewReader("COPY=live.db")
		w.ok("run", "shop", "--env-file", path)
	}
	assert.Contains(t, w.ok("jobs", "show", "2").stdout, "0 records read")
	assert.NoDirExists(t, w.path(".lighter/env"))
}

func TestTheSecretsThatAHookInheritsAreMasked(t *testing.T) {
	w := sqliteShop(t, "    hooks: [{run: printenv DBT_PASSWORD DBT_ENV_SECRET_USER; pwd}]\n", "DBT_PASSWORD=swordfish", "DBT_ENV_SECRET_USER=marlin7")
	w.env = append(w.env, "PWD="+w.dir)
	w.run("run", "shop").exits(0, "hook: ***\nhook: ***\nhook: "+w.dir)
}

func TestAHookThatLeavesAProcessBehindHasNotTimedOut(t *testing.T) {
	w := sqliteShop(t, `    hooks: [{run: "(while echo waiting; do sleep 1; done) &", timeout: 3s}]`)
	w.ok("run", "shop", "--grace", "4s")
}

func TestAHookEndsWithARunnerThatIsKilled(t *testing.T) {
	w := sqliteShop(t, `    hooks: [{run: "trap 'touch stopped' TERM; sleep 1; touch started; sleep 100 & wait"}]`)
	exists := func(name string) func() bool {
		return func() bool {
			_, err := os.Stat(w.path(name))
			return err == nil
		}
	}
	c := w.start("run", "shop", "--grace", "1s")
	eventually(t, "the hook starts", exists("started"))
	require.NoError(t, c.Process.Kill())
	eventually(t, "the hook is stopped", exists("stopped"))
}

func TestAMissingSFTPFileIsToldWhereItsPathStarts(t *testing.T) {
	t.Parallel()
	w, folder := newWorkspace(t), testenv.SFTP(t)
	config, err := json.Marshal(map[string]any{"path": folder.URL + "/absent.csv", "ssh": folder.Settings["ssh"]})
	require.NoError(t, err)
	w.run("check", "builtin:source-file", "--config", w.write("sftp.json", "%s", config)).exits(1, "with /~/ in the user's home folder")
}
