package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// binaryValues has the special values of each type with a binary form, and SQL for a random one.
var binaryValues = []struct{ sqlType, special, random string }{
	{"bool", "t|f", "random() < 0.5"},
	{"int2", "-32768|32767|0", "(random() - 0.5) * 65000"},
	{"int4", "-2147483648|2147483647", "(random() - 0.5) * 4e9"},
	{"int8", "-9223372036854775808|9223372036854775807", "(random() - 0.5) * 10 ^ (random() * 19)"},
	{"oid", "0|4294967295", "(random() * 4e9)::int8"},
	{"float4", "NaN|Infinity|-Infinity|-0|1e-45|3.4028235e38|16777216", "(random() - 0.5) * 10 ^ (random() * 70 - 35)"},
	{"float8", "NaN|Infinity|-Infinity|-0|5e-324|1.7976931348623157e308|1e23", "(random() - 0.5) * 10 ^ (random() * 600 - 300)"},
	{
		"numeric", "NaN|Infinity|-Infinity|0|0.000|-0.00001|10000|9999.9999|1.10|1e131071|-1e-16383|100000000.00000000",
		"round((random() - 0.5)::numeric * 10::numeric ^ (random() * 60 - 20)::int, (random() * 40 - 5)::int)",
	},
	{"numeric(3,-2)", "12300|0", "random() * 9000"},
	{"cost", "0|-1.5", "random() * 9000"},
	{"bytea", `\x|\x00ff`, "decode(md5(random()::text), 'hex')"},
	{"uuid", "00000000-0000-0000-0000-000000000000", "md5(random()::text)"},
	{"date", "infinity|-infinity|4714-11-24 BC|0001-12-31 BC|0001-01-01|5874897-12-31", "date '4713-01-01 BC' + (random() * 4e6)::int"},
	{"time", "00:00|24:00|23:59:59.999999", "time '00:00' + random() * interval '1 day'"},
	{"timetz", "24:00-15:59:59|00:00+15:59:59|12:00+00|01:00-00:00:01", "(time '00:00' + random() * interval '1 day') || '-0' || (random() * 9)::int"},
	{
		"timestamp", "infinity|-infinity|4714-11-24 BC|294276-12-31 23:59:59.999999|1999-12-31 23:59:59.999999|1969-12-31 23:59:59.5",
		"timestamp '4713-01-01 BC' + random() * interval '4000000 days'",
	},
	{"timestamptz", "infinity|-infinity|0001-01-01 00:00+05", "timestamptz '1900-01-01Z' + random() * interval '80000 days'"},
	{"text", "|é🚚|\\N|\t\n", "chr(1 + (random() * 5000)::int) || random()"},
	{"jsonb", `null|"null"|1.50|{"a": [1e400]}`, "jsonb_build_object('n', random())"},
}

func TestBothCodecsGiveTheSameValuesAndCheckpoints(t *testing.T) {
	db := sourceDB(t).With("checkpoint_rows", 100)
	var columns, random, special, names []string
	for i, tt := range binaryValues {
		name := fmt.Sprint("c", i)
		names = append(names, name)
		columns = append(columns, name+" "+tt.sqlType)
		random = append(random, fmt.Sprintf("(%s)::%s", tt.random, tt.sqlType))
		for value := range strings.SplitSeq(tt.special, "|") {
			special = append(special, fmt.Sprintf("INSERT INTO t (%s) VALUES (%s)", name, textLiteral([]byte(value))))
		}
	}
	db.Must(fmt.Sprintf(`CREATE DOMAIN cost AS numeric(6,2); CREATE TABLE t (%s, id serial PRIMARY KEY); CREATE VIEW v AS TABLE t;
		SELECT setseed(0.5); INSERT INTO t SELECT %s FROM generate_series(1, 500); %s`,
		strings.Join(columns, ", "), strings.Join(random, ", "), strings.Join(special, "; ")))

	db.Sync("t", "").CodecsAgree()
	db.Sync("t", "c16").CodecsAgree()
	db.Sync("v", "c15").CodecsAgree()
	hashed := db.Sync("t", "")
	hashed.Lighter.Protection = protocol.Protection{Hashed: names[:len(names)-3]}
	hashed.CodecsAgree()
}

func TestAColumnWhoseTypeChangesIsNotMisread(t *testing.T) {
	db := sourceDB(t)
	db.Must("CREATE TABLE t AS SELECT 1::int8 id")
	catalog := sdktest.Catalog(db.Sync("t", "").ConfiguredStream)
	catalog.Lighter = &protocol.CatalogOptions{Rows: true}
	session := db.Harness().Session()
	session.Request(protocol.Request{Command: protocol.CommandDiscover})
	db.Must("ALTER TABLE t ALTER id TYPE float8")
	out, _ := session.Request(protocol.Request{Command: protocol.CommandRead, Catalog: catalog})
	require.ErrorContains(t, out.Err(), `the type of column "id" changed`)
	assert.Equal(t, protocol.TransientError, protocol.AsFailure(out.Err()).Kind)
	assert.Empty(t, out.Records("t"))
}
