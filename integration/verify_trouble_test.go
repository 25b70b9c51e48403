package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestOneStreamsTroubleDoesNotKeepAnotherFromBeingVerified(t *testing.T) {
	s := newShop(t)
	s.src.Must(`CREATE TABLE carts AS SELECT * FROM orders; CREATE TABLE wishes AS SELECT * FROM orders`)
	s.streams(`{carts: {cursor: at, key: [id]}, orders: {}, wishes: {}}`)
	s.ok("run")
	s.src.Must(`UPDATE carts SET id = NULL; DROP TABLE wishes`)
	var v verification
	s.run("verify", "shop", "--json").exits(1, "no value in its key").decode(&v)
	statuses := map[string]string{}
	for _, stream := range v.Streams {
		statuses[stream.Name] = stream.Status
	}
	assert.Equal(t, map[string]string{"carts": "failed", "orders": "equal", "wishes": "failed"}, statuses)
	s.verifies(isEqual, "shop", "--stream", "orders")
}

func TestVerifyHintsAtARunIfThereIsNoTableToRepair(t *testing.T) {
	s := newShop(t)
	s.streams(`{orders: {cursor: at}}`)
	s.ok("run")
	s.dst.Must(`DROP TABLE orders`)
	s.run("verify", "shop").exits(1, "`runner run shop`")
	s.run("verify", "shop", "--repair").exits(2, "no load of it to repair")
}

func TestVerifyShowsNoPasswordOfAMistakenArgument(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.csv", "n\n1\n")
	for _, args := range [][]string{{"postgres://ann:hush@127.0.0.1/shop"}, {"a.csv", "host=127.0.0.1 password=hush"}} {
		o := w.run(with([]string{"verify"}, args...)...).exits(2)
		assert.NotContains(t, o.stdout+o.stderr, "hush")
	}
}

func TestVerifyComparesTwoFilesWhateverTheirNames(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.csv", "id,v\n1,x\n2,y\n")
	w.write("b.jsonl", `{"id":1,"v":"x"}`+"\n"+`{"id":2,"v":"z"}`+"\n")
	w.verifies("0 0 1 0", "a.csv", "b.jsonl", "--key", "id")
}

func TestVerifyLeavesOutADroppedColumnOfJSONInABucket(t *testing.T) {
	w, src, bucket := newWorkspace(t), testenv.Postgres(t), testenv.S3(t)
	src.Must(`CREATE TABLE things (id int, doc jsonb); INSERT INTO things VALUES (1, '{"a": 1}')`)
	config := fmt.Sprintf("path: %q, format: parquet", bucket.URL)
	for key, value := range bucket.Settings {
		config += fmt.Sprintf(", %s: %q", key, value)
	}
	w.write("lighter.yaml", `endpoints: {src: %s, dst: {use: builtin:destination-file, config: {%s}}}
connections: {c: {source: src, dest: dst, streams: {things: {cursor: id}}}}`, endpoint("postgres", "url", src.URL), config)
	w.ok("run")
	src.Must(`ALTER TABLE things DROP doc; INSERT INTO things VALUES (2)`)
	w.verifies("0 0 0 1", "c")
	w.ok("run")
	w.verifies(isEqual, "c")
}
