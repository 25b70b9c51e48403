package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// readBoth makes a pass over each end, side by side.
func (c *Comparison) readBoth(ctx context.Context, streams []*stream, ofSource, ofDest pass) error {
	if len(streams) == 0 {
		return nil
	}
	var sourceFailures map[protocol.StreamID]error
	var sourceErr error
	var reading sync.WaitGroup
	reading.Go(func() { sourceFailures, sourceErr = c.read(ctx, c.Source, streams, ofSource) })
	destFailures, destErr := c.read(ctx, c.Dest, streams, ofDest)
	reading.Wait()
	c.fail(sourceFailures)
	c.fail(destFailures)
	return errors.Join(sourceErr, destErr)
}

// read adds an entry for each record of one pass. It returns the failures of single streams apart.
func (c *Comparison) read(ctx context.Context, from Reader, streams []*stream, p pass) (map[protocol.StreamID]error, error) {
	reads := make([]Read, len(streams))
	for i, s := range streams {
		reads[i] = Read{Stream: s.Stream, Buckets: s.buckets, WholeRows: s.Scope != KeysOnly || c.keepsRecords(s, p)}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	in, out := io.Pipe()
	var failures map[protocol.StreamID]error
	go func() {
		defer out.Close()
		failures = from.Read(ctx, reads, out)
	}()
	collector := &collector{Comparison: c, pass: p, rows: map[protocol.StreamID]*canonicalRow{}}
	err := collector.collect(in)
	if err != nil {
		stop()
	}
	_, _ = io.Copy(io.Discard, in) // until the reader has returned
	return failures, err
}

// keepsRecords reports whether the pass has the rows that would mend the stream.
func (c *Comparison) keepsRecords(s *stream, p pass) bool {
	needsOnlyDeletes := s.Scope == KeysOnly && s.suspected.Missing == 0
	return c.Mend && p == secondSource && !needsOnlyDeletes
}

// A collector turns the records of one pass into entries.
type collector struct {
	*Comparison
	pass    pass
	scanner protocol.Scanner
	rows    map[protocol.StreamID]*canonicalRow
	// row is the one of those that has the latest record.
	row    *canonicalRow
	serial uint64
	// encoded and line are buffers.
	encoded, line []byte
}

func (c *collector) collect(in io.Reader) error {
	lines := protocol.NewLineReader(in)
	lines.Frames = true
	c.scanner.SplitData = true
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case protocol.IsFrame(line):
			err = c.takeFrame(line)
		default:
			err = c.takeLine(line)
		}
		if err != nil {
			return err
		}
	}
}

// turnTo readies c.row for the records of a stream.
func (c *collector) turnTo(id protocol.StreamID) error {
	if c.row != nil && c.row.stream.ID == id {
		return nil
	}
	s := c.byID[id]
	if s == nil {
		return fmt.Errorf("stream %s is not among those that are compared", id)
	}
	if c.rows[id] == nil {
		c.rows[id] = newCanonicalRow(s)
	}
	c.row = c.rows[id]
	return nil
}

func (c *collector) takeLine(line []byte) error {
	record := &c.scanner
	if err := record.Scan(line); err != nil {
		return err
	}
	if err := c.turnTo(protocol.StreamID{Name: string(record.Stream), Namespace: string(record.Namespace)}); err != nil {
		return err
	}
	c.row.reset()
	for _, f := range record.Fields {
		c.row.set(c.row.placeOf(f.Name), f.Name, row.Raw(f.Value))
	}
	if record.Meta != nil {
		var meta protocol.RecordMeta
		if err := json.Unmarshal(record.Meta, &meta); err != nil {
			return fmt.Errorf("stream %s: a record's meta: %w", c.row.stream.ID, err)
		}
		if meta.Truncate {
			c.noteTruncate()
			return nil
		}
		c.row.restore(meta.Changes)
		if !meta.Moved { // those values come from another key
			c.row.unchanged = meta.Unchanged
		}
	}
	return c.add(func(b []byte) []byte { return append(append(b, line...), '\n') })
}

func (c *collector) noteTruncate() {
	if c.pass == pending {
		c.row.stream.truncated = true
	}
}

func (c *collector) takeFrame(frame []byte) error {
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return err
	}
	if err := c.turnTo(batch.Stream); err != nil {
		return err
	}
	names := make([][]byte, len(batch.Columns))
	places := make([]int, len(batch.Columns))
	for i, name := range batch.Columns {
		names[i] = []byte(name)
		places[i] = c.row.placeOf(names[i])
	}
	prefix, objects, now := protocol.RecordPrefix(batch.Stream), row.NewObjectEncoder(batch.Columns), []byte(protocol.Now())
	return batch.Each(func(values []row.Value) error {
		c.row.reset()
		for i := range values {
			c.row.set(places[i], names[i], values[i])
		}
		return c.add(func(b []byte) []byte {
			return protocol.AppendRecordEnd(objects.Append(append(b, prefix...), values), now, nil)
		})
	})
}

// add makes an entry of c.row. appendLine gives the record as a JSON line.
func (c *collector) add(appendLine func([]byte) []byte) error {
	r, s := c.row, c.row.stream
	c.rowsRead[c.pass.end()].Add(1)
	c.serial++
	e := entry{key: r.key(), pass: c.pass, serial: c.serial, deleted: r.deleted}
	e.prefix = prefixOf(s.index, e.key)
	if c.pass.isSecondRound() && !c.suspects.mayHave(e.prefix) {
		return nil
	}
	e.hash = r.hash()
	if c.pass.isSecondRound() {
		e.columnHashes = r.unchangedHashes()
		if sample := s.samples[string(e.key)]; sample != nil {
			sample.fields[c.pass.end()] = r.fieldHashes()
		}
	}
	switch {
	case c.pass == pending:
		e.cursor = r.cursor()
		e.unchanged = r.noteUnchanged()
	case c.pass == secondDest && c.Mend:
		e.spelling = r.keySpelling()
	case c.keepsRecords(s, c.pass):
		start := c.records.Size()
		c.line = appendLine(c.line[:0])
		if _, err := c.records.Write(c.line); err != nil {
			return err
		}
		e.record = c.records.Since(start)
	}
	c.encoded = e.append(c.encoded[:0])
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Add(c.encoded)
}
