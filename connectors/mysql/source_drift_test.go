package mysql

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestI1OldRowsGetAChangedColumn(t *testing.T) { eachSource(t, readtest.I1) }
func TestI1AnEmptyColumnReloadsNothing(t *testing.T) {
	eachSource(t, readtest.AnEmptyColumnReloadsNothing)
}
func TestI6AnUpsertFollowsItsFilter(t *testing.T)           { eachSource(t, readtest.I6) }
func TestI6ARowThatLeavesSparesOthersOfItsKey(t *testing.T) { eachSource(t, readtest.I6SharedKey) }
func TestI6AnUpsertFollowsItsQuery(t *testing.T)            { eachSource(t, readtest.I6Query) }
func TestI7TheLookbackHoldsAnyNumberOfRows(t *testing.T)    { eachSource(t, readtest.I7) }
func TestI7FutureCursorsHideNothing(t *testing.T)           { eachSource(t, readtest.FutureCursorsHideNothing) }
func TestI8RowsWithNoCursorArriveOnce(t *testing.T)         { eachSource(t, readtest.I8) }
func TestI9ManyTiesAreToldApart(t *testing.T)               { eachSource(t, readtest.I9) }
func TestI9TooManyChangesMendOrStop(t *testing.T)           { eachSource(t, readtest.TooManyChanges) }
func TestI10ASwappedTableIsNoticed(t *testing.T)            { eachSource(t, readtest.ASwappedTableIsNoticed) }
func TestI10ARestoreIsNoticed(t *testing.T)                 { eachSource(t, readtest.ARestoreIsNoticed) }
func TestI10DeletesStopNothing(t *testing.T)                { eachSource(t, readtest.DeletesStopNothing) }

func TestI10IDsStartAgain(t *testing.T) {
	eachSource(t, func(db readtest.Database) { readtest.I10(db, "TRUNCATE TABLE orders") })
}

func TestI1ARetypedCursorIsReadAgain(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Must("CREATE TABLE t (id int PRIMARY KEY, at date); INSERT INTO t VALUES (1, '2024-07-01')")
		upsert, appended := db.Copy(protocol.AppendDedup, "t", "at"), db.Copy(protocol.Append, "t", "at")
		upsert.Load()
		appended.Load()
		db.Must("ALTER TABLE t MODIFY at datetime")
		upsert.IsRight(0)
		appended.Stops("was of kind date")
	})
}

func TestI11ATableThatIsSwappedInIsReadWhole(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		for _, swap := range []string{"RENAME TABLE b TO former, shadow TO b", "ALTER TABLE b RENAME TO former; ALTER TABLE shadow RENAME TO b"} {
			server.Must("DROP TABLE IF EXISTS a, b, former; CREATE TABLE a SELECT 1 id; CREATE TABLE b SELECT 1 id; CREATE TABLE shadow LIKE b")
			db := sourceOf(t, server)
			db.Source = sdk.NewSource(sdk.Info{Name: "source-test"}, func(ctx context.Context, config SourceConfig) (sdk.Streams, error) {
				s, err := openSource(ctx, config)
				require.NoError(t, err)
				t.Cleanup(func() { _ = s.Close() })
				streams, err := s.Streams(ctx)
				read := streams[1].Read
				streams[1].Read = func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
					server.Must("INSERT INTO shadow VALUES (2); " + swap)
					return read(ctx, req, out)
				}
				return streams, err
			})
			out := db.Harness().Read(sdktest.Catalog(db.Sync("a", "").ConfiguredStream, db.Sync("b", "").ConfiguredStream))
			require.NoError(t, out.Err())
			assert.Equal(t, []string{`{"id":2}`}, out.Records("b"), swap)
		}
	})
}

// Such an index sorts "1" as if it were padded with spaces, and so after "1\t". A comparison puts it before.
func TestACutReadByAnUnpaddedCharKeySkipsNothing(t *testing.T) {
	testenv.EachMySQL(t, func(t *testing.T, server *testenv.MySQLDB) {
		collations := []string{"utf8mb4_0900_ai_ci", "utf8mb4_0900_bin"}
		if server.Server.Flavor == testenv.MariaDB {
			collations = []string{"latin1_nopad_bin", "utf8mb4_general_nopad_ci", "utf8mb4_unicode_nopad_ci"}
		}
		for _, collation := range collations {
			server.Must(`DROP TABLE IF EXISTS t; CREATE TABLE t (k char(4) COLLATE ` + collation + ` PRIMARY KEY, n int NOT NULL, KEY (n));
				INSERT INTO t VALUES ('1', 0), ('1\t', 0), ('2', 0), ('2\t', 0), ('3', 0), ('3\t', 0)`)
			db := sourceOf(t, server)
			for _, cursor := range []string{"n", "k"} {
				s := db.With("checkpoint_rows", 1).With("lookback_rows", 1).Sync("t", cursor)
				var records []string
				for range 8 {
					records = append(records, s.Cut(func(int) int { return 1 })...)
				}
				assert.ElementsMatch(t, db.Sync("t", "").Run(), records, "%s by %s", collation, cursor)
			}
		}
	})
}

func TestARowThatComesBackIsAppendedOnce(t *testing.T) {
	eachSource(t, readtest.ARowThatComesBackIsAppendedOnce)
}

func TestARetypedCursorOrKeyRepeatsNoRow(t *testing.T) {
	eachSource(t, func(db readtest.Database) {
		db.Must("CREATE TABLE t (id int PRIMARY KEY, at datetime); INSERT INTO t VALUES (1, '2020-01-01 12:00:00')")
		c := db.Copy(protocol.Append, "t", "at")
		c.Load()
		db.Must("ALTER TABLE t MODIFY id bigint; INSERT INTO t VALUES (2, '2020-01-01 12:00:01')")
		c.IsRight(0)
		db.Must("ALTER TABLE t MODIFY at datetime(6)")
		c.Stops("retyped")
	})
}

func TestI6AnUpsertFollowsAnInnerView(t *testing.T) { eachSource(t, readtest.I6InnerView) }

func TestAReplacedTableWithNoKeyIsNoticed(t *testing.T) {
	eachSource(t, readtest.AReplacedTableWithNoKeyIsNoticed)
}
