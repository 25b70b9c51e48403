package sqlload

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Witnesser is a [Dialect] that knows when a table was made, but cannot tell a restore from an ALTER TABLE.
// If that time has changed, a load looks for the last rows that were written.
type Witnesser interface {
	// Created returns [Table.Created].
	Created(ctx context.Context, name Name) (string, error)
	// WitnessDigest returns an expression for the first 64 bits of the SHA-256 of the values, as a decimal number. Each
	// value is followed by a zero byte. NULL is empty, a text is cut at [WitnessedBytes], and a time is in Unix microseconds.
	WitnessDigest(values []Expression) string
}

const (
	// WitnessedBytes is how much of a text a witness covers.
	WitnessedBytes = 64
	// maxWitnesses is how many written rows an entry has, and how many deleted ones.
	maxWitnesses = 16
)

// witnesses are the last rows that were written to a table, and the last that were deleted.
type witnesses struct {
	Created string `json:"created"`
	// Columns are those that a written row's digest covers. Key is that of an upsert, which a deleted row's digest covers.
	Columns []witnessColumn `json:"columns"`
	Key     []string        `json:"key,omitempty"`
	Written []witness       `json:"written,omitempty"`
	Deleted []witness       `json:"deleted,omitempty"`
}

type witnessColumn struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

type witness struct {
	// Key finds the witness when a later record takes its row's place.
	Key    uint64 `json:"key,omitempty"`
	Digest uint64 `json:"digest"`
}

// canWitness reports whether the database gives a column's values back exactly as they were sent.
func canWitness(c Column) bool {
	kinds := []protocol.Kind{protocol.KindInteger, protocol.KindBoolean, protocol.KindString, protocol.KindTimestamp}
	return slices.Contains(kinds, c.Type.Kind) && !c.Unmanaged && !c.Folds
}

// noWitnesses returns an empty list for the stream's present columns and key.
func (s *stream) noWitnesses() *witnesses {
	w := &witnesses{}
	if s.Versions {
		w.Columns = witnessColumns(slices.Concat(s.keyColumns(), s.spans))
		return w
	}
	w.Columns = witnessColumns(s.columns[:len(s.Columns)])
	if s.Dedup {
		w.Key = s.key
	}
	return w
}

// witnessColumns returns those of the columns that a digest can cover.
func witnessColumns(columns []Column) (covered []witnessColumn) {
	for _, c := range columns {
		if canWitness(c) {
			covered = append(covered, witnessColumn{c.Name, c.SQL})
		}
	}
	return covered
}

// reviewWitnesses keeps the entry's witnesses true after the load has changed the table's structure.
func (s *stream) reviewWitnesses(ctx context.Context) (err error) {
	if s.entry.Witnesses == nil {
		return nil
	}
	kept, now := *s.entry.Witnesses, s.noWitnesses()
	if slices.ContainsFunc(kept.Columns, func(c witnessColumn) bool { return !slices.Contains(now.Columns, c) }) {
		s.entry.Witnesses = nil
		return nil
	}
	kept.Created, err = s.w.Dialect.(Witnesser).Created(ctx, s.table.Name)
	s.entry.Witnesses = &kept
	return err
}

// A witnessTaker follows the records of one commit.
type witnessTaker struct {
	witnesses
	// covered says for each field whether it is among the Columns, and coversKey whether all of the key is.
	covered   []bool
	coversKey bool
	// These are of the present record: its covered values, those of them that are in the key, and its whole key.
	values, keyValues, key []byte
	// keyIsCut says that keyValues could be those of another key.
	keyIsCut bool
}

// newWitnessTaker goes on from the entry's witnesses, if their rows stay and new ones are like them.
func (s *stream) newWitnessTaker() *witnessTaker {
	_, hasWitnesses := s.w.Dialect.(Witnesser)
	if !hasWitnesses || s.Versions || s.Replace && !s.Incremental {
		return nil
	}
	t := &witnessTaker{witnesses: *s.noWitnesses(), coversKey: true}
	for _, c := range s.columns[:len(s.Columns)] {
		t.covered = append(t.covered, canWitness(c))
		t.coversKey = t.coversKey && (canWitness(c) || !slices.Contains(t.Key, c.Name))
	}
	saved := s.entry.Witnesses
	if saved != nil && !s.Replace && slices.Equal(saved.Columns, t.Columns) && slices.Equal(saved.Key, t.Key) {
		t.Written, t.Deleted = slices.Clone(saved.Written), slices.Clone(saved.Deleted)
	}
	return t
}

func (t *witnessTaker) addValue(field int, isKey bool, v *row.Value) {
	start := len(t.values)
	if t.covered[field] {
		t.values = append(appendWitnessed(t.values, v), 0)
	}
	if isKey {
		t.keyValues = append(t.keyValues, t.values[start:]...)
		t.keyIsCut = t.keyIsCut || v.Kind == row.Null || len(v.Text) >= WitnessedBytes
	}
	if isKey && v.Kind != row.Null {
		t.key = append(v.AppendText(t.key), 0)
	}
}

func appendWitnessed(b []byte, v *row.Value) []byte {
	switch v.Kind {
	case row.Null:
		return b
	case row.Integer, row.Boolean:
		return strconv.AppendInt(b, v.Int, 10)
	case row.Timestamp, row.TimestampTZ:
		return strconv.AppendInt(b, v.Int*1e6+int64(v.Nanos/1e3), 10)
	}
	return append(b, v.Text[:min(len(v.Text), WitnessedBytes)]...)
}

// endRecord takes the record whose values were added. keeps says that its row keeps some stored value.
func (t *witnessTaker) endRecord(op string, keeps bool) {
	var key uint64
	if t.Key != nil {
		key = xxhash.Sum64(t.key)
		isReplaced := func(w witness) bool { return w.Key == key }
		t.Written, t.Deleted = slices.DeleteFunc(t.Written, isReplaced), slices.DeleteFunc(t.Deleted, isReplaced)
	}
	switch {
	case op == opTruncate:
		t.Written = nil
	case op == opDelete && t.coversKey && !t.keyIsCut:
		t.Deleted = appendWitness(t.Deleted, key, t.keyValues)
	case op == "" && !keeps:
		t.Written = appendWitness(t.Written, key, t.values)
	}
	t.values, t.keyValues, t.key, t.keyIsCut = t.values[:0], t.keyValues[:0], t.key[:0], false
}

func appendWitness(list []witness, key uint64, values []byte) []witness {
	if len(list) == maxWitnesses {
		list = slices.Delete(list, 0, 1)
	}
	sum := sha256.Sum256(values)
	return append(list, witness{Key: key, Digest: binary.BigEndian.Uint64(sum[:])})
}

// leaveWitnesses gives the entry those of the commit's records.
func (s *stream) leaveWitnesses(ctx context.Context) (err error) {
	if s.witnesses == nil { // its rows came in splits, or there were none
		s.witnesses = s.newWitnessTaker()
	}
	w := s.witnesses.witnesses
	s.witnesses, s.entry.Witnesses = nil, nil
	if len(w.Columns) == 0 {
		return nil
	}
	if s.KeepHistory { // a merge may take a row for one that differs in new columns, and changes others
		found, err := s.w.findWitnesses(ctx, s.table, w.Columns, w.Written)
		if err != nil {
			return err
		}
		w.Written = slices.DeleteFunc(w.Written, func(written witness) bool { return !found[written.Digest] })
	}
	w.Created, err = s.w.Dialect.(Witnesser).Created(ctx, s.table.Name)
	s.entry.Witnesses = &w
	return err
}

// contradicts reports whether a table has been made anew, and lacks a row that was written or has one that was deleted.
func (s *session) contradicts(ctx context.Context, t *Table, w *witnesses) (bool, error) {
	isHalfConverted := slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Successor != "" })
	if t.Created == w.Created || t.Unusable != "" || isHalfConverted || s.witnessed[t.Name] == t.Created {
		return false, nil
	}
	written, err := s.findWitnesses(ctx, t, w.Columns, w.Written)
	if err != nil {
		return false, err
	}
	key := slices.DeleteFunc(slices.Clone(w.Columns), func(c witnessColumn) bool { return !slices.Contains(w.Key, c.Name) })
	deleted, err := s.findWitnesses(ctx, t, key, w.Deleted)
	if err != nil {
		return false, err
	}
	if len(deleted) > 0 || slices.ContainsFunc(w.Written, func(w witness) bool { return !written[w.Digest] }) {
		return true, nil
	}
	s.witnessed[t.Name] = t.Created
	return false, nil
}

// findWitnesses returns the digests of those that the table has. It reads all its rows.
func (s *session) findWitnesses(ctx context.Context, t *Table, columns []witnessColumn, wanted []witness) (map[uint64]bool, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	values := make([]Expression, len(columns))
	for i, c := range columns {
		values[i] = Expression{"NULL", anyText}
		if present := t.Column(c.Name); present != nil {
			values[i] = Expression{s.tr.Quote(c.Name), present.Type}
		}
	}
	digests := map[string]uint64{}
	for _, w := range wanted {
		digests[strconv.FormatUint(w.Digest, 10)] = w.Digest
	}
	rows, err := s.Query(ctx, fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %[1]s IN ('%[3]s')",
		s.Dialect.(Witnesser).WitnessDigest(values), s.tr.Ref(t.Name), strings.Join(slices.Sorted(maps.Keys(digests)), "', '")))
	found := map[uint64]bool{}
	for _, row := range rows {
		found[digests[row[0]]] = true
	}
	return found, err
}

// witnessVersions is [stream.leaveWitnesses] for a history. Its witnesses are the key and the start of the last versions that the
// commit added, or else the key and the end of the last that it closed, since no later commit changes either.
func (s *stream) witnessVersions(ctx context.Context) error {
	if s.changes == nil {
		return nil
	}
	g, witnesser := group{versioner: s.newVersioner(s.entry.History), where: "1 = 1"}, s.w.Dialect.(Witnesser)
	for i, condition := range []string{"NOT (" + isDelete("s") + ")", isDelete("s")} {
		w := witnesses{Columns: witnessColumns(append(s.keyColumns(), s.spans[i]))}
		var values []Expression
		for _, c := range w.Columns {
			values = append(values, Expression{"s." + g.tr.Quote(c.Name), s.table.Column(c.Name).Type})
		}
		values[len(values)-1].SQL = g.instant("c." + changeStart)
		rows, err := s.w.Query(ctx, fmt.Sprintf("SELECT %s FROM %s AND c.%s > 0 AND %s ORDER BY c.%s DESC LIMIT %d",
			witnesser.WitnessDigest(values), g.changed(), changePlace, condition, SerialColumn, maxWitnesses))
		if err != nil {
			return err
		}
		for _, row := range rows {
			digest, _ := strconv.ParseUint(row[0], 10, 64) // the dialect gives 64 bits
			w.Written = append(w.Written, witness{Digest: digest})
		}
		if w.Written != nil {
			w.Created, err = witnesser.Created(ctx, s.table.Name)
			s.entry.Witnesses = &w
			return err
		}
	}
	return nil
}
