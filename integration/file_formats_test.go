package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestT8DecimalsInAKeyStayApartAcrossRuns(t *testing.T) {
	t.Parallel()
	w, dst := newWorkspace(t), testenv.Postgres(t)
	w.connect(endpoint("file", "path", "parts"), destEndpoint("postgres", "url", dst.URL), "{parts: {mode: upsert, key: [section]}}")
	w.write("parts/1.csv", "section,price\n1.1,9.50\n1.2,10\n")
	w.ok("run")
	w.write("parts/2.csv", "section,price\n1.10,0.25\n1.2,11\n")
	w.ok("run")
	assert.Equal(t, []string{"1.1|9.50", "1.10|0.25", "1.2|11"}, dst.Rows(`SELECT section, price + 0 FROM parts ORDER BY section COLLATE "C"`))
	w.verifies(isEqual, "c")
}

func TestT10FoldersListsAndNaNReachATable(t *testing.T) {
	t.Parallel()
	w, dst := newWorkspace(t), testenv.Postgres(t)
	w.connect(endpoint("file", "path", "sales"), destEndpoint("postgres", "url", dst.URL), "{sales: {hash: [user]}}")
	w.write("sales/region=north/user=ann/a.json", `{"rows":[{"id":1,"x":1.5},{"id":2,"x":NaN}]}`)
	w.ok("run")
	w.write("sales/region=south/user=bo/a.csv", "id,x\n3,2\n")
	w.ok("run")
	assert.Equal(t, []string{"1|1.5|north|64", "2|NaN|north|64", "3|2|south|64"}, dst.Rows(`SELECT id, x + 0, region, length("user") FROM sales ORDER BY id`))
	assert.NotRegexp(t, "=(ann|bo)", w.ok("state", "show", "c", "--json").stdout)
	w.verifies(isEqual, "c")
}

func TestAWorkbookGivesATableForEachSheet(t *testing.T) {
	t.Parallel()
	w, dst := newWorkspace(t), testenv.Postgres(t)
	content, err := os.ReadFile("../connectors/file/testdata/workbooks/shop.xlsx")
	require.NoError(t, err)
	w.write("shop.xlsx", "%s", content)
	w.connect(endpoint("file", "path", "shop.xlsx"), destEndpoint("postgres", "url", dst.URL), `{"*": {names: snake_case}}`)
	w.ok("run")
	assert.Equal(t, []string{"19.5|2024-07-02|08:16:00"}, dst.Rows(`SELECT sum(price), (max(day) + 1)::text, (min(clock) + '1 minute')::text FROM orders`))
	assert.Equal(t, []string{"north|0"}, dst.Rows(`SELECT region, units FROM report WHERE each IS NULL AND _lighter_meta::text LIKE '%#DIV/0!%'`))
	w.verifies(isEqual, "c")
}

func TestT8AnUpgradeKeepsADecimalKeyAndFillsAFoldersColumn(t *testing.T) {
	t.Parallel()
	u := newUpgrade(t, "sqlite")
	u.connect("file", "{path: parts}", "sqlite", "{parts: {mode: upsert, key: [section]}}")
	u.write("parts/region=north/1.csv", "section,n\n1.10,1\n1.25,2\n")
	u.old.ok("run")
	u.ok("run")
	u.write("parts/region=south/2.csv", "section,n\n1.25,3\n")
	u.ok("run")
	assert.Equal(t, []string{"1|north", "3|south"}, u.dest.rows("parts", "n", "region"))

	u.write("parts/region=south/3.csv", "section,n\n1.1,4\n")
	u.run("run").exits(1, `the key column "section"`)
	u.connect("file", "{path: parts, types: {section: string}}", "sqlite", "{parts: {mode: upsert, key: [section]}}")
	u.ok("refresh", "shop")
	assert.ElementsMatch(t, []string{"1.10|1", "1.1|4", "1.25|3"}, u.dest.rows("parts", "section", "n"))
}
