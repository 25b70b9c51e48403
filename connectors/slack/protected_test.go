package slack

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// secrets names, for a list and for the messages, the column in which an export has a secret.
var secrets = map[string]string{"users": "tz", "messages": "text"}

func (f *fixture) useExport(t *testing.T, secret string) {
	f.Config = object{"export_path": save(t, pack(t, map[string]string{
		"channels.json":           `[{"id":"C1","name":"general"}]`,
		"users.json":              fmt.Sprintf(`[{"id":"U1","team_id":"T0HARBOR","tz":%q}]`, secret),
		"general/2024-01-01.json": fmt.Sprintf(`[{"ts":"1704100000.000100","text":%q}]`, secret),
	}, zip.Deflate, asIs))}
}

func (f *fixture) appended(name string) (c protocol.ConfiguredStream) {
	for _, s := range f.Discover() {
		if s.Name == name {
			c = sdktest.Configure(s, protocol.Incremental, protocol.Append)
		}
	}
	return c
}

// read takes the columns as listed by the user, who may then hide the text of messages without its copies.
func (f *fixture) read(c protocol.ConfiguredStream) []string {
	if c.Lighter != nil {
		c.Lighter.Protection.Listed = true
	}
	out := f.Read(sdktest.Catalog(c), f.states...)
	require.NoError(f.T, out.Err())
	f.states = out.States()
	return out.Records(c.Stream.Name)
}

func TestG8AStateSaysNothingOfAColumnThatIsLeftOut(t *testing.T) {
	for name, column := range secrets {
		var states []string
		for _, secret := range []string{"one", "another"} {
			f := newFixture(t, nil)
			f.useExport(t, secret)
			stream := f.appended(name)
			assert.Len(t, f.read(stream), 1)
			for range 2 {
				assert.Empty(t, f.read(seentest.Deny(stream, column)), name)
			}
			states = append(states, f.state())
		}
		assert.Equal(t, states[0], states[1], name)
	}
}

func TestG8DigestsOfAHashedColumnNeedTheKey(t *testing.T) {
	for name, column := range secrets {
		digests := map[string]bool{}
		for seed := range byte(2) {
			f := newFixture(t, nil)
			f.useExport(t, "one")
			note := func() {
				var saved struct{ Sent, Channels json.RawMessage }
				require.NoError(t, json.Unmarshal([]byte(f.state()), &saved))
				digests[string(saved.Sent)+string(saved.Channels)] = true
			}
			stream := f.appended(name)
			f.read(stream)
			note()
			hashed := seentest.Hash(stream, column, seed)
			assert.Empty(t, f.read(hashed), "the run that upgrades")
			note()
			f.useExport(t, "another")
			if name == "messages" { // an append goes by the times of edits
				hashed.DestinationMode = protocol.AppendDedup
			}
			assert.Len(t, f.read(hashed), 1, "it differs only in the hashed column")
		}
		assert.Len(t, digests, 3, "the unkeyed digest of %s, and one for each key", name)
	}
}

func TestG8AReadOfTheAPIDropsTheUnkeyedDigestOfAnExport(t *testing.T) {
	_, f := newWorkspace(t)
	api := f.Config
	f.useExport(t, "one")
	stream := f.appended("messages")
	f.read(stream)
	require.Contains(t, f.state(), `"export"`)
	f.Config = api
	f.read(seentest.Hash(stream, "text", 1))
	assert.NotContains(t, f.state(), `"export"`)
}

func TestStatesWithKeyedDigestsOpen(t *testing.T) {
	for name, state := range map[string]string{
		"users":    `{"version":2,"sent":"9Gd2Qqgvb8s","digest":{"columns":["deleted","details","id","is_admin","is_bot","name","profile","real_name","team_id","tz","updated"],"key_id":"65031ead"}}`,
		"messages": `{"version":2,"channels":{"C1":{"export":"c75880cea01812ca"}},"digest":{"columns":["attachments","blocks","bot_id","channel_id","channel_name","details","edited","files","latest_reply","plain_text","posted_at","reactions","reply_count","subtype","text","thread_ts","ts","user","user_name"],"key_id":"65031ead"}}`,
	} {
		f := newFixture(t, nil)
		f.useExport(t, "one")
		f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: name}, json.RawMessage(state))}
		assert.Empty(t, f.read(seentest.Hash(f.appended(name), secrets[name], 1)), name)
	}
}
