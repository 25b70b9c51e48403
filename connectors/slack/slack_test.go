package slack

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/connectors/slack/slacktest"
	"github.com/lighterdata/lighter/protocol"
)

type object = slacktest.Object

var ago = slacktest.Ago

// A fixture syncs as a runner would, keeping the state.
type fixture struct {
	*sdktest.Harness
	config object
	mode   protocol.DestinationMode
	states []*protocol.State
	last   *sdktest.Output
}

func newFixture(t *testing.T, config object) *fixture {
	return &fixture{Harness: sdktest.New(t, Source, config), config: config, mode: protocol.AppendDedup}
}

func newWorkspace(t *testing.T) (*slacktest.Server, *fixture) {
	s := slacktest.New(t)
	return s, newFixture(t, object{"api_token": s.Token, "base_url": s.URL})
}

// try returns one column of what a sync brings.
func (f *fixture) try(stream, column string) ([]string, error) {
	f.last = f.Read(sdktest.Catalog(sdktest.Configure(protocol.Stream{Name: stream}, protocol.Incremental, f.mode)), f.states...)
	f.states = append(f.states, f.last.States()...)
	values := []string{}
	for _, record := range f.last.Records(stream) {
		require.True(f.T, json.Valid([]byte(record)))
		values = append(values, textAt([]byte(record), column))
	}
	return values, f.last.Err()
}

func (f *fixture) sync(stream, column string) []string {
	f.T.Helper()
	values, err := f.try(stream, column)
	require.NoError(f.T, err)
	return values
}

func (f *fixture) texts() []string { return f.sync("messages", "text") }

func (f *fixture) identity() string {
	out, reply := f.Request(protocol.Request{Command: protocol.CommandCheck})
	require.NoError(f.T, out.Err())
	return reply.Identity.Address
}

func (f *fixture) state() string { return string(f.states[len(f.states)-1].Stream.State) }

func (f *fixture) setState(state string) {
	f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: "messages"}, json.RawMessage(state))}
}

func TestA4EditsAndLateReplies(t *testing.T) {
	for mode, want := range map[protocol.DestinationMode][]string{
		protocol.Append:      {"late reply", "edited", "edited reply"},
		protocol.AppendDedup: {"late reply", "edited", "edited reply", "question", "thread", "r2", "r3", "broadcast", "today"},
	} {
		s, f := newWorkspace(t)
		f.mode = mode
		c := s.Channels[0]
		c.Post("1512085950.000210", "old")
		question, typo, thread := c.Post(ago(10), "question"), c.Post(ago(10), "typo"), c.Post(ago(12), "thread")
		first := c.Reply(thread, ago(11), "r1")
		c.Reply(thread, ago(11), "r2")
		c.Reply(thread, ago(11), "broadcast")["subtype"] = "thread_broadcast"
		c.Reply(thread, ago(11), "r3")
		c.Post(ago(0), "today")
		assert.ElementsMatch(t, []string{"old", "question", "typo", "thread", "r1", "r2", "r3", "broadcast", "today"}, f.texts())
		assert.Contains(t, f.last.Records("messages")[8], `{"channel_id":"C1","ts":"1512085950.000210","channel_name":"general",`+
			`"user":"U1","user_name":"Ada Alder","posted_at":"2017-11-30T23:52:30.000210Z"`)

		c.Reply(question, ago(0), "late reply")
		slacktest.Edit(typo, "edited")
		slacktest.Edit(first, "edited reply")
		assert.ElementsMatch(t, want, f.texts())
		if mode == protocol.Append {
			assert.Empty(t, f.texts())
		}
	}
}

func TestAReplyBeyondTheLookbackComesWithTheNextScan(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode = protocol.Append
	c := s.Channels[0]
	ancient := c.Post(ago(400), "ancient")
	c.Reply(ancient, ago(399), "first")
	c.Post(ago(1), "recent")
	f.texts()
	c.Reply(ancient, ago(0), "revived")
	c.Post(ago(0), "newer")
	assert.Equal(t, []string{"newer"}, f.texts())
	assert.Equal(t, 1, s.Calls("conversations.replies"))

	f.setState(regexp.MustCompile(`"scanned_at":"[0-9.]+"`).ReplaceAllString(f.state(), `"scanned_at":"`+ago(8)+`"`))
	assert.Equal(t, []string{"revived"}, f.texts())
}

func TestA5AChannelThatTheBotIsNotIn(t *testing.T) {
	for _, named := range []bool{false, true} {
		s, f := newWorkspace(t)
		f.mode = protocol.Append
		for _, c := range s.Channels {
			c.Post(ago(200), c.Name)
		}
		s.Channels[1].Outside = true
		if named {
			f.config["channels"] = []string{"#general", "Random", "C3"}
		}
		texts, err := f.try("messages", "text")
		assert.Equal(t, []string{"general", "ops"}, texts)
		if named {
			assert.ErrorContains(t, err, "#random (not_in_channel)")
		} else {
			require.NoError(t, err)
			assert.Contains(t, f.last.Notices(protocol.NoticeWarning)[0].Message, "#random (not_in_channel)")
		}
		assert.NotContains(t, f.state(), "C2")
		assert.Zero(t, s.Calls("conversations.join"))

		f.config["join_channels"] = true
		assert.Equal(t, []string{"random"}, f.texts())

		f.config["join_channels"], s.Channels[2].Outside = false, true
		_, err = f.try("messages", "text")
		assert.ErrorContains(t, err, "#ops (not_in_channel)", "an archive that has stopped growing is a failure")
	}
}

func TestAFailureInsideAChannelKeepsItsPosition(t *testing.T) {
	s, f := newWorkspace(t)
	f.mode, f.config["tries"] = protocol.Append, 1
	s.Channels[0].Post(ago(1), "whole")
	for i := range 5 {
		s.Channels[1].Post(ago(1), fmt.Sprint(i))
	}
	s.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		fails := r.FormValue("channel") == "C2" && r.FormValue("cursor") != ""
		if fails {
			_, _ = io.WriteString(w, `{"ok":false,"error":"internal_error"}`)
		}
		return fails
	}
	_, err := f.try("messages", "text")
	assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
	s.Intercept = nil
	assert.Equal(t, []string{"4", "3", "2", "1", "0"}, f.texts())
}

func TestStubsNeverReplaceWhatWasArchived(t *testing.T) {
	s, f := newWorkspace(t)
	c := s.Channels[0]
	parent := c.Post(ago(2), "soon deleted")
	c.Reply(parent, ago(1), "reply")
	s.Files = []object{{"id": "F1", "name": "a.pdf", "channels": []string{"C1"}}, {"id": "F2", "name": "private.pdf", "groups": []string{"G9"}}}
	assert.Len(t, f.texts(), 2)
	assert.Equal(t, []string{"a.pdf"}, f.sync("files", "name"))

	parent["subtype"], parent["text"] = "tombstone", "This message was deleted."
	s.Files[0] = object{"id": "F1", "mode": "hidden_by_limit", "channels": []string{"C1"}}
	assert.Equal(t, []string{"reply"}, f.texts())
	assert.Empty(t, f.sync("files", "name"))
}

func TestListsSendOnlyWhatChanged(t *testing.T) {
	s, f := newWorkspace(t)
	s.Channels[2].Private = true
	for _, stream := range f.Discover() {
		assert.True(t, stream.SourceDefinedCursor && stream.SourceDefinedKey != nil, "auto would overwrite %s", stream.Name)
	}
	assert.Equal(t, []string{"general", "random"}, f.sync("channels", "name"))
	assert.Equal(t, []string{"ada", "bo"}, f.sync("users", "name"))
	assert.Len(t, f.sync("channel_members", "member_id"), 4)

	f.config["include_private_channels"], s.Users[1]["deleted"] = true, true
	assert.Equal(t, []string{"private_channel"}, f.sync("channels", "type"))
	assert.Equal(t, []string{"bo"}, f.sync("users", "name"))
	assert.Equal(t, []string{"C3", "C3"}, f.sync("channel_members", "channel_id"))
}

func TestErrorsNameTheirCause(t *testing.T) {
	s, f := newWorkspace(t)
	assert.Equal(t, "slack:"+slacktest.TeamID, f.identity())

	s.MissingScopes = []string{"channels:history"}
	_, err := f.try("messages", "text")
	assert.ErrorContains(t, err, "lacks the scope channels:history")
	assert.Empty(t, f.states)

	f.config["channels"] = []string{"genral"}
	assert.ErrorContains(t, f.Check(), `did you mean "general"`)

	f.config["api_token"] = "xoxb-wrong"
	assert.ErrorContains(t, f.Check(), "the token is not valid: Slack answered invalid_auth")

	for body, want := range map[string]string{
		"<html>Sign in</html>": "HTML where JSON was expected",
		`{"ok":true,"channels":[],"response_metadata":{"next_cursor":"x"}}`: "paging loops",
	} {
		s.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = io.WriteString(w, body)
			return true
		}
		assert.ErrorContains(t, f.Check(), want)
	}
}

func TestSavedStates(t *testing.T) {
	s, f := newWorkspace(t)
	s.Channels[0].Post("1700000000.000001", "sent")
	s.Channels[0].Post("1700000000.000002", "new")
	f.mode = protocol.Append
	f.setState(`{"version":1,"channels":{"C1":{"newest":"1700000000.000001","read_at":"1700000001.000000","scanned":"1700000000.000001","scanned_at":"1700000001.000000"}}}`)
	assert.Equal(t, []string{"new"}, f.texts())
	f.setState(`{"version":4}`)
	_, err := f.try("messages", "text")
	assert.ErrorContains(t, err, "newer format")
}

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"<@U1> see <#C9|ops> <!here> <@U7>":                      "@Ada see #ops @here @U7",
		"<https://a.test?x=1&amp;y|docs> <http://a.test|a.test>": "docs (https://a.test?x=1&y) a.test",
		"&lt;@U1&gt; &amp;lt; <https://a.test>":                  "<@U1> &lt; https://a.test",
	} {
		assert.Equal(t, want, plain(text, map[string]string{"U1": "Ada"}))
	}
}

func TestSavedStatesOfAList(t *testing.T) {
	_, f := newWorkspace(t)
	resume := func(state string) ([]string, error) {
		f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: "users"}, json.RawMessage(state))}
		return f.try("users", "name")
	}
	names, err := resume(`{"version":1,"sent":"7dZ0ut+F86Q"}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"bo"}, names)
	_, err = resume(`{"version":2}`)
	assert.ErrorContains(t, err, "newer format")
}
