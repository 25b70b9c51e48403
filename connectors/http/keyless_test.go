package httpsource

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func TestKeylessRecordsThatDifferWithEachRequestAreChecked(t *testing.T) {
	const signed = `{"id":%d,"file":{"link":"/f?signature=%d"}}`
	for name, tt := range map[string]struct {
		record string
		// shift says, by request, how many records leave the front of the list.
		shift map[int]int
		hint  string
	}{
		"nothing moves":                        {record: signed},
		"one is deleted":                       {record: signed, shift: map[int]int{5: 1}, hint: "give the stream a key"},
		"one is added":                         {record: signed, shift: map[int]int{5: -1}, hint: "give the stream a key"},
		"one is deleted while they are learnt": {record: signed, shift: map[int]int{2: 1, 4: 1}, hint: "give the stream a key"},
		"no field stays the same":              {record: `{"link":"/%d?signature=%d"}`, hint: "recheck: false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var first, requests int
			f := newFixture(t, oneStream("paging: {type: offset, param: offset}"), func(w http.ResponseWriter, r *http.Request) {
				requests++
				first += tt.shift[requests]
				offset, _ := strconv.Atoi(r.FormValue("offset"))
				var records []string
				for id := first + offset; id < min(first+offset+3, 12); id++ {
					records = append(records, fmt.Sprintf(tt.record, id, requests))
				}
				fmt.Fprintf(w, "[%s]", strings.Join(records, ","))
			})
			out := f.sync("s", protocol.Overwrite)
			if tt.hint == "" {
				require.NoError(t, out.Err())
				assert.Len(t, out.Records("s"), 12)
				return
			}
			require.ErrorContains(t, out.Err(), "between pages")
			assert.Contains(t, protocol.AsFailure(out.Err()).Hint, tt.hint)
		})
	}
}
