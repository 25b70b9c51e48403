package httpsource

import (
	"context"
	"errors"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// A sample is the records that a stream's columns are inferred from.
type sample struct {
	infer.Records
	size   int
	fields map[string]presence
}

// A presence says how many records have a field, and which are the first and the last of them.
type presence struct{ count, first, last int }

// samplePages bounds the search for a page that has records.
const samplePages = 10

// sample reads up to the first page with records, once in a process. Any window may
// be empty, so it asks for the whole span, and for the latest windows if the API refuses that.
func (a *api) sample(ctx context.Context, s *stream) (*sample, error) {
	if taken := a.samples[s]; taken != nil {
		return taken, nil
	}
	taken, r := &sample{fields: map[string]presence{}}, a.newReader(s)
	for _, r.whole = range []bool{true, false} {
		r.budget = new(samplePages)
		err := r.readAll(ctx, func(record []byte) error {
			*r.budget = 0
			return taken.add(record)
		})
		windowed := s.cursor != nil && s.cursor.window > 0
		switch {
		case err == nil || errors.Is(err, errSpent):
		case !windowed || !r.whole || protocol.AsFailure(err).Kind != protocol.ConfigError:
			return nil, err
		}
		if !windowed || taken.Columns() != nil {
			break
		}
	}
	a.samples[s] = taken
	return taken, nil
}

func (s *sample) add(record []byte) error {
	if err := s.Add(record); err != nil {
		return err
	}
	err := jx.DecodeBytes(record).Obj(func(d *jx.Decoder, name string) error {
		found, known := s.fields[name]
		if !known {
			found.first = s.size
		}
		s.fields[name] = presence{count: found.count + 1, first: found.first, last: s.size}
		return d.Skip()
	})
	s.size++
	return err
}

// notes marks the columns that may have been renamed, for the runner to stop at
// if they are protected: those that no record has, and those that all have up to
// some record and none after it. The newest records may come first or last.
func (s *sample) notes(columns []protocol.Column) map[string]protocol.ColumnNote {
	notes := map[string]protocol.ColumnNote{}
	for _, c := range columns {
		found := s.fields[c.Name]
		unbroken := found.count == found.last-found.first+1
		firstOrLast := found.first == 0 || found.last == s.size-1
		notes[c.Name] = protocol.ColumnNote{Unseen: found.count < s.size && (found.count == 0 || unbroken && firstOrLast)}
	}
	return notes
}
