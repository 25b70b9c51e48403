package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// rawFields are those of one record.
type rawFields map[string]json.RawMessage

// canonical returns what a field means as a value of its column, however it is spelt.
func (f rawFields) canonical(c protocol.Column) []byte {
	parser, raw, columnType := row.Parser{Limits: row.Unlimited}, row.Raw(f[c.Name]), row.ColumnType(c.Type)
	var typed row.Value
	if parser.Convert(&columnType, &raw, &typed) == row.Unfit {
		return raw.AppendCanonical(nil)
	}
	return typed.AppendCanonical(nil)
}

// readBack says how the rows of a script's one stream differ from its records, or returns "".
// An earlier test may have appended the same rows. A value that is flagged is not compared.
func (k *kit) readBack(ctx context.Context, s *script) string {
	stream := s.streams[0]
	stream.SyncMode = protocol.FullRefresh
	columns := protocol.Columns(stream.Stream.JSONSchema)
	id := columns[0]
	written, unread := map[string]rawFields{}, map[string]bool{}
	for _, data := range s.records {
		var fields rawFields
		_ = json.Unmarshal([]byte(data), &fields) // all records are the kit's own
		written[string(fields.canonical(id))], unread[string(fields.canonical(id))] = fields, true
	}
	end := k.run(ctx, protocol.Request{Command: protocol.CommandRead, Catalog: k.catalog(stream)}, nil, func(m *protocol.Message) error {
		if m.Type != protocol.TypeRecord {
			return nil
		}
		var stored rawFields
		if err := json.Unmarshal(m.Record.Data, &stored); err != nil {
			return err
		}
		key := string(stored.canonical(id))
		if written[key] == nil {
			return errors.New("it gave a row that it was not sent")
		}
		delete(unread, key)
		for _, c := range columns {
			if !isFlagged(m.Record, c.Name) && !bytes.Equal(stored.canonical(c), written[key].canonical(c)) {
				return fmt.Errorf("row %s has another value in %q than it was sent", key, c.Name)
			}
		}
		return nil
	})
	switch {
	case end.err != nil:
		return fmt.Sprintf("reading %s back: %v", stream.Stream.Name, end.err)
	case len(unread) > 0:
		return fmt.Sprintf("reading %s back gave %d of its %d rows", stream.Stream.Name, len(written)-len(unread), len(written))
	}
	return ""
}

func isFlagged(r *protocol.Record, field string) bool {
	return r.Meta != nil && slices.ContainsFunc(r.Meta.Changes, func(c protocol.Change) bool { return c.Field == field })
}

// testReadBack reads the awkward values, which have been written. It reports whether they are right.
func (k *kit) testReadBack(ctx context.Context, awkward *script) bool {
	k.report.tried(checkReadBack)
	difference := k.readBack(ctx, awkward)
	if difference != "" {
		k.report.fail(checkReadBack, "answer read with every stored row under its fields' names, and list a value that was changed in the record's meta",
			"%s", difference)
	}
	return difference == ""
}

// evolve gives the script's one stream the learnt columns after id and text.
func (s *script) evolve(learnt ...protocol.Column) {
	stream := &s.streams[0].Stream
	columns := protocol.Columns(stream.JSONSchema)[:2]
	for _, c := range learnt {
		c.Type.Learnt = true
		columns = append(columns, c)
	}
	stream.JSONSchema = protocol.Schema(columns)
	s.send(&protocol.Message{Type: protocol.TypeEvolution, Evolution: &protocol.Evolution{Stream: stream.ID(), JSONSchema: stream.JSONSchema}})
}

// testEvolution widens a column and adds others, under rows that are committed and under rows that are not.
func (k *kit) testEvolution(ctx context.Context, mode protocol.DestinationMode, readsBack bool) {
	const fix = "on a LIGHTER_EVOLUTION, give the new columns and types to the rows so far and to those that follow; or do not advertise evolve"
	s := newScript()
	name := s.stream("evolving_"+string(mode), mode)
	s.streams[0].Lighter = &protocol.StreamOptions{Evolves: true}
	atStart := slices.Clone(s.streams)
	s.evolve(column("price", protocol.KindInteger), column("mixed", protocol.KindBoolean))
	s.record(name, `{"id":1,"price":10,"mixed":true}`)
	s.state(name)
	s.record(name, `{"id":2,"price":20,"mixed":false}`)
	s.evolve(column("price", protocol.KindDecimal), column("mixed", protocol.KindString), column("late", protocol.KindString))
	s.record(name, `{"id":3,"price":10.5,"mixed":"spam","late":"new"}`)
	s.state(name)
	s.complete()

	fromStart := *s
	fromStart.streams = atStart
	w := k.write(ctx, checkEvolve, fix, &fromStart)
	switch {
	case w.err != nil:
	case w.flagged > 0:
		k.report.fail(checkEvolve, fix, "it changed values of %s of %s, which all fit the evolved schema", plural.Count(w.flagged, "record"), name)
	case !readsBack:
		k.report.note(checkEvolve, "its rows cannot be read back, so only the write was checked")
	default:
		if difference := k.readBack(ctx, s); difference != "" {
			k.report.fail(checkEvolve, fix, "%s", difference)
		}
	}
}
