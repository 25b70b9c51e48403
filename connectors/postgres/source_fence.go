package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// A fence divides transactions into those whose rows a snapshot has seen and the
// rest: the ones in Open, and all from Next on.
//
// The server's own text of a snapshot cannot serve. It leaves out subtransactions,
// whose ids are what their rows carry, and on a standby it lists nothing at all.
// So a fence is first drawn before the snapshot, from the status of each id, and
// then [source.tighten] settles from the rows themselves what ended in between.
type fence struct {
	Next uint64      `json:"next_xid,omitempty"`
	Open sqlread.IDs `json:"open_xids,omitempty"`
}

// maxFenceAge is how many transactions a fence lasts for, as a row holds only 32 bits of its own.
const maxFenceAge = 2_000_000_000

func (f fence) settled(xid uint64) bool {
	_, open := slices.BinarySearch(f.Open, xid)
	return xid < f.Next && !open
}

// beyond returns the condition for rows that were written by the rest.
func (f fence) beyond() string {
	return fmt.Sprintf("(age(xmin) BETWEEN 1 AND age('%d'::xid) OR %s)", uint32(f.Next), writtenBy(f.Open))
}

func writtenBy(xids []uint64) string {
	if len(xids) == 0 {
		return "false"
	}
	var list []byte
	for _, xid := range xids {
		list = strconv.AppendUint(append(list, ','), uint64(uint32(xid)), 10)
	}
	return fmt.Sprintf("xmin = ANY('{%s}'::xid[])", list[1:])
}

// unsettledSQL lists, of the ids beyond the fence ($1, $2), those below the snapshot's
// end that meet a condition. The three lowest ids of an epoch belong to no transaction.
const unsettledSQL = `ARRAY(
	SELECT x FROM (SELECT unnest($2::int8[]) UNION ALL SELECT generate_series(%s, txid_snapshot_xmax(s) - 1)) u(x)
	WHERE x & 4294967295 > 2 AND (%s) ORDER BY x LIMIT $3)`

func checkOpen(xids []uint64) error {
	if len(xids) <= sqlread.MaxIDs {
		return nil
	}
	return &protocol.Failure{
		Kind: protocol.TransientError, Message: fmt.Sprintf("more than %d transactions and subtransactions are in progress", sqlread.MaxIDs),
		Hint: "run again when the largest has ended",
	}
}

// drawFence moves s.fence up to the present. Every later snapshot sees all that it has settled.
func (s *source) drawFence(ctx context.Context) error {
	open := fmt.Sprintf(unsettledSQL, "greatest($1, txid_snapshot_xmin(s))", "txid_status(x) = 'in progress' OR NOT txid_visible_in_snapshot(x, s)")
	var f fence
	err := s.conn.QueryRow(ctx, "SELECT txid_snapshot_xmax(s), "+open+" FROM txid_current_snapshot() s",
		s.fence.Next, []uint64(s.fence.Open), sqlread.MaxIDs+1).Scan(&f.Next, (*[]uint64)(&f.Open))
	if err == nil {
		err = checkOpen(f.Open)
	}
	if err == nil {
		s.fence = f
	}
	return err
}

// tighten returns s.fence made exact for the transaction's snapshot, and the rows of r that meet condition.
func (s *source) tighten(ctx context.Context, r *sqlread.Read, condition string) (fence, error) {
	var f fence
	var ended []uint64
	err := s.conn.QueryRow(ctx, "SELECT txid_snapshot_xmax(s), "+fmt.Sprintf(unsettledSQL, "$1", "true")+", "+
		fmt.Sprintf(unsettledSQL, "$1", "txid_visible_in_snapshot(x, s) AND txid_status(x) = 'committed'")+" FROM txid_current_snapshot() s",
		s.fence.Next, []uint64(s.fence.Open), sqlread.MaxIDs+1).Scan(&f.Next, (*[]uint64)(&f.Open), &ended)
	if err == nil {
		err = checkOpen(f.Open)
	}
	if err != nil || len(ended) == 0 {
		return f, err
	}
	visible, err := r.First(ctx, r.Select("DISTINCT xmin::text", condition, writtenBy(ended)))
	seen := map[string]bool{}
	for _, xmin := range visible {
		seen[string(xmin)] = true
	}
	f.Open = slices.DeleteFunc(f.Open, func(xid uint64) bool { return seen[strconv.FormatUint(uint64(uint32(xid)), 10)] })
	return f, err
}

// A history is a sequence of transactions, within which their ids can be compared.
type history struct {
	Instance string `json:"instance,omitempty"`
	// Timeline changes with a failover or a recovery, either of which may use ids again.
	Timeline int64 `json:"timeline,omitempty"`
}

func (s *source) loadHistory(ctx context.Context) error {
	if s.history != nil {
		return nil
	}
	id, err := instance(ctx, s.conn)
	if err != nil {
		return err
	}
	h := &history{Instance: id}
	err = s.conn.QueryRow(ctx, "SELECT timeline_id FROM pg_catalog.pg_control_checkpoint()").Scan(&h.Timeline)
	if err != nil && !withheld(err) {
		return err
	}
	s.history = h
	return nil
}
