package main

import (
	"context"
	"errors"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A storing destination appends whole records, reads them back, and follows a schema. Its faults start with "storing".
type storing struct{}

func newStoring() *sdk.Connector {
	info := sdk.Info{Name: "destination-extended", Features: []protocol.Feature{protocol.FeatureEvolve}}
	return sdk.NewDestination(info, func(context.Context, config) (storing, error) { return storing{}, nil })
}

func (storing) Begin(context.Context, *sdk.Load) (sdk.Writer, error) { return storingWriter{}, nil }

func (storing) Stored(_ context.Context, l *sdk.Load) ([]sdk.Stream, error) {
	s, err := load()
	name := l.Streams[0].ID.Name
	read := func(_ context.Context, _ *sdk.Request, out *sdk.Emitter) (err error) {
		for _, record := range s.Records[name] {
			if fault == "storing-floats" {
				record = strings.Replace(record, "9007199254740993", "9007199254740992", 1)
			}
			err = errors.Join(err, out.Raw([]byte(record)))
		}
		return err
	}
	return []sdk.Stream{{Name: name, Read: read}}, err
}

// A storingWriter has each stream's uncommitted records.
type storingWriter map[string][]string

func (w storingWriter) Write(_ context.Context, r *sdk.Record) error {
	w[r.Stream.ID.Name] = append(w[r.Stream.ID.Name], string(r.AppendData(nil)))
	return nil
}

func (w storingWriter) Evolve(_ context.Context, t *sdk.Target) error {
	if fault == "storing-until-evolution" {
		delete(w, t.ID.Name)
	}
	return nil
}

func (w storingWriter) Commit(_ context.Context, c *sdk.Commit) error {
	return update(func(s *storage) error {
		for _, t := range c.Streams {
			s.Records[t.ID.Name] = append(s.Records[t.ID.Name], w[t.ID.Name]...)
			delete(w, t.ID.Name)
		}
		return nil
	})
}

func (storingWriter) Discard(context.Context, []*sdk.Target) error { return nil }
func (storingWriter) Close(context.Context) error                  { return nil }
