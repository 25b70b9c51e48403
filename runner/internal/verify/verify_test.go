package verify

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

var things = protocol.StreamID{Name: "things"}

// A script is an end whose nth read gives its nth list of records, and the last one from then on.
// A record is its data, and perhaps `,"meta":…` after it.
type script struct {
	reads [][]string
	// failsAt is the read that fails once it has sent its records, counting from 1.
	failsAt, done int
}

func always(records ...string) *script { return &script{reads: [][]string{records}} }

func (s *script) then(records ...string) *script {
	s.reads = append(s.reads, records)
	return s
}

func (*script) Digests(context.Context, []*Stream) []protocol.Digest { return nil }

func (s *script) Read(_ context.Context, _ []Read, out io.Writer) map[protocol.StreamID]error {
	for _, record := range s.reads[min(s.done, len(s.reads)-1)] {
		fmt.Fprintf(out, `{"type":"RECORD","record":{"stream":"things","data":%s}}`+"\n", record)
	}
	s.done++
	if s.done == s.failsAt {
		return map[protocol.StreamID]error{things: errors.New("cut")}
	}
	return nil
}

func column(name string, kind protocol.Kind) Column {
	return Column{Column: protocol.Column{Name: name, Type: protocol.Type{Kind: kind}}}
}

func keyed(rule Rule) *Stream {
	return &Stream{ID: things, Rule: rule, Key: []string{"id"}, Columns: []Column{column("id", protocol.KindInteger), column("v", protocol.KindInteger)}}
}

func incremental(rule Rule) *Stream {
	s := keyed(rule)
	s.Incremental, s.Cursor = true, "v"
	return s
}

func r(id, v int) string { return fmt.Sprintf(`{"id":%d,"v":%d}`, id, v) }

// compare returns the result, and the data of its mends.
func compare(t require.TestingT, s *Stream, options Options) (result Result, mends []string) {
	options.Mend = true
	c := New([]*Stream{s}, options)
	defer c.Close()
	results, err := c.Run(context.Background())
	require.NoError(t, err)
	if results[0].Mends != nil {
		for lines := bufio.NewScanner(results[0].Mends.Records); lines.Scan(); {
			m, err := protocol.Decode(lines.Bytes())
			require.NoError(t, err)
			mends = append(mends, string(m.Record.Data))
		}
	}
	return results[0], mends
}

type pair struct {
	ID        int     `json:"id"`
	V         int     `json:"v"`
	DeletedAt *string `json:"_ab_cdc_deleted_at,omitempty"`
}

func records(rows []pair) (all []string) {
	for _, row := range rows {
		all = append(all, r(row.ID, row.V))
	}
	return all
}

func count(rows []pair) map[pair]int64 {
	counts := map[pair]int64{}
	for _, row := range rows {
		counts[row]++
	}
	return counts
}

func lastOfEachKey(rows []pair) []pair {
	last := map[int]pair{}
	for _, row := range rows {
		last[row.ID] = row
	}
	return slices.Collect(maps.Values(last))
}

// isRight is each rule, written plainly.
func isRight(rule Rule, source, dest []pair) bool {
	if rule == LastOfEachKey {
		source = lastOfEachKey(source)
	}
	stored := count(dest)
	for row, n := range count(source) {
		if stored[row] < n || stored[row] > n && rule != AtLeastOnce {
			return false
		}
	}
	return rule.keepsHistory() || len(source) == len(dest)
}

var somePairs = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) pair {
	return pair{ID: rapid.IntRange(0, 5).Draw(t, "id"), V: rapid.IntRange(0, 2).Draw(t, "v")}
}), 0, 12)

// drawCopy returns some of the rows in another order, with a few others.
func drawCopy(t *rapid.T, rows []pair) []pair {
	copied := slices.DeleteFunc(slices.Clone(rows), func(pair) bool { return rapid.IntRange(0, 9).Draw(t, "lost") == 9 })
	others := somePairs.Draw(t, "others")
	copied = append(copied, others[:min(len(others), rapid.IntRange(0, 2).Draw(t, "added"))]...)
	return rapid.Permutation(copied).Draw(t, "copy")
}

func TestNothingIsCountedOnlyIfTheCopyIsRight(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		s := keyed(rapid.SampledFrom([]Rule{SameRows, LastOfEachKey, EachVersionOnce, AtLeastOnce}).Draw(t, "rule"))
		source := somePairs.Draw(t, "source")
		wanted := source
		if s.Rule == LastOfEachKey {
			wanted = lastOfEachKey(source)
			slices.SortFunc(wanted, func(a, b pair) int { return a.ID - b.ID })
		} else if rapid.Bool().Draw(t, "keyless") {
			s.Key = nil
		}
		dest := drawCopy(t, wanted)
		memory := rapid.SampledFrom([]int{0, 100}).Draw(t, "memory")
		result, _ := compare(t, s, Options{Source: always(records(source)...), Dest: always(records(dest)...), sortMemory: memory})
		require.Equal(t, isRight(s.Rule, source, dest), result.Total() == 0, "%+v", result)
		require.Equal(t, []int64{int64(len(wanted)), int64(len(dest)), 0}, []int64{result.SourceRows, result.DestRows, result.Newer})
		if !s.Rule.keepsHistory() {
			require.Equal(t, result.SourceRows-result.Missing, result.DestRows-result.Extra)
		}
	})
}

func TestMendsMakeTheCopyRightAndTouchNoOtherRow(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		s := keyed(rapid.SampledFrom([]Rule{LastOfEachKey, AtLeastOnce}).Draw(t, "rule"))
		source := somePairs.Draw(t, "source")
		dest := drawCopy(t, source)
		result, mends := compare(t, s, Options{Source: always(records(source)...), Dest: always(records(dest)...), sortMemory: 100})
		require.LessOrEqual(t, int64(len(mends)), result.Total())
		for _, mend := range mends {
			var row pair
			require.NoError(t, json.Unmarshal([]byte(mend), &row))
			if s.Rule == LastOfEachKey {
				dest = slices.DeleteFunc(dest, func(stored pair) bool { return stored.ID == row.ID })
			}
			if row.DeletedAt == nil {
				dest = append(dest, row)
			}
		}
		require.True(t, isRight(s.Rule, source, dest), "%v", dest)
	})
}

func TestWhatIsOnlyNewerIsNotWrong(t *testing.T) {
	deleting := incremental(LastOfEachKey)
	deleting.IgnoresExtra = true
	for name, c := range map[string]struct {
		stream                *Stream
		source, dest, pending *script
		wrong                 Counts
		newer                 int64
	}{
		"the next run brings it": {
			incremental(LastOfEachKey), always(r(1, 5), r(2, 6), r(3, 1)), always(r(1, 1)), always(r(1, 5), r(2, 6)), Counts{Missing: 1}, 2,
		},
		"it came and went":                      {incremental(LastOfEachKey), always(r(1, 5)).then(), always(), always(), Counts{}, 1},
		"a run loaded it meanwhile":             {keyed(SameRows), always(r(1, 5)), always().then(r(1, 5)), nil, Counts{}, 1},
		"it is still changing":                  {keyed(SameRows), always(r(1, 5)).then(r(1, 6)), always(r(1, 4)), nil, Counts{}, 1},
		"it changes, but is missing throughout": {keyed(SameRows), always(r(1, 5)).then(r(1, 6)), always(), nil, Counts{Missing: 1}, 0},
		"no cursor sees a delete":               {incremental(LastOfEachKey), always(), always(r(1, 1)), always(), Counts{Extra: 1}, 0},
		"the next run detects the delete":       {deleting, always(), always(r(1, 1)), always(), Counts{}, 1},
		"the log has the delete": {
			incremental(LastOfEachKey), always(), always(r(1, 1), r(2, 1)), always(`{"id":1,"_ab_cdc_deleted_at":"2024-01-01T00:00:00Z"}`), Counts{Extra: 1}, 1,
		},
		"the log has a truncate": {
			incremental(LastOfEachKey), always(), always(r(1, 1), r(2, 1)), always(`{},"meta":{"lighter_truncate":true}`), Counts{}, 2,
		},
		"the next run appends it among old rows": {
			incremental(EachVersionOnce), always(r(1, 1), r(2, 2)), always(r(2, 2)), always(r(1, 1), r(2, 2)), Counts{}, 1,
		},
		"the source sends old rows again": {
			incremental(LastOfEachKey), always(r(1, 1), r(2, 2), r(3, 3)), always(r(2, 2)), always(r(1, 1), r(2, 2), r(3, 3)), Counts{Missing: 1}, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, mends := compare(t, c.stream, Options{Source: c.source, Dest: c.dest, Pending: c.pending})
			assert.Equal(t, c.wrong, result.Counts)
			assert.Equal(t, c.newer, result.Newer)
			assert.Len(t, mends, int(c.wrong.Total()))
		})
	}
}

func TestNothingIsDeletedUnlessEveryKeyWasRead(t *testing.T) {
	for _, failsAt := range []int{1, 2} {
		source := always(r(1, 1))
		source.failsAt = failsAt
		result, mends := compare(t, keyed(LastOfEachKey), Options{Source: source, Dest: always(r(1, 1), r(2, 2))})
		assert.EqualError(t, result.Err, "cut")
		assert.Empty(t, mends)
	}
}

func TestDeletesAreSentBeforeRows(t *testing.T) {
	_, mends := compare(t, keyed(LastOfEachKey), Options{Source: always(r(1, 1), r(2, 1), r(3, 1)), Dest: always(r(4, 1), r(5, 1), r(6, 1))})
	require.Len(t, mends, 6)
	for _, mend := range mends[:3] {
		assert.Contains(t, mend, protocol.FieldCDCDeletedAt)
	}
}

func flagged(value, change, reason, original string) string {
	return fmt.Sprintf(`%s},"meta":{"changes":[{"field":"v","change":%q,"reason":%q,"original":%q}]`, value, change, reason, original)
}

func TestValuesAreComparedByWhatTheyMean(t *testing.T) {
	const nulled, cut, byDest, bySource = protocol.ChangeNulled, protocol.ChangeTruncated, protocol.ReasonDestinationTypecast, protocol.ReasonSourceSerialization
	for _, c := range []struct {
		kind         protocol.Kind
		source, dest string
		same         bool
	}{
		{protocol.KindDecimal, `1.50`, `"1.500000"`, true},
		{protocol.KindDecimal, `1.5`, `-1.5`, false},
		{protocol.KindBoolean, `true`, `1`, true},
		{protocol.KindTimestampTZ, `"2024-07-01T12:00:00+02:00"`, `"2024-07-01T10:00:00"`, true},
		{protocol.KindString, `""`, `null`, false},
		{protocol.KindString, `"null"`, `null`, false},
		{protocol.KindString, `"a"`, `"a "`, false},
		{protocol.KindString, `"1.0"`, `"1"`, false},
		{protocol.KindJSON, `{"a": 1, "b": [1.0]}`, `{"b":[1],"a":1}`, true},
		{protocol.KindJSON, `"1"`, `1`, false},
		{protocol.KindInteger, `"n/a"`, flagged(`null`, nulled, byDest, "n/a"), true},
		{protocol.KindInteger, `""`, flagged(`null`, nulled, byDest, ""), true},
		{protocol.KindInteger, `"n/a"`, flagged(`null`, nulled, byDest, "other"), false},
		{protocol.KindInteger, `"n/a"`, flagged(`5`, nulled, byDest, "n/a"), false},
		{protocol.KindTimestamp, `"2024-07-01T12:00:00.123456789"`, flagged(`"2024-07-01T12:00:00.123456"`, cut, byDest, "2024-07-01T12:00:00.123456789"), true},
		{protocol.KindArray, `[1,2]`, flagged(`[1,2]`, cut, byDest, "[0:1]={1,2}"), true},
		{protocol.KindArray, `"long text"`, flagged(`"long"`, cut, byDest, "long text"), true},
		{protocol.KindDate, flagged(`null`, nulled, bySource, "0000-00-00"), flagged(`null`, nulled, bySource, "0000-00-00"), true},
		{protocol.KindDate, flagged(`null`, nulled, bySource, "2025-00-15"), flagged(`null`, nulled, bySource, "0000-00-00"), false},
	} {
		s := keyed(SameRows)
		s.Columns[1].Type.Kind = c.kind
		result, _ := compare(t, s, Options{Source: always(`{"id":1,"v":` + c.source + "}"), Dest: always(`{"id":1,"v":` + c.dest + "}")})
		assert.Equal(t, c.same, result.Total() == 0, "%s and %s as %s", c.source, c.dest, c.kind)
	}
}

func TestExamplesNameColumnsAndNoProtectedValue(t *testing.T) {
	s := keyed(SameRows)
	source, dest := always(`{"id":1,"v":1,"more":2}`, r(2, 2)), always(`{"id":1,"v":2}`, r(3, 3))
	result, _ := compare(t, s, Options{Source: source, Dest: dest})
	assert.ElementsMatch(t, []Example{{"different", "id=1", []string{"more", "v"}}, {"missing", "id=2", nil}, {"extra", "id=3", nil}}, result.Examples)

	s.Columns[0].Protected = true
	result, _ = compare(t, s, Options{Source: always(), Dest: always(r(3, 3))})
	assert.Equal(t, []Example{{"extra", "id=(hashed)", nil}}, result.Examples)
}
