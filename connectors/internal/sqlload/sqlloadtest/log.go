package sqlloadtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// logged returns the stream as the source of a change log declares it: with that log's cursor, and a key that is never NULL.
func (s stream) logged() stream {
	const cursor = protocol.FieldCDCPrefix + "lsn"
	columns := append(protocol.Columns(s.Stream.JSONSchema), protocol.Column{Name: cursor, Type: protocol.Type{Kind: protocol.KindInteger}})
	for _, key := range s.PrimaryKey {
		for i := range columns {
			columns[i].NotNull = columns[i].NotNull || columns[i].Name == key[0]
		}
	}
	s.Stream.JSONSchema, s.CursorField = protocol.Schema(columns), []string{cursor}
	return s
}

func ordered(streams ...stream) *protocol.ConfiguredCatalog {
	c := catalog(streams...)
	c.Lighter.Ordered = true
	return c
}

// logTests have a table that exists already, since only then can a log's changes go straight into it.
var logTests = map[string]func(*testing.T, *DB){
	"ALogsRandomChangesEqualApplyingThemOneByOne": func(t *testing.T, db *DB) {
		for seed := range 4 {
			random := rand.New(rand.NewPCG(2, uint64(seed)))
			m := model{rows: map[string]*modelRow{}, keysAreWhole: true}
			s := changes(fmt.Sprint("t", seed), "upsert").logged()
			for range 4 {
				var input []string
				for i := range 120 {
					input = append(input, s.rows(m.change(random, i)))
					if random.IntN(40) == 0 {
						input = append(input, s.state(i))
					}
				}
				db.with("batch_bytes", 1<<random.IntN(16)).write(catalog(s), append(input, s.complete())...)
				require.ElementsMatch(t, m.lines(), db.Rows("SELECT a, b, small, big, 'false' FROM "+s.Stream.Name), "seed %d", seed)
			}
		}
	},

	"ALoggedDeleteRemovesOnlyItsOwnRow": func(_ *testing.T, db *DB) {
		neighbours := map[string][2]string{
			"integer":     {`9007199254740992`, `9007199254740993`},
			"decimal":     {`12345678901234567890.1`, `12345678901234567890.2`},
			"string":      {`"it's \\ a\n"`, `"it's \\ A\n"`},
			"binary":      {`"AA=="`, `"AAA="`},
			"boolean":     {`false`, `true`},
			"date":        {`"2024-07-01"`, `"2024-07-02"`},
			"timestamptz": {`"2024-07-01T12:00:00+02:00"`, `"2024-07-01T12:00:00.000001+02:00"`},
			"uuid":        {`"0F8FAD5B-D9CB-469F-A165-70867728950E"`, `"0f8fad5b-d9cb-469f-a165-70867728950f"`},
		}
		for kind, keys := range neighbours {
			for i, second := range []string{"n:integer", "n:integer*"} {
				s := newStream(fmt.Sprint("t_", kind, i), "upsert", "k:"+kind+"*", second, "_ab_cdc_deleted_at:timestamptz").logged()
				db.load(s, `{"k":`+keys[0]+`,"n":0}`, `{"k":`+keys[1]+`,"n":0}`)
				db.load(s, `{"k":`+keys[0]+`,"n":0,`+deleted+`}`)
				db.has("SELECT count(*) FROM "+s.Stream.Name, "1")
				db.load(s, `{"k":`+keys[0]+`,"n":0}`, `{"k":`+keys[0]+`,"n":0,`+deleted+`}`, `{"k":`+keys[1]+`,"n":0,`+deleted+`}`)
				db.has("SELECT count(*) FROM "+s.Stream.Name, "0")
			}
		}
	},

	"ALogsChangesAreSeenOnlyWithTheirCheckpoint": func(t *testing.T, db *DB) {
		a, b := changes("a", "upsert").logged(), changes("b", "append").logged()
		db.write(ordered(a, b), a.rows(`{"a":1,"b":"x","small":"old"}`, `{"a":2,"b":"x","small":"old"}`), a.complete(), b.complete())
		cut := db.unbatched().try(ordered(a, b), a.rows(`{"a":1,"b":"x","small":"new"}`), b.rows(`{"a":1,"b":"x"}`), a.rows(`{"a":2,"b":"x",`+deleted+`}`, truncate))
		require.Error(t, cut.Err())
		db.has("SELECT a, small FROM a", "1|old", "2|old")
		db.has("SELECT count(*) FROM b", "0")
	},

	"ALoggedKeyThatDoesNotFitCostsNoRow": func(t *testing.T, db *DB) {
		s := changes("t", "upsert").logged()
		db.load(s, `{"a":1,"b":"x","small":"old"}`)
		input := s.rows(`{"a":1,"b":"x","small":"new"}`, `{"a":"two","b":"x","small":"unfit"}`) + s.complete()
		if err := db.unbatched().try(catalog(s), input).Err(); err != nil {
			require.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
			db.has("SELECT small FROM t", "old")
			db.write(catalog(s), input)
		}
		db.has("SELECT small FROM t", "new", "unfit")
	},

	"ALoadDoesNotResumeInATableThatHasLostItsRows": func(t *testing.T, db *DB) {
		tables := 0
		for statement, said := range map[string]string{"DELETE FROM ": "was emptied", "DROP TABLE ": "was dropped"} {
			for _, mode := range []string{"upsert", "history"} {
				tables++
				s := changes(fmt.Sprint("t", tables), mode).logged()
				s.Lighter.Checkpoint = &protocol.DestinationCheckpoint{}
				db.write(catalog(s), s.rows(`{"a":1,"b":"x"}`), s.state(1))
				db.Must(statement + s.Stream.Name)

				s.Lighter.Checkpoint.Seq, s.Lighter.Resumes = 1, true
				for _, next := range []string{"", s.rows(`{"a":2,"b":"x"}`)} {
					err := db.unbatched().try(catalog(s), next, s.state(2)).Err()
					require.ErrorContains(t, err, said)
					require.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
				}
				require.True(t, db.checkpoints()[tables-1].Missing)

				s.Lighter.Resumes = false
				db.write(catalog(s), s.rows(`{"a":1,"b":"x"}`), s.state(2))
			}
		}
	},

	"ALogMayEmptyItsOwnTable": func(t *testing.T, db *DB) {
		const one = `{"a":1,"b":"x"}`
		for i, removal := range []string{`{"a":1,"b":"x",` + deleted + `}`, truncate} {
			s := changes(fmt.Sprint("t", i), "upsert").logged()
			db.write(catalog(s.held(0)), s.rows(one), s.state(1))
			s = s.held(1)
			s.Lighter.Resumes = true
			db.unbatched().write(catalog(s), s.rows(removal, one), s.state(2), s.rows(removal), s.state(3), s.state(4), s.rows(one, removal), s.state(5))
		}
		for _, c := range db.checkpoints() {
			require.False(t, c.Missing, c.Stream.Name)
		}
	},

	"ALogLeavesTheUsersColumnsAndUniqueKeysAlone": func(t *testing.T, db *DB) {
		s := changes("t", "upsert").logged()
		db.load(s, `{"a":1,"b":"x","small":"one"}`)
		db.Must("ALTER TABLE t ADD COLUMN mine integer")
		db.Must("UPDATE t SET mine = 7")
		db.load(s, `{"a":1,"b":"x","small":"two"}`)
		db.has("SELECT small, mine FROM t", "two|7")
		db.Must("CREATE UNIQUE INDEX one_b ON t (b)")
		require.Error(t, db.try(catalog(s), s.rows(`{"a":2,"b":"x","small":"other"}`), s.complete()).Err())
		db.has("SELECT a, small FROM t", "1|two")
	},
}
