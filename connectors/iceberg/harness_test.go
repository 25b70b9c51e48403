package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const connection = "shop"

// A lake is a namespace that the connector writes to, as a runner would have it.
type lake struct {
	*testenv.Lake
	t      *testing.T
	config map[string]any
}

func newLake(t *testing.T) *lake {
	l := &lake{Lake: testenv.Iceberg(t), t: t}
	l.config = maps.Clone(l.Settings)
	return l
}

func (l *lake) harness() *sdktest.Harness { return sdktest.New(l.t, Destination, l.config) }

// A feed is a stream with its mode.
type feed struct{ protocol.ConfiguredStream }

var (
	integer  = protocol.Type{Kind: protocol.KindInteger, Bits: 64}
	small    = protocol.Type{Kind: protocol.KindInteger, Bits: 32}
	text     = protocol.Type{Kind: protocol.KindString}
	instant  = protocol.Type{Kind: protocol.KindTimestampTZ}
	idColumn = protocol.Column{Name: "id", Type: integer}
	nameCol  = protocol.Column{Name: "name", Type: text}
	markCol  = protocol.Column{Name: protocol.FieldCDCDeletedAt, Type: instant}
)

// newFeed returns a stream whose key is id. With no columns it has id and name.
func newFeed(name, mode string, columns ...protocol.Column) feed {
	if columns == nil {
		columns = []protocol.Column{idColumn, nameCol}
	}
	modes := map[string]protocol.DestinationMode{
		"append": protocol.Append, "full-append": protocol.Append, "upsert": protocol.AppendDedup, "overwrite": protocol.Overwrite,
	}
	stream := protocol.Stream{Name: name, JSONSchema: protocol.Schema(columns), SourceDefinedKey: [][]string{{"id"}}}
	f := feed{sdktest.Configure(stream, protocol.Incremental, modes[mode])}
	if mode == "overwrite" || mode == "full-append" {
		f.SyncMode = protocol.FullRefresh
	}
	f.Lighter = &protocol.StreamOptions{}
	return f
}

func (f feed) id() protocol.StreamID { return f.Stream.ID() }

func (f feed) with(edit func(*protocol.StreamOptions)) feed {
	f.Lighter = new(*f.Lighter)
	edit(f.Lighter)
	return f
}

func (f feed) adopting() feed { return f.with(func(o *protocol.StreamOptions) { o.Adopt = true }) }

// records takes the data of each, which may be followed by a space and its meta.
func (f feed) records(lines ...string) (messages []*protocol.Message) {
	for _, line := range lines {
		data, meta, hasMeta := strings.Cut(line, "} {")
		if !hasMeta {
			messages = append(messages, sdktest.Record(f.id(), line))
			continue
		}
		m := sdktest.Record(f.id(), data+"}")
		if err := json.Unmarshal([]byte("{"+meta), &m.Record.Meta); err != nil {
			panic(err)
		}
		messages = append(messages, m)
	}
	return messages
}

func (f feed) end() []*protocol.Message {
	return []*protocol.Message{sdktest.State(f.id(), `{"at":1}`), sdktest.Complete(f.id())}
}

// numbered returns the records with those ids, and rows what a table then shows.
func numbered(from, to int, name string) (records []string) {
	for id := from; id <= to; id++ {
		records = append(records, fmt.Sprintf(`{"id":%d,"name":%q}`, id, name))
	}
	return records
}

func rows(from, to int, name string) (rows []string) {
	for id := from; id <= to; id++ {
		rows = append(rows, fmt.Sprintf("%d|%s", id, name))
	}
	return rows
}

func deleted(id int) string {
	return fmt.Sprintf(`{"id":%d,"_ab_cdc_deleted_at":"2024-07-01T00:00:00Z"}`, id)
}

func (l *lake) request(req protocol.Request) *protocol.Reply {
	l.t.Helper()
	req.Connection = connection
	out, reply := l.harness().Request(req)
	require.NoError(l.t, out.Err())
	return reply
}

func (l *lake) checkpoint(id protocol.StreamID) protocol.Checkpoint {
	l.t.Helper()
	for _, c := range l.request(protocol.Request{Command: protocol.CommandCheckpoints}).Checkpoints {
		if c.Stream == id {
			return c
		}
	}
	return protocol.Checkpoint{}
}

// catalog expects the checkpoints that are stored now.
func (l *lake) catalog(feeds ...feed) *protocol.ConfiguredCatalog {
	stored := map[protocol.StreamID]int64{}
	for _, c := range l.request(protocol.Request{Command: protocol.CommandCheckpoints}).Checkpoints {
		stored[c.Stream] = c.Seq
	}
	c := sdktest.Catalog()
	c.Lighter = &protocol.CatalogOptions{Connection: connection, Checkpoint: &protocol.DestinationCheckpoint{Seq: stored[protocol.StreamID{}]}}
	for _, f := range feeds {
		f = f.with(func(o *protocol.StreamOptions) { o.Checkpoint = &protocol.DestinationCheckpoint{Seq: stored[f.id()]} })
		c.Streams = append(c.Streams, f.ConfiguredStream)
	}
	return c
}

func (l *lake) try(f feed, records ...string) *sdktest.Output {
	l.t.Helper()
	return l.harness().Write(l.catalog(f), append(f.records(records...), f.end()...)...)
}

func (l *lake) load(f feed, records ...string) *sdktest.Output {
	l.t.Helper()
	out := l.try(f, records...)
	require.NoError(l.t, out.Err())
	return out
}

// refuses requires a config error with the words in its message or hint.
func refuses(t *testing.T, err error, words ...string) {
	t.Helper()
	require.Error(t, err)
	failure := protocol.AsFailure(err)
	assert.Equal(t, protocol.ConfigError, failure.Kind, failure)
	for _, word := range words {
		assert.Contains(t, failure.Message+" "+failure.Hint, word)
	}
}

func (l *lake) python(format string, args ...any) []string {
	l.t.Helper()
	return l.PyIceberg(fmt.Sprintf(format, args...))
}

// has requires that both readers see those rows, in any order. columns has commas between them.
func (l *lake) has(table, columns string, want ...string) {
	l.t.Helper()
	require.ElementsMatch(l.t, want, l.python("result = rows(%q, %q)", table, columns), "in pyiceberg")
	require.ElementsMatch(l.t, want, l.ClickHouse(table, "SELECT "+columns+" FROM TABLE"), "in ClickHouse")
	require.Equal(l.t, []string{fmt.Sprint(len(want))}, l.ClickHouse(table, "SELECT count() FROM TABLE"))
}

// schema returns each field as "id name type".
func (l *lake) schema(table string) []string {
	l.t.Helper()
	return l.python(`result = [f"{f.field_id} {f.name} {f.field_type}" for f in table(%q).schema().fields]`, table)
}

// summary is that of the current snapshot.
func (l *lake) summary(table string) map[string]string {
	m := l.Metadata(table)
	for _, s := range m.Snapshots {
		if s.ID == m.Current {
			return s.Summary
		}
	}
	return nil
}

// readBack returns the records that verify would get.
func (l *lake) readBack(f feed) *sdktest.Output {
	l.t.Helper()
	f.SyncMode = protocol.FullRefresh
	session := l.harness().Session()
	defer session.Close()
	out, _ := session.Request(protocol.Request{Command: protocol.CommandRead, Catalog: l.catalog(f)})
	require.NoError(l.t, out.Err())
	return out
}

func (l *lake) inspect(f feed) protocol.Inspection {
	l.t.Helper()
	return l.request(protocol.Request{Command: protocol.CommandInspect, Catalog: l.catalog(f)}).Inspections[0]
}

func (l *lake) bucket() objstore.Store {
	var cfg objstore.Config
	require.NoError(l.t, json.Unmarshal([]byte(encode(l.Settings)), &cfg))
	store, _, err := objstore.Open(l.t.Context(), l.Folder("x"), cfg)
	require.NoError(l.t, err)
	return store
}

func keyOf(url string) string { return strings.SplitN(url, "/", 4)[3] }

// hasNoUnusedFiles requires that the table's folder has just the files that its snapshots have, and the others that are named.
func (l *lake) hasNoUnusedFiles(table string, others ...string) {
	l.t.Helper()
	require.ElementsMatch(l.t, append(l.UsedFiles(table), others...), l.Files(table))
}

// A proxy stands between the connector and the catalog.
type proxy struct {
	URL     string
	forward http.Handler

	mu     sync.Mutex
	handle http.HandlerFunc
}

// behindProxy has the connector reach the catalog through one, which passes all on until it is told otherwise.
func (l *lake) behindProxy() *proxy {
	p := newProxy(l.t, l.CatalogURL)
	l.config["catalog_url"] = p.URL
	return p
}

func newProxy(t *testing.T, to string) *proxy {
	target, err := url.Parse(to)
	require.NoError(t, err)
	p := &proxy{forward: httputil.NewSingleHostReverseProxy(target)}
	p.set(p.forward.ServeHTTP)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		handle := p.handle
		p.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *proxy) set(handle http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handle = handle
}

func bodyOf(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// atCommit has handle answer the next commit of a snapshot to a table whose name starts so.
func (p *proxy) atCommit(table string, handle http.HandlerFunc) {
	p.set(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/tables/"+table) || !bytes.Contains(bodyOf(r), []byte("add-snapshot")) {
			p.forward.ServeHTTP(w, r)
			return
		}
		p.set(p.forward.ServeHTTP)
		handle(w, r)
	})
}

// loseAnswer passes the request on, and then cuts the connection.
func (p *proxy) loseAnswer(_ http.ResponseWriter, r *http.Request) {
	p.forward.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// refuse ends the load where a crash would.
func refuse(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }

// shared returns a state that all streams share.
func shared() *protocol.Message {
	m, err := protocol.Decode([]byte(`{"type":"STATE","state":{"type":"GLOBAL","global":{"shared_state":{"at":1},"stream_states":[]}}}`))
	if err != nil {
		panic(err)
	}
	return m
}

// capture writes the records of several streams in one commit, as a change log does.
func (l *lake) capture(feeds []feed, records ...[]*protocol.Message) error {
	l.t.Helper()
	return l.harness().Write(l.catalog(feeds...), append(slices.Concat(records...), shared())...).Err()
}
