package iceberg

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func kind(k protocol.Kind) protocol.Type { return protocol.Type{Kind: k} }

func decimal(precision, scale int) protocol.Type {
	return protocol.Type{Kind: protocol.KindDecimal, Precision: precision, Scale: scale}
}

// A sample is a value in JSON, with its column's type and what the readers show.
type sample struct {
	declared                          protocol.Type
	value, column, python, clickhouse string
}

// loadSamples loads one row, with a column for each.
func (l *lake) loadSamples(samples []sample) (feed, *sdktest.Output) {
	columns, data := []protocol.Column{idColumn}, `{"id":1`
	for i, s := range samples {
		columns = append(columns, protocol.Column{Name: fmt.Sprint("c", i), Type: s.declared})
		data += fmt.Sprintf(`,"c%d":%s`, i, s.value)
	}
	f := newFeed("samples", "append", columns...)
	return f, l.load(f, data+"}")
}

func TestValuesArriveExactly(t *testing.T) {
	samples := []sample{
		{kind(protocol.KindBoolean), `true`, "boolean", "true", "true"},
		{small, `-2147483648`, "int", "-2147483648", "-2147483648"},
		{integer, `9223372036854775807`, "long", "9223372036854775807", "9223372036854775807"},
		{protocol.Type{Kind: protocol.KindInteger, Bits: 65}, `18446744073709551615`, "decimal(20, 0)", "18446744073709551615", "18446744073709551615"},
		{decimal(9, 2), `-0.05`, "decimal(9, 2)", "-0.05", "-0.05"},
		{decimal(18, 3), `999999999999999.999`, "decimal(18, 3)", "999999999999999.999", "999999999999999.999"},
		{decimal(19, 1), `-999999999999999999.9`, "decimal(19, 1)", "-999999999999999999.9", "-999999999999999999.9"},
		{decimal(0, 0), `-1.000000000000000001`, "decimal(38, 18)", "-1.000000000000000001", "-1.000000000000000001"},
		{decimal(60, 2), `"1.25"`, "string", "1.25", "1.25"},
		{protocol.Type{Kind: protocol.KindFloat, Bits: 32}, `1.5`, "float", "1.5", "1.5"},
		{kind(protocol.KindFloat), `"NaN"`, "double", "nan", "nan"},
		{kind(protocol.KindFloat), `"-Infinity"`, "double", "-inf", "-inf"},
		{text, `"Zoë 🎩 and more than sixteen"`, "string", "Zoë 🎩 and more than sixteen", "Zoë 🎩 and more than sixteen"},
		{text, `""`, "string", "", ""},
		{kind(protocol.KindBinary), `"YWI="`, "binary", "6162", "ab"},
		{kind(protocol.KindUUID), `"eb26bdb1-a1d8-4aa6-990e-da940875492c"`, "string", "eb26bdb1-a1d8-4aa6-990e-da940875492c", "eb26bdb1-a1d8-4aa6-990e-da940875492c"},
		{kind(protocol.KindDate), `"1969-12-31"`, "date", "1969-12-31", "1969-12-31"},
		{kind(protocol.KindTime), `"24:00:00"`, "string", "24:00:00", "24:00:00"},
		{kind(protocol.KindTimeTZ), `"12:00:00+02:00"`, "string", "12:00:00+02:00", "12:00:00+02:00"},
		{kind(protocol.KindTimestamp), `"1969-12-31T23:59:59.999999"`, "timestamp", "1969-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999"},
		{instant, `"2024-07-01T12:00:00.5Z"`, "timestamptz", "2024-07-01 12:00:00.500000+00:00", "2024-07-01 12:00:00.500000"},
		{kind(protocol.KindJSON), `{"a":[1e400,{"b":null}]}`, "string", `{"a":[1e400,{"b":null}]}`, `{"a":[1e400,{"b":null}]}`},
		{kind(protocol.KindJSON), `"1"`, "string", `"1"`, `"1"`},
		{protocol.Type{Kind: protocol.KindArray, Elem: &integer}, `[[1],[null]]`, "string", `[[1],[null]]`, `[[1],[null]]`},
	}
	l := newLake(t)
	f, out := l.loadSamples(samples)
	assert.Empty(t, out.Notices(protocol.NoticeFlagged))
	fields, stored := l.schema("samples"), l.readBack(f).Records("samples")[0]
	inPython := l.python(`result = table("samples").scan().to_arrow().to_pylist()[0].values()`)
	inClickHouse := l.ClickHouse("samples", "SELECT arrayJoin([* APPLY toString]) FROM TABLE")
	for i, s := range samples {
		assert.Equal(t, fmt.Sprintf("%d c%d %s", i+2, i, s.column), fields[i+1])
		assert.Equal(t, s.python, inPython[i+1])
		assert.Equal(t, s.clickhouse, inClickHouse[i+1])
		assert.Contains(t, stored, fmt.Sprintf(`"c%d":%s`, i, s.value))
	}
}

func TestValuesThatDoNotFitAreFlagged(t *testing.T) {
	samples := []sample{
		{declared: small, value: `2147483648`, python: "NULL"},
		{declared: decimal(9, 2), value: `"NaN"`, python: "NULL"},
		{declared: decimal(9, 2), value: `0.001`, python: "NULL"},
		{declared: decimal(0, 0), value: `1e30`, python: "NULL"},
		{declared: decimal(0, 0), value: `0.33333333333333333333`, python: "0.333333333333333333"},
		{declared: kind(protocol.KindDate), value: `"infinity"`, python: "NULL"},
		{declared: instant, value: `"-infinity"`, python: "NULL"},
		{declared: instant, value: `"2024-07-01T14:00:00.1234567+02:00"`, python: "2024-07-01 12:00:00.123456+00:00"},
		{declared: text, value: `"\ud800"`, python: "\uFFFD"},
	}
	l := newLake(t)
	f, out := l.loadSamples(samples)
	assert.EqualValues(t, 1, out.Notices(protocol.NoticeFlagged)[0].Value)
	inPython := l.python(`result = table("samples").scan().to_arrow().to_pylist()[0].values()`)
	back := l.readBack(f).Messages
	changes := back[slices.IndexFunc(back, func(m *protocol.Message) bool { return m.Record != nil })].Record.Meta.Changes
	require.Len(t, changes, len(samples))
	for i, s := range samples {
		assert.Equal(t, s.python, inPython[i+1])
		assert.Equal(t, s.python == "NULL", changes[i].Change == protocol.ChangeNulled)
		if s.declared != text {
			assert.Contains(t, []string{changes[i].Original, `"` + changes[i].Original + `"`}, s.value)
		}
	}

	l.config["strict"] = true
	refuses(t, l.try(f, `{"id":"x"}`).Err(), `field "id"`, "strict")
}

func TestUndeclaredFieldsAreKept(t *testing.T) {
	l, users := newLake(t), newFeed("users", "append")
	l.load(users, `{"id":1,"name":"a","more":[1]}`)
	l.has("users", "id,_lighter_meta", `1|{"undeclared":{"more":[1]}}`)
	assert.Equal(t, []string{`{"id":1,"name":"a","more":[1]}`}, l.readBack(users).Records("users"))
}

func TestNamesThatDifferByCaseKeepTheirColumns(t *testing.T) {
	l := newLake(t)
	columns := []protocol.Column{{Name: "Id", Type: text}, idColumn, {Name: "_pos", Type: text}, {Name: "_lighter_meta", Type: text}, {Name: "a b.c", Type: text}}
	record := `{"Id":"A","id":1,"_pos":"p","_lighter_meta":"m","a b.c":"d"}`
	l.load(newFeed("Line Items", "append", columns...), record)
	assert.Equal(t, []string{record}, l.readBack(newFeed("Line Items", "append", columns...)).Records("Line Items"))
	l.load(newFeed("Line Items", "append", columns[0]), `{"Id":"B"}`)
	l.has("line_items", "id,Id_82ad9b0c", "1|A", "NULL|B")
	assert.Equal(t, []string{"d"}, l.ClickHouse("line_items", `SELECT "a b.c" FROM TABLE WHERE id = 1`))
}

func TestPlainNames(t *testing.T) {
	for name, want := range map[string]string{"orders": `^orders$`, "Line-Items": `^line_items$`, "_x": `^x_\w{8}$`, "заказы": `^\w{8}$`, "": `^\w{8}$`} {
		assert.Regexp(t, want, plainName(name))
	}
}

func usersWith(mode string, columns ...protocol.Column) feed {
	return newFeed("users", mode, append([]protocol.Column{{Name: "id", Type: small}}, columns...)...)
}

func TestColumnsAreAddedAndWidenedByFieldID(t *testing.T) {
	l := newLake(t)
	l.load(usersWith("upsert", protocol.Column{Name: "price", Type: decimal(5, 2)}, nameCol), `{"id":1,"price":1.5,"name":"a"}`, `{"id":2,"price":2,"name":"a"}`)
	wider := newFeed("users", "upsert", idColumn, protocol.Column{Name: "price", Type: decimal(20, 2)}, protocol.Column{Name: "city", Type: text})
	out := l.load(wider, `{"id":2,"price":123456789012345678.25,"city":"Oslo"}`)
	assert.Len(t, out.Notices(protocol.NoticeSchemaChange), 3)
	assert.Equal(t, []string{"1 id long", "2 price decimal(20, 2)", "3 name string", "4 _lighter_meta string", "5 city string"}, l.schema("users"))
	assert.Equal(t, "2", l.summary("users")["total-data-files"], "none was written again")
	l.has("users", "id,name,city", "1|a|NULL", "2|NULL|Oslo")
	assert.ElementsMatch(t, []string{`{"id":1,"price":1.50,"city":null}`, `{"id":2,"price":123456789012345678.25,"city":"Oslo"}`}, l.readBack(wider).Records("users"))
}

func TestAColumnThatIcebergCannotWidenIsWrittenAgain(t *testing.T) {
	l := newLake(t)
	l.config["partition_by"] = map[string]string{"users": "id"}
	l.load(usersWith("upsert", protocol.Column{Name: "at", Type: kind(protocol.KindDate)}), `{"id":1,"at":"2024-07-01"}`, `{"id":2}`, `{"id":3}`)
	l.load(usersWith("upsert", protocol.Column{Name: "at", Type: kind(protocol.KindDate)}), deleted(3))
	retyped := newFeed("users", "upsert", protocol.Column{Name: "id", Type: text}, protocol.Column{Name: "at", Type: instant})
	l.load(retyped, `{"id":"2","at":"2024-07-02T10:00:00Z"}`, `{"id":"x"}`)
	l.has("users", "id", "1", "2", "x")
	assert.ElementsMatch(t,
		[]string{`{"id":"1","at":"2024-07-01T00:00:00Z"}`, `{"id":"2","at":"2024-07-02T10:00:00Z"}`, `{"id":"x","at":null}`},
		l.readBack(retyped).Records("users"))
	l.hasNoUnusedFiles("users")
}

func TestAnOverwriteTakesTheNewColumns(t *testing.T) {
	l := newLake(t)
	l.load(usersWith("overwrite", nameCol, protocol.Column{Name: "secret", Type: text}), `{"id":1,"name":"a","secret":"s"}`)
	l.load(usersWith("overwrite", protocol.Column{Name: "name", Type: integer}), `{"id":2,"name":7}`)
	assert.Equal(t, []string{"1 id int", "5 name long", "4 _lighter_meta string"}, l.schema("users"))
	l.has("users", "id,name", "2|7")
}

func TestTypesAreLearntDuringALoad(t *testing.T) {
	set(t, &flushSize, 20)
	unknown := protocol.Type{Kind: protocol.KindString, Unknown: true, Learnt: true}
	for _, mode := range []string{"append", "overwrite", "upsert"} {
		t.Run(mode, func(t *testing.T) {
			l := newLake(t)
			f := usersWith(mode, protocol.Column{Name: "a", Type: integer}, protocol.Column{Name: "b", Type: unknown})
			wider := usersWith(mode, protocol.Column{Name: "a", Type: text}, protocol.Column{Name: "b", Type: integer}, nameCol)
			evolution := &protocol.Message{Type: protocol.TypeEvolution, Evolution: &protocol.Evolution{Stream: f.id(), JSONSchema: wider.Stream.JSONSchema}}
			input := slices.Concat(
				f.records(`{"id":1,"a":1}`, `{"id":2,"a":2}`), f.end()[:1], f.records(`{"id":3,"a":3}`, `{"id":4,"a":4}`, `{"id":5,"a":5}`, `{"id":6,"a":6}`),
				[]*protocol.Message{evolution}, f.records(`{"id":7,"a":"x","b":1,"name":"n"}`), f.end())
			require.NoError(t, l.harness().Write(l.catalog(f), input...).Err())
			l.has("users", "a,b,name", "1|NULL|NULL", "2|NULL|NULL", "3|NULL|NULL", "4|NULL|NULL", "5|NULL|NULL", "6|NULL|NULL", "x|1|n")
			assert.Contains(t, l.schema("users")[2], "b long")
			l.hasNoUnusedFiles("users")
		})
	}
}

func TestPartitions(t *testing.T) {
	l := newLake(t)
	events := usersWith("upsert", protocol.Column{Name: "at", Type: instant}, protocol.Column{Name: "The Region", Type: text}, protocol.Column{Name: "price", Type: decimal(20, 2)})
	partitions := func() []string {
		return l.python(`result = {str(f.file.partition) for f in table("users").scan().plan_files()}`)
	}
	finds := func(filter, sql string, want ...string) {
		t.Helper()
		assert.ElementsMatch(t, want, l.python(`result = rows("users", "id", %q)`, filter))
		assert.ElementsMatch(t, want, l.ClickHouse("users", "SELECT id FROM TABLE WHERE "+sql))
	}
	l.config["partition_by"] = map[string]string{"users": "day(at)"}
	l.load(events, `{"id":1,"at":"1969-12-31T23:59:59.5Z"}`, `{"id":2,"at":"2024-07-01T01:00:00+02:00"}`, `{"id":3}`, `{"id":4,"at":"infinity"}`)
	assert.ElementsMatch(t, []string{"Record[-1]", "Record[19904]", "Record[None]"}, partitions())
	finds("at < '1970-01-01T00:00:00+00:00'", "at < '1970-01-01'", "1")

	l.config["partition_by"] = map[string]string{"users": "month(at), The Region, price"}
	l.load(events, `{"id":3,"at":"1969-12-01T00:00:00Z","The Region":"a/b=c","price":-1.5}`, `{"id":5,"The Region":""}`)
	assert.Subset(t, partitions(), []string{"Record[-1]", "Record[-1, a/b=c, -1.50]", "Record[None, , None]"})
	finds("at < '1970-01-01T00:00:00+00:00'", "at < '1970-01-01'", "1", "3")
	finds("at is null", "at IS NULL", "4", "5")
	finds("price < 0", "price < 0", "3")

	delete(l.config, "partition_by")
	l.load(events, `{"id":6,"at":"2024-07-01T00:00:00Z"}`, deleted(5))
	assert.Contains(t, partitions(), "Record[654, None, None]", "the table keeps its partitioning")

	l.config["partition_by"] = map[string]string{"users": ""}
	events.SyncMode, events.DestinationMode = protocol.FullRefresh, protocol.Overwrite
	l.load(events, `{"id":7,"at":"2024-07-01T00:00:00Z"}`)
	assert.Equal(t, []string{"Record[]"}, partitions())
	l.has("users", "id", "7")
}

func TestDeletesStillApplyAfterAPartitionColumnIsWidened(t *testing.T) {
	l := newLake(t)
	l.config["partition_by"] = map[string]string{"users": "price"}
	price := func(precision int) feed {
		return usersWith("upsert", protocol.Column{Name: "price", Type: decimal(precision, 2)})
	}
	l.load(price(5), `{"id":1,"price":-1.5}`, `{"id":2,"price":-1.5}`, `{"id":3,"price":-1.5}`, `{"id":4,"price":-1.5}`)
	l.load(price(22), deleted(1))
	l.has("users", "id", "2", "3", "4")
	assert.Equal(t, "2 price decimal(22, 2)", l.schema("users")[1])
	assert.Empty(t, l.summary("users")["added-data-files"])
}

func TestTooManyPartitionsAreRefused(t *testing.T) {
	l := newLake(t)
	l.config["partition_by"] = map[string]string{"users": "id"}
	refuses(t, l.try(newFeed("users", "append"), numbered(1, 10_001, "a")...).Err(), "more than 10000 partitions")
	assert.Empty(t, l.Files("users"))
}
