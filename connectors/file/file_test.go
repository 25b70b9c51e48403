package file_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/file"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// asDestination makes the test binary act as destination-file, for a test to kill or to limit.
const asDestination = "FILE_TEST_DESTINATION"

func TestMain(m *testing.M) {
	if os.Getenv(asDestination) != "" {
		sdk.Main(file.Destination)
	}
	testenv.Main(m)
}

type settings = map[string]any

// A folder is where a test keeps its files.
type folder struct {
	*testenv.Bucket
	t     *testing.T
	store objstore.Store
	key   string
	puts  int
}

func newFolder(t *testing.T, b *testenv.Bucket) *folder {
	t.Helper()
	var cfg objstore.Config
	raw, _ := json.Marshal(b.Settings)
	require.NoError(t, json.Unmarshal(raw, &cfg))
	store, key, err := objstore.Open(t.Context(), b.URL, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, objstore.Close(store)) })
	return &folder{Bucket: b, t: t, store: store, key: key + "/"}
}

func local(t *testing.T) *folder {
	return newFolder(t, &testenv.Bucket{URL: filepath.Join(t.TempDir(), "data")})
}

func eachStore(t *testing.T, test func(*testing.T, *folder)) {
	testenv.EachStore(t, func(t *testing.T, b *testenv.Bucket) {
		b.URL += "/data"
		test(t, newFolder(t, b))
	})
}

func (f *folder) put(name, content string) *folder {
	f.t.Helper()
	require.NoError(f.t, f.store.Put(f.t.Context(), f.key+name, []byte(content)))
	if strings.HasPrefix(f.URL, "sftp:") {
		// There a file has a lasting version only some seconds after it was written. It stays fresh for a minute.
		f.puts++
		written := time.Now().Add(time.Duration(f.puts%35-50) * time.Second)
		require.NoError(f.t, os.Chtimes("/"+f.key+name, written, written))
	}
	return f
}

func (f *folder) get(name string) string {
	f.t.Helper()
	data, _, err := f.store.Get(f.t.Context(), f.key+name)
	require.NoError(f.t, err)
	return string(data)
}

func (f *folder) remove(name string) {
	f.t.Helper()
	require.NoError(f.t, f.store.Delete(f.t.Context(), f.key+name))
}

// names lists the data and what is staged, but not the manifest and its schemas.
func (f *folder) names() []string {
	f.t.Helper()
	names := []string{}
	require.NoError(f.t, f.store.List(f.t.Context(), f.key, true, func(o objstore.Object) error {
		if name := strings.TrimPrefix(o.Key, f.key); !strings.HasPrefix(name, "_lighter/") || strings.Contains(name, "staging") {
			names = append(names, name)
		}
		return nil
	}))
	slices.Sort(names)
	return names
}

func (f *folder) config(name string, more []settings) settings {
	config := settings{"path": strings.TrimSuffix(f.URL+"/"+name, "/")}
	for _, s := range append(more, f.Settings) {
		maps.Copy(config, s)
	}
	return config
}

func (f *folder) source(name string, more ...settings) *sdktest.Harness {
	return sdktest.New(f.t, file.Source, f.config(name, more))
}

func (f *folder) destination(more ...settings) *sdktest.Harness {
	return sdktest.New(f.t, file.Destination, f.config("", more))
}

// readAll returns the records of the source's only stream.
func readAll(h *sdktest.Harness) []string {
	h.T.Helper()
	streams := h.Discover()
	require.Len(h.T, streams, 1)
	out := h.Read(sdktest.Catalog(sdktest.Configure(streams[0], protocol.FullRefresh, protocol.Overwrite)))
	require.NoError(h.T, out.Err())
	return out.Records(streams[0].Name)
}

// refusal returns the message and the hint with which discover fails.
func refusal(h *sdktest.Harness) string {
	h.T.Helper()
	out, _ := h.Request(protocol.Request{Command: protocol.CommandDiscover})
	return explain(h.T, out.Err())
}

func explain(t testing.TB, err error) string {
	t.Helper()
	require.Error(t, err)
	f := protocol.AsFailure(err)
	require.Equal(t, protocol.ConfigError, f.Kind, f.Message)
	return f.Message + "; " + f.Hint
}

func kinds(s protocol.Stream) string {
	var list []string
	for _, c := range protocol.Columns(s.JSONSchema) {
		list = append(list, c.Name+":"+string(c.Type.Kind))
	}
	return strings.Join(list, " ")
}

func warnings(out *sdktest.Output) string {
	var list []string
	for _, n := range out.Notices(protocol.NoticeWarning) {
		list = append(list, n.Message)
	}
	return strings.Join(list, "\n")
}

func column(name string, kind protocol.Kind) protocol.Column {
	return protocol.Column{Name: name, Type: protocol.Type{Kind: kind}}
}

var (
	users  = protocol.StreamID{Name: "users"}
	orders = protocol.StreamID{Name: "orders"}
	idOnly = []protocol.Column{column("id", protocol.KindInteger)}
)

func overwriting(id protocol.StreamID, columns []protocol.Column) protocol.ConfiguredStream {
	stream := protocol.Stream{Name: id.Name, Namespace: id.Namespace, JSONSchema: protocol.Schema(columns)}
	return sdktest.Configure(stream, protocol.FullRefresh, protocol.Overwrite)
}

// appending holds the stream's checkpoint, which stands at seq.
func appending(id protocol.StreamID, seq int64) protocol.ConfiguredStream {
	s := overwriting(id, idOnly)
	s.SyncMode, s.DestinationMode, s.Lighter = protocol.Incremental, protocol.Append, &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{Seq: seq}}
	return s
}

func catalogOf(connection string, streams ...protocol.ConfiguredStream) *protocol.ConfiguredCatalog {
	return &protocol.ConfiguredCatalog{Streams: streams, Lighter: &protocol.CatalogOptions{Connection: connection}}
}

func complete(id protocol.StreamID, records ...string) (messages []*protocol.Message) {
	for _, r := range records {
		messages = append(messages, sdktest.Record(id, r))
	}
	return append(messages, sdktest.Complete(id))
}

// export overwrites the stream users of the connection "shop".
func export(h *sdktest.Harness, columns []protocol.Column, records ...string) *sdktest.Output {
	h.T.Helper()
	out := h.Write(catalogOf("shop", overwriting(users, columns)), complete(users, records...)...)
	require.NoError(h.T, out.Err())
	return out
}
