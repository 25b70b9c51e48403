package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	rules "github.com/lighterdata/lighter/runner/internal/state"
)

func TestAChangedForeignConfigStopsTheRunUnlessOnlyAPasswordChanged(t *testing.T) {
	for _, name := range []string{"named", ""} {
		r := newRig(t, "a")
		r.conn.Name = name
		config := func(host, password, token string) {
			r.conn.Source = endpoint("source", fmt.Sprintf(`{"host":%q,"password":%q,"credentials":{"refresh_token":%q}}`, host, password, token))
		}
		r.source.says(0, state("a", 1))
		config("one", "first-password", "first-account")
		r.succeeds()

		config("one", "second-password", "first-account")
		r.succeeds()
		assert.Equal(t, `a={"id":1}`, r.resumedFrom())

		config("one", "second-password", "second-account")
		r.fails("cannot tell", "--keep-state")
		config("two", "second-password", "first-account")
		assert.True(t, r.fails("cannot tell").Error.Refused)
		assert.Len(t, r.source.reads, 2)

		r.options.KeepState = true
		r.succeeds()
		r.succeeds()
		assert.Equal(t, `a={"id":1}`, r.resumedFrom())

		r.conn.Dest = endpoint("dest", `{"host":"elsewhere"}`)
		r.fails("config of the destination")
	}
}

func TestAConfigMayBeCorrectedUntilSomethingIsLoaded(t *testing.T) {
	r := newRig(t, "a").mode(plan.Overwrite)
	r.source.says(1)
	r.fails()
	r.conn.Source = endpoint("source", `{"host":"corrected"}`)
	r.source.says(0, record("a", 1))
	r.mode(plan.Append).succeeds()
}

func TestAutoIsRemembered(t *testing.T) {
	r := newRig(t, "a")
	r.source.says(0, record("a", 1), state("a", 1))
	assert.Equal(t, plan.Upsert, r.succeeds().Streams[0].Mode)
	assert.Contains(t, r.log.String(), "auto chose upsert")

	r.dest.modes = `["append"]`
	r.fails("was synced in mode upsert, but auto would now choose append")
	r.mode(plan.Append).succeeds()
	assert.Equal(t, `a={"id":1}`, r.resumedFrom())
}

func TestNoEditStartsAReload(t *testing.T) {
	base := plan.Options{Mode: plan.Upsert, Hash: []string{"email"}}
	for name, tt := range map[string]struct {
		edit    func(*rig, *plan.Options)
		refusal string
	}{
		"overwrite":      {func(_ *rig, o *plan.Options) { o.Mode = plan.Overwrite }, "would read all of it again"},
		"another name":   {func(_ *rig, o *plan.Options) { o.As = "b" }, "would lack its earlier rows"},
		"another key":    {func(_ *rig, o *plan.Options) { o.Key = []string{"note"} }, "its key was"},
		"no more hash":   {func(_ *rig, o *plan.Options) { o.Hash = nil }, "both hashed and plain"},
		"a renamed key":  {func(_ *rig, o *plan.Options) { o.Rename = map[string]string{"id": "n"} }, "its key column"},
		"a new hash key": {func(r *rig, _ *plan.Options) { r.HashKey += "!" }, "hash key has changed"},
		"fewer columns":  {func(_ *rig, o *plan.Options) { o.Select = []string{"-note"} }, ""},
		"a rename":       {func(_ *rig, o *plan.Options) { o.Rename = map[string]string{"note": "text"} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "a")
			r.HashKey, r.conn.Streams.Defaults = "sixteen characters or more", base
			r.source.columns = `{"id":{},"email":{},"note":{}}`
			r.source.says(0, recordOf("a", `{"id":1,"note":"x"}`), state("a", 1))
			r.succeeds()
			tt.edit(r, &r.conn.Streams.Defaults)
			if tt.refusal == "" {
				r.succeeds()
				assert.Equal(t, `a={"id":1}`, r.resumedFrom())
				return
			}
			r.fails(tt.refusal, "--refresh")
			assert.Len(t, r.source.reads, 1)
			r.options.Refresh = []string{"*"}
			r.succeeds()
			assert.Empty(t, r.resumedFrom())
			r.succeeds()
		})
	}
}

func TestFollowingACursorAfterOverwritingReplacesOnce(t *testing.T) {
	r := newRig(t, "a").mode(plan.Overwrite)
	r.source.says(0, record("a", 1), state("a", 1))
	r.succeeds()
	r.mode(plan.Append).succeeds()
	assert.True(t, r.dest.writes[1].catalog().Streams[0].Replaces(), "appending to the last copy would double it")
	r.succeeds()
	assert.False(t, r.dest.writes[2].catalog().Streams[0].Replaces())
	assert.Equal(t, `a={"id":1}`, r.resumedFrom())
}

func TestHiddenColumnsAppearNowhere(t *testing.T) {
	r := newRig(t, "a")
	r.source.columns = `{"id":{"type":"integer"},"email":{"type":"string"},"pw":{"type":"string"},"note":{},"__faros_data":{}}`
	r.conn.Streams.Defaults = plan.Options{Select: []string{"-pw"}, Hash: []string{"email"}, Rename: map[string]string{"note": "text"}}
	r.source.says(0,
		`{"type":"RECORD","record":{"data":{"note": [1, 2.50] ,"id":9007199254740993,"p\u0077":"hidden-1","email":"hidden-2","PW":"hidden-3","__faros_data":{"pw":"hidden-4"}},`+
			`"stream":"a","emitted_at":7,"meta":{"lighter_exact":{"pw":"hidden-5","email":"hidden-6","note":"x"},"changes":[`+
			`{"field":"pw","change":"NULLED","reason":"R","original":"hidden-7"},{"field":"email","change":"NULLED","reason":"R","original":"hidden-8"}]}}}`,
		recordOf("a", `{"id":2,"email":"hidden\u002d2"}`), recordOf("a", `{"id":3,"email":null}`), state("a", 3))
	r.fails("no lasting key")

	r.HashKey = "sixteen characters or more"
	result := r.succeeds()
	const hash = "970d6b192e8889fd79d8a82694a2b74bbcfa6e71599ac3f46a7a2655a902f94b" // HMAC-SHA256 of hidden-2, by openssl
	require.Equal(t, []string{
		`{"type":"RECORD","record":{"stream":"a","data":{"text":[1, 2.50],"id":9007199254740993,"email":"` + hash + `"},"emitted_at":7,` +
			`"meta":{"changes":[{"field":"email","change":"NULLED","reason":"R"}],"lighter_exact":{"text":"x"}}}}`,
		recordOf("a", `{"id":2,"email":"`+hash+`"}`), recordOf("a", `{"id":3,"email":null}`),
	}, r.dest.got("RECORD"))
	assert.NotContains(t, r.dest.writes[0].file("catalog"), `"pw"`)
	assert.Equal(t, []string{`stream a: field "PW" is not in the source's schema, so it was left out`}, result.Warnings)
	r.requireNowhere(result, "hidden-")

	r.source.columns = `{"id":{"type":"integer"},"email":{"type":"string"},"pw":{},"note":{},"ssn":{}}`
	preview := r.Preview(t.Context(), r.conn, engine.Options{})
	assert.Equal(t, []string{`column "ssn" is new at the source, and is synced`}, preview.Streams[0].Changes)
	assert.Equal(t, "3", preview.Streams[0].Resume)
	assert.Equal(t, []string{`stream a: column "ssn" is new at the source, and is synced`}, r.succeeds().SchemaChanges)
	assert.Empty(t, r.succeeds().SchemaChanges)
}

func TestWhatAConnectorDoesNotDeclareIsRefusedBeforeAnyDataMoves(t *testing.T) {
	for refusal, edit := range map[string]func(*rig){
		`can apply "where"`:                   func(r *rig) { r.conn.Streams.Defaults.Where = "id > 1" },
		"can run SQL":                         func(r *rig) { r.conn.After = []string{"SELECT 1"} },
		"can read a range":                    func(r *rig) { r.options.Backfill = &rules.Backfill{Stream: "a"} },
		"the source does not declare":         func(r *rig) { r.mode(plan.Append).source.modes = `["full_refresh"]` },
		"the destination does not declare":    func(r *rig) { r.mode(plan.Upsert).dest.modes = `["append"]` },
		"say --mode overwrite":                func(r *rig) { r.source.modes = `["full_refresh"]` },
		"source.json: host: must be a string": func(r *rig) { r.conn.Source = endpoint("source", `{"host":[]}`) },
	} {
		r := newRig(t, "a")
		edit(r)
		assert.True(t, r.fails(refusal).Error.Refused)
		assert.Empty(t, r.source.reads)
		assert.Empty(t, r.dest.writes)
	}
}
