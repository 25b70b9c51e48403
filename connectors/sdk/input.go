package sdk

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An input turns a destination's stdin into records and messages, under either codec.
type input struct {
	lines   *protocol.LineReader
	targets map[protocol.StreamID]*Target
	take    func(*Record) error

	scanner protocol.Scanner
	record  Record
	last    *Target // of the previous record
}

// newInput returns the input of a load, which gives each record to take.
func (s *session) newInput(load *Load, writer any, take func(*Record) error) *input {
	in := &input{lines: s.in, targets: map[protocol.StreamID]*Target{}, take: take}
	in.lines.Frames = s.connector.has(protocol.FeatureRows)
	whole, ok := writer.(WholeWriter)
	in.scanner.SplitData = !ok || !whole.WritesWhole()
	for _, t := range load.Streams {
		in.targets[t.ID] = t
	}
	return in
}

// nextMessage passes on records until there is another message, which it returns. At the end that is nil.
func (in *input) nextMessage() (*protocol.Message, error) {
	for {
		line, err := in.lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
		case in.lines.Frames && protocol.IsFrame(line):
			err = in.takeFrame(line)
		case len(bytes.TrimSpace(line)) == 0:
		case in.scanner.Scan(line) != nil:
			err = fmt.Errorf("an input line of %d bytes is not a whole message", len(line))
		case in.scanner.IsRecord:
			err = in.takeLine()
		default:
			return decodeInput(line)
		}
		if err != nil {
			return nil, err
		}
	}
}

func decodeInput(line []byte) (*protocol.Message, error) {
	m, err := protocol.Decode(line)
	if err != nil {
		return nil, fmt.Errorf("an input line is not a message: %w", err)
	}
	return m, nil
}

func (in *input) target(id protocol.StreamID) (*Target, error) {
	if t := in.targets[id]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("stream %q is not in the catalog", id)
}

// takeLine passes on the scanned record.
func (in *input) takeLine() (err error) {
	s := &in.scanner
	if in.last == nil || in.last.ID.Name != string(s.Stream) || in.last.ID.Namespace != string(s.Namespace) {
		in.last, err = in.target(protocol.StreamID{Name: string(s.Stream), Namespace: string(s.Namespace)})
		if err != nil {
			return err
		}
	}
	if err := in.record.fillFromLine(in.last, s); err != nil {
		return fmt.Errorf("stream %q: a record's meta: %w", in.last.ID, err)
	}
	return in.take(&in.record)
}

func (in *input) takeFrame(frame []byte) error {
	batch, err := row.ReadFrame(frame)
	if err != nil {
		return err
	}
	t, err := in.target(batch.Stream)
	if err != nil {
		return err
	}
	layout := newFrameLayout(t, batch.Columns)
	return batch.Each(func(values []row.Value) error {
		in.record.fillFromRow(t, layout, values)
		return in.take(&in.record)
	})
}
