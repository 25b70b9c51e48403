package file_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

var (
	asCSV     = settings{"format": "csv"}
	asParquet = settings{"format": "parquet"}
)

func decimal(name string, precision, scale int) protocol.Column {
	return protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale}}
}

func list(name string, of protocol.Kind) protocol.Column {
	return protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.KindArray, Elem: &protocol.Type{Kind: of}}}
}

// duckdb runs SQL in the folder with an independent reader of Parquet.
func duckdb(f *folder, sql string) string {
	f.t.Helper()
	cmd := exec.Command(testenv.Program(f.t, "duckdb", "/opt/lighter-*/bin"), "-list", "-noheader", "-nullvalue", "NULL",
		"-c", "SET autoinstall_known_extensions = false; "+sql)
	cmd.Dir = f.URL
	out, err := cmd.CombinedOutput()
	require.NoError(f.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func TestF6ParquetForAnIndependentReader(t *testing.T) {
	f := local(t)
	export(f.destination(asParquet),
		[]protocol.Column{decimal("year", 4, 0), decimal("exact", 32, 16), column("ts", protocol.KindTimestamp), list("list", protocol.KindInteger), decimal("amount", 12, 2)},
		`{"year":2013,"exact":1234567890123456.0123456789012345,"ts":"2024-07-01T12:00:00.123456","list":[null,1],"amount":-0.01}`,
		`{"year":-1,"exact":-1e-16,"ts":"1969-12-31T23:59:59.999999","list":[]}`, `{}`)
	assert.Equal(t, "DECIMAL(4,0)\nDECIMAL(32,16)\nTIMESTAMP\nBIGINT[]\nDECIMAL(12,2)", duckdb(f, "SELECT column_type FROM (DESCRIBE FROM 'users.parquet')"))
	assert.Equal(t, "2013|1234567890123456.0123456789012345|2024-07-01 12:00:00.123456|[NULL, 1]|-0.01\n"+
		"-1|-0.0000000000000001|1969-12-31 23:59:59.999999|[]|NULL\nNULL|NULL|NULL|NULL|NULL", duckdb(f, "FROM 'users.parquet'"))
	assert.Contains(t, duckdb(f, "SELECT logical_type FROM parquet_schema('users.parquet') WHERE name = 'ts'"), "MICROS=MicroSeconds")
}

func TestParquetFromAnIndependentWriter(t *testing.T) {
	f := local(t).put("_SUCCESS", "")
	duckdb(f, `COPY (SELECT 18446744073709551615::UBIGINT u, -5::TINYINT i, -12345678901234567890.123456789012::DECIMAL(32,12) d,
		'nan'::DOUBLE f, 'infinity'::DATE inf, '0044-03-15 (BC)'::DATE bc, TIMESTAMP_NS '2024-07-01 12:00:00.123456789' ns, '\x00\xff'::BLOB b,
		[[1, NULL], [], NULL] l, {'a': [{'x': 1}, NULL], 'b': NULL::INT} s, MAP {1: 'one', 2: NULL} m, NULL::STRUCT(a INT, b INT) n, 'Zoë' t
		FROM range(3000)) TO 'x.parquet' (ROW_GROUP_SIZE 2048)`)
	records := readAll(f.source(""))
	require.Len(t, records, 3000)
	assert.Equal(t, `{"u":18446744073709551615,"i":-5,"d":-12345678901234567890.123456789012,"f":"NaN","inf":"infinity","bc":"0044-03-15 BC",`+
		`"ns":"2024-07-01T12:00:00.123456789","b":"AP8=","l":[[1,null],[],null],"s":{"a":[{"x":1},null],"b":null},"m":{"1":"one","2":null},"n":null,"t":"Zoë"}`, records[2999])

	whole := f.get("x.parquet")
	assert.Contains(t, refusal(f.put("x.parquet", whole[:len(whole)/2]).source("")), "x.parquet: not valid Parquet")
}

func TestD9ParquetKeepsWhatDoesNotFit(t *testing.T) {
	f := local(t)
	out := export(f.destination(asParquet),
		[]protocol.Column{decimal("n", 4, 1), column("at", protocol.KindTimestampTZ), column("open", protocol.KindDecimal), list("grid", protocol.KindInteger)},
		`{"n":1.5,"open":1.5,"grid":[1]}`,
		`{"n":1.25,"at":"2024-07-01T12:00:00.123456789Z","open":1e-30,"grid":[[1]],"extra":"x"}`)
	assert.EqualValues(t, 1, out.Notices(protocol.NoticeFlagged)[0].Value)
	assert.Equal(t, []string{
		`{"n":1.5,"at":null,"open":"1.5","grid":[1],"extra":null,"_lighter_meta":null}`,
		`{"n":null,"at":"2024-07-01T12:00:00.123456Z","open":"1e-30","grid":[[1]],"extra":"x","_lighter_meta":{"changes":[` +
			`{"field":"n","change":"NULLED","reason":"DESTINATION_TYPECAST_ERROR","original":"1.25"},` +
			`{"field":"at","change":"TRUNCATED","reason":"DESTINATION_TYPECAST_ERROR","original":"2024-07-01T12:00:00.123456789Z"}]}}`,
	}, readAll(f.source("")))
}

func TestT11ParquetTakesTheSpellingsThatDatabasesTake(t *testing.T) {
	f := local(t)
	columns := []protocol.Column{
		column("ok", protocol.KindBoolean), column("at", protocol.KindTimestampTZ), column("day", protocol.KindDate), list("flags", protocol.KindBoolean),
	}
	out := export(f.destination(asParquet), columns,
		`{"ok":"t","at":"2024-07-01 12:00:00 +0200","day":"0044-03-15 BC","flags":[0,"t"]}`,
		`{"ok":1,"at":"2024-07-01t10:00:00z","day":"12024-7-1"}`)
	assert.Empty(t, out.Notices(protocol.NoticeFlagged))
	assert.Equal(t, "true|1719828000.0|0044-03-15 (BC)|[false, true]\ntrue|1719828000.0|12024-07-01|NULL",
		duckdb(f, `SELECT ok, epoch("at"), day, flags FROM 'users.parquet'`))
}

func TestParquetFlagsWhatItCannotCarry(t *testing.T) {
	for _, tt := range []struct {
		column        protocol.Column
		value, stored string
	}{
		{column("v", protocol.KindTimestamp), `"infinity"`, "NULL"},
		{column("v", protocol.KindTimestamp), `"294276-12-31T23:59:59"`, "NULL"},
		{column("v", protocol.KindTimestamp), `"2024-07-01T12:00:00+02:00"`, "NULL"},
		{column("v", protocol.KindTime), `"24:00:00"`, "NULL"},
		{column("v", protocol.KindBoolean), `"maybe"`, "NULL"},
		{column("v", protocol.KindFloat), `1e-999`, "NULL"},
		{decimal("v", 4, 1), `"NaN"`, "NULL"},
		{column("v", protocol.KindString), `"a\ud800"`, "a\ufffd"},
	} {
		f := local(t)
		out := export(f.destination(asParquet), []protocol.Column{tt.column}, `{"v":`+tt.value+`}`)
		assert.Len(t, out.Notices(protocol.NoticeFlagged), 1, tt.value)
		assert.Equal(t, tt.stored, duckdb(f, "SELECT v FROM 'users.parquet'"), tt.value)
	}
}

func TestF7EveryKindSurvivesEveryFormat(t *testing.T) {
	columns := []protocol.Column{
		column("bool", protocol.KindBoolean), column("date", protocol.KindDate), column("bin", protocol.KindBinary),
		column("json", protocol.KindJSON), column("text", protocol.KindString), column("int", protocol.KindInteger),
		decimal("dec", 30, 2), column("float", protocol.KindFloat), column("uuid", protocol.KindUUID),
		column("tz", protocol.KindTimestampTZ), column("time", protocol.KindTime), list("list", protocol.KindString),
	}
	record := func(values ...string) string {
		fields := make([]string, len(columns))
		for i, c := range columns {
			fields[i] = fmt.Sprintf("%q:%s", c.Name, append(values, "null")[min(i, len(values))])
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	records := []string{
		record(`true`, `"2024-07-01"`, `"+P9c"`, `{"n":9007199254740993}`, `"00042"`, `-9007199254740993`, `-1234567890123456789012345678.90`,
			`0.1`, `"0b9a4d0e-6c7a-4f3e-9d55-3a1f5c0e2b11"`, `"2024-07-01T10:00:00.123456Z"`, `"12:00:00.5"`, `["a,\"b",null,""]`),
		record(`false`, `"0001-01-01"`, `""`, `"1"`, `""`, `0`, `0.00`, `"-Infinity"`),
		record(`null`, `null`, `null`, `"plain"`, `"=1+1\n"`),
		record(),
	}
	eachStore(t, func(t *testing.T, f *folder) {
		for _, format := range []string{"jsonl", "csv", "parquet"} {
			for _, compression := range []string{"none", "gzip", "zstd"} {
				h := f.destination(settings{"format": format, "compression": compression})
				export(h, columns, records...)
				assert.Equal(t, records, readAll(f.source("")), "%s %s", format, compression)
				assert.Equal(t, kinds(overwriting(users, columns).Stream), kinds(f.source("").Discover()[0]))
				export(h, columns)
				assert.Empty(t, readAll(f.source("")))
			}
		}
	})
}

func TestCSVTextStaysTextInASpreadsheet(t *testing.T) {
	f := local(t)
	columns := []protocol.Column{column("=n", protocol.KindInteger), column("text", protocol.KindString)}
	records := []string{`{"=n":-1,"text":"=1+1"}`, `{"=n":2,"text":"'@x"}`, `{"=n":3,"text":"'tis"}`, `{"=n":4,"text":""}`, `{"=n":5,"text":null}`}
	export(f.destination(asCSV), columns, records...)
	assert.Equal(t, "\"'=n\",text\n-1,\"'=1+1\"\n2,\"''@x\"\n3,'tis\n4,\"\"\n5,\n", f.get("users.csv"))
	assert.Equal(t, records, readAll(f.source("users.csv")))

	edited := f.put("users.csv", "text,=n\nx,1\n").source("")
	assert.Contains(t, explain(t, edited.Read(sdktest.Catalog(overwriting(users, columns))).Err()), "users.csv: line 1: the header is not")

	export(f.destination(asCSV, settings{"formula_guard": false}), columns, records[:2]...)
	assert.Equal(t, "\"=n\",text\n-1,=1+1\n2,'@x\n", f.get("users.csv"))
}

func TestF7TextComesBackFromCSVWithOrWithoutTheManifest(t *testing.T) {
	f := local(t)
	columns := []protocol.Column{column("id", protocol.KindInteger), column("a", protocol.KindString), column("b", protocol.KindString)}
	pieces := rapid.SampledFrom([]string{"", " ", "'", `"`, "=", "-", ",", ";", "|", "\t", "\r", "\n", `\`, "0", "1", ".", "true", "é", "2024-07-01", "1,5", "\x00"})
	text := rapid.Ptr(rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(s []string) string { return strings.Join(s, "") }), true)
	testenv.Check(t, func(rt *rapid.T) {
		var records []string
		for i := range rapid.IntRange(1, 4).Draw(rt, "rows") {
			record, _ := json.Marshal(map[string]any{"id": i, "a": text.Draw(rt, "a"), "b": text.Draw(rt, "b")})
			records = append(records, string(record))
		}
		export(f.destination(asCSV), columns, records...)
		for _, path := range []string{"", "users.csv"} {
			require.JSONEq(rt, "["+strings.Join(records, ",")+"]", "["+strings.Join(readAll(f.source(path)), ",")+"]")
		}
	})
}

func TestUndeclaredFieldsAndSourceNotesGetColumns(t *testing.T) {
	flagged := sdktest.Record(users, `{"id":2,"late":"x"}`)
	flagged.Record.Meta = &protocol.RecordMeta{Changes: []protocol.Change{{Field: "day", Change: "NULLED", Reason: "R", Original: "0000-00-00"}}}
	const second = `{"id":2,"late":"x","_lighter_meta":{"changes":[{"field":"day","change":"NULLED","reason":"R","original":"0000-00-00"}]}}`
	for _, format := range []string{"jsonl", "csv", "parquet"} {
		for _, columns := range [][]protocol.Column{idOnly, nil} {
			f := local(t)
			out := f.destination(settings{"format": format}).Write(catalogOf("shop", overwriting(users, columns)),
				sdktest.Record(users, `{"id":1}`), flagged, sdktest.Complete(users))
			require.NoError(t, out.Err())
			records := readAll(f.source(""))
			require.Len(t, records, 2)
			assert.Equal(t, second, records[1], format)
			assert.Equal(t, []string{"users." + format}, f.names())
		}
	}
}
