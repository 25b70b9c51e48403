package header

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func rowsOf(text string) (rows []Row) {
	afterBlank := false
	for i, line := range strings.Split(text, "\n") {
		if line != "" {
			rows = append(rows, Row{Line: int64(i + 1), Cells: bytes.Split([]byte(line), []byte(",")), AfterBlank: afterBlank})
		}
		afterBlank = line == ""
	}
	return rows
}

func TestT7ATableAboveAWiderOneIsNoTitle(t *testing.T) {
	const wider = "\nsku,price,count\nx,1.5,3"
	for _, table := range []string{"id,name,\n1,a,\n2,b,\n", "name,sum,\nAnn,1,\nBo,2,\n"} {
		rows := rowsOf(table + wider)
		assert.Zero(t, TitleRows(rows), table)
		assert.ErrorContains(t, Settings{}.Check(rows), "may be the header", table)
	}
	assert.Equal(t, 3, TitleRows(rowsOf("Name,Ann,\nAccount,123,\nFrom,2024-01-01,\n"+wider)))
}
