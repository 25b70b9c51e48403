package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// In these logs, the names of the columns do not say where a value belongs.

func TestADroppedColumnKeepsItsValuesIfAnotherTakesItsName(t *testing.T) {
	for _, mode := range []string{"history", "append"} {
		t.Run(mode, func(t *testing.T) {
			eachLog(t, "{mode: "+mode+"}", func(t *testing.T, s loggingServer) {
				s.must("CREATE TABLE notes (id int PRIMARY KEY, a int, b int, c int); INSERT INTO notes VALUES (1, 10, 20, 30)")
				s.ok("run")
				s.each("UPDATE notes SET a = 11, b = 21, c = 31", "UPDATE notes SET a = 12, b = 22, c = 32",
					"ALTER TABLE notes DROP a", "ALTER TABLE notes RENAME COLUMN b TO a", "ALTER TABLE notes RENAME COLUMN c TO b")
				s.ok("run")
				rows := s.dst.Rows("SELECT a, b, c FROM notes ORDER BY a")
				assert.Equal(t, []string{"10|20|30", "11|21|31", "12|22|32", "22|32|NULL"}, rows)
				s.verifies(isEqual, "shop")
			})
		})
	}
}

func TestADroppedValueWhoseFieldANewColumnHasIsFlagged(t *testing.T) {
	eachLog(t, "{mode: history, hash: [email]}", func(t *testing.T, s loggingServer) {
		s.must("CREATE TABLE notes (id int PRIMARY KEY, email text, a int); INSERT INTO notes VALUES (1, 'secret', 1)")
		s.ok("run")
		s.each("ALTER TABLE notes RENAME COLUMN a TO retired", "ALTER TABLE notes ADD a int",
			"INSERT INTO notes VALUES (2, 'secret', 2, 3)", "ALTER TABLE notes DROP retired")
		s.ok("run")
		assert.Contains(t, s.versions("a, _lighter_meta->'changes'->0->>'field'"), "2|3|retired")
		s.verifies(isEqual, "shop")
	})
}

func TestAValueThatTheLogCannotPlaceIsFlagged(t *testing.T) {
	const flags = `SELECT status, (SELECT string_agg(c->>'field', ',' ORDER BY c->>'field') FROM jsonb_array_elements(_lighter_meta->'changes') c)
		FROM orders WHERE id = 1 ORDER BY _lighter_valid_from`
	s := shopWithLog(t, "ALTER TABLE orders ADD a int, ADD b int, ADD twice int GENERATED ALWAYS AS (2 * id) STORED", "{orders: {mode: history}}")
	s.ok("run")
	s.src.Must("UPDATE orders SET status = 'paid' WHERE id = 1; ALTER TABLE orders DROP twice")
	s.ok("run")
	s.src.Must("ALTER TABLE orders DROP a; ALTER TABLE orders RENAME b TO interim")
	s.src.Must("UPDATE orders SET status = 'sent', interim = 1 WHERE id = 1; ALTER TABLE orders DROP interim")
	s.ok("run")
	s.src.Must("UPDATE orders SET status = 'done' WHERE id = 1")
	s.ok("run")
	assert.Equal(t, []string{"new|NULL", "paid|twice", "sent|a,b", "done|NULL"}, s.dst.Rows(flags))
	s.verifies(isEqual, "shop")
}
