package readtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// A Copy is a [Sync] into a destination that keeps its rows, by the key id.
type Copy struct {
	*Sync
	db Database
	// versions has each id's records. An upsert keeps only the last.
	versions map[int64][]string
}

// Copy returns a copy of a stream that has not yet run.
func (db Database) Copy(mode protocol.DestinationMode, stream, cursor string, queries ...protocol.Query) *Copy {
	db.T.Helper()
	s := db.Sync(stream, cursor, queries...)
	s.DestinationMode, s.PrimaryKey = mode, [][]string{{"id"}}
	s.Features = []protocol.Feature{protocol.FeatureRemove, protocol.FeatureUnchanged, protocol.FeatureHistory}
	return &Copy{Sync: s, db: db, versions: map[int64][]string{}}
}

// MoveTo has the copy read another database from now on.
func (c *Copy) MoveTo(db Database) { c.db, c.Harness = db, db.Harness() }

// fresh returns a full read of the stream as it is now.
func (c *Copy) fresh() *Sync {
	var queries []protocol.Query
	if c.Lighter.SQL != "" {
		queries = append(queries, protocol.Query{Name: c.Stream.Name, SQL: c.Lighter.SQL})
	}
	s := c.db.Sync(c.Stream.Name, "", queries...)
	s.Lighter.Where = c.Lighter.Where
	return s
}

// Load discovers the stream, reads it to the end, and returns how many records came.
func (c *Copy) Load() int {
	c.T.Helper()
	return c.LoadUpTo(func(checkpoints int) int { return checkpoints })
}

// LoadUpTo is [Copy.Load] for a read that is cut; see [Sync.Cut].
func (c *Copy) LoadUpTo(keep func(checkpoints int) int) int {
	c.T.Helper()
	c.Stream = c.fresh().Stream
	records := c.Cut(keep)
	ids, metas := IDs(records), c.Meta()
	for i, record := range records {
		switch id := ids[i]; {
		case metas[i].Truncate:
			clear(c.versions)
		case metas[i].Remove:
			delete(c.versions, id)
		case c.DestinationMode == protocol.AppendDedup:
			c.versions[id] = []string{record}
		default:
			c.versions[id] = append(c.versions[id], record)
		}
	}
	return len(records)
}

// Rows returns all that the destination has.
func (c *Copy) Rows() []string { return slices.Concat(slices.Collect(maps.Values(c.versions))...) }

func (c *Copy) label() string {
	return fmt.Sprintf("%s of %s by %s", c.DestinationMode, c.Stream.Name, c.CursorField)
}

// IsRight loads, and checks that the destination then has each row of a fresh load once, and so many others.
// A further run must bring nothing.
func (c *Copy) IsRight(others int) {
	c.T.Helper()
	c.Load()
	held := map[string]int{}
	for _, record := range c.Rows() {
		held[withoutNulls(c, record)]++
	}
	fresh := c.fresh().Run()
	for _, record := range fresh {
		require.Equal(c.T, 1, held[withoutNulls(c, record)], "%s: copies of %s", c.label(), record)
	}
	require.Equal(c.T, len(fresh)+others, len(c.Rows()), "%s: rows in all", c.label())
	require.Zero(c.T, c.Load(), "%s: records of a run with nothing new", c.label())
}

func withoutNulls(c *Copy, record string) string {
	var fields map[string]json.RawMessage
	require.NoError(c.T, json.Unmarshal([]byte(record), &fields))
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return string(value) == "null" || strings.HasPrefix(name, protocol.FieldCDCPrefix)
	})
	text, err := json.Marshal(fields)
	require.NoError(c.T, err)
	return string(text)
}

// Stops checks that the read fails before any record, and names the cause and a reload that keeps history.
func (c *Copy) Stops(cause string) {
	c.T.Helper()
	c.Stream = c.fresh().Stream
	f := c.Try()
	require.NotNil(c.T, f, c.label())
	assert.Equal(c.T, protocol.ConfigError, f.Kind, f.Message)
	assert.Contains(c.T, f.Message, cause)
	assert.Contains(c.T, f.Hint, protocol.StreamFlag("--refresh", c.Stream.ID()))
	assert.Contains(c.T, f.Hint, "--keep-history")
	assert.Empty(c.T, c.Output.Records(c.Stream.Name))
}
