package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func lines(t *testing.T, values ...any) (all []byte) {
	for _, v := range values {
		line, err := protocol.Marshal(v)
		require.NoError(t, err)
		all = append(append(all, line...), '\n')
	}
	return all
}

func sourceOf[S sdk.Source](s S) *sdk.Connector {
	return sdk.NewSource(sdk.Info{Name: "source-test"}, func(context.Context, struct{}) (S, error) { return s, nil })
}

type Address struct {
	Host string `json:"host" required:"true" title:"Host" doc:"Where." example:"db" group:"net"`
}

type settings struct {
	Address
	Port    int          `json:"port" default:"5432" min:"1" max:"65535"`
	Key     string       `json:"key" secret:"true" multiline:"true"`
	CA      string       `json:"ca" path:"read" hidden:"true"`
	Timeout sdk.Duration `json:"timeout" default:"90s"`
	CSV     struct {
		Separator string `json:"separator" enum:";,|" default:";"`
	} `json:"csv"`
	Proxy   *Address `json:"proxy"`
	Skipped int      `json:"-"`
}

func (s settings) Validate() error {
	if s.Host == "nowhere" {
		return errors.New("there is no such host")
	}
	return nil
}

func TestAConfigStructYieldsTheSpecDefaultsAndValidation(t *testing.T) {
	var got settings
	c := sdk.NewSource(sdk.Info{Name: "source-test"}, func(_ context.Context, s settings) (sdk.Streams, error) { got = s; return nil, nil })
	for _, want := range []string{
		`"host":{"description":"Where.","examples":["db"],"group":"net","order":0,"title":"Host","type":"string"}`,
		`"port":{"default":5432,"maximum":65535,"minimum":1,"order":1,"type":"integer"}`,
		`"key":{"airbyte_secret":true,"multiline":true,"order":2,"type":"string"}`,
		`"ca":{"airbyte_hidden":true,"lighter_path":"read","order":3,"type":"string"}`,
	} {
		assert.Contains(t, string(c.Spec().ConnectionSpecification), want)
	}

	require.NoError(t, sdktest.New(t, c, map[string]any{"host": "h"}).Check())
	want := settings{Address: Address{"h"}, Port: 5432, Timeout: sdk.Duration(90 * time.Second)}
	want.CSV.Separator = ";"
	assert.Equal(t, want, got)

	for problem, config := range map[string]map[string]any{
		"host: is required":         {},
		"timeout: must be a string": {"host": "h", "timeout": "soon"},
		"Skipped: unknown key":      {"host": "h", "Skipped": 1},
		"proxy.host: is required":   {"host": "h", "proxy": struct{}{}},
		"there is no such host":     {"host": "nowhere"},
	} {
		err := sdktest.New(t, c, config).Check()
		require.ErrorContains(t, err, problem)
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	}
}

func TestColumnsOf(t *testing.T) {
	type row struct {
		ID   uint64    `json:"id"`
		Day  string    `json:"day,omitempty" kind:"date"`
		At   time.Time `json:"at"`
		Blob []byte
	}
	assert.Equal(t, []protocol.Column{
		{Name: "id", Type: protocol.Type{Kind: protocol.KindInteger, Bits: 65}, NotNull: true},
		{Name: "day", Type: protocol.Type{Kind: protocol.KindDate}},
		{Name: "at", Type: protocol.Type{Kind: protocol.KindTimestampTZ}, NotNull: true},
		{Name: "Blob", Type: protocol.Type{Kind: protocol.KindBinary}},
	}, sdk.ColumnsOf[row]())
}

func TestWrongUsageExitsWith2(t *testing.T) {
	for _, args := range []string{"", "fly", "read", "check --config no-such-file", "check --what"} {
		var out bytes.Buffer
		assert.Equal(t, 2, sourceOf(sdk.Streams{}).Run(t.Context(), strings.Fields(args), nil, &out), args)
		assert.Contains(t, out.String(), "usage: source-test spec")
	}
}

func TestAPanicInCheckIsAFailedCheck(t *testing.T) {
	c := sdk.NewSource(sdk.Info{}, func(context.Context, struct{}) (sdk.Streams, error) { panic("oops") })
	out, reply := sdktest.New(t, c, nil).Request(protocol.Request{Command: protocol.CommandCheck})
	assert.EqualError(t, out.Err(), "the connector panicked: oops")
	assert.Contains(t, out.Messages[0].Trace.Error.StackTrace, "sdk_test.go")
	assert.Equal(t, []string{"ERROR", "FAILED", "LIGHTER_REPLY"}, outline(out))
	assert.NotNil(t, reply)
}

type counted struct {
	changeLog
	closed *int
}

func (c counted) Close() error { *c.closed++; return nil }

func TestASessionOpensOnceAndOutlivesAFailedRequest(t *testing.T) {
	var opened, closed int
	c := sdk.NewSource(sdk.Info{}, func(context.Context, struct{}) (counted, error) { opened++; return counted{closed: &closed}, nil })
	input := lines(t, protocol.Request{Command: "check"}, protocol.Request{Command: "exec"}, protocol.Request{Command: "discover"})
	out := &sdktest.Output{}
	code := c.Run(t.Context(), []string{"session"}, bytes.NewReader(input), ioFunc(func(line []byte) (int, error) {
		m, err := protocol.Decode(line)
		out.Messages = append(out.Messages, m)
		return len(line), err
	}))
	assert.Equal(t, []string{"SUCCEEDED", "LIGHTER_REPLY", "ERROR", "LIGHTER_REPLY", "CATALOG", "LIGHTER_REPLY"}, outline(out))
	assert.Equal(t, []int{0, 1, 1}, []int{code, opened, closed})
}

func TestAReadStopsIncompleteWhenItsRunnerHasGone(t *testing.T) {
	c := sourceOf(sdk.Streams{{Name: "a", Read: func(ctx context.Context, _ *sdk.Request, _ *sdk.Emitter) error {
		<-ctx.Done()
		return nil
	}}})
	var out bytes.Buffer
	input := lines(t, protocol.Request{Command: protocol.CommandRead, Catalog: catalogOf(protocol.FullRefresh, "a")})
	assert.Equal(t, 1, c.Run(t.Context(), []string{"session"}, bytes.NewReader(input), &out))
	assert.NotContains(t, out.String(), `"COMPLETE"`)
}

func TestCancellationEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stdin := ioFunc(func([]byte) (int, error) { cancel(); <-t.Context().Done(); return 0, io.EOF })
	assert.Equal(t, 1, sourceOf(sdk.Streams{}).Run(ctx, []string{"session"}, stdin, io.Discard))
}

// spy is a destination that shows each record to a function.
type spy func(*sdk.Record)

func (s spy) Begin(context.Context, *sdk.Load) (sdk.Writer, error) { return s, nil }
func (s spy) Write(_ context.Context, r *sdk.Record) error         { s(r); return nil }
func (spy) Commit(context.Context, *sdk.Commit) error              { return nil }
func (spy) Discard(context.Context, []*sdk.Target) error           { return nil }
func (spy) Close(context.Context) error                            { return nil }

func TestADestinationGetsValuesByColumn(t *testing.T) {
	var got []any
	s := spy(func(r *sdk.Record) {
		got = append(got, string(bytes.Join(r.Values, []byte("|"))), len(r.Undeclared), r.Deleted)
		if r.Deleted {
			r.Flag()
		}
	})
	h := sdktest.New(t, sdk.NewDestination(sdk.Info{Modes: allModes}, func(context.Context, struct{}) (spy, error) { return s, nil }), nil)
	catalog, a := catalogOf(protocol.Incremental, "a"), protocol.StreamID{Name: "a"}
	catalog.Streams[0].Stream.JSONSchema = []byte(`{"properties":{"x":{},"y":{}}}`)
	out := h.Write(catalog, sdktest.Record(a, `{"y":"2","x":1.0,"z":null}`), sdktest.Record(a, `{"x":null,"_ab_cdc_deleted_at":"now"}`), sdktest.State(a, `{}`))
	require.NoError(t, out.Err())
	assert.Equal(t, []any{`1.0|"2"`, 0, false, "|", 1, true}, got)
	assert.Equal(t, protocol.Stats(2), out.States()[0].DestinationStats)
	assert.Equal(t, []protocol.Notice{{Kind: protocol.NoticeFlagged, Stream: a, Value: 1}}, out.Notices(protocol.NoticeFlagged))

	assert.ErrorContains(t, h.Write(catalog, sdktest.Record(protocol.StreamID{Name: "b"}, `{}`)).Err(), `"b" is not in the catalog`)
	assert.ErrorContains(t, h.WriteFrom(catalog, strings.NewReader(`{"type":"RECORD","rec`)).Err(), "not a whole message")
	catalog.Streams[0].DestinationMode = protocol.AppendDedup
	assert.ErrorContains(t, h.Write(catalog).Err(), "needs a key")
}
