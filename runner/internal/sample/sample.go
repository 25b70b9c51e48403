// Package sample reads a user's sample records and finds their columns.
package sample

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

// maxStreams bounds the names that are kept for an error.
const maxStreams = 20

// Columns reads JSON objects, arrays of them, or, if the first object is a
// protocol message, a connector's output. stream chooses among the streams of
// that output, and may be empty if it has one. Errors quote no value.
func Columns(r io.Reader, stream string) ([]protocol.Column, error) {
	in := &input{r: transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))}
	s := &sample{want: stream}
	if err := in.each(s.add); err != nil {
		return nil, err
	}
	switch found := strings.Join(s.streams, ", "); {
	case stream != "" && s.values > 0 && !s.messages:
		return nil, protocol.Configf("it holds plain records, which belong to no stream").WithHint("leave out --stream")
	case len(s.streams) > 1 && (stream == "" || s.mixed):
		return nil, protocol.Configf("it holds records of several streams: %s", found).WithHint("choose one with --stream")
	case s.added == 0 && found != "":
		return nil, protocol.Configf("it holds no record of the stream %q, only of %s", stream, found).WithHint("choose one of those with --stream")
	case s.added == 0:
		return nil, protocol.Configf("it holds no record").WithHint("give JSON objects, one after another or in an array")
	}
	columns := s.records.Observed()
	for i := range columns { // a schema that declares it must hold whatever comes
		columns[i].Type.Kind = cmp.Or(columns[i].Type.Kind, protocol.KindJSON)
	}
	return columns, nil
}

type sample struct {
	want          string
	records       infer.Records
	values, added int
	messages      bool
	streams       []string
	// chosen is the stream that was read, and mixed says that another fits the name too.
	chosen protocol.StreamID
	mixed  bool
}

func (s *sample) add(value []byte) error {
	if s.values++; s.values == 1 || s.messages {
		m, err := protocol.Decode(value)
		switch {
		case err != nil && s.messages:
			return errors.New("it is not a protocol message, as those before it are")
		case err == nil:
			s.messages = true
			return s.message(m)
		}
	}
	s.added++
	return s.records.Add(value)
}

func (s *sample) message(m *protocol.Message) error {
	if m.Type != protocol.TypeRecord {
		return nil
	}
	id := protocol.StreamID{Name: m.Record.Stream, Namespace: m.Record.Namespace}
	if len(s.streams) < maxStreams && !slices.Contains(s.streams, id.String()) {
		s.streams = append(s.streams, id.String())
	}
	if s.want != "" && s.want != id.Name && s.want != id.String() {
		return nil
	}
	s.mixed = s.mixed || s.added > 0 && id != s.chosen
	s.chosen = id
	s.added++
	return s.records.Add(m.Record.Data)
}

// An input counts lines, and refuses a record over the protocol's limit.
type input struct {
	r io.Reader
	// newlines have been read in all, and pending bytes since the last record.
	newlines, pending int
}

var errTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB", protocol.MaxLineSize>>20)

func (in *input) Read(p []byte) (int, error) {
	if in.pending > protocol.MaxLineSize {
		return 0, errTooLarge
	}
	n, err := in.r.Read(p)
	in.pending += n
	in.newlines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// each calls add for each value at the top, or in an array at the top.
func (in *input) each(add func([]byte) error) error {
	dec := json.NewDecoder(in)
	var value json.RawMessage
	for inArray := false; ; in.pending = 0 {
		var err error
		switch more := dec.More(); {
		case !more || !inArray && next(dec) == '[':
			if _, err = dec.Token(); errors.Is(err, io.EOF) && !inArray {
				return nil
			}
			inArray = !inArray
		default:
			if err = dec.Decode(&value); err == nil {
				if err := add(value); err != nil {
					return protocol.Configf("line %d: %v", in.line(dec, false), err).WithHint(formats)
				}
			}
		}
		if err != nil {
			return in.unreadable(dec, err)
		}
	}
}

const formats = "give JSON objects, one after another or in an array, or a connector's output"

func (in *input) unreadable(dec *json.Decoder, err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return protocol.Configf("line %d: the text is not UTF-8", in.newlines+1).WithHint("save the file as UTF-8")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the JSON is cut off")
	case malformed:
		return protocol.Configf("line %d: the record that starts here is not valid JSON", in.line(dec, true)).
			WithHint("%s; JSON has no comments, code fences, trailing commas, NaN or Infinity", formats)
	}
	return protocol.Configf("line %d: %v", in.line(dec, true), err).WithHint(formats)
}

// line returns the number of the line where the decoder stands, or where its next value starts.
func (in *input) line(dec *json.Decoder, ahead bool) int {
	rest, _ := io.ReadAll(dec.Buffered())
	if ahead {
		rest = bytes.TrimLeft(rest, " \t\r\n,")
	}
	return in.newlines - bytes.Count(rest, []byte("\n")) + 1
}

// next returns the byte that [json.Decoder.More] has found.
func next(dec *json.Decoder) byte {
	b, _ := bufio.NewReaderSize(dec.Buffered(), 16).ReadByte()
	return b
}
