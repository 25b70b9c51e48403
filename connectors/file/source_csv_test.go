package file_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestF1Encodings(t *testing.T) {
	const text = "id;name\r\n1;Zoë\r\n"
	want := []string{`{"id":1,"name":"Zoë"}`}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	f := local(t).put("bom.csv", "\ufeff"+text).put("wide.csv", utf16).put("bare.csv", utf16[2:]).put("old.csv", "id;name\r\n1;Zo\xeb\r\n")

	assert.Equal(t, want, readAll(f.source("bom.csv")))
	assert.Equal(t, want, readAll(f.source("wide.csv")))
	assert.Equal(t, want, readAll(f.source("old.csv", settings{"encoding": "windows-1252"})))
	assert.Regexp(t, `old\.csv: line 2: the text is not in UTF-8; set "encoding"`, refusal(f.source("old.csv")))
	assert.Regexp(t, `bare\.csv: line 1: .*"encoding"`, refusal(f.source("bare.csv")))
}

func TestBytesThatMeanNothingInTheEncodingAreNotReplaced(t *testing.T) {
	f := local(t).put("a.csv", "name\n"+strings.Repeat("\x93\xfa\x96\x7b\n", 5000)+"Zo\xeb\n").put("b.csv", "a\x00\n\x00\xfd\xff")
	assert.Contains(t, refusal(f.source("a.csv", settings{"encoding": "shift_jis"})), "a.csv: line 5002: the text is not in shift_jis")
	assert.Equal(t, []string{"{\"a\":\"\uFFFD\"}"}, readAll(f.source("b.csv", settings{"encoding": "utf-16le"})), "here it is the file's own")
}

func TestF2QuotesEscapesAndRaggedRows(t *testing.T) {
	const quoted = "a,b,c\n1,\"x, y\nsaid \"\"z\"\"\",3\n"
	f := local(t).put("quoted.csv", quoted).put("long.csv", quoted+"1,2,3,4\n").put("only.csv", "a,b,c\nw,x,y,z\n").
		put("escaped.csv", `a,b`+"\n"+`"say \"hi\" C:\\dir\new",x\,y`+"\n")

	assert.Equal(t, []string{`{"a":1,"b":"x, y\nsaid \"z\"","c":3}`}, readAll(f.source("quoted.csv")))
	assert.Equal(t, []string{`{"a":"say \"hi\" C:\\dir\\new","b":"x,y"}`}, readAll(f.source("escaped.csv", settings{"escape": `\`})))
	assert.Regexp(t, `escaped\.csv: line 2: .*set "escape"`, refusal(f.source("escaped.csv")))
	assert.Contains(t, refusal(f.source("long.csv")), "long.csv: line 4: the row has 4 fields, but the header has 3")
	assert.Contains(t, refusal(f.source("only.csv")), "only.csv: line 2: the row has 4 fields")
}

func TestF3InferenceLosesNoValue(t *testing.T) {
	var first strings.Builder
	first.WriteString("zip,country,note,code\n00042,NA, x ,1\n")
	for i := 2; i <= 50_000; i++ {
		fmt.Fprintf(&first, "1,US,y,%d\n", i)
	}
	first.WriteString("1,US,y,A7\n")
	f := local(t).put("1.csv", first.String()).put("2.csv", "code,zip,country,note,added\n8,9,DE,z,1.50\n")

	assert.Equal(t, "zip:string country:string note:string code:string added:decimal", kinds(f.source("").Discover()[0]))
	records := readAll(f.source(""))
	require.Len(t, records, 50_002)
	assert.Equal(t, `{"zip":"00042","country":"NA","note":" x ","code":"1"}`, records[0])
	assert.Equal(t, `{"zip":"1","country":"US","note":"y","code":"A7"}`, records[50_000])
	assert.Equal(t, `{"code":"8","zip":"9","country":"DE","note":"z","added":1.50}`, records[50_001])

	sampled := readAll(f.source("1.csv", settings{"infer_rows": 100}))
	assert.Equal(t, `{"zip":"1","country":"US","note":"y","code":"A7"}`, sampled[50_000])
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := []string{`{"id":1,"name":"Zoë","due":"2024-02-01","sum":1234.50}`, `{"id":2,"name":null,"due":"2024-02-13","sum":-0.5}`}
	const rows = "1,Zoë,2024-02-01,1234.50\n2,,2024-02-13,-0.5\n"
	const clean = "id,name,due,sum\n" + rows
	for name, content := range map[string]string{
		"no last newline":     strings.TrimSpace(clean),
		"carriage returns":    strings.ReplaceAll(clean, "\n", "\r"),
		"tabs":                strings.ReplaceAll(clean, ",", "\t"),
		"bars":                strings.ReplaceAll(clean, ",", "|"),
		"spaces after commas": strings.ReplaceAll(clean, ",", ", "),
		"blank rows":          "\n" + strings.ReplaceAll(clean, "\n", "\n,,,\n\n"),
		"title":               "Open invoices\n" + clean,
		"padded title":        "Invoices,,,\n,,,\n" + clean,
		"title with a comma":  "Invoices, February\n\n" + clean,
		"comments":            "# exported\n# by, us\n" + clean,
		"excel's sep line":    "sep=;\r\n" + strings.ReplaceAll(clean, ",", ";"),
		"empty last columns":  strings.ReplaceAll(clean, "\n", ",,\n"),
		"rows end in a comma": "id,name,due,sum\n" + strings.ReplaceAll(rows, "\n", ",\n"),
		"header repeated":     strings.Replace(clean, "2,,", "id,name,due,sum\n2,,", 1),
		"all quoted":          `"id","name","due","sum"` + "\n" + `"1","Zoë","2024-02-01","1234.50"` + "\n" + `"2",,"2024-02-13","-0.5"`,
		"german":              "id;name;due;sum\n1;Zoë;1.2.2024;1.234,50\n2;;13.02.2024;-0,5\n",
		"french":              "id;name;due;sum\n1;Zoë;01/02/2024;1\u202f234,50\n2;;13/02/2024;-0,5\n",
		"accounts":            "id,name,due,sum\n1,Zoë,2024-02-01,1234.50\n2,,2024-02-13,(0.5)\n",
		"minus behind":        strings.Replace(clean, "-0.5", "0.5-", 1),
		"minus sign":          strings.Replace(clean, "-0.5", "\u22120.5", 1),
		"nulls quoted too":    `"` + strings.NewReplacer(",", `","`, "\n", "\"\n\"").Replace(strings.TrimSpace(clean)) + `"`,
		"american":            "id,name,due,sum\n1,Zoë,2/1/2024,\"1,234.50\"\n2,,2/13/2024,-0.5\n",
	} {
		assert.Equal(t, want, readAll(local(t).put("x.csv", content).source("x.csv")), name)
	}
}

func TestCSVValuesAndSettings(t *testing.T) {
	for _, tt := range []struct {
		content string
		with    settings
		want    string
	}{
		{"a,,a,a_2, b \n1,2,3,4,5\n", nil, `{"a":1,"column_2":2,"a_3":3,"a_2":4,"b":5}`},
		{"a,b,c,d,e\n+4930,12E3,192.168.100.200,555 123 456,1.10.2\n", nil, `{"a":"+4930","b":"12E3","c":"192.168.100.200","d":"555 123 456","e":"1.10.2"}`},
		{"a,b,c\n123456789012345678901234567890,1e-05,TRUE\n", nil, `{"a":123456789012345678901234567890,"b":1e-05,"c":true}`},
		{"a,b\n2024-07-01 12:00:00.5+02,2024-07-01 12:00\n", nil, `{"a":"2024-07-01T10:00:00.5Z","b":"2024-07-01T12:00:00"}`},
		{"a,b,c\n,\"\",\"7\"\n", nil, `{"a":null,"b":"","c":"7"}`},
		{"a,b\n'=1,'x\n", nil, `{"a":"'=1","b":"'x"}`},
		{"\"a\",\"b\"\n\"'=1\",\"2\"\n", nil, `{"a":"'=1","b":2}`},
		{"note\nx;y\n", nil, `{"note":"x;y"}`},
		{"a;b\n1.234;2,5\n", nil, `{"a":1234,"b":2.5}`},
		{"a;b\n1,234;x\n", settings{"decimal": "comma"}, `{"a":1.234,"b":"x"}`},
		{"a;b\n1,234;x\n", settings{"decimal": "point"}, `{"a":1234,"b":"x"}`},
		{"a\n01/02/2024\n", settings{"date_order": "mdy"}, `{"a":"2024-01-02"}`},
		{"a,b\n01/02/2024,t\n", settings{"types": settings{"a": "string", "b": "boolean"}}, `{"a":"01/02/2024","b":true}`},
		{"a,b\nNA,\"NA\"\n", settings{"null_values": []string{"NA"}}, `{"a":null,"b":"NA"}`},
		{"a,b\n1\n", settings{"short_rows": "pad"}, `{"a":1,"b":null}`},
		{"1,2\n", settings{"header": false}, `{"column_1":1,"column_2":2}`},
		{"x,\"y\nb,c\n1,2\n", settings{"skip_rows": 1}, `{"b":1,"c":2}`},
		{"a\tb\n\"x\" y\t1\n", settings{"quote": "none"}, `{"a":"\"x\" y","b":1}`},
		{"id,n\n1,2\nTotal,2\n", settings{"total_rows": "skip"}, `{"id":1,"n":2}`},
		{"firm,n\nTotal,2\n", settings{"total_rows": "keep"}, `{"firm":"Total","n":2}`},
		{"a\n1\n", settings{"file_column": "from"}, `{"a":1,"from":"x.csv"}`},
	} {
		assert.Equal(t, []string{tt.want}, readAll(local(t).put("x.csv", tt.content).source("x.csv", tt.with)), tt.content)
	}
}

func TestDoubtfulRowsAreReadAndNamed(t *testing.T) {
	for content, want := range map[string]string{
		"item,sum\n,EUR\na,1\nb,2\n":        "line 2 looks like units",
		"item,sum\na,1\nb,2\nc,#N/A\n":      `column "sum" is text because of line 4`,
		"Sums\n\nitem,sum\na,1\nb,2\nc,3\n": "the text above line 3 was taken as a title",
	} {
		run := follow(local(t).put("x.csv", content).source(""))
		assert.Len(t, run.next(), 3)
		assert.Contains(t, warnings(run.out), "x.csv: "+want)
	}
}

func TestAmbiguousOrBrokenCSVNamesTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"item,sum\na,1\nb,2\nTotal,3\n":        `line 4: the last row looks like a total.*"total_rows"`,
		"id,due\n1,01/01/2024\n2,01/02/2024\n": `line 3: column "due" has an ambiguous date.*"date_order"`,
		"id;sum\n1;1,234\n":                    `line 2: column "sum" .*ambiguous.*"decimal"`,
		"id;sum\n1;1.234\n":                    `"decimal"`,
		"id,tags\n1,\"1,2\"\n":                 `"decimal".*"tags": "string"`,
		"a,b\n1,2\n3\n":                        `line 3: the row has 1 field,.*"short_rows"`,
		"a,b\n1,\"2\n3,4\n":                    `line 2: a quote is never closed`,
		"1,2\n3,4\n":                           `line 1: .*"header"`,
		"PK\x03\x04rest":                       `spreadsheet`,
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00": `its gzip data is broken`,
		"":                                     `is empty`,
	} {
		assert.Regexp(t, `x\.csv.*`+want, refusal(local(t).put("x.csv", content).source("x.csv")))
	}
}
