package conformance

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A script is the catalog and the input of one write.
type script struct {
	streams []protocol.ConfiguredStream
	input   []byte
	// records has the data of each one that was sent.
	records []string
	// states holds those sent, by stream, each with its count.
	states    map[string][]*protocol.State
	uncounted map[string]int64
	sent      int
	// typed has records sent as frames.
	typed bool
}

func newScript() *script {
	return &script{states: map[string][]*protocol.State{}, uncounted: map[string]int64{}}
}

func column(name string, kind protocol.Kind) protocol.Column {
	return protocol.Column{Name: name, Type: protocol.Type{Kind: kind}}
}

// stream adds one with the columns id, text and more, and returns its full name.
func (s *script) stream(name string, mode protocol.DestinationMode, more ...protocol.Column) string {
	columns := append([]protocol.Column{column("id", protocol.KindInteger), column("text", protocol.KindString)}, more...)
	key := [][]string{{"id"}}
	c := protocol.ConfiguredStream{
		Stream: protocol.Stream{
			Name: StreamPrefix + name, JSONSchema: protocol.Schema(columns), SourceDefinedKey: key,
			SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh, protocol.Incremental},
		},
		SyncMode: protocol.Incremental, CursorField: []string{"id"}, DestinationMode: mode, PrimaryKey: key, GenerationID: 1, SyncID: 1,
	}
	if mode == protocol.Overwrite {
		c.SyncMode, c.CursorField, c.MinimumGenerationID = protocol.FullRefresh, nil, c.GenerationID
	}
	s.streams = append(s.streams, c)
	return c.Stream.Name
}

func (s *script) send(m *protocol.Message) {
	line, err := protocol.Encode(m)
	if err != nil {
		panic(err) // all messages are the kit's own
	}
	s.input = append(s.input, line...)
}

func (s *script) record(stream, data string) {
	s.uncounted[stream]++
	s.records = append(s.records, data)
	if s.typed {
		s.frame(stream, data)
		return
	}
	s.send(&protocol.Message{Type: protocol.TypeRecord, Record: &protocol.Record{Stream: stream, Data: json.RawMessage(data), EmittedAt: protocol.Now()}})
}

func (s *script) rows(stream string, ids ...int) {
	for _, id := range ids {
		s.record(stream, fmt.Sprintf(`{"id":%d,"text":"Test record %d from Lighter"}`, id, id))
	}
}

// state sends one that is numbered within its stream. Its big number shows an echo that went through a float.
func (s *script) state(stream string) {
	blob := fmt.Sprintf(`{"n":%d,"position":9007199254740993}`, len(s.states[stream])+1)
	state := protocol.NewStreamState(protocol.StreamID{Name: stream}, json.RawMessage(blob))
	s.sent++
	state.ID, state.SourceStats = json.Number(fmt.Sprint(s.sent)), protocol.Stats(s.uncounted[stream])
	s.states[stream], s.uncounted[stream] = append(s.states[stream], state), 0
	s.send(&protocol.Message{Type: protocol.TypeState, State: state})
}

// complete ends all streams, as a runner does once the source has exited 0.
func (s *script) complete() *script {
	for _, c := range s.streams {
		s.send(protocol.StatusMessage(c.Stream.ID(), protocol.StatusComplete))
	}
	return s
}

// awkward adds a whole stream of the values and names that destinations trip over.
func (s *script) awkward(name string, mode protocol.DestinationMode) *script {
	name = s.stream(name, mode,
		column("big", protocol.KindInteger), column("exact", protocol.KindDecimal), column("flag", protocol.KindBoolean),
		column("day", protocol.KindDate), column("at", protocol.KindTimestampTZ), column("object", protocol.KindObject),
		column("list", protocol.KindArray), column("order", protocol.KindString), column(`a "b".c`, protocol.KindString), column("名前", protocol.KindString))
	for i, fields := range []string{
		`"text":"","big":0,"exact":0,"flag":false,"object":{},"list":[]`,
		`"text":null,"big":null,"exact":null,"flag":null,"day":null,"at":null,"object":null,"list":null`,
		`"text":"quote \" apostrophe ' backslash \\ comma , tab \t newline \n return \r percent %s"`,
		`"text":"Zoë 名前 🎩 \ud83d\udca5 \u2028"`,
		`"text":"a\u0000b","object":{"nul":"a\u0000b"}`,
		`"text":"numbers","big":9007199254740993,"exact":12345678901234567890.123456789`,
		`"text":"numbers","big":-9223372036854775808,"exact":1e-7`,
		`"text":"times","day":"2024-02-29","at":"2024-07-01T12:00:00.123456+02:00"`,
		`"text":"times","day":"1900-01-01","at":"9999-12-31T23:59:59Z"`,
		`"text":"nested","object":{"a":{"b":[1,null,{"":"c"}]}},"list":[null,1,"two",[3]]`,
		`"text":"names","order":"a keyword","a \"b\".c":"punctuation","名前":"no Latin"`,
		`"text":"` + strings.Repeat("long ", 200_000) + `"`,
	} {
		s.record(name, fmt.Sprintf(`{"id":%d,%s}`, i+1, fields))
	}
	s.state(name)
	return s.complete()
}
