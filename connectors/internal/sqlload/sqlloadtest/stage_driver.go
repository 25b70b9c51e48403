package sqlloadtest

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A stage is a load in splits as a runner sees it. Each of its requests is a process of its own.
type stage struct {
	protocol.Stage
	db      *DB
	catalog *protocol.ConfiguredCatalog
}

func (db *DB) newStage(c *protocol.ConfiguredCatalog) stage {
	return stage{db: db, catalog: c, Stage: protocol.Stage{Stream: c.Streams[0].Stream.ID(), Signature: "settings"}}
}

// staged opens the stream's stage, and adds a split for each input.
func (db *DB) staged(s stream, inputs ...string) stage {
	db.t.Helper()
	st := db.newStage(catalog(s)).open()
	for i, input := range inputs {
		st.Splits = append(st.Splits, st.add(i+1, input))
	}
	return st
}

// with returns the stage as one that has only these splits.
func (st stage) with(splits ...protocol.Split) stage {
	st.Splits = splits
	return st
}

func (st stage) request(command protocol.Command) protocol.Request {
	return protocol.Request{Command: command, Connection: st.catalog.Lighter.Connection, Catalog: st.catalog, Stage: &st.Stage, State: []byte(`{"at":9}`)}
}

func (st stage) try(command protocol.Command) *sdktest.Output {
	st.db.t.Helper()
	out, _ := st.db.harness().Request(st.request(command))
	return out
}

// open returns the next round, with those of the splits that were kept.
func (st stage) open() stage {
	st.db.t.Helper()
	out, reply := st.db.harness().Request(st.request(protocol.CommandOpenStage))
	require.NoError(st.db.t, out.Err())
	st.Stage = reply.Stages[0]
	return st
}

func (st stage) publish() *sdktest.Output {
	st.db.t.Helper()
	out := st.try(protocol.CommandPublish)
	require.NoError(st.db.t, out.Err())
	return out
}

// start returns the request to write a split.
func (st stage) start(id int) string {
	req := st.request(protocol.CommandWriteSplit)
	req.Split = &protocol.Split{ID: id, Range: fmt.Appendf(nil, `{"part":%d}`, id)}
	req.Config, _ = protocol.Marshal(st.db.Config)
	b, _ := protocol.Marshal(req)
	return string(b) + "\n"
}

func splitEnd(rows int) string {
	return line(&protocol.Message{Type: protocol.TypeSplitEnd, Split: &protocol.Split{Version: "v1", Rows: int64(rows)}})
}

// whole returns all the input of a split.
func (st stage) whole(id int, records string) string {
	end := splitEnd(strings.Count(records, "\n"))
	if st.db.frames {
		records = st.db.inFrames(st.catalog, records)
	}
	return st.start(id) + records + end
}

func (st stage) add(id int, records string) protocol.Split {
	st.db.t.Helper()
	splits, err := st.db.writeSplits(strings.NewReader(st.whole(id, records)))
	require.NoError(st.db.t, err)
	return splits[0]
}

// writeSplits runs a session, and returns the splits that it made durable. Any goroutine may call it.
func (db *DB) writeSplits(input ...io.Reader) ([]protocol.Split, error) {
	var stdout bytes.Buffer
	db.Connector.Run(db.t.Context(), []string{"session"}, io.MultiReader(input...), &stdout)
	var out sdktest.Output
	var splits []protocol.Split
	for line := range bytes.Lines(stdout.Bytes()) {
		m, err := protocol.Decode(line)
		if err != nil {
			return nil, err
		}
		out.Messages = append(out.Messages, m)
		if m.Reply != nil {
			splits = append(splits, *m.Reply.Split)
		}
	}
	return splits, out.Err()
}

// duringSplit is [DB.during] for a session that writes a split.
func (db *DB) duringSplit(before string, meanwhile func(), after string) error {
	reached, resume, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := db.writeSplits(strings.NewReader(before), pause{reached, resume}, strings.NewReader(after))
		done <- err
	}()
	func() {
		defer close(resume)
		select {
		case <-reached:
			meanwhile()
		case err := <-done:
			require.Fail(db.t, "the split ended early", "%v", err)
		}
	}()
	return <-done
}

func (db *DB) stages(connection string) []protocol.Stage {
	db.t.Helper()
	out, reply := db.harness().Request(protocol.Request{Command: protocol.CommandStages, Connection: connection})
	require.NoError(db.t, out.Err())
	return reply.Stages
}

// stageTables returns the tables of all stages, each before its overflow table.
func (db *DB) stageTables() []string {
	return slices.DeleteFunc(db.tables(), func(name string) bool { return !strings.HasPrefix(name, "_lighter_stage_") })
}

// hasNoStage requires that nothing is left of any stage.
func (db *DB) hasNoStage() {
	db.t.Helper()
	require.Empty(db.t, db.stageTables())
	db.has("SELECT id FROM _lighter_stages")
	db.has("SELECT split FROM _lighter_splits")
}

// LoadInSplits loads four rows of one name into the table users, as two splits. It calls between after the first.
func (db *DB) LoadInSplits(t *testing.T, mode, name string, between func()) {
	t.Helper()
	db.t = t
	s := users(mode)
	st := db.staged(s, s.numbered(1, 2, name))
	between()
	st.with(st.Splits[0], st.add(2, s.numbered(3, 4, name))).publish()
}
