package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// takeFrame gives each row of a frame to each, as the record that it stands for.
func (k *kit) takeFrame(frame []byte, command protocol.Command, each func(*protocol.Message) error) error {
	k.frames++
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return err
	}
	objects := row.NewObjectEncoder(batch.Columns)
	return batch.Each(func(values []row.Value) error {
		record := &protocol.Record{Stream: batch.Stream.Name, Namespace: batch.Stream.Namespace, Data: objects.Append(nil, values)}
		k.lookForSecrets(record.Data, "stdout", command)
		return each(&protocol.Message{Type: protocol.TypeRecord, Record: record})
	})
}

// testTypedRead reports whether the stream comes as typed rows that are right.
// Their spelling counts too, since a hashed column is the hash of a value's text.
func (k *kit) testTypedRead(ctx context.Context, s *stream, full *reading) bool {
	framesBefore := k.frames
	typed := k.read(ctx, checkTypedRead, s, nil)
	if typed == nil {
		return false
	}
	if k.frames == framesBefore {
		k.report.note(checkTypedRead, "some streams are sent only as JSON, so they have nothing to compare")
		return false
	}
	difference := typed.difference(full)
	if difference != "" {
		k.report.fail(checkTypedRead, "make both forms from the same values, spelt alike; in Go, Emitter.Rows does that",
			"the typed rows of %s %s", s.ID(), difference)
	}
	return difference == ""
}

// frame sends a record as a row whose values have the types of their columns.
func (s *script) frame(stream, data string) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(data), &fields); err != nil {
		panic(err) // all records are the kit's own
	}
	i := slices.IndexFunc(s.streams, func(c protocol.ConfiguredStream) bool { return c.Stream.Name == stream })
	columns := protocol.Columns(s.streams[i].Stream.JSONSchema)
	batch := row.Batch{Stream: protocol.StreamID{Name: stream}}
	values := make([]row.Value, len(columns))
	for i, column := range columns {
		batch.Columns = append(batch.Columns, column.Name)
		parser := row.Parser{Limits: row.Unlimited}
		raw, columnType := row.Raw(fields[column.Name]), row.ColumnType(column.Type)
		if parser.Convert(&columnType, &raw, &values[i]) != row.Fits {
			values[i] = raw
		}
	}
	batch.Add(values)
	var frame bytes.Buffer
	_ = batch.WriteFrame(&frame) // a buffer does not fail
	s.input = append(s.input, frame.Bytes()...)
}

// testTypedWrite sends the awkward values again, as frames. asJSON is how they were taken before.
func (k *kit) testTypedWrite(ctx context.Context, mode protocol.DestinationMode, asJSON writing) {
	const fix = "read each value with Record.Value or Record.Field, since a typed row has no Data; or do not advertise rows"
	s := newScript()
	s.typed = true
	typed := k.write(ctx, checkTypedWrite, fix, s.awkward("typed", mode))
	if typed.err != nil {
		return
	}
	if typed.flagged != asJSON.flagged {
		k.report.fail(checkTypedWrite, fix, "it changed values of %d typed rows, and of %d JSON records with the same values", typed.flagged, asJSON.flagged)
	}

	s = newScript()
	s.typed = true
	name := s.stream("damaged", mode)
	s.rows(name, 1)
	s.input[len(s.input)-1] ^= 1
	s.state(name)
	damaged := k.play(ctx, checkTypedWrite, s.complete())
	if damaged.err == nil || damaged.timedOut() || len(damaged.echoes) > 0 {
		k.report.fail(checkTypedWrite, "check each frame's CRC, and fail if it is wrong", "it did not fail at a damaged frame")
	}
}
