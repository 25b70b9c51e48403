package form

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

func newForm(t testing.TB) Form {
	schema, err := configspec.Compile([]byte(`{"type":"object","required":["zip","on"],"groups":[{"id":"b","title":"Second"}],"properties":{
		"zip":{"type":"string","order":2}, "port":{"type":"integer","default":5432,"order":1}, "on":{"type":"boolean"},
		"ssl":{"type":"boolean","default":true}, "token":{"type":"string","airbyte_secret":true,"group":"b"},
		"big":{"anyOf":[{"type":"integer"},{"type":"null"}]}, "free":{"type":"object"},
		"proxy":{"type":"object","required":["host","tls"],"properties":{"host":{"type":"string"},"tls":{"type":"boolean"}}},
		"rules":{"type":"array","items":{"type":"object","properties":{"tags":{"type":"array","items":{"type":"string"}}}}},
		"auth":{"type":"object","oneOf":[{"properties":{"kind":{"const":"none"}}},{"properties":{"kind":{"const":"key"},"key":{"type":"string"}}}]}}}`))
	require.NoError(t, err)
	return Form{Schema: schema, Hidden: "***"}
}

const untouched = "config/port=5432&config/ssl=on&"

func TestAFormGivesWhatWasTypedAndLeavesDefaultsAlone(t *testing.T) {
	for sent, want := range map[string]string{
		untouched + "config/zip=007":                                                         `{"zip":"007","on":false}`,
		"config/port=1&config/on=on&config/big=9007199254740993":                             `{"port":1,"on":true,"ssl":false,"big":9007199254740993}`,
		untouched + "config/token=&config/token/!keep=on":                                    `{"on":false,"token":"***"}`,
		untouched + "config/token=${HOME}&config/token/!keep=on":                             `{"on":false,"token":"${HOME}"}`,
		untouched + `config/!other={"x":1}`:                                                  `{"on":false,"x":1}`,
		untouched + "config/proxy/host=p":                                                    `{"on":false,"proxy":{"host":"p","tls":false}}`,
		untouched + "config/auth=0&config/auth/!1/key=stale":                                 `{"on":false,"auth":{"kind":"none"}}`,
		untouched + "config/rules/!item=7&config/rules/!item=7&config/rules/7/tags=1%0D%0Ab": `{"on":false,"rules":[{"tags":["1","b"]}]}`,
	} {
		values, err := url.ParseQuery(sent)
		require.NoError(t, err)
		got := newForm(t).Read(values).Config
		assert.Equal(t, jsontree.Decode([]byte(want)), jsontree.Decode(got), sent)
	}
	r := newForm(t).Read(url.Values{"config/free": {"{oops"}})
	assert.Equal(t, map[string]string{"config/free": "This is not valid JSON."}, r.Mistakes(r.Problems))
}

func TestSectionsFollowOrderAndGroupsAndHoldNoSecret(t *testing.T) {
	sections := newForm(t).Sections([]byte(`{"port":1,"token":"hunter2"}`))
	assert.Equal(t, []string{"Port", "Zip"}, []string{sections[0].Nodes[0].Label, sections[0].Nodes[1].Label})
	assert.Equal(t, "Second", sections[1].Title)
	shown, _ := json.Marshal(sections)
	assert.NotContains(t, string(shown), "hunter2")
}

func TestHelpKeepsOnlyTextAndWebLinks(t *testing.T) {
	assert.Equal(t, []Span{{Text: "See "}, {"this", "https://a.example"}, {Text: "that"}, {Text: "<project_id>"}},
		spans(`See <a href="https://a.example">this</a><a href="javascript:alert(1)"><b>that</b></a><project_id>`))
}

func FuzzRead(f *testing.F) {
	f.Add(untouched + "config/auth=1&config/auth/!1/key=k&config/rules/!item=0&config/free={}")
	m := newForm(f)
	f.Fuzz(func(t *testing.T, sent string) {
		values, _ := url.ParseQuery(sent)
		config := m.Read(values).Config
		require.True(t, json.Valid(config))
		m.Sections(config)
	})
}
