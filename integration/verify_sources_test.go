package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/connectors/slack/slacktest"
)

func TestVerifyAndRepairACopyOfSlack(t *testing.T) {
	w, slack := newWorkspace(t), slacktest.New(t)
	w.write("lighter.yaml", `endpoints: {src: {use: builtin:source-slack, config: {base_url: %q, api_token: %s}}, dst: %s}
connections: {c: {source: src, dest: dst, streams: [messages]}}`, slack.URL, slack.Token, destEndpoint("sqlite", "path", "out.db"))
	channel := slack.Channels[0]
	channel.Post(slacktest.Ago(80), "old")
	question := channel.Post(slacktest.Ago(10), "question")
	channel.Reply(question, slacktest.Ago(9), "reply")
	w.ok("run")
	w.verifies(isEqual, "c")

	channel.Post(slacktest.Ago(1), "news")
	w.sqlite("out.db", "DELETE FROM messages WHERE text = 'old'")
	w.verifies("1 0 0 1", "c")
	w.verifies("0 0 0 1", "c", "--repair")
	w.ok("run")
	w.verifies(isEqual, "c")
}

func TestVerifyAndRepairACopyOfATap(t *testing.T) {
	for _, options := range []string{"{}", "{cursor: id}"} {
		w := newWorkspace(t)
		tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
		tap.plays("catalog", 0, usersSchema, userAt(1, 1), userAt(1, 2), userAt(1, 3), activateUsers(1), usersBookmark(1, 3))
		w.write("lighter.yaml", `endpoints: {src: {use: %q}, dst: %s}
connections: {c: {source: src, dest: dst, streams: {users: %s}}}`, tap.ref, destEndpoint("sqlite", "path", "out.db"), options)
		w.ok("run")
		w.verifies(isEqual, "c")

		w.sqlite("out.db", "UPDATE users SET id = 9 WHERE id = 1")
		w.verifies("1 1 0 0", "c")
		w.verifies(isEqual, "c", "--repair")
		assert.Equal(t, "1 2 3", w.userIDs())
	}
}

func TestATapThatReadsByCursorIsNoChangeLog(t *testing.T) {
	connect := func(options string) (*workspace, plugin) {
		w := newWorkspace(t)
		tap := w.plugin("tap-users").plays("discover", 0, usersCatalog)
		tap.plays("catalog", 0, usersSchema, userAt(1, 1), userAt(1, 2), activateUsers(1), usersBookmark(1, 2))
		w.write("lighter.yaml", `endpoints: {src: {use: %q}, dst: %s}
connections: {c: {source: src, dest: dst, streams: {users: %s}}}`, tap.ref, destEndpoint("sqlite", "path", "out.db"), options)
		w.ok("run")
		return w, tap
	}
	w, tap := connect("{cursor: id, detect_deletes: true}")
	tap.plays("catalog", 0, usersSchema, userAt(1, 2), activateUsers(1), usersBookmark(1, 2))
	w.ok("run")
	assert.Equal(t, "2", w.userIDs())

	w, _ = connect("{cursor: id, mode: append}")
	assert.Contains(t, w.verifies(isEqual, "c").Streams[0].Compared, "rows by key")
}

func TestVerifyRefusesATapsChangeLog(t *testing.T) {
	s := newSlotTap(t, "replication-method")
	s.ok(s.sync...)
	s.sqlite("out.db", "DELETE FROM a")
	slot := s.read("slot")
	s.run("verify", "shop").exits(2, "cannot be verified")
	assert.Equal(t, slot, s.read("slot"))
}
