package postgres

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

var sourceValues = []struct{ sqlType, value, json, native, exact string }{
	{"bigint", "9007199254740993", "9007199254740993", "bigint", ""},
	{"numeric", "12345678901234567890.123456789012", "12345678901234567890.123456789012", "numeric", ""},
	{"numeric(12,2)", "NaN", `"NaN"`, "numeric(12,2)", ""},
	{"numeric(3,-2)", "12300", "12300", "numeric(3,-2)", ""},
	{"float8", "0.30000000000000004", "0.30000000000000004", "double precision", ""},
	{"float8", "-Infinity", `"-Infinity"`, "double precision", ""},
	{"real", "1e-40", "1e-40", "real", ""},
	{"boolean", "no", "false", "boolean", ""},
	{"text", "", `""`, "text", ""},
	{"text", `\N`, `"\\N"`, "text", ""},
	{"varchar(20)", "a\t\"é\"\r\n\\\x01🚚", `"a\t\"é\"\r\n\\\u0001🚚"`, "character varying(20)", ""},
	{"char(3)", "a", `"a  "`, "character(3)", ""},
	{"bytea", `\x00ff5c`, `"AP9c"`, "bytea", ""},
	{"bytea", `\x`, `""`, "bytea", ""},
	{"bytea", strings.Repeat("aaa", 1000), `"` + strings.Repeat("YWFh", 1000) + `"`, "bytea", ""},
	{"money", "-1234567.05", "-1234567.05", "money", ""},
	{"money", "0.05", "0.05", "money", ""},
	{"date", "0044-03-15 BC", `"0044-03-15 BC"`, "date", ""},
	{"timestamp", "-infinity", `"-infinity"`, "timestamp without time zone", ""},
	{"timestamp(3)", "12024-07-01 12:00:00.123", `"12024-07-01T12:00:00.123"`, "timestamp(3) without time zone", ""},
	{"timestamptz", "2024-07-01 12:00:00.123456+02", `"2024-07-01T10:00:00.123456Z"`, "timestamp with time zone", ""},
	{"timestamptz", "0044-03-15 12:00:00+00 BC", `"0044-03-15T12:00:00Z BC"`, "timestamp with time zone", ""},
	{"time", "24:00", `"24:00:00"`, "time without time zone", ""},
	{"timetz", "12:00+02", `"12:00:00+02:00"`, "time with time zone", ""},
	{"timetz", "12:00:00.5-05:30", `"12:00:00.5-05:30"`, "time with time zone", ""},
	{"interval", "1 year -2 days 3 hours", `"1 year -2 days +03:00:00"`, "interval", ""},
	{"tstzrange", "[2024-07-01 02:00+02,)", `"[\"2024-07-01 00:00:00+00\",)"`, "tstzrange", ""},
	{"inet", "192.0.2.1/24", `"192.0.2.1/24"`, "inet", ""},
	{"bit(3)", "010", `"010"`, "bit(3)", ""},
	{"int2vector", "1 2", `"1 2"`, "int2vector", ""},
	{"regclass", "pg_class", `"pg_class"`, "", ""},
	{"jsonb", `{"n": 9007199254740993, "s": "a\nb"}`, `{"n": 9007199254740993, "s": "a\nb"}`, "jsonb", ""},
	{"jsonb", "null", "null", "jsonb", "null"},
	{"json", " {\"a\":\r\n1}\n", `{"a":1}`, "json", " {\"a\":\r\n1}\n"},
	{"int[]", "{{1,2},{3,NULL}}", "[[1,2],[3,null]]", "integer[]", ""},
	{"int[]", "{}", "[]", "integer[]", ""},
	{"int[]", "[0:1]={7,8}", "[7,8]", "integer[]", "[0:1]={7,8}"},
	{"varchar(9)[]", `{"NULL",NULL,"","a,\"}\\"}`, `["NULL",null,"","a,\"}\\"]`, "character varying(9)[]", ""},
	{"bytea[]", `{"\\x00ff5c"}`, `["AP9c"]`, "bytea[]", ""},
	{"timestamptz[]", `{"2024-07-01 12:00+02",infinity}`, `["2024-07-01T10:00:00Z","infinity"]`, "timestamp with time zone[]", ""},
	{"box[]", "{(1,1),(0,0);(2,2),(0,0)}", `["(1,1),(0,0)","(2,2),(0,0)"]`, "box[]", ""},
	{"jsonb[]", `{"null",NULL}`, "[null,null]", "jsonb[]", `{"null",NULL}`},
	{"jsonb[]", `{[1],[2]}`, "[[1],[2]]", "jsonb[]", `{[1],[2]}`},
	{"mood", "so so", `"so so"`, "", ""},
	{"mood[]", `{"so so"}`, `["so so"]`, "", ""},
	{"pair", `(1,"a b")`, `"(1,\"a b\")"`, "", ""},
	{"cost", "1.5", "1.50", "numeric(6,2)", ""},
	{"cost[]", "{1.5}", "[1.50]", "numeric(6,2)[]", ""},
	{"tags", "{a}", `["a"]`, "character varying(5)[]", ""},
	{"tags[]", `{"{a,b}","{c}"}`, `"{\"{a,b}\",\"{c}\"}"`, "", ""},
}

// createSourceValues makes the table t, with a row of sourceValues and a row of NULLs, and returns its columns.
func createSourceValues(db readtest.Database) (names []string) {
	var columns []string
	for i, tt := range sourceValues {
		names = append(names, fmt.Sprint("c", i))
		columns = append(columns, fmt.Sprintf("%s::%s AS %s", textLiteral([]byte(tt.value)), tt.sqlType, names[i]))
	}
	db.Must(`CREATE TYPE mood AS ENUM ('so so'); CREATE TYPE pair AS (n int, s text);
		CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN cost AS price; CREATE DOMAIN tags AS varchar(5)[];
		CREATE TABLE t AS SELECT ` + strings.Join(columns, ", ") + `; INSERT INTO t DEFAULT VALUES`)
	return names
}

func TestQ4Q7ValuesAreExact(t *testing.T) {
	server := testenv.Postgres(t)
	db := sourceAt(t, server.URL)
	createSourceValues(db)
	for _, setting := range []string{"TimeZone = 'Asia/Tokyo'", "DateStyle = German", "IntervalStyle = sql_standard", "bytea_output = escape", "extra_float_digits = 0"} {
		db.Must("ALTER DATABASE " + server.Name + " SET " + setting)
	}
	s := db.Sync("t", "")
	records := s.Run()
	assert.Equal(t, records, db.Sync("q", "", protocol.Query{Name: "q", SQL: "TABLE t"}).Run())
	var values, nulls map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(records[0]), &values))
	require.NoError(t, json.Unmarshal([]byte(records[1]), &nulls))
	for i, c := range s.Columns() {
		tt := sourceValues[i]
		assert.Equal(t, tt.json, string(values[c.Name]), tt)
		assert.Equal(t, tt.native, c.Type.Native, tt)
		assert.Equal(t, tt.exact, s.Meta()[0].Exact[c.Name], tt)
		assert.Equal(t, "null", string(nulls[c.Name]), tt)
	}
	assert.Empty(t, s.Meta()[1])
	s.CodecsAgree()
	assert.Equal(t, protocol.Type{Kind: protocol.KindDecimal, Precision: 12, Scale: 2, System: "postgres", Native: "numeric(12,2)"}, s.Columns()[2].Type)
	assert.Zero(t, s.Columns()[3].Type.Precision)
}

func TestMoneyKeepsTheScaleOfItsCurrency(t *testing.T) {
	for scale, want := range map[int]string{0: "-105", 2: "-1.05", 3: "-0.105"} {
		got, _ := moneyTextEncoder(scale)(nil, []byte("-$1.05"))
		assert.Equal(t, want, string(got))
	}
}

func TestAnyTextSurvivesCopyAndArrays(t *testing.T) {
	s, err := openSource(t.Context(), SourceConfig{Connection: connectionTo(testenv.Postgres(t).URL)})
	require.NoError(t, err)
	defer s.Close()
	array := arrayText{element: sqlread.AppendString, delimiter: ','}.encoder()
	testenv.Check(t, func(rt *rapid.T) {
		texts := rapid.SliceOfN(rapid.StringMatching(`(NULL|[N\\\t\n\r\x08"'{},= é]){0,6}`), 1, 5).Draw(rt, "texts")
		var literals []string
		for _, text := range texts {
			literals = append(literals, textLiteral([]byte(text)))
		}
		list := strings.Join(literals, ", ")
		require.NoError(rt, s.Scan(t.Context(), "SELECT ARRAY["+list+"], NULL, "+list, func(row [][]byte) error {
			var got []string
			encoded, _ := array(nil, row[0])
			require.NoError(rt, json.Unmarshal(encoded, &got))
			require.Equal(rt, texts, got)
			require.Nil(rt, row[1])
			for i, text := range texts {
				require.Equal(rt, []byte(text), row[2+i])
			}
			return nil
		}))
	})
}

func FuzzCopyLineOfArrays(f *testing.F) {
	f.Add([]byte("[0:1]={\"a\\\\\"b\",NULL}\t\\N\t{{1},{2}}\n"))
	array := arrayText{element: sqlread.AppendString, delimiter: ','}.encoder()
	f.Fuzz(func(t *testing.T, line []byte) {
		tabs := strings.Count(string(line), "\t")
		row := new(source).split(line)
		require.Len(t, row, tabs+1)
		for _, v := range row {
			array(nil, v)
		}
	})
}

func connectionTo(url string) (c Connection) {
	c.URL = url
	return c
}

// ordersEncoder returns what turns a typical line of COPY into a record.
func ordersEncoder() func() int {
	var columns []sqlread.Column
	for i, oid := range []uint32{20, 23, 25, 1700, 701, 16, 1184, 1082, 2950, 25, 3802} {
		c := baseType{typeRef: typeRef{oid, -1}}.column(2)
		c.Name = fmt.Sprintf("column%d", i)
		columns = append(columns, c)
	}
	s, encoder := &source{}, sqlread.NewEncoder(columns)
	line := []byte("104729\t7920\tshipped\t1047.29\t0.35409121129107\tt\t2024-02-06 08:44:30.092203+00\t2024-02-06\t" +
		"8f14e45f-ceea-167a-5a36-dedd4bea2543\tstandard delivery reference c9f0f895fb98ab9159f51fd0297e236d\t" + `{"gift": false, "items": 3, "channel": "app"}` + "\n")
	return func() int {
		record, _ := encoder.Encode(s.split(line))
		return len(record)
	}
}

func TestTranscodingAllocatesNothing(t *testing.T) {
	encode := ordersEncoder()
	assert.Zero(t, testing.AllocsPerRun(10, func() { encode() }))
}

func BenchmarkTranscode(b *testing.B) {
	encode := ordersEncoder()
	for b.Loop() {
		b.SetBytes(int64(encode()))
	}
}
