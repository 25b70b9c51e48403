package file_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// workbook has a sheet Data with those rows, and perhaps a sheet Notes. Styles 1 and 2 are a date and a time.
func workbook(data string, notes ...string) string {
	relationship := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id=%q Type="http://purl.oclc.org/ooxml/officeDocument/relationships/%s" Target=%q/>`, id, kind, target)
	}
	sheet := func(rows string) string { return "<x:worksheet><x:sheetData>" + rows + "</x:sheetData></x:worksheet>" }
	sheets := `<sheet name="Data" r:id="a"/>` + strings.Repeat(`<sheet name="Notes" r:id="b"/>`, len(notes))
	return zipped(
		"_rels/.rels", "<Relationships>"+relationship("a", "officeDocument", "xl/workbook.xml")+"</Relationships>",
		"xl/_rels/workbook.xml.rels", "<Relationships>"+relationship("a", "worksheet", "/xl/a.xml")+relationship("b", "worksheet", "b.xml")+
			relationship("c", "styles", "styles.xml")+"</Relationships>",
		"xl/workbook.xml", "<workbook><sheets>"+sheets+"</sheets></workbook>",
		"xl/styles.xml", `<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/></cellXfs></styleSheet>`,
		"xl/a.xml", sheet(data), "xl/b.xml", sheet(strings.Join(notes, "")),
	)
}

const idHeader = `<row><c t="inlineStr"><is><t>id</t></is></c></row>`

func idRows(ids ...int) string {
	rows := idHeader
	for _, id := range ids {
		rows += fmt.Sprintf("<row><c><v>%d</v></c></row>", id)
	}
	return rows
}

func TestWorkbooksThatLibreOfficeWrote(t *testing.T) {
	want := map[string][]string{
		"Orders": {
			`{"id":1,"zip":"00042","price":9.5,"paid":true,"due":30,"day":"2024-07-01","at":"2024-07-01T12:30:15.25","clock":"08:15:00","took":"36:00:00","note":"Zoë & co\n_x000D_"}`,
			`{"id":2,"zip":"10115","price":10,"paid":false,"due":7,"day":"1999-12-31","at":"2024-07-02T00:00:00","clock":"23:59:59","took":"00:05:00","note":null}`,
		},
		"Report": {
			`{"region":"north","units":4,"each":2.5,"label":"north!"}`,
			`{"region":"north","units":0,"each":null,"label":null}`,
			`{"region":"south","units":5,"each":2,"label":"south!"}`,
		},
	}
	for _, name := range []string{"shop.xlsx", "shop-1904.xlsx"} {
		content, err := os.ReadFile("testdata/workbooks/" + name)
		require.NoError(t, err)
		f := local(t).put(name, string(content))
		h := f.source(name)
		assert.Equal(t, want, readEach(h), name)
		assert.Equal(t, "id:integer zip:string price:decimal paid:boolean due:integer day:date at:timestamp clock:time took:string note:string", kinds(h.Discover()[0]))

		report := f.source(name, settings{"sheet": "Report"})
		out := report.Read(sdktest.Catalog(inFull(report)))
		assert.Contains(t, warnings(out), `sheet "Report": the text above line 3 was taken as a title`)
		var changes []protocol.Change
		for _, m := range out.Messages {
			if m.Record != nil && m.Record.Meta != nil {
				changes = append(changes, m.Record.Meta.Changes...)
			}
		}
		assert.Equal(t, []protocol.Change{{Field: "each", Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval, Original: "#DIV/0!"}}, changes)

		assert.Equal(t, map[string][]string{"codes": {`{"code":"a"}`}}, readEach(f.source(name, settings{"sheet": "lookup", "stream": "codes"})), "a hidden sheet")
		assert.Regexp(t, `no sheet "Order".*Orders`, refusal(f.source(name, settings{"sheet": "Order"})))
		assert.Contains(t, refusal(f.source(name, settings{"stream": "all"})), `set "sheet"`)
	}
}

func TestCellsAsOtherProgramsWriteThem(t *testing.T) {
	for cell, want := range map[string]string{
		`<c><v>1.1000000000000001</v></c>`:                `1.1`,
		`<c><v>9007199254740993</v></c>`:                  `9007199254740993`,
		`<c><v>1E+3</v></c>`:                              `1000`,
		`<c s="1"><v>1</v></c>`:                           `"1900-01-01"`,
		`<c s="1"><v>60</v></c>`:                          `"1900-02-29"`,
		`<c s="1"><v>61</v></c>`:                          `"1900-03-01"`,
		`<c s="1"><v>-1</v></c>`:                          `"1899-12-29"`,
		`<c s="1"><v>45474.5</v></c>`:                     `"2024-07-01T12:00:00"`,
		`<c s="1"><v>20240701</v></c>`:                    `20240701`,
		`<c s="2"><v>0.33333333333333331</v></c>`:         `"08:00:00"`,
		`<c s="1" t="d"><v>2024-07-01</v></c>`:            `"2024-07-01"`,
		`<c t="d"><v>2024-07-01T08:00:00.0000001</v></c>`: `"2024-07-01T08:00:00"`,
		`<c t="inlineStr"><is><r><t>a_x000D_</t></r><r><t>b</t></r><rPh><t>c</t></rPh></is></c>`: `"a\rb"`,
	} {
		f := local(t).put("x.xlsx", workbook(idHeader+"<row>"+cell+"</row>"))
		assert.Equal(t, []string{`{"id":` + want + `}`}, readAll(f.source("x.xlsx")), cell)
	}
}

func TestAWorkbookThatCannotBeReadNamesTheCause(t *testing.T) {
	for content, want := range map[string]string{
		workbook(idHeader + "<row><c><f>1+1</f><v/></c></row>"): `sheet "Data": line 2: the formula in column 1 has no stored result`,
		workbook(idHeader + `<row><c t="s"><v>0</v></c></row>`): "not a valid workbook",
		workbook(idHeader + `<row><c r="ZZZZ2"></c></row>`):     "outside the sheet",
		workbook(idHeader + "<row><c><v>1"):                     "not a valid workbook",
		workbook(strings.TrimPrefix(idRows(1, 2), idHeader)):    `set "header"`,
		workbook(""):                 "is empty",
		zipped("a.csv", "id\n"):      "not a valid workbook",
		"\xd0\xcf\x11\xe0 and so on": "password",
	} {
		assert.Contains(t, refusal(local(t).put("x.xlsx", content).source("x.xlsx")), want)
	}
}

func TestAFolderOfWorkbooksIsReadIncrementally(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		f.put("jan.xlsx", workbook(idRows(1, 2), idRows(100))).put("~$jan.xlsx", "a lock")
		run := follow(f.source(""))
		assert.Equal(t, "Data", run.stream.Name)
		assert.Equal(t, []int{1, 2}, run.ids())
		f.put("jan.xlsx", workbook(idRows(1, 2, 3), idRows(101))).put("feb.xlsx", workbook(idRows(4)))
		assert.Equal(t, []int{4, 3}, run.ids())
		assert.Empty(t, run.ids())

		h := f.source("", anySize)
		owner := newSplitReader(h, inFull(h))
		records, read := newSplitReader(h, inFull(h)).read(owner.plan().Splits...)
		assert.Equal(t, []int{4, 1, 2, 3}, ids(t, records))
		assert.Empty(t, owner.changed(read))

		f.put("jan.xlsx", workbook(idRows(1, 9, 3)))
		assert.Contains(t, run.stop(), `jan.xlsx, sheet "Data" was edited`)
	})
}

func TestASheetThatIsNoTableStopsOnlyItsOwnStream(t *testing.T) {
	h := local(t).put("x.xlsx", workbook(idRows(1), "<row><c><v>7</v></c></row>")).source("x.xlsx")
	streams := h.Discover()
	require.Len(t, streams, 2)
	out := h.Read(sdktest.Catalog(sdktest.Configure(streams[1], protocol.FullRefresh, protocol.Overwrite), inFull(h)))
	assert.Equal(t, []string{`{"id":1}`}, out.Records("Data"))
	assert.Equal(t, "Notes", out.FailedStream().Name)
}
