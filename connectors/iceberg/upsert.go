package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// rowsInMemory is about the most bytes of rows that are held at once, where a value takes valueSize beside its text.
	rowsInMemory = 16 << 20
	valueSize    = 56
)

// A deduplicator reduces an upserted stream's uncommitted rows to the last one of each key.
//
// It numbers them in the order of their arrival, after any stored rows that they build on. Their keys are
// spread over buckets that fit in memory. A key's last row is then written in its turn, or, if it is
// partial, at once with the values that it keeps.
type deduplicator struct {
	*buffer
	plan *plan
	// stored has the table's rows that partial ones or a truncation need.
	stored spill.Rows
	// last has the numbers of the rows that are whole or deletes, and the last of their key.
	last spill.Bits

	data, removals *table.Sink
	// removes says that deleted keys may be in the table.
	removes bool
	key     []row.Value
}

// upsert fills the change with the buffer's rows.
func (b *buffer) upsert(ctx context.Context, p *plan, c *change) error {
	c.Clear = c.Clear || b.cleared
	var keyFields []iceberg.NestedField
	for _, column := range p.keyColumns() {
		c.Key = append(c.Key, column.Name)
		keyFields = append(keyFields, column.Field())
	}
	d := &deduplicator{buffer: b, plan: p, data: b.table.NewSink(ctx, b.batch, p.Layout)}
	d.removals = b.table.NewSink(ctx, b.batch, table.NewLayout(iceberg.NewSchema(0, keyFields...), iceberg.NewPartitionSpec()))
	defer d.drop()
	if !c.Clear {
		if err := d.fetchStored(ctx); err != nil {
			return err
		}
	}
	c.Clear = c.Clear || len(b.truncations) > 0 // all rows are written again, with their marks
	d.removes = !c.Clear
	if err := d.findLast(); err != nil {
		return err
	}
	if err := d.each(d.writeIfLast); err != nil {
		return err
	}
	removals, err := d.removals.Finish()
	if err != nil {
		return err
	}
	c.Removals = keyFiles(removals)
	c.files, err = d.data.Finish()
	return err
}

func (d *deduplicator) drop() {
	d.stored.Drop()
	d.data.Drop()
	d.removals.Drop()
}

// keyOf is valid until the next call.
func (d *deduplicator) keyOf(values []row.Value) []row.Value {
	d.key = pick(d.key[:0], values, d.plan.key)
	return d.key
}

func (d *deduplicator) fetchStored(ctx context.Context) error {
	var withOp []row.Value
	keep := func(values []row.Value) error {
		withOp = append(append(withOp[:0], values...), row.Value{})
		return d.stored.Add(0, withOp)
	}
	if len(d.truncations) > 0 {
		return d.table.Scan(ctx, d.plan.Columns, keep)
	}
	if d.partials == 0 {
		return nil
	}
	keys := table.NewKeySet(d.plan.keyColumns(), d.partials)
	defer keys.Drop()
	err := d.buffer.each(d.plan, func(values []row.Value) error {
		if opOf(values) != opPartial {
			return nil
		}
		return keys.Add(d.keyOf(values))
	})
	if err != nil {
		return err
	}
	return d.table.Lookup(ctx, keys, d.plan.Columns, keep)
}

// each visits the stored rows and then the new ones.
func (d *deduplicator) each(visit func(number int64, values []row.Value) error) error {
	number := int64(-1)
	next := func(values []row.Value) error {
		number++
		return visit(number, values)
	}
	if err := d.stored.Each(0, next); err != nil {
		return err
	}
	return d.buffer.each(d.plan, next)
}

// findLast fills d.last, and writes the keys whose last row is partial.
func (d *deduplicator) findLast() error {
	count := d.stored.Count() + d.rows.Count()
	buckets := count/table.KeysInMemory + 1
	if d.partials > 0 { // the rows go with their keys
		size := d.stored.Size() + d.rows.Size() + count*int64(len(d.plan.Columns))*valueSize
		buckets = max(buckets, size/rowsInMemory+1)
	}
	var spread spill.Rows
	defer spread.Drop()
	var hasher table.Hasher
	var hash table.Hash
	var item []row.Value
	err := d.each(func(number int64, values []row.Value) error {
		hash = hasher.Hash(d.keyOf(values))
		item = append(item[:0], hash.Value(), row.Int(number))
		if d.partials > 0 {
			item = append(item, values...)
		}
		return spread.Add(hash.Bucket(int(buckets)), item)
	})
	if err != nil {
		return err
	}
	numbers := map[table.Hash]int64{}
	for bucket := range int(buckets) {
		clear(numbers)
		if err := d.deduplicateBucket(&spread, bucket, numbers); err != nil {
			return err
		}
	}
	return nil
}

// deduplicateBucket takes an empty map for the number of each key's last row.
func (d *deduplicator) deduplicateBucket(spread *spill.Rows, bucket int, numbers map[table.Hash]int64) error {
	rows := map[table.Hash][]row.Value{}
	err := spread.Each(bucket, func(item []row.Value) error {
		hash, number, values := table.Hash(item[0].Text), item[1].Int, item[2:]
		numbers[hash] = number
		if len(values) > 0 {
			rows[hash] = d.complete(rows[hash], values)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for hash, number := range numbers {
		values := rows[hash]
		if values == nil || opOf(values) != opPartial {
			d.last.Add(number)
			continue
		}
		if err := d.write(number, values); err != nil {
			return err
		}
	}
	return nil
}

// complete returns a copy of a row that has, if it is partial, the values that it keeps of the one before. That may be nil.
func (d *deduplicator) complete(before, values []row.Value) []row.Value {
	values = slices.Clone(values)
	for i := range values {
		values[i].Text = bytes.Clone(values[i].Text)
	}
	if before == nil || opOf(before) == opDelete || opOf(values) != opPartial {
		return values
	}
	kept := map[string]bool{}
	for numbers := values[len(values)-1].Text[1:]; len(numbers) > 0; {
		field, size := binary.Uvarint(numbers)
		numbers = numbers[size:]
		place := d.plan.fields[field]
		values[place] = before[place]
		kept[schema.Storable(d.Columns[field].Name)] = true
	}
	values[d.plan.notes] = joinNotes(before[d.plan.notes], values[d.plan.notes], kept)
	return values
}

// joinNotes adds to a row's notes the originals of the values that it keeps.
func joinNotes(before, own row.Value, kept map[string]bool) row.Value {
	var earlier, notes schema.Notes
	if before.Kind == row.Null || json.Unmarshal(before.Text, &earlier) != nil {
		return own
	}
	if own.Kind != row.Null {
		_ = json.Unmarshal(own.Text, &notes) // the encoder wrote them
	}
	for _, c := range earlier.Changes {
		if kept[c.Field] {
			notes.Changes = append(notes.Changes, c)
		}
	}
	if notes.Undeclared == nil {
		notes.Undeclared = earlier.Undeclared
	}
	return notesValue(&notes)
}

func (d *deduplicator) writeIfLast(number int64, values []row.Value) error {
	switch {
	case !d.last.Has(number):
		return nil
	case opOf(values) != opDelete:
		return d.write(number, values)
	case d.removes:
		return d.removals.Add(d.keyOf(values))
	}
	return nil
}

// write marks a row as deleted if a truncation came after it.
func (d *deduplicator) write(number int64, values []row.Value) error {
	for _, t := range d.truncations {
		if number < d.stored.Count()+t.after {
			if err := d.plan.markDeleted(values, t.at); err != nil {
				return err
			}
			break
		}
	}
	return d.data.Add(values)
}
