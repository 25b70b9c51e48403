package file_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func csvFile(t *testing.T, content string) *folder { return local(t).put("x.csv", content) }

func TestT6AFirstRowOfValuesIsNotTakenForNames(t *testing.T) {
	const rows = "1,pen,2024-01-01,9.50\n2,ink,2024-01-02,3.25\n3,pad,2024-01-03,1.00\n"
	assert.Len(t, readAll(csvFile(t, rows).source("x.csv", settings{"header": false})), 3)
	assert.Len(t, readAll(csvFile(t, rows).source("x.csv", settings{"header": true})), 2)
	for _, content := range []string{
		rows, "1,pen\n", "pen,9.50\nink,3\n", "NA,pen,9.50\n2,ink,3\n", "pen,2024-01-01\nink,2024-01-02\n", "pen,true\nink,false\n",
		"Ann,1990\nBo,1985\n", "Ann,1990,2001\nBo,1985,1999\n", "00042,pen\n00043,ink\n", "pen,$5\nink,$7\n", "pen,12:30\nink,13:00\n",
		"Ann,ann@a.test\nBo,bo@b.test\n", "0b9a4d0e-6c7a-4f3e-9d55-3a1f5c0e2b11,pen\n", "pen;1,5\nink;2,5\n", "é|é|e\u0301\na|b|c\n",
	} {
		assert.Regexp(t, `line 1: the first row .*"header"`, refusal(csvFile(t, content).source("x.csv")), content)
	}
}

func TestT6ColumnsMayBeNamedAfterYearsAndDates(t *testing.T) {
	for content, want := range map[string]string{
		"land,2020,2021\nNO,5.3,5.4\n":        `{"land":"NO","2020":5.3,"2021":5.4}`,
		"id,2024\n1,5\n":                      `{"id":1,"2024":5}`,
		"who,2024-01-01,2024-01-02\nAnn,8,\n": `{"who":"Ann","2024-01-01":8,"2024-01-02":null}`,
		"town,0-4,5-9\nOslo,1,2\n":            `{"town":"Oslo","0-4":1,"5-9":2}`,
		",name\n0,Ann\n":                      `{"column_1":0,"name":"Ann"}`,
		",name\nx,Ann\n":                      `{"column_1":"x","name":"Ann"}`,
	} {
		assert.Equal(t, []string{want}, readAll(csvFile(t, content).source("x.csv")), content)
	}
}

func TestT7TitlesOfAnyLength(t *testing.T) {
	const table = "id,name,sum\n1,pen,9.50\n2,ink,3\n"
	for _, title := range []string{
		strings.Repeat("A line of the title,,\n", 12), strings.Repeat("A line of the title\n", 40), ",Centred,\n",
		"Statement,,\nAccount,123,\nFrom,2024-01-01,\n,,\n", "Account,123\nOwner,Ann\n\n",
	} {
		assert.Equal(t, []int{1, 2}, ids(t, readAll(csvFile(t, title+table).source("x.csv"))), title)
	}
	words := strings.Repeat("Staff,,\n", 12) + "name,town,team\nAnn,Oslo,red\n"
	assert.Equal(t, []string{`{"name":"Ann","town":"Oslo","team":"red"}`}, readAll(csvFile(t, words).source("x.csv")))

	for _, content := range []string{
		strings.Repeat("A line of the title,,\n", 100) + table,
		"Report for,Ann,\n" + table,
		"Report,,\nFor,Ann,\n" + table,
		"Made,by,Ann\n\n" + table,
		"Account,123,\nOwner,Ann,\n" + table,
		"Staff,\nname,town\nAnn,Oslo\n",
		"Full name\nSmith, John\nDoe, Jane\n",
	} {
		assert.Contains(t, refusal(csvFile(t, content).source("x.csv", settings{"delimiter": ","})), `"skip_rows"`, content)
	}
	assert.Len(t, readAll(csvFile(t, "Report for,Ann,\n"+table).source("x.csv", settings{"skip_rows": 1})), 2)
	assert.Len(t, readAll(csvFile(t, "Report for,Ann,\n"+table).source("x.csv", settings{"skip_rows": 0})), 3)
}

func TestT9StrayQuotesSwallowNoRow(t *testing.T) {
	const rows = "id,size\n1,\"tall\n2,plain\n3,12\"\n4,last\n"
	for _, delimiter := range []string{"\t", "|", ",", ";"} {
		f := csvFile(t, strings.ReplaceAll(rows, ",", delimiter))
		assert.Regexp(t, `line 2: a quote that opens here.*"quote"`, refusal(f.source("x.csv")), delimiter)
		assert.Equal(t, []int{1, 2, 3, 4}, ids(t, readAll(f.source("x.csv", settings{"quote": "none"}))))
		assert.Equal(t, []int{1, 4}, ids(t, readAll(f.source("x.csv", settings{"quote": `"`}))))
	}
	for _, content := range []string{"id\ta\n1\t\"x\n2\ty\"\n", "id\ta\tb\n1\t\"x\ty\n2\tx\ty\"\n", "id\ta\tb\n1\t\"x\ty\"\n"} {
		assert.Contains(t, refusal(csvFile(t, content).source("x.csv", settings{"delimiter": "tab"})), `"quote"`, content)
	}
	run := follow(csvFile(t, "id\tsize\n0\tx\n1\t\"tall\n2\t12\"\n").source("", settings{"infer_rows": 1}))
	_, err := run.try(run.appended())
	assert.Contains(t, explain(t, err), `"quote"`, "past the rows that give the types")

	for _, content := range []string{"id\ta\n1\t\"two\nlines\"\n", "id,a\n1,\"Main St\nOslo, NO\"\n", "id,a,b\n1,\"x,y\",\"a\nb,c,d\ne,f,g\"\n"} {
		assert.Equal(t, []int{1}, ids(t, readAll(csvFile(t, content).source("x.csv"))), content)
	}
}

func TestHeadersInAnotherLetterCaseNameTheSameColumns(t *testing.T) {
	f := local(t).put("a.csv", "ID,Zip\n1,10115\n").put("b.csv", "zip,id\n20095,2\n").put("c.csv", "Id,ZIP,zip\n3,x,y\n")
	assert.Equal(t, []string{`{"ID":1,"Zip":"10115"}`, `{"Zip":"20095","ID":2}`, `{"ID":3,"ZIP":"x","zip":"y"}`},
		readAll(f.source("*.csv", settings{"types": settings{"Zip": "string"}})))
}
