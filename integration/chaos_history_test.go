package integration

import "github.com/stretchr/testify/require"

// The ways in which a crash test keeps a history.
const (
	historyByLog       = "history by log"
	historyByCursor    = "history by cursor"
	historyByComparing = "history by comparing"
)

// keepHistory has the episode sync in mode history. The current versions stand for the table.
func (e *episode) keepHistory() {
	e.sync = with(e.sync, "--mode", "history")
	e.dst.itemsWhere = "WHERE _lighter_valid_to IS NULL"
	switch e.mode {
	case historyByLog:
		e.sourceOptions = "replication: cdc"
	case historyByCursor:
		e.sync = with(e.sync, "--cursor", "updated_at")
	}
}

// hasEachVersionOnce requires a history in which each version follows the one before it, with no gap and no overlap.
// A change log has every version. Other reads skip those between two runs.
func (e *episode) hasEachVersionOnce() {
	isOutOfTurn := "next_version <= version"
	if e.mode == historyByLog {
		isOutOfTurn = "next_version <> version + 1"
		defer e.ok("release", "chaos")
	}
	require.Empty(e.t, e.dst.rows(`SELECT id, version FROM (
			SELECT id, version, _lighter_valid_from AS began, _lighter_valid_to AS ended,
				lead(version) OVER later AS next_version, lead(_lighter_valid_from) OVER later AS next_began
			FROM items WINDOW later AS (PARTITION BY id ORDER BY _lighter_valid_from)) AS spans
		WHERE ended <= began OR ended <> next_began OR (ended IS NULL) <> (next_began IS NULL) OR `+isOutOfTurn))
}
