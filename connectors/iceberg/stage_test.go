package iceberg

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A staging is a load in splits as a runner sees it. Each of its requests is a process of its own.
type staging struct {
	protocol.Stage
	lake    *lake
	feed    feed
	catalog *protocol.ConfiguredCatalog
}

// stage opens one, and has a worker for each list of records write its split, all at once.
func (l *lake) stage(f feed, splits ...[]string) staging {
	st := staging{protocol.Stage{Stream: f.id(), Signature: "settings"}, l, f, l.catalog(f)}.open()
	written := make([]protocol.Split, len(splits))
	var workers sync.WaitGroup
	for i, records := range splits {
		workers.Go(func() {
			var err error
			written[i], err = st.write(i+1, records)
			assert.NoError(l.t, err)
		})
	}
	workers.Wait()
	st.Splits = written
	return st
}

func (st staging) request(command protocol.Command) protocol.Request {
	return protocol.Request{Command: command, Connection: connection, Catalog: st.catalog, Stage: &st.Stage, State: []byte(`{"at":9}`)}
}

// open returns the next round, with those of the splits that were kept.
func (st staging) open() staging {
	st.Stage = st.lake.request(st.request(protocol.CommandOpenStage)).Stages[0]
	return st
}

func (st staging) write(id int, records []string) (written protocol.Split, err error) {
	req := st.request(protocol.CommandWriteSplit)
	req.Split, req.Config = &protocol.Split{ID: id, Range: fmt.Appendf(nil, `{"part":%d}`, id)}, []byte(encode(st.lake.config))
	lines := []string{encode(req)}
	for _, m := range st.feed.records(records...) {
		lines = append(lines, encode(m))
	}
	lines = append(lines, encode(&protocol.Message{Type: protocol.TypeSplitEnd, Split: &protocol.Split{Version: "v1", Rows: int64(len(records))}}), "")
	var stdout bytes.Buffer
	Destination.Run(st.lake.t.Context(), []string{"session"}, strings.NewReader(strings.Join(lines, "\n")), &stdout)
	var out sdktest.Output
	for line := range bytes.Lines(stdout.Bytes()) {
		m, err := protocol.Decode(line)
		if err != nil {
			return written, err
		}
		out.Messages = append(out.Messages, m)
		if m.Reply != nil {
			written = *m.Reply.Split
		}
	}
	return written, out.Err()
}

func (st staging) tryPublish() error {
	out, _ := st.lake.harness().Request(st.request(protocol.CommandPublish))
	return out.Err()
}

func (st staging) publish() {
	st.lake.t.Helper()
	require.NoError(st.lake.t, st.tryPublish())
}

func (l *lake) stages() []protocol.Stage {
	return l.request(protocol.Request{Command: protocol.CommandStages}).Stages
}

func TestWorkersFillAStageAndPublishIsOneCommit(t *testing.T) {
	for mode, kept := range map[string][]string{"overwrite": nil, "full-append": {"0|old"}} {
		t.Run(mode, func(t *testing.T) {
			l, users := newLake(t), newFeed("users", mode)
			l.config["partition_by"] = map[string]string{"users": "name"}
			l.load(users, numbered(0, 0, "old")...)
			wider := newFeed("users", mode, idColumn, nameCol, protocol.Column{Name: "city", Type: text})
			st := l.stage(wider, numbered(1, 3, "a"), nil, append(numbered(4, 5, "a"), `{"id":6,"name":"b","city":"Oslo"}`))
			l.has("users", "id,name", "0|old")
			assert.Equal(t, []protocol.Stage{st.Stage}, l.stages())

			p := l.behindProxy()
			p.atCommit("users", p.loseAnswer)
			st.publish()
			l.has("users", "id,name", slices.Concat(kept, rows(1, 5, "a"), []string{"6|b"})...)
			assert.Equal(t, []string{"Oslo"}, l.python(`result = rows("users", "city", "name = 'b'")`))
			assert.Len(t, l.Metadata("users").Snapshots, 2)
			assert.Contains(t, string(l.checkpoint(users.id()).Body), `{"at":9}`)
			assert.Empty(t, l.stages())
			assert.ErrorContains(t, st.tryPublish(), sdk.ErrStageMoved.Message)
			l.hasNoUnusedFiles("users")
		})
	}
}

func TestAStageKeepsOnlyItsWholeAndUnchangedSplits(t *testing.T) {
	l, users := newLake(t), newFeed("users", "overwrite")
	first := l.stage(users, numbered(1, 2, "a"), numbered(3, 4, "a"))
	before := l.Files("users")
	third, err := first.write(3, numbered(5, 6, "a"))
	require.NoError(t, err)
	for _, url := range l.Files("users") {
		if strings.HasSuffix(url, ".parquet") && !slices.Contains(before, url) {
			require.NoError(t, l.bucket().Delete(t.Context(), keyOf(url)))
		}
	}
	first.Splits = append(first.Splits, third)
	first.Splits[1].Version = "v2"

	second := first.open().open()
	assert.Equal(t, first.Splits[:1], second.Splits)
	assert.Equal(t, []protocol.Stage{second.Stage}, l.stages())
	_, err = first.write(2, numbered(3, 4, "late"))
	assert.ErrorContains(t, err, sdk.ErrStageMoved.Message)
	assert.ErrorContains(t, first.tryPublish(), sdk.ErrStageMoved.Message)

	again, err := second.write(2, numbered(3, 4, "b"))
	require.NoError(t, err)
	assert.ErrorContains(t, second.tryPublish(), sdk.ErrStageMoved.Message, "it has one more")
	second.Splits = append(second.Splits, again)
	second.publish()
	l.has("users", "id,name", "1|a", "2|a", "3|b", "4|b")
	l.hasNoUnusedFiles("users")
}

func TestAStageOfOtherSettingsOrColumnsKeepsNothing(t *testing.T) {
	l := newLake(t)
	st := l.stage(newFeed("users", "overwrite"), numbered(1, 2, "a"))
	st.Signature = "others"
	assert.Empty(t, st.open().Splits)

	st = l.stage(newFeed("users", "overwrite"), numbered(1, 2, "a"))
	st.catalog = l.catalog(newFeed("users", "overwrite", idColumn))
	assert.Empty(t, st.open().Splits)
}

func TestAStageGoesWhenItIsDroppedOrHasExpired(t *testing.T) {
	l, users := newLake(t), newFeed("users", "overwrite")
	st := l.stage(users, numbered(1, 2, "a"))
	l.request(st.request(protocol.CommandDropStage))
	assert.Empty(t, l.stages())
	assert.ErrorContains(t, st.tryPublish(), sdk.ErrStageMoved.Message)
	l.hasNoUnusedFiles("users")

	st = l.stage(users, numbered(1, 2, "a"))
	l.load(users, numbered(3, 3, "b")...)
	assert.Equal(t, st.Splits, st.open().Splits, "another commit keeps it")

	year := time.Now().UTC().Year()
	aged := strings.Replace(l.Metadata("users").Properties[stageProperty], fmt.Sprintf(`"opened":"%d`, year), `"opened":"2001`, 1)
	l.python(`table("users").transaction().set_properties({%q: %q}).commit_transaction()`, stageProperty, aged)
	l.load(users, numbered(4, 4, "b")...)
	assert.Empty(t, l.stages())
	l.hasNoUnusedFiles("users")
}
