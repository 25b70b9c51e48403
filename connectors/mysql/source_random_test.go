package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
)

// A randomValue is SQL in which each "?" is a seeded random number from 0 to 1.
type randomValue struct{ sqlType, value string }

// randomValues has one of each ordinary type.
var randomValues = []randomValue{
	{"bigint", "(? - 0.5) * pow(10, ? * 19)"},
	{"bigint unsigned", "? * 1.8e19"},
	{"int(9) zerofill", "? * 1000"},
	{"bit(12)", "CAST(? * 4000 AS UNSIGNED)"},
	{"year", "1950 + ? * 100"},
	{"decimal(40,10)", "(? - 0.5) * pow(10, ? * 35 - 10)"},
	{"decimal(8,2) zerofill", "? * 100"},
	{"float", "(? - 0.5) * pow(10, ? * 60 - 30)"},
	{"float(7,2)", "? * 100"},
	{"double", "(? - 0.5) * pow(10, ? * 600 - 300)"},
	{"double", "(? - 0.5) * pow(10, ? * 44 - 22)"},
	{"double", "round(? * 20 - 10) * pow(10, round(? * 44 - 22))"},
	{"double(12,3)", "? * 1000"},
	{"date", "DATE '1000-01-01' + INTERVAL floor(? * 3e6) DAY"},
	{"datetime(6)", "TIMESTAMP '1000-01-01 00:00:00' + INTERVAL floor(? * 2e17) MICROSECOND"},
	{"timestamp(3) NULL", "from_unixtime(1e6 + ? * 2e9)"},
	{"time(2)", "sec_to_time((? - 0.5) * 6e6)"},
	{"varchar(20) CHARSET latin1", "substr('é€ ''x\\\\,:1', ? * 10)"},
	{"char(9) CHARSET utf16", "substr('🎩 a ', ? * 5)"},
	{"text CHARSET utf8mb4", "repeat('東\\0\\n', ? * 9)"},
	{"enum('b','a')", "1 + floor(? * 2)"},
	{"set('b','a')", "floor(? * 4)"},
	{"binary(4)", "unhex(hex(floor(? * 1e6)))"},
	{"blob", "unhex(sha2(?, 256))"},
	{"point", "point(?, ?)"},
	{"json", "json_object('n', ?, 's', 'é')"},
}

func createRandomValues(db readtest.Database) {
	create, fill := randomTable(randomValues, 1000)
	db.Must(create + ";" + fill)
}

// randomTable returns the SQL for the table t, with the key id. A tenth of the other values are NULL.
func randomTable(types []randomValue, rows int) (create, fill string) {
	var columns, values []string
	for i, tt := range types {
		columns = append(columns, fmt.Sprintf("c%d %s", i, tt.sqlType))
		values = append(values, "IF(? < 0.1, NULL, "+tt.value+")")
	}
	list := strings.Join(values, ", ")
	for seed := 1; strings.Contains(list, "?"); seed++ {
		list = strings.Replace(list, "?", fmt.Sprintf("rand(%d)", seed*7919), 1)
	}
	return "CREATE TABLE t (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")",
		fmt.Sprintf("INSERT INTO t WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < %d) SELECT id, %s FROM n", rows, list)
}

func TestBothCodecsGiveTheSameValuesAndCheckpoints(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		createRandomValues(db)
		db.Sync("t", "").CodecsAgree()
		db.With("checkpoint_rows", 100).Sync("t", "c14").CodecsAgree()
	})
}
