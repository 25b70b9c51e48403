package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestFlattenAndSnakeCaseGiveStableNames(t *testing.T) {
	f := newFeed(t)
	f.options("{mode: full-append, flatten: true, names: snake_case, rename: {user.homeTown.zip: zip}}")
	f.serves(`{"id":1,"user":{"login":"ann","homeTown":{"name":"Oslo","zip":"0150"},"tags":["a"]},"createdAt":"2024-01-01"}`, `{"id":2,"user":null}`)
	f.ok("run")
	assert.Equal(t, "created_at:date id:int8 user_home_town_name:text user_login:text user_tags:jsonb zip:text", f.columns())

	f.serves(`{"id":3,"user_login":"rival","user":{"login":"bob"}}`, `{"id":4,"user":"gone"}`)
	for range 2 {
		f.ok("run")
		assert.Regexp(t, `user:text user_home_town_name:text user_login:text user_login_[0-9a-f]{8}:text user_tags`, f.columns())
		assert.Equal(t, []string{"ann", "bob"}, f.dst.Rows(`SELECT DISTINCT user_login FROM things WHERE user_login IS NOT NULL ORDER BY 1`))
	}
	f.verifies(isEqual, "c")
}

func TestATablesJSONIsFlattenedAndUpsertedByCursor(t *testing.T) {
	s := newShop(t)
	s.src.Must(`CREATE TABLE "OrderItems" ("ID" int PRIMARY KEY, at int, doc jsonb); CREATE TABLE order_items (id int);
		INSERT INTO "OrderItems" VALUES (1, 1, '{"size": {"cm": 9}}'), (2, 1, 'null')`)
	s.more = ", defaults: {names: snake_case}"
	s.streams(`{OrderItems: {cursor: at, flatten: true}}`)
	s.ok("run")
	s.src.Must(`INSERT INTO "OrderItems" VALUES (3, 2, '{"size": {"cm": 10.5}, "gift": true}')`)
	s.streams(`{OrderItems: {cursor: at, flatten: true}, order_items: }`)
	s.ok("run")
	assert.Equal(t, []string{"1|9|NULL", "2|NULL|NULL", "3|10.5|t"}, s.dst.Rows(`SELECT id, doc_size_cm, doc_gift FROM order_items ORDER BY id`))
	assert.Len(t, s.dst.Rows(`SELECT tablename FROM pg_tables WHERE tablename ~ '^order_items_[0-9a-f]{8}$'`), 1)
	assert.Zero(t, s.ok("run", "--json").decodeRuns()[0].Read)
	s.verifies(isEqual, "shop")
}

const nestedPerson = `{"id":1,"user":{"Email":"ann@example.com","ssn":"078-05","name":"Ann"},"friends":[{"email":"bob@example.com"}],"text":"{\"pin\":1234}"}`

func TestSelectAndHashTakeANestedPath(t *testing.T) {
	const all = `SELECT to_jsonb(things)::text FROM things`
	for _, flatten := range []bool{false, true} {
		f := newFeed(t)
		f.serves(nestedPerson, `{"id":2,"user":{"email":"cy@example.com","late":1}}`)
		f.options(fmt.Sprintf(`{flatten: %v, hash: [user.email, friends.email], select: ["-user.ssn", "-text.pin"]}`, flatten))
		f.ok("run")
		rows := fmt.Sprint(f.dst.Rows(all))
		assert.NotRegexp(t, `example\.com|078-05|ssn|pin`, rows)
		assert.Regexp(t, `(?s)Email": "[0-9a-f]{64}".*late": 1`, rows)
		assert.Contains(t, rows, "Ann")
		f.verifies(isEqual, "c")

		f.dst.Must(`DROP TABLE things`)
		f.options(fmt.Sprintf(`{flatten: %v, select: [id, user.name]}`, flatten))
		f.ok("run")
		assert.Regexp(t, `^\[\{"id": 1, ("user": \{"name": "Ann"\}|"user_name": "Ann"), "_lighter_meta": null\}`, fmt.Sprint(f.dst.Rows(all+" ORDER BY id")))
	}
}

func TestASlipInANestedPathLetsNothingOut(t *testing.T) {
	f := newFeed(t)
	f.serves(nestedPerson)
	f.options(`{hash: [user.emial]}`)
	f.run("run").exits(1, `one has "user.email"`)
	f.options(`{hash: [friends.0.email]}`)
	f.run("run").exits(1, `one has "friends.email"`)
	f.options(`{hash: ["user.*"]}`)
	f.run("run").exits(2, `has a wildcard or an index`)
	assert.Empty(t, f.dst.Rows(`SELECT 1 FROM pg_tables WHERE tablename = 'things'`))

	w := newWorkspace(t)
	w.connect(w.sendingThings(`{"properties":{"user":{"type":"object","properties":{"email":{"type":"string"}}}}}`, ""),
		destEndpoint("sqlite", "path", "out.db"), "{things: {hash: [user.mail]}}")
	w.run("run").exits(2, `did you mean "email"`)
}

func TestG7ANestedFieldThatIsRenamedStaysProtected(t *testing.T) {
	const all = `SELECT to_jsonb(things)::text FROM things`
	for _, flatten := range []bool{false, true} {
		f := newFeed(t)
		protect := func(hash, selection string) {
			f.options(fmt.Sprintf(`{flatten: %v, hash: [%s], select: [%s]}`, flatten, hash, selection))
		}
		protect("user.home.email", `"-items.note"`)
		f.serves(`{"id":1,"user":{"home":{"email":"ann@example.com"}},"items":[]}`, `{"id":2,"user":{"home":{"mail":"bob@example.com"}},"items":[]}`)
		f.run("run").exits(1, `user.home.mail`)

		// A field that comes back is optional.
		f.serves(`{"id":1,"user":{"home":{"email":"ann@example.com"}},"items":[{"note":"secret"}]}`,
			`{"id":2,"user":{"home":{"city":"Oslo"}}}`, `{"id":3,"user":{"home":{"email":null}}}`)
		f.ok("run")
		for suspect, record := range map[string]string{
			"user.home.mail": `{"id":4,"user":{"home":{"mail":"bob@example.com"}},"items":[]}`,
			"user.house":     `{"id":4,"user":{"house":{"email":"bob@example.com"}},"items":[]}`,
			"items.remark":   `{"id":4,"user":{},"items":[{"note":"secret"},{"remark":"secret"}]}`,
		} {
			f.serves(record, `{"id":5,"user":{"home":{"email":"cy@example.com"}},"items":[{"note":"secret"}]}`)
			f.run("run").exits(1, `may have been renamed to what is new there: `+suspect)
			f.run("run", "--refresh", "--discard-history").exits(1, suspect)
			assert.NotContains(t, f.run("verify", "c").stdout, "example.com")
			assert.NotRegexp(t, `example\.com|secret`, fmt.Sprint(f.dst.Rows(all)))
		}

		f.serves(`{"id":6,"user":{"home":{"zip":"0150"}},"items":[]}`, `{"id":7,"user":{"home":{"zip":"0151","email":"di@example.com"}}}`)
		f.ok("run")
		assert.Contains(t, fmt.Sprint(f.dst.Rows(all)), "0150", "a field that comes beside the protected one is another")

		f.serves(`{"id":8,"user":{"home":{"mail":"bob@example.com","floor":3}},"items":[]}`, `{"id":9,"user":{"home":{"door":"red"}}}`)
		protect("user.home.email, user.home.mail", `"-items.note"`)
		f.run("run").exits(1, `new there: user.home.door`)
		protect("user.home.email, user.home.mail", `id, user, user.home.door`)
		f.ok("run")
		assert.Regexp(t, `(?s)floor": 3.*red`, fmt.Sprint(f.dst.Rows(all+" ORDER BY id")))
		assert.NotRegexp(t, `example\.com|secret`, fmt.Sprint(f.dst.Rows(all)))
	}
}

func TestG7AFirstLoadLetsNoOtherNameOfANestedFieldOut(t *testing.T) {
	const old, without, renamed = `{"id":1,"user":{"email":"ann@example.com"}}`, `{"id":2,"user":{}}`, `{"id":3,"user":{"emailAddress":"bob@example.com"}}`
	f := newFeed(t)
	f.options(`{hash: [user.email]}`)
	for _, records := range [][]string{{old, without, renamed}, {renamed, old}, {old, renamed, old}, {renamed}} {
		f.serves(records...)
		f.run("run").exits(1, `lacks the protected field "user.email"`)
		assert.Empty(t, f.dst.Rows(`SELECT 1 FROM pg_tables WHERE tablename = 'things'`))
	}
	f.options(`{hash: [user.email, user.emailAddress]}`)
	f.serves(old, without, renamed, `{"id":4,"user":{"email_ok":false}}`, `{"id":5,"user":{"email":null,"email_ok":true}}`)
	f.ok("run")
	assert.NotContains(t, fmt.Sprint(f.dst.Rows(`SELECT to_jsonb(things)::text FROM things`)), "example.com")
}

func TestG7ATablesJSONStaysProtectedThroughRenames(t *testing.T) {
	s := newShop(t)
	s.src.Must(`CREATE TABLE users (id int PRIMARY KEY, at int, doc jsonb); INSERT INTO users VALUES (1, 1, '{"email": "ann@example.com"}')`)
	s.more = ", hash_key: a-key-of-sixteen-characters"
	s.streams(`{users: {cursor: at, hash: [doc.email]}}`)
	s.ok("run")
	s.src.Must(`INSERT INTO users VALUES (2, 2, '{"mail": "bob@example.com"}')`)
	require.NoError(t, os.RemoveAll(s.path(".lighter")))
	s.run("run").exits(1, "doc.mail")
	assert.Len(t, s.dst.Rows(`SELECT id FROM users`), 1)

	s.src.Must(`ALTER TABLE users RENAME TO people`)
	s.streams(`{people: {cursor: at}}`)
	s.run("run").exits(2, "may be stream public.users under a new name")
}

func TestASlipInANestedRenameIsRefused(t *testing.T) {
	f := newFeed(t)
	f.serves(`{"id":1,"user":{"name":"Ann"}}`, `{"id":2,"user":{"login":"bob"}}`)
	f.options(`{flatten: true, rename: {user.logn: author}}`)
	f.run("run").exits(1, `no record so far has the field "user.logn" (did you mean "user.login"?)`)
	assert.Empty(t, f.dst.Rows(`SELECT 1 FROM pg_tables WHERE tablename = 'things'`))
	f.options(`{flatten: true, rename: {user.login: author}}`)
	f.ok("run")
	assert.Equal(t, []string{"bob"}, f.dst.Rows(`SELECT author FROM things WHERE id = 2`))
}

func TestG8ACheckpointDoesNotCoverANestedFieldThatIsLeftOut(t *testing.T) {
	src := testenv.MySQL(t, testenv.MariaDB)
	src.Must(`CREATE TABLE users (id int PRIMARY KEY, at datetime, doc json)`)
	src.Must(`INSERT INTO users VALUES (1, '2024-01-01', '{"dob": "1990-01-01", "city": "Oslo"}')`)
	w := newWorkspace(t)
	w.write("lighter.yaml", `endpoints: {src: %s, dst: %s}
connections: {c: {source: src, dest: dst, streams: {users: {cursor: at, select: ["-doc.dob"]}}}}`, endpoint("mysql", "url", src.URL), destEndpoint("sqlite", "path", "out.db"))
	w.ok("run")
	src.Must(`UPDATE users SET doc = '{"dob": "1985-05-05", "city": "Oslo"}'`)
	assert.Zero(t, w.ok("run", "--json").decodeRuns()[0].Read, "the digest is the same for another value")
	src.Must(`UPDATE users SET doc = '{"dob": "1985-05-05", "city": "Rome"}'`)
	w.ok("run")
	assert.Equal(t, []string{`{"city":"Rome"}`}, w.sqlite("out.db", `SELECT doc FROM users`))
}

func TestAFlattenedObjectThatAFirstPageLacksIsStillLoadedAndProtected(t *testing.T) {
	f := newFeed(t)
	f.options(`{flatten: true, hash: [user.email], rename: {user.login: author, team.name: squad}}`)
	f.serves(`{"id":1,"user":{"login":"ann","email":"ann@example.com"},"team":null}`)
	f.ok("run")
	for _, first := range []string{`{"id":2}`, `{"id":2,"user":7}`} {
		f.serves(first, `{"id":3,"user":{"login":"bob","email":"bob@example.com"},"team":{"name":"red"}}`)
		f.ok("run")
		assert.Equal(t, []string{"bob|64|red"}, f.dst.Rows(`SELECT author, length(user_email), squad FROM things WHERE id = 3`))
	}
}

func TestAPathProtectsAFieldThatIsNoObjectAtFirst(t *testing.T) {
	f := newFeed(t)
	f.options(`{hash: [user.email]}`)
	f.serves(`{"id":1,"user":false}`, `{"id":2,"user":{"email":"bob@example.com"}}`)
	f.ok("run")
	assert.Regexp(t, `^\{"email":"[0-9a-f]{64}"\}$`, f.dst.Rows(`SELECT "user" FROM things WHERE id = 2`)[0])
}

func TestNoFieldArrivesAsItIsUnderAProtectedName(t *testing.T) {
	f := newFeed(t)
	f.serves(`{"id":1,"user_email":"a","user":{"email":"ann@example.com"},"homePhone":"1","home_phone":"2"}`)
	f.options(`{flatten: true, hash: [user_email]}`)
	f.run("run").exits(1, `hash "user.email" too`)
	f.options(`{names: snake_case, select: ["-home_phone"]}`)
	f.run("run").exits(2, `hash "homePhone" too`)
	assert.Empty(t, f.dst.Rows(`SELECT 1 FROM pg_tables WHERE tablename = 'things'`))

	f.options(`{flatten: true, hash: [user_email, user.email]}`)
	f.ok("run")
	f.options(`{flatten: true, hash: [user_email, user.email, user_name]}`)
	f.run("run").exits(2, `by its path at the source, such as "user.name"`)
}

func TestTheFilesOfAStreamHaveItsColumnsInOneOrder(t *testing.T) {
	f := newFeed(t)
	f.connect(f.source(), `{use: builtin:destination-file, config: {path: out, format: csv}}`, `{things: {mode: full-append, flatten: true}}`)
	f.serves(`{"id":1,"size":{"cm":9}}`, `{"id":2,"gift":true}`)
	f.ok("run")
	f.serves(`{"gift":false,"id":3,"size":{"cm":5}}`)
	f.ok("run")
	second, err := os.ReadFile(f.path("out/things.part00002.csv"))
	require.NoError(t, err)
	assert.Equal(t, "id,size_cm,gift\n3,5,false\n", string(second))
}

func TestAnUpsertFillsItsOldRowsWhenMoreOfAnObjectIsLoaded(t *testing.T) {
	s := newShop(t)
	s.src.Must(`CREATE TABLE users (id int PRIMARY KEY, at int, doc jsonb);
		INSERT INTO users VALUES (1, 1, '{"city": "Oslo", "zip": 150}'), (2, 1000, '{}')`)
	s.streams(`{users: {cursor: at, select: ["-doc.zip"]}}`)
	s.ok("run")
	s.streams(`{users: {cursor: at}}`)
	s.ok("run")
	assert.Equal(t, []string{"150"}, s.dst.Rows(`SELECT doc->>'zip' FROM users WHERE id = 1`))
	s.streams(`{users: {cursor: at, flatten: true}}`)
	assert.NotContains(t, fmt.Sprint(s.ok("run", "--json").decodeRuns()[0].SchemaChanges), "gone from the source")
	assert.Equal(t, []string{"Oslo"}, s.dst.Rows(`SELECT doc_city FROM users WHERE id = 1`))
	assert.Zero(t, s.ok("run", "--json").decodeRuns()[0].Read)
}

func TestARecordWithNoValueInANestedKeyStopsTheStream(t *testing.T) {
	s := newShop(t)
	s.src.Must(`CREATE TABLE users (at int, doc jsonb NOT NULL); INSERT INTO users VALUES (1, '{"id": 1}')`)
	s.streams(`{users: {cursor: at, key: [doc.id], flatten: true}}`)
	s.ok("run")
	s.src.Must(`INSERT INTO users VALUES (2, '{"id": null}'), (3, '{}')`)
	s.run("run").exits(1, `no value in its key ["doc.id"]`)

	w := newWorkspace(t)
	w.write("in/a.jsonl", `{"doc":{"id":1}}`+"\n"+`{"doc":{"id":null}}`+"\n")
	w.connect(endpoint("file", "path", "in"), destEndpoint("sqlite", "path", "out.db"), "{in: {key: [doc.id], flatten: true}}")
	w.run("run").exits(1, `no value in its key ["doc.id"]`)
}

func TestAThirdPartysDestinationGetsTheRowsAgainOnceItKnowsTheirColumns(t *testing.T) {
	w := newWorkspace(t)
	w.write("in/a.jsonl", `{"id":1,"user":{"login":"ann"}}`+"\n")
	w.write("dest", `#!/bin/sh
case $1 in
spec) echo '{"type":"SPEC","spec":{"connectionSpecification":{},"supported_destination_sync_modes":["append_dedup"]}}';;
check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}';;
write) sed -n '/"type":"STATE"/p';;
esac
`)
	w.connect(endpoint("file", "path", "in"), `{use: "exec:./dest"}`, "{in: {key: [id], flatten: true}}")
	assert.Contains(t, w.ok("plan").stdout, "user (to be flattened)")
	w.run("run").exits(0, "the destination learns of only with the next run")
	assert.EqualValues(t, 1, w.ok("run", "--json").decodeRuns()[0].Read)
	assert.Zero(t, w.ok("run", "--json").decodeRuns()[0].Read)
}
