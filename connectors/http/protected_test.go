package httpsource

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// people is an API that answers every request with all of its records.
type people struct {
	*fixture
	records []string
	stream  protocol.ConfiguredStream
}

func person(id int, dob string) string {
	return fmt.Sprintf(`{"id":%d,"at":1000000000,"dob":%q}`, id, dob)
}

func newPeople(t *testing.T, mode protocol.DestinationMode, settings string, records ...string) *people {
	p := &people{records: records}
	description := "streams:\n- {name: s, path: /s, incremental: {cursor: at, format: unix}, " + settings + "}"
	p.fixture = newFixture(t, description, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+strings.Join(p.records, ",")+"]")
	})
	p.stream = sdktest.Configure(p.Discover()[0], protocol.Incremental, mode)
	return p
}

func (p *people) read(stream protocol.ConfiguredStream) []string {
	out := p.Read(sdktest.Catalog(stream), p.states...)
	require.NoError(p.T, out.Err())
	p.states = out.States()
	return out.Records("s")
}

func (p *people) saved() (s state) {
	require.NoError(p.T, json.Unmarshal(p.states[len(p.states)-1].Stream.State, &s))
	return s
}

var settingsByMode = map[protocol.DestinationMode]string{protocol.Append: "", protocol.AppendDedup: "key: id"}

func TestG8AStateSaysNothingOfAColumnThatIsLeftOut(t *testing.T) {
	for mode, settings := range settingsByMode {
		var states []state
		for _, dob := range []string{"1980-01-01", "1990-02-02"} {
			p := newPeople(t, mode, settings, person(1, dob), person(2, dob))
			assert.Len(t, p.read(p.stream), 2)
			p.records = p.records[:1] // the other's digest cannot be made anew
			denied := seentest.Deny(p.stream, "dob")
			assert.Empty(t, p.read(denied), "the run that upgrades")
			states = append(states, p.saved())
			p.records = append(p.records, person(3, dob))
			assert.Equal(t, []string{person(3, dob)}, p.read(denied))
		}
		assert.Equal(t, states[0], states[1], mode)
	}
}

func TestG8DigestsOfAHashedColumnNeedTheKey(t *testing.T) {
	for mode, settings := range settingsByMode {
		sent := map[string]bool{}
		for seed := range byte(2) {
			p := newPeople(t, mode, settings, person(1, "1980-01-01"))
			p.read(p.stream)
			sent[p.saved().Sent] = true
			hashed := seentest.Hash(p.stream, "dob", seed)
			assert.Empty(t, p.read(hashed), "the run that upgrades")
			sent[p.saved().Sent] = true
			p.records = append([]string{person(1, "1990-02-02")}, p.records...)
			assert.Equal(t, p.records[:1], p.read(hashed), "it differs only in the hashed column")
		}
		assert.Len(t, sent, 3, "the unkeyed digest, and one for each key")
	}
}

func TestAStateWithKeyedDigestsOpens(t *testing.T) {
	p := newPeople(t, protocol.Append, "", person(1, "1980-01-01"), person(2, "1980-01-01"))
	p.states = []*protocol.State{protocol.NewStreamState(p.stream.Stream.ID(), json.RawMessage(
		`{"version":2,"cursor":"2001-09-09T01:46:40Z","request":"4a64b018200b0646","sent":"AAONfqTGgAAHDG8A3RipDA","floor":"2001-09-09T01:36:40Z","digest":{"columns":["at","dob","id"],"key_id":"65031ead"}}`))}
	assert.Equal(t, p.records[1:], p.read(seentest.Hash(p.stream, "dob", 1)))
}

func TestG7TheCatalogSaysWhichColumnsMayHaveBeenRenamed(t *testing.T) {
	const before, after = `{"at":1,"Email":"a"}`, `{"at":2,"mail":"b"}`
	for name, tt := range map[string]struct {
		settings string
		records  []string
		unseen   bool
	}{
		"in every record":        {"", []string{before, before}, false},
		"optional":               {"", []string{before, after, before}, false},
		"renamed within a page":  {"", []string{before, before, after}, true},
		"the same, newest first": {"", []string{after, before, before}, true},
		"only given a type":      {"columns: {Email: string}", []string{after}, true},
	} {
		p := newPeople(t, protocol.Append, tt.settings, tt.records...)
		assert.Equal(t, tt.unseen, protocol.ColumnNotes(p.stream.Stream.JSONSchema)["Email"].Unseen, name)
	}
}
