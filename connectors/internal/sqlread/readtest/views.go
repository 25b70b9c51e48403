package readtest

import (
	"github.com/lighterdata/lighter/protocol"
)

// I6InnerView checks a redefined view that a stream reads only through another view, or through its statement.
func I6InnerView(db Database) {
	db = db.orders()
	db.Must("CREATE VIEW inner_orders AS SELECT * FROM orders WHERE n > 50")
	db.Must("CREATE VIEW outer_orders AS SELECT * FROM inner_orders")
	db.Must("CREATE VIEW unread AS SELECT 1 AS id")
	query := protocol.Query{Name: "q", SQL: "SELECT o.* FROM outer_orders o WHERE 'unread' <> '' /* not unread */"}
	upserts := []*Copy{db.Copy(upsert, "outer_orders", "at"), db.Copy(upsert, "q", "at", query)}
	appends := []*Copy{db.Copy(appended, "outer_orders", "at"), db.Copy(appended, "q", "at", query)}
	db.areRight(upserts, 0)
	db.areRight(appends, 0)

	db.Must("DROP VIEW unread; CREATE VIEW unread AS SELECT 2 AS id")
	db.areRight(appends, 0)

	db.Must("DROP VIEW outer_orders; DROP VIEW inner_orders")
	db.Must("CREATE VIEW inner_orders AS SELECT * FROM orders WHERE n > 50 OR n = 3")
	db.Must("CREATE VIEW outer_orders AS SELECT * FROM inner_orders")
	db.areRight(upserts, 0)
	for _, c := range appends {
		c.Stops("a view or function that it uses was redefined")
	}
}

// AnUpsertFollowsAFunction checks that a function which is redefined counts as a view does, at any depth.
// define creates or replaces a function of the integer x.
func AnUpsertFollowsAFunction(db Database, define func(name, result string)) {
	db = db.orders()
	define("inner_price", "x")
	define("price", "inner_price(x)")
	define("uncalled", "x")
	db.Must("CREATE VIEW priced AS SELECT id, at, price(n) AS n FROM orders")
	query := protocol.Query{Name: "q", SQL: "SELECT id, at, PRICE (n) AS uncalled FROM orders"}
	upserts := []*Copy{db.Copy(upsert, "priced", "at"), db.Copy(upsert, "q", "at", query)}
	appends := []*Copy{db.Copy(appended, "priced", "at"), db.Copy(appended, "q", "at", query)}
	db.areRight(upserts, 0)
	db.areRight(appends, 0)

	define("uncalled", "x + 1")
	define("price", "inner_price(x)")
	db.areRight(appends, 0)

	define("inner_price", "CASE WHEN x = 3 THEN 0 ELSE x END")
	db.areRight(upserts, 0)
	for _, c := range appends {
		c.Stops("was redefined")
	}
}
