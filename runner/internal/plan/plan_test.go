package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func table(namespace, name string, columns ...string) protocol.Stream {
	s := protocol.Stream{Name: name, Namespace: namespace, SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh, protocol.Incremental}}
	var typed []protocol.Column
	for _, c := range columns {
		typed = append(typed, protocol.Column{Name: c, Type: protocol.Type{Kind: protocol.KindInteger}})
		if c == "id" {
			s.SourceDefinedKey = [][]string{{"id"}}
		}
	}
	s.JSONSchema = protocol.Schema(typed)
	return s
}

var (
	shop = &protocol.Catalog{Streams: []protocol.Stream{
		table("shop", "users", "id", "email", "password", "updated_at"),
		table("shop", "events", "kind", "updated_at"),
		table("shop", "v1.0", "id"),
		table("audit", "users", "id", "Email"),
	}}
	ours = &protocol.Spec{
		DestinationModes: []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
		Lighter:          &protocol.SpecExtension{Features: []protocol.Feature{protocol.FeatureOwnership}},
	}
)

func build(t *testing.T, selection string, dest *protocol.Spec) ([]*plan.Stream, error) {
	var s plan.Selection
	require.NoError(t, json.Unmarshal([]byte(selection), &s))
	return plan.Build(&s, shop, plan.Ends{Source: ours, Dest: dest})
}

func TestBuild(t *testing.T) {
	for name, tt := range map[string]struct{ selection, want string }{
		"no cursor is guessed": {`{}`, "shop.users overwrite; shop.events overwrite; shop.v1.0 overwrite; audit.users overwrite"},
		"a default cursor applies where it exists": {
			`{"defaults":{"cursor":"updated_at"}}`, "shop.users upsert; shop.events append; shop.v1.0 overwrite; audit.users overwrite"},
		"a bare name is in any namespace": {`{"rules":[{"pattern":"users"}]}`, "shop.users overwrite; audit.users overwrite"},
		"a dot in a name":                 {`{"rules":[{"pattern":"v1\\.0"},{"pattern":"shop.v1.0"}]}`, "shop.v1.0 overwrite"},
		"disabling alone keeps the rest":  {`{"rules":[{"pattern":"shop.*","enabled":false}]}`, "audit.users overwrite"},
		"the more exact wins in any order": {
			`{"rules":[{"pattern":"shop.users","mode":"overwrite"},{"pattern":"shop.e*","enabled":false},{"pattern":"shop.*","mode":"full-append"}]}`,
			"shop.users overwrite; shop.v1.0 full-append"},
		"an exact entry brings back what a pattern disabled": {
			`{"rules":[{"pattern":"shop.events"},{"pattern":"*","enabled":false}]}`, "shop.events overwrite"},
		"names": {
			`{"defaults":{"as":"{namespace}_{stream}","namespace":""},"rules":[{"pattern":"users"}]}`, "shop_users overwrite; audit_users overwrite"},
		"a key makes an upsert": {`{"rules":[{"pattern":"events","cursor":"updated_at","key":["kind"]}]}`, "shop.events upsert"},
	} {
		t.Run(name, func(t *testing.T) {
			streams, err := build(t, tt.selection, ours)
			require.NoError(t, err)
			var got []string
			for _, s := range streams {
				got = append(got, fmt.Sprint(s.Dest, " ", s.Mode))
			}
			assert.Equal(t, tt.want, strings.Join(got, "; "))
		})
	}
}

func TestBuildRefuses(t *testing.T) {
	for selection, want := range map[string]string{
		`{"rules":[{"pattern":"usres"}]}`:                                                      `no stream matches "usres" (did you mean "users"?)`,
		`{"rules":[{"pattern":"users"},{"pattern":"tmp_*","enabled":false}]}`:                  `no stream matches "tmp_*"`,
		`{"rules":[{"pattern":"shop.users","select":["-pasword"]}]}`:                           `no column "pasword" (did you mean "password"?)`,
		`{"rules":[{"pattern":"shop.*","hash":["emial"]}]}`:                                    `no selected stream has a column "emial" (did you mean "email"?)`,
		`{"defaults":{"rename":{"email":"mail"}}}`:                                             `stream audit.users: it has no column "email" (did you mean "Email"?)`,
		`{"defaults":{"cursor":"updated"}}`:                                                    `no selected stream has a column "updated"`,
		`{"rules":[{"pattern":"shop.users","select":["id","-email"]}]}`:                        "both lists columns to keep and columns to leave out",
		`{"rules":[{"pattern":"shop.users","rename":{"email":"id"}}]}`:                         `would both be named "id"`,
		`{"rules":[{"pattern":"shop.users","mode":"append"}]}`:                                 "needs a cursor",
		`{"rules":[{"pattern":"events","mode":"upsert","cursor":"updated_at"}]}`:               "needs a key",
		`{"rules":[{"pattern":"shop.users","cursor":"updated_at","hash":["id"]}]}`:             `column "id" cannot be left out or hashed`,
		`{"rules":[{"pattern":"shop.users","cursor":"updated_at","select":["id"]}]}`:           `column "updated_at" cannot be left out`,
		`{"defaults":{"as":"{table}"}}`:                                                        "unknown placeholder {table}",
		`{"rules":[{"pattern":"*","enabled":false}]}`:                                          "no stream to sync",
		`{"rules":[{"pattern":"nope"},{"pattern":"shop.users","hash":["x"],"mode":"append"}]}`: "3 problems",
	} {
		_, err := build(t, selection, ours)
		assert.ErrorContains(t, err, want, selection)
	}
}

func TestD5TwoStreamsCannotShareAName(t *testing.T) {
	_, err := build(t, `{"defaults":{"namespace":"raw"}}`, ours)
	assert.ErrorContains(t, err, "stream audit.users: it would be written as raw.users, and so would stream shop.users")
}

func TestAutoNeverSendsEverythingAgainToADestinationThatCannotTakeItBack(t *testing.T) {
	webhook := &protocol.Spec{
		DestinationModes: []protocol.DestinationMode{protocol.Append},
		Lighter:          &protocol.SpecExtension{Features: []protocol.Feature{protocol.FeatureSendsOnce}},
	}
	_, err := build(t, `{"rules":[{"pattern":"events"}]}`, webhook)
	assert.ErrorContains(t, err, "would send all of its rows again")
}

func TestANarrowerRuleNeverLetsOutWhatAWiderOneProtects(t *testing.T) {
	streams, err := build(t, `{"rules":[{"pattern":"shop.*","select":["-password"],"hash":["email"]},
		{"pattern":"shop.users","select":["id","email","password"],"hash":["id"],"rename":{"id":"n"}}]}`, ours)
	require.NoError(t, err)
	users := streams[0]
	assert.Equal(t, []plan.Column{{Name: "id", As: "n", Hash: true}, {Name: "email", As: "email", Hash: true}}, users.Columns)

	hashed := protocol.Type{Kind: protocol.KindString, Length: plan.HashLength}
	written := users.ForDestination()
	assert.Equal(t, []protocol.Column{{Name: "n", Type: hashed}, {Name: "email", Type: hashed}}, protocol.Columns(written.Stream.JSONSchema))
	assert.EqualValues(t, [][]string{{"n"}}, written.PrimaryKey)
	assert.JSONEq(t, string(table("", "", "id", "email").JSONSchema), string(users.ForSource(ours, "").Stream.JSONSchema))
}

func TestCorpusCatalogsArePlannedAsConfigured(t *testing.T) {
	for path, content := range testenv.CorpusFiles(t, "airbyte/catalogs/configured-*.json") {
		var configured protocol.ConfiguredCatalog
		require.NoError(t, json.Unmarshal(content, &configured), path)
		rules, err := plan.FromCatalog(&configured, path)
		if strings.Contains(path, "mongodb") { // it would overwrite the table with only the new rows
			assert.ErrorContains(t, err, `"incremental" does not go with destination_sync_mode "overwrite"`)
			continue
		}
		require.NoError(t, err)
		catalog := &protocol.Catalog{}
		for _, c := range configured.Streams {
			catalog.Streams = append(catalog.Streams, c.Stream)
		}
		streams, err := plan.Build(&plan.Selection{Rules: rules}, catalog, plan.Ends{Source: ours, Dest: ours})
		require.NoError(t, err)
		require.Len(t, streams, len(configured.Streams))
		for i, s := range streams {
			assert.Equal(t, configured.Streams[i].DestinationMode, s.ForDestination().DestinationMode)
			assert.False(t, s.Reshaped(), "a catalog that keeps every column leaves records as they are")
		}
	}
}

func TestAQuotedStreamIsMatchedProperty(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune(`ab.*?\[(é`+"\n")), 1, 5, -1)
		id := protocol.StreamID{Name: name.Draw(t, "name"), Namespace: name.Draw(t, "namespace")}
		other := protocol.StreamID{Name: name.Draw(t, "other name"), Namespace: name.Draw(t, "other namespace")}
		pattern := plan.ParsePattern(id.Pattern())
		require.True(t, pattern.Match(id))
		require.Equal(t, id == other, pattern.Match(other))
	})
}

func FuzzParsePattern(f *testing.F) {
	f.Add(`shop.a\.*`, "a.b")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		id := protocol.StreamID{Name: strings.ToValidUTF8(name, "")}
		plan.ParsePattern(pattern).Match(id)
		require.True(t, plan.ParsePattern(id.Pattern()).Match(id))
	})
}
