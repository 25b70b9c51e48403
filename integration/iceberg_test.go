package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func lakeConfig(t *testing.T, lake *testenv.Lake) string {
	config, err := json.Marshal(lake.Settings)
	require.NoError(t, err)
	return string(config)
}

// lakeHas requires that pyiceberg and ClickHouse both see those rows.
func lakeHas(t *testing.T, lake *testenv.Lake, table, columns string, want []string) {
	t.Helper()
	require.ElementsMatch(t, want, lake.PyIceberg(fmt.Sprintf("result = rows(%q, %q)", table, columns)))
	require.ElementsMatch(t, want, lake.ClickHouse(table, "SELECT "+columns+" FROM TABLE"))
}

func TestTheIcebergExampleFollowsMySQL(t *testing.T) {
	t.Parallel()
	shop, lake := testenv.LoggingMySQL(t, testenv.MariaDB), testenv.Iceberg(t)
	shop.Must(`CREATE TABLE customers (id int PRIMARY KEY, name text, password text); INSERT INTO customers VALUES (1, 'Ada', 'private'), (2, 'Bo', 'private');
		CREATE TABLE orders (id int PRIMARY KEY, status text, total decimal(8,2), created_at datetime);
		INSERT INTO orders VALUES (1, 'new', 1.25, '2024-06-30'), (2, 'new', 2.25, '2024-07-01'), (3, 'new', 3.25, NULL)`)
	example := strings.Replace(projectFile(t, "examples/mysql-to-iceberg/lighter.yaml"), "namespace: shop", "prefix: lake\n      namespace: "+lake.Namespace, 1)
	job := func() *workspace {
		return ciJob(t, example, "SHOP_URL="+shop.URL, "CATALOG_URL="+lake.CatalogURL, "WAREHOUSE=lake", "LAKE_TOKEN=the-lake-token",
			fmt.Sprint("AWS_ENDPOINT_URL=", lake.Settings["endpoint"]), "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
			fmt.Sprint("AWS_ACCESS_KEY_ID=", lake.Settings["access_key_id"]), fmt.Sprint("AWS_SECRET_ACCESS_KEY=", lake.Settings["secret_access_key"]))
	}
	isInStep := func(customerColumns string) {
		t.Helper()
		lakeHas(t, lake, "orders", "id,status,total", shop.Rows("SELECT id, status, total FROM orders"))
		lakeHas(t, lake, "customers", customerColumns, shop.Rows("SELECT "+customerColumns+" FROM customers"))
	}
	job().ok("run")
	isInStep("id,name")
	assert.NotContains(t, fmt.Sprint(lake.ClickHouse("customers", "SELECT * FROM TABLE")), "private")

	shop.Must(`UPDATE orders SET status = 'paid', created_at = '2024-08-01' WHERE id = 1; DELETE FROM orders WHERE id = 2; UPDATE orders SET id = 4 WHERE id = 3;
		ALTER TABLE customers ADD city varchar(20) DEFAULT 'Oslo'; INSERT INTO customers (id, name) VALUES (3, 'Cy')`)
	job().ok("run")
	isInStep("id,name,city")
	assert.ElementsMatch(t, []string{"Record[655]", "Record[None]"}, lake.PyIceberg(`result = [f.file.partition for f in table("orders").scan().plan_files()]`))

	w := job()
	run := w.follow()
	shop.Must("TRUNCATE orders; INSERT INTO orders VALUES (5, 'new', 5.25, '2024-09-01'); DELETE FROM customers WHERE id = 1")
	run.signal(syscall.SIGTERM).exits(0)
	w.ok("run")
	isInStep("id,name,city")
	w.ok("verify", "shop-to-lake")
}

func TestVerifyFindsAndRepairsWhatAnotherEngineChangedInIceberg(t *testing.T) {
	t.Parallel()
	db, lake, w := testenv.Postgres(t), testenv.Iceberg(t), newWorkspace(t)
	db.Must(`CREATE TABLE things (id int PRIMARY KEY, name text, price numeric, ratio float4, day date, at timestamptz, clock time, ref uuid,
			doc jsonb, tags text[], span interval, data bytea, updated_at timestamptz DEFAULT now());
		INSERT INTO things VALUES (1, 'a', 1 / 3.0, 0.1, 'infinity', '2024-07-01 12:00+02', '12:00:01.5', gen_random_uuid(), '{"a": [1.50]}', '{x,NULL}', '1 day', '\x00ff'),
			(2, 'b', 'NaN', 'NaN', '0044-03-15', NULL, NULL, NULL, 'null', '[2:2]={y}', NULL, NULL);
		INSERT INTO things (id, name) SELECT n, 'c' FROM generate_series(3, 6) n`)
	w.write("lighter.yaml", `endpoints:
  shop: {use: "builtin:source-postgres", config: {url: %q}}
  lake: {use: "builtin:destination-iceberg", config: %s}
connections:
  copy: {source: shop, dest: lake, streams: {things: {mode: upsert, cursor: updated_at, detect_deletes: true}}}
`, db.URL, lakeConfig(t, lake))
	w.ok("run")
	w.ok("verify", "copy")

	db.Must("DELETE FROM things WHERE id = 3; UPDATE things SET name = 'd', updated_at = now() WHERE id = 4")
	w.ok("run")
	lakeHas(t, lake, "things", "id,name", db.Rows("SELECT id, name FROM things"))

	lake.PyIceberg(`
t = table("things")
changed = t.scan("id = 6").to_arrow()
t.delete("id >= 5")
t.append(changed.set_column(1, "name", pa.array(["wrong"])))`)
	assert.Regexp(t, `"missing": 1,\s+"extra": 0,\s+"different": 1`, w.run("verify", "copy", "--json").exits(1).stdout)
	w.ok("verify", "copy", "--repair")
	w.ok("verify", "copy")
	lakeHas(t, lake, "things", "id,name", db.Rows("SELECT id, name FROM things"))

	w.write("lighter.yaml", strings.Replace(w.read("lighter.yaml"), "mode: upsert, cursor: updated_at, detect_deletes: true", "mode: history, as: versions", 1))
	w.run("run").exits(2, "history")
	assert.Nil(t, lake.Metadata("versions"))
}

func TestPostgresChangesIntoIcebergKeepToastedValues(t *testing.T) {
	t.Parallel()
	db, lake, w := testenv.Postgres(t), testenv.Iceberg(t), newWorkspace(t)
	db.Must(`CREATE TABLE posts (id int PRIMARY KEY, title text, body text); ALTER TABLE posts ALTER body SET STORAGE EXTERNAL;
		INSERT INTO posts SELECT n, 'a', repeat(n::text, 9000) FROM generate_series(1, 3) n`)
	sync := w.syncArgs("builtin:source-postgres", "replication: cdc\nurl: "+db.URL, "builtin:destination-iceberg", lakeConfig(t, lake), "--name", "posts")
	w.ok(sync...)
	db.Must("UPDATE posts SET title = 'b' WHERE id = 1; UPDATE posts SET id = 4 WHERE id = 2; UPDATE posts SET title = 'c' WHERE id = 4")
	w.ok(sync...)
	lakeHas(t, lake, "posts", "id,title,body", db.Rows("SELECT * FROM posts"))

	db.Must("DELETE FROM posts WHERE id = 3")
	w.ok("refresh", "posts")
	lakeHas(t, lake, "posts", "id,title,body", db.Rows("SELECT * FROM posts"))
	w.ok("release", "posts")
}
