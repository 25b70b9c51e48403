package meilisearch

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper/keepertest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A fixture loads one stream, named after its test, as a runner would.
type fixture struct {
	*sdktest.Harness
	meili   *testenv.SearchServer
	config  map[string]any
	id      protocol.StreamID
	options protocol.CatalogOptions
	schema  string
	key     []string
	refresh bool
	resumes bool
}

func newFixture(t *testing.T) *fixture {
	meili, name := testenv.Meilisearch(t), uidOf(protocol.StreamID{Name: t.Name()})
	config := map[string]any{"host": meili.URL, "api_key": meili.Key, "tries": 1}
	return &fixture{
		Harness: sdktest.New(t, Destination, config), meili: meili, config: config, id: protocol.StreamID{Name: name},
		options: protocol.CatalogOptions{Connection: name}, schema: `"k":{},"v":{}`, key: []string{"k"},
	}
}

func (f *fixture) checkpoint() protocol.Checkpoint {
	out, reply := f.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: f.options.Connection})
	require.NoError(f.T, out.Err())
	return append(reply.Checkpoints, protocol.Checkpoint{})[0]
}

func (f *fixture) catalog(mode protocol.DestinationMode) *protocol.ConfiguredCatalog {
	s := protocol.Stream{Name: f.id.Name, JSONSchema: json.RawMessage(`{"properties":{` + f.schema + `}}`)}
	for _, name := range f.key {
		s.SourceDefinedKey = append(s.SourceDefinedKey, []string{name})
	}
	c := sdktest.Configure(s, protocol.Incremental, mode)
	if mode == protocol.Overwrite {
		c.SyncMode = protocol.FullRefresh
	} else if f.refresh {
		c.GenerationID, c.MinimumGenerationID = 1, 1
	}
	c.Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{Seq: f.checkpoint().Seq}, Resumes: f.resumes}
	catalog := sdktest.Catalog(c)
	catalog.Lighter = &f.options
	return catalog
}

func (f *fixture) input(records ...string) (messages []*protocol.Message) {
	for _, r := range records {
		messages = append(messages, sdktest.Record(f.id, r))
	}
	return append(messages, sdktest.State(f.id, `{"at":12345678901234567890123}`), sdktest.Complete(f.id))
}

func (f *fixture) try(mode protocol.DestinationMode, records ...string) *sdktest.Output {
	return f.Write(f.catalog(mode), f.input(records...)...)
}

func (f *fixture) load(mode protocol.DestinationMode, records ...string) *sdktest.Output {
	f.T.Helper()
	out := f.try(mode, records...)
	require.NoError(f.T, out.Err())
	return out
}

func (f *fixture) values(field string) []string {
	values := []string{}
	for _, doc := range f.meili.Documents(f.id.Name) {
		values = append(values, fmt.Sprint(doc[field]))
	}
	return values
}

func (f *fixture) path(rest string) string { return "/indexes/" + f.id.Name + rest }

// breakAt makes the connection fail for good from the first write to a path that
// matches, as if the process had died; with after, that write still arrives.
func (f *fixture) breakAt(pattern string, after bool) (mend func()) {
	target, _ := url.Parse(f.meili.URL)
	proxy, broken := httputil.NewSingleHostReverseProxy(target), false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !broken && r.Method == http.MethodPost && regexp.MustCompile(pattern).MatchString(r.URL.Path) {
			if broken = true; after {
				answer := httptest.NewRecorder()
				r.Header.Del("Accept-Encoding")
				proxy.ServeHTTP(answer, r)
				f.meili.Await(answer.Body.Bytes())
			}
		}
		if broken {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	f.config["host"] = server.URL
	return func() {
		server.Close()
		f.config["host"] = f.meili.URL
	}
}

func TestA6AFailedTaskKeepsTheCheckpoint(t *testing.T) {
	f := newFixture(t)
	f.config["batch_bytes"] = 1
	f.config["settings"] = map[string]any{f.id.Name: map[string]any{"filterableAttributes": []string{"_geo"}}}
	f.load(protocol.AppendDedup, `{"k":1}`)
	before := f.checkpoint()
	out := f.try(protocol.AppendDedup, `{"k":"private-id","_geo":{"lat":"private","lng":0}}`)
	assert.ErrorContains(t, out.Err(), "invalid_document_geo_field: Could not parse latitude")
	assert.NotContains(t, out.Err().Error(), "private")
	assert.Empty(t, out.States())
	assert.Equal(t, before, f.checkpoint())

	// The last task's success says nothing of the others.
	out = f.try(protocol.AppendDedup, `{"k":2}`, `{"k":3,"_geo":"x"}`, `{"k":4}`)
	assert.ErrorContains(t, out.Err(), "invalid_document_geo_field")
	assert.Equal(t, before, f.checkpoint())
}

func TestA7IDsAreValidAndStable(t *testing.T) {
	for name, tt := range map[string]struct{ key, records, ids []string }{
		"one": {[]string{"k"},
			[]string{`{"k":"a.b@example.com","user_id":1}`, `{"k":"a_b@example_com","user_id":1}`, `{"k":"U1","user_id":1}`, `{"k":"","user_id":1}`},
			[]string{"_077c8a8d0476fb3367daf7782592ca09", "_0d78619f2dead8b428e242f36eb650fc", "U1", "_ba768b331fd86cec803be04e56ab2b3d"}},
		"two": {[]string{"k", "v"}, []string{`{"k":"1-2","v":"3","user_id":1}`, `{"k":"1","v":"2-3","user_id":1}`}, []string{"_9edbf7482da88657c1e5c5aca5cde2f6", "_f928580362a1e0b0e858400eb51f7adc"}},
	} {
		for _, mode := range []protocol.DestinationMode{protocol.AppendDedup, protocol.Overwrite} {
			t.Run(name+string(mode), func(t *testing.T) {
				f := newFixture(t)
				f.key = tt.key
				f.load(mode, tt.records...)
				f.load(mode, strings.Split(strings.ReplaceAll(strings.Join(tt.records, "\n"), "@", `\u0040`), "\n")...)
				assert.ElementsMatch(t, tt.ids, f.values(idField))
				for _, doc := range f.meili.Documents(f.id.Name) {
					delete(doc, idField)
					text, _ := json.Marshal(doc)
					assert.Contains(t, strings.ReplaceAll(fmt.Sprint(tt.records), `,"user_id":1`, ""), strings.ReplaceAll(string(text), `,"user_id":1`, ""))
				}
				assert.Contains(t, string(f.meili.Must("GET", f.path(""), "")), `"primaryKey":"_lighter_id"`)
			})
		}
	}
}

func TestUpsertsAndDeletesKeepTheirOrder(t *testing.T) {
	for name, schema := range map[string]string{"made": `"k":{}`, "native": `"k":{"type":"integer","lighter_type":{"kind":"integer","bits":64}}`} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.schema, f.config["batch_bytes"] = schema, 150
			random, want := rand.New(rand.NewPCG(1, 2)), map[int]string{}
			var records []string
			for n := range 40 {
				k := random.IntN(8) - 2
				if want[k] = fmt.Sprint(n); random.IntN(3) == 0 {
					delete(want, k)
					records = append(records, fmt.Sprintf(`{"k":%d,"_ab_cdc_deleted_at":"now"}`, k))
				} else {
					records = append(records, fmt.Sprintf(`{"k":%d,"v":%d}`, k, n))
				}
			}
			f.load(protocol.AppendDedup, records...)
			got := f.values("v")
			assert.Len(t, got, len(want))
			for _, v := range want {
				assert.Contains(t, got, v)
			}
			assert.Equal(t, name == "native", f.values(idField)[0] == "<nil>")
			assert.ErrorContains(t, f.try(protocol.AppendDedup, `{"k":null}`).Err(), `no value for the key column "k"`)
		})
	}
}

func TestAnAppendThatIsRepeatedAddsNothingTwice(t *testing.T) {
	f := newFixture(t)
	f.load(protocol.Append, `{"k":1,"v":"a"}`, `{ }`)
	mend := f.breakAt(f.path("/documents"), true)
	require.Error(t, f.try(protocol.Append, `{"k":1,"v":"b"}`).Err())
	mend()
	f.load(protocol.Append, `{"k":1,"v":"b"}`, `{"k":1,"v":"b"}`)
	assert.ElementsMatch(t, []string{"a", "<nil>", "b", "b"}, f.values("v"))
	assert.Contains(t, string(f.checkpoint().Body), "12345678901234567890123")

	assert.ErrorContains(t, f.try(protocol.AppendDedup, `{"k":1}`).Err(), "an upsert would repeat them")
}

func TestAnAppendRemovesWhatAFailedCommitLeftOver(t *testing.T) {
	f := newFixture(t)
	f.load(protocol.Append, `{"v":1}`)
	mend := f.breakAt(f.path("/documents"), true)
	require.Error(t, f.try(protocol.Append, `{"v":2}`, `{"v":3}`, `{"v":4}`).Err())
	mend()
	require.Len(t, f.values("v"), 4)
	f.load(protocol.Append, `{"v":4}`)
	assert.ElementsMatch(t, []string{"1", "4"}, f.values("v"))
}

func TestKeeper(t *testing.T) {
	keepertest.Run(t, func(t *testing.T) keepertest.Destination {
		f := newFixture(t)
		return keepertest.Destination{
			Harness: f.Harness,
			Count:   func(uid string) int { return len(f.meili.Documents(uid)) },
			Plant:   func(uid string) { f.meili.Must("POST", "/indexes/"+uid+"/documents?primaryKey=id", `[{"id":1}]`) },
			Remove:  func(uid string) { f.meili.Must("DELETE", "/indexes/"+uid, "") },
			RaiseFormat: func(uid string) {
				id := stateID("", protocol.StreamID{Name: uid})
				f.meili.Must("POST", "/indexes/_lighter/documents", fmt.Sprintf(`[{"id":%q,"mark":%q}]`, id, `{"version":2}`))
				t.Cleanup(func() { f.meili.Must("DELETE", "/indexes/_lighter/documents/"+id, "") })
			},
		}
	})
}

func TestAnOverwriteIsAtomicAndKeepsSettings(t *testing.T) {
	f := newFixture(t)
	f.config["settings"] = map[string]any{f.id.Name: map[string]any{"sortableAttributes": []string{"k"}}}
	f.load(protocol.Overwrite, `{"k":1,"v":"old"}`)
	f.meili.Must("PATCH", f.path("/settings"), `{"filterableAttributes":["v"],"synonyms":{"a":["b"]}}`)
	settings := f.meili.Must("GET", f.path("/settings"), "")
	assert.Contains(t, string(settings), `"sortableAttributes":["k"]`)

	assert.Error(t, f.Write(f.catalog(protocol.Overwrite), f.input(`{"k":2,"v":"cut short"}`)[:2]...).Err())
	assert.Error(t, f.try(protocol.Overwrite, `{"k":2,"v":"refused","_vectors":"x"}`).Err())
	assert.Equal(t, []string{"old"}, f.values("v"))

	f.load(protocol.Overwrite, `{"k":2,"v":"new"}`, `{"v":"no key"}`)
	assert.ElementsMatch(t, []string{"new", "no key"}, f.values("v"))
	f.load(protocol.Overwrite)
	assert.Empty(t, f.values("v"))
	assert.JSONEq(t, string(settings), string(f.meili.Must("GET", f.path("/settings"), "")))
	assert.NotContains(t, string(f.meili.Must("GET", "/indexes?limit=1000", "")), "staging")
}

func TestAnOverwriteKeepsRecordsThatShareAKey(t *testing.T) {
	f := newFixture(t)
	f.load(protocol.Overwrite, `{"k":1,"v":"a"}`, `{"k":1,"v":"b"}`, `{"k":"1","v":"c"}`, `{"k":2,"v":"d"}`)
	assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, f.values("v"))
	assert.Subset(t, f.values(idField), []string{"1", "2"})
	assert.ErrorContains(t, f.try(protocol.AppendDedup, `{"k":1,"v":"e"}`).Err(), "an upsert would repeat them")

	f.load(protocol.Overwrite, `{"k":1,"v":"a"}`)
	f.load(protocol.AppendDedup, `{"k":1,"v":"e"}`)
	assert.Equal(t, []string{"e"}, f.values("v"))
}

func TestAnOverwriteRefusesASharedKeyThatItCouldNotRemember(t *testing.T) {
	f := newFixture(t)
	f.load(protocol.Overwrite, `{"k":1,"v":"old"}`)
	defer func(limit int) { maxGivenIDs = limit }(maxGivenIDs)
	maxGivenIDs = 1
	assert.ErrorContains(t, f.try(protocol.Overwrite, `{"k":1,"v":"a"}`, `{"k":2,"v":"b"}`, `{"k":2,"v":"c"}`).Err(), "1 record had the key of an earlier one")
	assert.Equal(t, []string{"old"}, f.values("v"))
}

func TestTheCheckpointMovesWithTheSwap(t *testing.T) {
	for _, swapped := range []bool{false, true} {
		t.Run(fmt.Sprint(swapped), func(t *testing.T) {
			f := newFixture(t)
			f.load(protocol.Append, `{"v":"old"}`)
			seq := f.checkpoint().Seq
			f.refresh = true
			mend := f.breakAt("swap-indexes", swapped)
			require.Error(t, f.try(protocol.Append, `{"v":"new"}`).Err())
			mend()
			c := f.checkpoint()
			assert.Equal(t, []bool{swapped, false}, []bool{c.Seq > seq, c.Missing})

			f.refresh = false
			f.load(protocol.Append, `{"v":"next"}`)
			assert.ElementsMatch(t, []string{map[bool]string{false: "old", true: "new"}[swapped], "next"}, f.values("v"))
			assert.NotContains(t, string(f.meili.Must("GET", "/indexes?limit=1000", "")), "staging")
		})
	}
}

func TestAnIndexOfAnothersNeedsAdopt(t *testing.T) {
	f := newFixture(t)
	f.meili.Must("POST", f.path("/documents?primaryKey=k"), `[{"k":"a","v":"theirs"}]`)
	for _, mode := range []protocol.DestinationMode{protocol.Overwrite, protocol.AppendDedup} {
		assert.ErrorContains(t, f.try(mode, `{"k":"a"}`).Err(), "did not write it")
	}
	assert.Equal(t, []string{"theirs"}, f.values("v"))

	f.options.Adopt = true
	assert.ErrorContains(t, f.try(protocol.Append, `{"k":"a"}`).Err(), `has the primary key "k"`)
	assert.ErrorContains(t, f.try(protocol.AppendDedup, `{"k":"a.b"}`).Err(), "not an id that Meilisearch allows")
	f.load(protocol.AppendDedup, `{"k":"a","v":"ours"}`)
	f.options.Adopt = false
	f.load(protocol.AppendDedup)
	assert.Equal(t, []string{"ours"}, f.values("v"))

	f.options.Connection = "other"
	assert.ErrorContains(t, f.try(protocol.Overwrite).Err(), `of connection "`+f.id.Name)

	f.options.Connection = f.id.Name
	f.meili.Must("DELETE", f.path(""), "")
	f.meili.Must("POST", f.path("/documents?primaryKey=k"), `[{"k":"a"}]`)
	assert.ErrorContains(t, f.try(protocol.Overwrite).Err(), "did not write it", "it was made anew")
}

func TestACheckpointWhoseDataIsGoneIsMissing(t *testing.T) {
	f := newFixture(t)
	for _, removal := range []string{"", "/documents"} {
		f.load(protocol.AppendDedup, `{"k":1}`)
		assert.False(t, f.checkpoint().Missing)
		f.meili.Must("DELETE", f.path(removal), "")
		assert.True(t, f.checkpoint().Missing)

		mend := f.breakAt(f.path("/documents"), true)
		require.Error(t, f.try(protocol.AppendDedup, `{"k":2}`).Err())
		mend()
		assert.True(t, f.checkpoint().Missing, "part of a reload does not bring it back")
	}
}

func TestALoadDoesNotResumeInAnIndexThatHasLostItsDocuments(t *testing.T) {
	f := newFixture(t)
	for _, removal := range []string{"", "/documents"} {
		f.resumes = false
		f.load(protocol.AppendDedup, `{"k":1}`)
		f.meili.Must("DELETE", f.path(removal), "")

		f.resumes = true
		err := f.try(protocol.AppendDedup, `{"k":2}`).Err()
		require.ErrorContains(t, err, "was emptied or deleted")
		assert.Equal(t, protocol.TransientError, protocol.AsFailure(err).Kind)
		assert.True(t, f.checkpoint().Missing)
	}
}

func TestMarksOfVersion1(t *testing.T) {
	f := newFixture(t)
	f.meili.Must("POST", f.path("/documents?primaryKey="+idField), `[{"_lighter_id":"_S-1"}]`)
	var i index
	require.NoError(t, json.Unmarshal(f.meili.Must("GET", f.path(""), ""), &i))
	const id = "index-682ce0f2759051217eb660870bda8ed9"
	store := func(version int) {
		f.meili.Must("POST", "/indexes/_lighter/documents?primaryKey=id", fmt.Sprintf(`[{"id":%q,"mark":%q}]`, id, fmt.Sprintf(
			`{"version":%d,"connection":%[2]q,"stream":{"name":%[2]q},"created":%q,"filled":true,"series":"S","numbered":1,"seq":7,"body":{"version":1}}`,
			version, f.id.Name, i.CreatedAt)))
	}
	f.Request(protocol.Request{Command: protocol.CommandSetCheckpoints, Connection: "first", Checkpoints: []protocol.Checkpoint{{Seq: 1, Body: []byte("{}")}}})
	store(1)
	assert.Equal(t, protocol.Checkpoint{Stream: f.id, Seq: 7, Body: []byte(`{"version":1}`)}, f.checkpoint())
	f.load(protocol.Append, `{}`)
	assert.Equal(t, []string{"_S-1", "_S-2"}, f.values(idField))
	assert.NotContains(t, string(f.meili.Must("POST", "/indexes/_lighter/search", "{}")), "connection")

	store(2)
	defer f.meili.Must("DELETE", "/indexes/_lighter/documents/"+id, "")
	out, _ := f.Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: f.id.Name})
	assert.ErrorContains(t, out.Err(), "newer format")
}

// Each value comes back exactly, or its row keeps the original and is counted.
func TestValuesArriveExactlyOrAreKept(t *testing.T) {
	f := newFixture(t)
	exact := []string{"9223372036854775807", "18446744073709551615", "-1.10", "1.500000000000000000000000", "1e22", `"\ud83d\ude00 \\ud800"`}
	changed := []string{
		"18446744073709551616", "-9223372036854775809", "0.9762955717973513", "1e999", `{"a":[7.038531e-26]}`, `"\ud800"`,
		strings.Repeat("[", 200) + strings.Repeat("]", 200),
	}
	values, random := append(exact, changed...), rand.New(rand.NewPCG(3, 4))
	for range 500 {
		values = append(values, fmt.Sprintf("%d.%de%d", random.Int64N(1e9)>>random.IntN(30), random.Int64N(1e9)>>random.IntN(30), random.IntN(60)-30))
	}
	var records []string
	for k, v := range values {
		records = append(records, fmt.Sprintf(`{"k":%d,"v":%s}`, k, v))
	}
	out := f.load(protocol.AppendDedup, records...)
	var flagged int64
	docs := f.meili.Documents(f.id.Name)
	require.Len(t, docs, len(values))
	for _, doc := range docs {
		k, _ := doc["k"].(json.Number).Int64()
		meta, isFlagged := doc[metaField].(map[string]any)
		if int(k) < len(exact)+len(changed) {
			assert.Equal(t, int(k) >= len(exact), isFlagged, values[k])
		}
		if want, isNumber := new(big.Rat).SetString(values[k]); isFlagged {
			flagged++
			assert.Equal(t, values[k], meta["changes"].([]any)[0].(map[string]any)["original"])
		} else if isNumber {
			got, _ := new(big.Rat).SetString(fmt.Sprint(doc["v"]))
			assert.Zero(t, want.Cmp(got), "%s came back as %v", values[k], doc["v"])
		}
	}
	assert.Equal(t, flagged, out.Notices(protocol.NoticeFlagged)[0].Value)
}

func TestCheckRefusesAWeakKey(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.Check())
	for key, want := range map[string]string{"": "missing_authorization_header", "wrong": "invalid_api_key", f.meili.SearchKey("*"): "invalid_api_key"} {
		f.config["api_key"] = key
		assert.ErrorContains(t, f.Check(), want)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(`{"a":1.50000000000000000000,"_lighter_id":1,"_lighter_meta":{"b":"\ud800"},"c":[1e400]}`))
	f.Add([]byte("{\"\xff\":\"\xfe\",\"_lighter_meta\":null}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if json.Valid(data) && data[0] == '{' {
			doc := appendDocument(nil, &sdk.Record{Data: data})
			assert.True(t, json.Valid(doc) && row.WellFormed(doc), "%s", doc)
		}
	})
}
