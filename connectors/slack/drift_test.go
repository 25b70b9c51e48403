package slack

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/protocol"
)

// scanNext makes the next run look through all history.
func (f *fixture) scanNext() {
	f.setState(regexp.MustCompile(`"scanned_at":"[0-9.]+"`).ReplaceAllString(f.state(), `"scanned_at":"`+ago(8)+`"`))
}

func exportOf(t *testing.T, messages ...object) object {
	day, err := json.Marshal(messages)
	require.NoError(t, err)
	files := map[string]string{"channels.json": `[{"id":"C1","name":"general"}]`, "general/2024-01-01.json": string(day)}
	return object{"export_path": save(t, pack(t, files, zip.Deflate, asIs))}
}

func TestI12ALongListIsAppendedOnce(t *testing.T) {
	members := make([]string, seen.Max+10)
	for i := range members {
		members[i] = fmt.Sprint("U", i)
	}
	channels, err := json.Marshal([]object{{"id": "C1", "name": "general", "members": members}})
	require.NoError(t, err)
	f := newFixture(t, object{"export_path": save(t, pack(t, map[string]string{"channels.json": string(channels)}, zip.Store, asIs))})
	f.mode = protocol.Append
	assert.Len(t, f.sync("channel_members", "member_id"), len(members))
	assert.Empty(t, f.sync("channel_members", "member_id"))
}

func TestI13AFileSlidesOntoAPageThatWasRead(t *testing.T) {
	s, f := newWorkspace(t)
	for _, id := range []string{"F1", "F2", "F3"} {
		s.Files = append(s.Files, object{"id": id, "channels": []string{"C1"}})
	}
	s.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("page") == "2" && len(s.Files) == 3 {
			s.Files = s.Files[1:]
		}
		return false
	}
	assert.ElementsMatch(t, []string{"F1", "F2", "F3"}, f.sync("files", "id"))
}

func TestI14AnAppendRepeatsNoOverlapOfExportsAndTheAPI(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	api, c := f.Config, s.Channels[0]
	first, second, third, fourth := c.Post(ago(400), "1"), c.Post(ago(300), "2"), c.Post(ago(200), "3"), c.Post(ago(20), "4")
	c.Post(ago(10), "5")
	s.Horizon = ago(90)

	f.Config = exportOf(t, second)
	assert.Equal(t, []string{"2"}, f.texts())
	f.Config = api
	assert.Equal(t, []string{"5", "4"}, f.texts())
	f.Config = exportOf(t, second, third, fourth)
	assert.Equal(t, []string{"3"}, f.texts())
	slacktest.Edit(third, "3, edited")
	f.Config = exportOf(t, second, third, fourth)
	assert.Equal(t, []string{"3, edited"}, f.texts())

	f.Config, s.Horizon = api, ""
	assert.Equal(t, []string{"1"}, f.texts(), "a better plan shows all")
	f.Config = exportOf(t, first, second, third, fourth)
	assert.Empty(t, f.texts())
}

func TestAnExportFillsAGapInWhatTheAPIGave(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	c := s.Channels[0]
	before := c.Post(ago(300), "before")
	f.texts()
	hidden, after := c.Post(ago(200), "hidden"), c.Post(ago(1), "after")
	s.Horizon = ago(90)
	f.scanNext()
	assert.Equal(t, []string{"after"}, f.texts())
	f.Config = exportOf(t, before, hidden, after)
	assert.Equal(t, []string{"hidden"}, f.texts())
}

func TestAnEarlierStartDateBringsOlderMessagesOnce(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode, f.config["start_date"] = protocol.Append, "2020-01-01"
	c := s.Channels[0]
	c.Reply(c.Post("1512085950.000210", "old"), ago(300), "reply")
	c.Post(ago(1), "new")
	assert.Equal(t, []string{"new"}, f.texts())
	delete(f.config, "start_date")
	assert.Equal(t, []string{"old", "reply"}, f.texts())
	f.scanNext()
	assert.Empty(t, f.texts())
}

func TestAScanRepeatsNoEditOfAMessageThatHasLeftTheLookback(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	c := s.Channels[0]
	edited := c.Post(ago(92), "typo")
	c.Post(ago(5), "newest")
	f.texts()
	slacktest.Edit(edited, "edited")
	assert.Equal(t, []string{"edited"}, f.texts())
	f.scanNext()
	assert.Empty(t, f.texts())
}

func TestI1AnUpsertReadsAllAgainForAColumn(t *testing.T) {
	s, f := newWorkspace(t)
	c := s.Channels[0]
	c.Reply(c.Post(ago(400), "old"), ago(399), "reply")
	c.Post(ago(200), "newer")
	for name, want := range map[string]int{"messages": 3, "users": 2} {
		f.sync(name, "id")
		require.Empty(t, f.sync(name, "id"))
		filling := sdktest.Configure(protocol.Stream{Name: name}, protocol.Incremental, protocol.AppendDedup)
		filling.Lighter = &protocol.StreamOptions{Fill: []string{"details"}}
		assert.Len(t, f.read(filling), want)
	}
}

func TestAStateOfVersion3Opens(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	for i, text := range []string{"older", "exported", "sent", "new"} {
		s.Channels[0].Post(fmt.Sprintf("170000000%d.000000", i), text)
	}
	f.setState(`{"version":3,"channels":{"C1":{"newest":"1700000002.000000","read_at":"1700000002.500000","scanned":"1700000002.000000",` +
		`"scanned_at":"1700000002.500000","oldest":"1700000002.000000","watched":"1692224002.000000",` +
		`"spans":[{"from":"1700000001.000000","to":"1700000001.000000","as_of":"1700000001.000000"}]}}}`)
	assert.Equal(t, []string{"new", "older"}, f.texts())
}

func TestAnAppendStopsAtMessagesThatAnExportLacked(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	api, c := f.Config, s.Channels[0]
	first, second, third := c.Post(ago(400), "1"), c.Post(ago(300), "2"), c.Post(ago(200), "3")
	f.Config = exportOf(t, first, third)
	assert.Equal(t, []string{"1", "3"}, f.texts())
	saved := f.state()
	for _, f.Config = range []any{api, exportOf(t, first, second, third)} {
		_, err := f.try("messages", "text")
		require.ErrorContains(t, err, "an earlier export lacked some messages of #general")
		assert.Equal(t, saved, f.state())
	}
}

func TestAnExportMayLackMessagesThatWereSent(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	c := s.Channels[0]
	first, second, third, fourth := c.Post(ago(400), "1"), c.Post(ago(300), "2"), c.Post(ago(200), "3"), c.Post(ago(100), "4")
	whole := exportOf(t, first, second, third, fourth)
	f.Config = whole
	assert.Len(t, f.texts(), 4)
	for _, f.Config = range []any{exportOf(t, first, third), whole, exportOf(t, first, fourth), whole, f.config} {
		assert.Empty(t, f.texts())
	}
}
