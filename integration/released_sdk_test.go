package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
)

// beforeUpgrade returns the same folder with the runner of release 0.1.0.
func (w *workspace) beforeUpgrade() *workspace {
	old := *w
	old.released = true
	return &old
}

// releasedProject returns the folder of a Go connector that release 0.1.0 has started, with that release's SDK.
func releasedProject(t *testing.T, name string) *workspace {
	w := newWorkspace(t, "GOPROXY=off", "CGO_ENABLED=0")
	w.beforeUpgrade().ok("connector", "new", name)
	w.dir = w.path(name)
	return w
}

// buildReleasedProject returns the REF of its program.
func buildReleasedProject(t *testing.T, name string) string {
	w := releasedProject(t, name)
	w.program("go", "build")
	return "exec:" + w.path(name)
}

func TestASourceOnTheReleasedSDKLoadsIntoNewDestinations(t *testing.T) {
	t.Parallel()
	source := buildReleasedProject(t, "source-shop")
	for _, system := range upgradedSystems {
		w := newWorkspace(t)
		dest := upgradedDestinations[system](w)
		sync := func(count int) int64 {
			return w.ok(w.syncArgs(source, fmt.Sprint("count: ", count), "builtin:destination-"+system, dest.config,
				"--name", "shop", "--keep-state", "--parallelism", "2", "--json")...).summary().Read
		}
		assert.EqualValues(t, 250, sync(250), system)
		assert.EqualValues(t, 10, sync(260), system)
		assert.ElementsMatch(t, numbers(260), dest.rows("items", "id"), system)
	}
	w := newWorkspace(t)
	w.conforms(source, w.config("token: a-long-secret"))
}

func TestADestinationOnTheReleasedSDKTakesJSONFromANewSource(t *testing.T) {
	t.Parallel()
	dest := buildReleasedProject(t, "destination-crm")
	w, src := newWorkspace(t), testenv.Postgres(t)
	src.Must(`CREATE TABLE prices (id int PRIMARY KEY, price numeric(8,2), day date); INSERT INTO prices VALUES (1, 1.50, '2024-02-29'), (2, NULL, NULL)`)
	sync := w.syncArgs("builtin:source-postgres", "url: "+src.URL, dest, "path: out", "--mode", "overwrite", "--parallelism", "2")
	for range 2 {
		w.ok(sync...)
		assert.Equal(t, `{"id":1,"price":1.50,"day":"2024-02-29"}`+"\n"+`{"id":2,"price":null,"day":null}`+"\n", w.read("out/public.prices.jsonl"))
	}
	w.conforms(dest, w.config("path: out"), "no-secrets")
}

// These have sessions, checkpoints and ownership, but neither typed rows nor splits.
func TestReleasedAndNewPostgresConnectorsTakeTurnsInOneConnection(t *testing.T) {
	t.Parallel()
	released := func(name string) string { return "exec:" + testenv.Released(t, "./connectors/cmd/"+name) }
	p := &pair{workspace: newWorkspace(t), src: testenv.Postgres(t), dst: testenv.Postgres(t)}
	p.src.MakeOrders(500)
	want := int64(500)
	for _, ends := range [][2]string{
		{released("source-postgres"), released("destination-postgres")},
		{released("source-postgres"), "builtin:destination-postgres"},
		{"builtin:source-postgres", released("destination-postgres")},
		{"builtin:source-postgres", "builtin:destination-postgres"},
	} {
		sync := p.syncArgs(ends[0], "url: "+p.src.URL, ends[1], "url: "+p.dst.URL, "--name", "shop", "--cursor", "created_at", "--json")
		assert.Equal(t, want, p.ok(sync...).summary().Read, ends)
		p.requireEqual("SELECT " + testenv.OrdersColumns + " FROM orders ORDER BY id")
		p.src.Must(`UPDATE orders SET amount = amount + 1, created_at = now() WHERE id <= 3`)
		want = 3
	}
}

func TestCodeForTheReleasedSDKPassesItsTestsOnTheNewOne(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"source-shop", "destination-crm"} {
		old, project := releasedProject(t, name), newProject(t, name, "go")
		for _, file := range []string{"main.go", "main_test.go"} {
			project.write(file, old.read(file))
		}
		assert.True(t, strings.HasPrefix(project.program("go", "test", "-count=1", "."), "ok"))
	}
}
