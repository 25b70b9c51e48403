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
		c.Stops("a view that it reads was redefined")
	}
}
