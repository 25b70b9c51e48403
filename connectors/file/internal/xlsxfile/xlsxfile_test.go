package xlsxfile

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManyStringsMoveToATemporaryFile(t *testing.T) {
	text := func(i int) string { return strings.Repeat("x", 9000) + strconv.Itoa(i) }
	var xml strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&xml, "<si><t>%s</t></si>", text(i))
	}
	var s sharedStrings
	defer s.close()
	p := &part{ReadCloser: io.NopCloser(strings.NewReader(xml.String()))}
	p.renew()
	require.NoError(t, s.fill(p))
	assert.Empty(t, s.texts.memory)
	for _, i := range []int{0, 500, 999} {
		got, err := s.get(strconv.Itoa(i))
		require.NoError(t, err)
		assert.Equal(t, text(i), got)
	}
}

func TestFormatsTellDatesFromNumbers(t *testing.T) {
	for want, codes := range map[format][]string{
		asNumber:    {"General", "", "@", "0.00E+00", `0" days"`, `#,##0.00\ [$USD];[Red]-#,##0`, `0\m`, `_("$"* #,##0_)`, "0%", "[Blue]General"},
		asDate:      {"yyyy-mm-dd", "[$-409]mmm\\-yy;@", "MMMM", `yyyy"年"m"月"d"日"`, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy"},
		asTimestamp: {"m/d/yy h:mm AM/PM", "YYYY-MM-DD HH:MM:SS"},
		asTime:      {"h:mm", "mm:ss.0", "[$-F400]h:mm:ss\\ AM/PM"},
		asDuration:  {"[h]:mm:ss", "[mm]:ss"},
	} {
		for _, code := range codes {
			assert.Equal(t, want, formatOfCode(code), code)
		}
	}
}
