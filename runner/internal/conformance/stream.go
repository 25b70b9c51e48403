package conformance

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/lighterdata/lighter/protocol"
)

// A stream is one that a source has declared.
type stream struct {
	protocol.Stream
	schema  *jsonschema.Schema
	columns map[string]protocol.Kind
	// learnt has the columns whose types the runner widens to hold any value.
	learnt map[string]bool
	// open says that records may have fields that are not among the columns.
	open   bool
	cursor []string
	// reported holds the faults of its records that the report already has.
	reported map[string]bool
}

var anyValue = &jsonschema.Schema{Always: new(true)}

func newStream(declared protocol.Stream) (_ *stream, err error) {
	s := &stream{Stream: declared, columns: map[string]protocol.Kind{}, learnt: map[string]bool{}, cursor: declared.DefaultCursorField, reported: map[string]bool{}}
	if s.schema, err = compile(declared.JSONSchema); err != nil {
		return nil, err
	}
	for _, c := range protocol.Columns(declared.JSONSchema) {
		s.columns[c.Name], s.learnt[c.Name] = c.Type.Kind, c.Type.Learnt
		if _, isDeclared := s.schema.Properties[c.Name]; isDeclared && c.Type.Learnt {
			s.schema.Properties[c.Name] = anyValue
		}
	}
	s.open = len(s.columns) == 0 || s.schema.AdditionalProperties != nil || len(s.schema.PatternProperties) > 0
	if key := s.SourceDefinedKey; len(s.cursor) == 0 && !s.SourceDefinedCursor && len(key) == 1 && len(key[0]) == 1 && s.columns[key[0][0]] == protocol.KindInteger {
		s.cursor = key[0]
	}
	return s, nil
}

// A digest stands for a value, so that memory does not depend on the size of records.
type digest [16]byte

func digestOf(v any) digest {
	text, _ := json.Marshal(v) // it was decoded from JSON
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

func lookup(data map[string]any, path []string) any {
	var v any = data
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

// identify returns what tells a record from others in any read: its key, or
// else its content. missing names a part of the key that is absent or null.
func (s *stream) identify(data map[string]any) (id digest, missing string) {
	var key []any
	for _, path := range s.SourceDefinedKey {
		if key = append(key, lookup(data, path)); key[len(key)-1] == nil {
			missing = strings.Join(path, ".")
		}
	}
	if key != nil && missing == "" {
		return digestOf(key), ""
	}
	return digestOf(contentOf(data)), missing
}

// contentOf returns the fields that any read of a record must agree on. A null counts as absent.
func contentOf(data map[string]any) map[string]any {
	content := maps.Clone(data)
	maps.DeleteFunc(content, func(name string, value any) bool {
		return value == nil || strings.HasPrefix(name, protocol.FieldCDCPrefix)
	})
	return content
}

const (
	datePattern = `[+-]?\d{4,}-\d\d-\d\d`
	timePattern = `\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d){0,2})?`
)

var (
	timestampText = regexp.MustCompile(`(?i)^(-?infinity|` + datePattern + `[T ]` + timePattern + `( BC)?)$`)
	timeText      = regexp.MustCompile(`^` + timePattern + `$`)
	// spellings are those of the kinds that a destination parses.
	spellings = map[protocol.Kind]*regexp.Regexp{
		protocol.KindDate:      regexp.MustCompile(`^(-?infinity|` + datePattern + `( BC)?)$`),
		protocol.KindTimestamp: timestampText, protocol.KindTimestampTZ: timestampText,
		protocol.KindTime: timeText, protocol.KindTimeTZ: timeText,
	}
)

// mismatch says how a record differs from the schema, or returns "".
func (s *stream) mismatch(data map[string]any) string {
	data = maps.Clone(data)
	for _, name := range slices.Sorted(maps.Keys(data)) {
		kind := s.columns[name]
		text, isText := data[name].(string)
		switch {
		case kind == "" && !s.open:
			return fmt.Sprintf("%s is not in the schema, so Airbyte would drop it", name)
		case s.learnt[name]:
		case isText && spellings[kind] != nil && !spellings[kind].MatchString(text):
			return fmt.Sprintf("%s is declared as a %s, but is not written as in RFC 3339", name, kind)
		case (kind == protocol.KindDecimal || kind == protocol.KindFloat) && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, text):
			delete(data, name) // JSON has no other way to write these
		}
	}
	if err := s.schema.Validate(data); err != nil {
		return explain(err)
	}
	return ""
}

// firstTime reports whether a fault of this stream is new.
func (s *stream) firstTime(fault string) bool {
	if s.reported[fault] || len(s.reported) == maxRemarks {
		return false
	}
	s.reported[fault] = true
	return true
}
