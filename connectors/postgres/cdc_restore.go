package postgres

import "context"

// A restore from a copy of the server's files keeps the timeline and the slot, and then
// writes other transactions at positions that were already read. This file notices that.

// rereadSQL looks at the transactions that slot $1 still has before position $2. It says whether one was committed since the
// server started, and whether one has its commit at $3. A BEGIN message has that position, and then microseconds since 2000.
const rereadSQL = `
SELECT coalesce(bool_or(micros > 1e6 * extract(epoch FROM pg_postmaster_start_time() - '2000-01-01 00:00Z')), false),
	coalesce(bool_or(commit = $3::text::pg_lsn - '0/0'), false)
FROM pg_logical_slot_peek_binary_changes($1::text::name, $2::text::pg_lsn, NULL, 'proto_version', '1', 'publication_names', $1::text),
	LATERAL (SELECT ('x' || encode(substr(data, 2, 8), 'hex'))::bit(64)::int8, ('x' || encode(substr(data, 10, 8), 'hex'))::bit(64)::int8) b(commit, micros)
WHERE get_byte(data, 0) = ascii('B') AND commit < $2::text::pg_lsn - '0/0'`

// A serverStart is the last start of the server.
type serverStart struct {
	time string
	// recoveredTo is the highest position of all if there was no recovery.
	recoveredTo position
}

func (c *capture) serverStart(ctx context.Context) (start serverStart, err error) {
	err = c.conn.QueryRow(ctx, "SELECT extract(epoch FROM pg_postmaster_start_time())::text").Scan(&start.time)
	if err != nil {
		return start, err
	}
	recoveredTo := "FFFFFFFF/FFFFFFFF"
	err = c.conn.QueryRow(ctx, "SELECT coalesce(pg_last_wal_replay_lsn()::text, $1)", recoveredTo).Scan(&recoveredTo)
	if err != nil && !withheld(err) { // Aurora replays no log
		return start, err
	}
	err = start.recoveredTo.UnmarshalText([]byte(recoveredTo))
	return start, err
}

// wasRestored reports whether the log before the saved position is no longer the one that was read.
func (c *capture) wasRestored(ctx context.Context, saved *logState, start serverStart, slot slot) (bool, error) {
	switch {
	case saved.Started == "" || saved.Started == start.time: // a restore needs a restart
		return false, nil
	case start.recoveredTo < saved.LSN:
		return true, nil
	}
	var hasNewCommit, hasLastCommit bool
	err := c.conn.QueryRow(ctx, rereadSQL, c.name, saved.LSN.String(), saved.LastCommit.String()).Scan(&hasNewCommit, &hasLastCommit)
	if unreadable(err) { // following the log says so, if it matters
		return false, nil
	}
	shouldHaveLastCommit := saved.LastCommit >= position(slot.confirmed) && saved.LastCommit < saved.LSN
	return hasNewCommit || shouldHaveLastCommit && !hasLastCommit, err
}
