package file_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// exportLines writes records that need not be UTF-8. Each is its data, and then perhaps " meta " and its meta.
func exportLines(t *testing.T, f *folder, format string, columns []protocol.Column, records ...string) (flagged int64) {
	var input []byte
	for _, record := range records {
		data, meta, _ := strings.Cut(record, " meta ")
		input = protocol.AppendRecordEnd(append(append(input, protocol.RecordPrefix(users)...), data...), []byte("1"), []byte(meta))
	}
	end, err := protocol.Encode(protocol.StatusMessage(users, protocol.StatusComplete))
	require.NoError(t, err)
	out := f.destination(settings{"format": format}).WriteFrom(catalogOf("shop", overwriting(users, columns)), strings.NewReader(string(input)+string(end)))
	require.NoError(t, out.Err())
	for _, notice := range out.Notices(protocol.NoticeFlagged) {
		flagged += notice.Value
	}
	return flagged
}

type flaggedRow struct {
	S    string
	J    json.RawMessage
	Meta struct {
		Changes []struct{ Field, Change, Original, Encoding string }
	} `json:"_lighter_meta"`
}

func readFlagged(t *testing.T, f *folder) (rows []flaggedRow) {
	for _, record := range readAll(f.source("")) {
		var r flaggedRow
		require.NoError(t, json.Unmarshal([]byte(record), &r), record)
		rows = append(rows, r)
	}
	return rows
}

func TestD3InvalidUnicodeIsReplacedAndKeptInEveryFormat(t *testing.T) {
	columns := []protocol.Column{column("s", protocol.KindString), column("j", protocol.KindObject)}
	for _, format := range []string{"jsonl", "csv", "parquet"} {
		f := local(t)
		flagged := exportLines(t, f, format, columns, "{\"s\":\"a\xffb\"}", `{"s":"a\ud800b"}`, "{\"j\":{\"k\":\"\xff\"}}", `{"s":"\ud83c\udfa9"}`)
		assert.EqualValues(t, 3, flagged, format)
		assert.True(t, format == "parquet" || utf8.ValidString(f.get("users."+format)), format)
		var got []string
		for _, r := range readFlagged(t, f) {
			got = append(got, fmt.Sprint(r.S, " ", r.Meta.Changes))
		}
		assert.Equal(t, []string{
			"a\uFFFDb [{s TRUNCATED ImH/YiI= base64}]", "a\uFFFDb [{s TRUNCATED \"a\\ud800b\" json}]", " [{j TRUNCATED eyJrIjoi/yJ9 base64}]", "🎩 []",
		}, got, format)
	}
}

func TestT11AJSONNullThroughAFileIsFlagged(t *testing.T) {
	for _, format := range []string{"jsonl", "csv", "parquet"} {
		f := local(t)
		flagged := exportLines(t, f, format, []protocol.Column{column("j", protocol.KindJSON)},
			`{"j":null} meta {"lighter_exact":{"j":"null"}}`, `{"j":[1]} meta {"lighter_exact":{"j":"[\n1]"}}`, `{"j":null}`)
		assert.EqualValues(t, 1, flagged, format)
		var got []string
		for _, r := range readFlagged(t, f) {
			got = append(got, fmt.Sprint(r.Meta.Changes))
		}
		assert.Equal(t, []string{"[{j NULLED null }]", "[]", "[]"}, got, format)
	}
}
