package file_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func (f *follower) upsertingBy(key string) protocol.ConfiguredStream {
	c := f.upserting()
	c.PrimaryKey = [][]string{{key}}
	return c
}

func TestT8AKeySpelledInTwoWaysStopsAnUpsert(t *testing.T) {
	for first, second := range map[string]string{
		"1.1": "1.10", "7": " 7", "0": "-0", "true": "TRUE", "2024-07-13": "13/07/2024", "13/7/2024": "13/07/2024",
		"2024-07-01 12:00": "2024-07-01 12:00:00", "2024-07-01 12:00:00.5": "2024-07-01 12:00:00.50", "2024-07-01T10:00:00Z": "2024-07-01T12:00:00+02:00",
	} {
		f := local(t).put("1.csv", "k,v\n"+first+",a\n")
		run := follow(f.source(""))
		run.read(run.upsertingBy("k"))
		f.remove("1.csv")
		f.put("2.csv", "k,v\n"+second+",b\n")
		records, err := run.try(run.upsertingBy("k"))
		assert.Empty(t, records, second)
		assert.Regexp(t, `2\.csv: line 2: the key column "k".*"types"`, explain(t, err))

		run.Harness = f.source("", settings{"types": settings{"k": protocol.Columns(run.stream.JSONSchema)[0].Type.Kind}})
		assert.Len(t, run.read(run.upsertingBy("k")), 1, "the user has chosen the type")
	}
}

func TestT8AKeySpelledInOneWayKeepsItsType(t *testing.T) {
	for _, keys := range [][]string{
		{"-12", "0", "7", "1000"}, {"9.50", "10.00", "0.25"}, {"1/2/2024", "12/13/2024"}, {"2024-07-01 9:05 AM", "2024-07-01 12:05 PM"},
		{"2024-07-01 12:00:00+00", "2024-07-01 12:00:00.5+00", "2024-07-01 12:00:00.25+00"}, {"2024-07-01T12:00:00", "2024-07-01T12:00:00.500000"},
	} {
		run := follow(csvFile(t, "k\n"+strings.Join(keys, "\n")+"\n").source(""))
		assert.Len(t, run.read(run.upsertingBy("k")), len(keys))
		assert.NotEqual(t, "k:string", kinds(run.stream))
	}
}

func TestT8SpellingsAreLearntFromFilesThatWereSentWithoutThem(t *testing.T) {
	f := local(t).put("1.csv", "k\n1.1\n")
	run := follow(f.source(""))
	run.read(run.upserting())
	require.NotContains(t, run.saved(), "spellings")
	assert.Empty(t, run.read(run.upsertingBy("k")))
	f.put("2.csv", "k\n1.10\n")
	_, err := run.try(run.upsertingBy("k"))
	assert.Contains(t, explain(t, err), `key column "k"`)
}
