package postgres

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// Any column may have been added, renamed through another name, or dropped since the state. No name is used twice.
func TestALoggedColumnIsNeverTakenForAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var candidates []numbered
		var names []string
		var places []int
		allLast, hasSkipped := true, false
		for place := range rapid.IntRange(1, 7).Draw(t, "columns") {
			var c numbered
			if rapid.Bool().Draw(t, "was sent") {
				c.sentAs = fmt.Sprint("old", place)
			}
			if rapid.Bool().Draw(t, "remains") {
				c.present = fmt.Sprint(rapid.SampledFrom([]string{"old", "new"}).Draw(t, "present name"), place)
			}
			c.isLasting = c.sentAs != "" && c.present != ""
			c.wasGone = c.sentAs == "" && c.present == "" && rapid.Bool().Draw(t, "was gone")
			if hasSkipped { // a column that is yet to be added has only such after it
				c = numbered{present: strings.Replace(c.present, "old", "new", 1)}
			}
			candidates = append(candidates, c)
			isLogged := c.isLasting || !hasSkipped && !c.wasGone && rapid.Bool().Draw(t, "is logged")
			hasSkipped = hasSkipped || !isLogged && c.present != ""
			if isLogged {
				names = append(names, fmt.Sprint(rapid.SampledFrom([]string{"old", "interim", "new"}).Draw(t, "logged name"), place))
				places, allLast = append(places, place), allLast && c.isLasting
			}
		}
		for i, match := range matchColumns(names, candidates) {
			c := candidates[places[i]]
			if match != noMatch || allLast || names[i] == c.sentAs || names[i] == c.present {
				require.Equal(t, places[i], match, names[i])
			}
		}
	})
}

func TestAFilteredValueNeedNotFitTheColumnThatTookItsName(t *testing.T) {
	for _, statements := range []string{
		"ALTER TABLE docs DROP body, ADD body int",
		"ALTER TABLE docs DROP body, ADD body varchar(2)",
		"ALTER TABLE docs DROP body; ALTER TABLE docs RENAME more TO body",
	} {
		t.Run(statements, func(t *testing.T) {
			db := captureDB(t, docsTable+"ALTER TABLE docs ADD more int")
			s := cdctest.Sync(db, "docs", protocol.Append)
			s.Lighter.Where = "n = 0"
			s.Run()
			db.Must("INSERT INTO docs VALUES (1, 0, 'words', 5)")
			cdctest.Alter(s, db, statements)
			s.Lighter.Dropped = map[string]protocol.Kind{}
			if strings.Contains(statements, "more") {
				s.Lighter.Dropped["more"] = protocol.KindInteger
			}
			assert.Contains(t, s.Run()[0], `"body":"words"`)
		})
	}
}

func TestADroppedValueWhoseFieldIsTakenIsFlagged(t *testing.T) {
	db := captureDB(t, docsTable)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	cdctest.Alter(s, db, "ALTER TABLE docs RENAME n TO old; ALTER TABLE docs ADD n int; INSERT INTO docs VALUES (1, 5, '', 6); ALTER TABLE docs DROP old")
	assert.Contains(t, s.Run()[0], `"n":6`)
	assert.Equal(t, []string{"old"}, flaggedFields(s.Meta()[0]))
}

// The partition that comes and goes in another table makes the read go on after it has caught up, as following does.
func TestADroppedGeneratedColumnIsFlaggedOnlyUntilTheReadHasCaughtUp(t *testing.T) {
	db := captureDB(t, `CREATE TABLE docs (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED);
		CREATE TABLE other (id int PRIMARY KEY) PARTITION BY LIST (id)`)
	s, other := cdctest.Sync(db, "docs", protocol.Append), cdctest.Sync(db, "other", protocol.AppendDedup)
	s.Lighter.Where = pausingFilter
	var states []*protocol.State
	read := func() {
		catalog := sdktest.Catalog(s.ConfiguredStream, other.ConfiguredStream)
		catalog.Lighter = &protocol.CatalogOptions{DestinationFeatures: []protocol.Feature{protocol.FeatureUnchanged}}
		s.Output = s.Read(catalog, states...)
	}
	read()
	require.NoError(t, s.Output.Err())
	states = s.Output.States()
	states = states[len(states)-1:]

	cdctest.Alter(s, db, `CREATE TABLE brief PARTITION OF other DEFAULT; INSERT INTO other VALUES (1); DROP TABLE brief;
		INSERT INTO docs VALUES (2); ALTER TABLE docs DROP twice`)
	s.Lighter.Dropped = map[string]protocol.Kind{"twice": protocol.KindInteger}
	commitDuring(db, read, "INSERT INTO docs VALUES (3)")
	require.NoError(t, s.Output.Err())
	var flagged [][]string
	for _, m := range s.Output.Messages {
		if m.Record != nil && m.Record.Stream == "docs" {
			flagged = append(flagged, flaggedFields(*cmp.Or(m.Record.Meta, &protocol.RecordMeta{})))
		}
	}
	assert.Equal(t, [][]string{{"twice"}, nil}, flagged)
}
