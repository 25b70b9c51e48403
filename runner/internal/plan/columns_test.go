package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func TestSameColumn(t *testing.T) {
	for a, b := range map[string]string{
		"Email": "eMAIL", " ssn\t": "SSN", "\ufeffid\u00a0": "id", "Pr\u00e9nom": "PRE\u0301NOM", "Straße": "STRASSE", "Ｅmail": "email",
	} {
		assert.True(t, plan.SameColumn(a, b), "%q and %q", a, b)
	}
	for a, b := range map[string]string{"email": "mail", "address": "address_2", "prénom": "prenom"} {
		assert.False(t, plan.SameColumn(a, b), "%q and %q", a, b)
	}
}

func TestAStreamSaysWhichProtectedColumnsItLacks(t *testing.T) {
	streams, err := build(t, `{"rules":[{"pattern":"shop.*","select":["-password"],"hash":["email"]},{"pattern":"shop.events","select":["kind"]}]}`, ours)
	require.NoError(t, err)
	users, events := streams[0], streams[1]
	assert.Empty(t, users.Absent)
	assert.False(t, users.Listed)
	assert.Equal(t, []string{"email", "password"}, events.Absent)
	assert.True(t, events.Listed)
}

// planPeople plans a stream whose columns may have notes.
func planPeople(t require.TestingT, options plan.Options, notes map[string]protocol.ColumnNote, names ...string) *plan.Stream {
	people := table("", "people", names...)
	people.JSONSchema = protocol.SchemaWithNotes(protocol.Columns(people.JSONSchema), notes)
	selection := &plan.Selection{Rules: []plan.Rule{{Pattern: "people", Options: options}}}
	streams, err := plan.Build(selection, &protocol.Catalog{Streams: []protocol.Stream{people}}, plan.Ends{Source: ours, Dest: ours})
	require.NoError(t, err)
	return streams[0]
}

func plainColumns(s *plan.Stream) (names []string) {
	for _, c := range s.Columns {
		if !c.Hash {
			names = append(names, c.Name)
		}
	}
	return names
}

func TestG7ProtectionCoversSpellingsAndRepeats(t *testing.T) {
	notes := map[string]protocol.ColumnNote{"Email_2": {Repeats: "Email"}, "ssn_2": {Repeats: "ssn"}, "id_2": {Repeats: "id"}}
	s := planPeople(t, plan.Options{Hash: []string{"Email", "address"}, Select: []string{"-SSN"}}, notes,
		"id", "id_2", "Email", "email", " EMAIL", "Email_2", "Email.1", "email:1", "Email...3", "ssn", "ssn_2", "SSN.1", "address", "address_2")
	assert.Equal(t, []string{"id", "id_2", "address_2"}, plainColumns(s))
	assert.Equal(t, []string{"ssn", "ssn_2", "SSN.1"}, s.Withheld)
	assert.Empty(t, s.Absent)
}

func TestG7NoSpellingOfAProtectedNameIsPlainProperty(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune("abéñжΣ_")), 1, 6, -1).Draw(t, "name")
		spell := func(label string) string {
			change := rapid.SampledFrom([]func(string) string{strings.ToUpper, strings.ToLower, norm.NFD.String, norm.NFC.String})
			space := rapid.SampledFrom([]string{"", " ", "\t", "\u00a0"})
			return space.Draw(t, label) + change.Draw(t, label)(change.Draw(t, label)(name)) + space.Draw(t, label)
		}
		options := plan.Options{Hash: []string{spell("rule")}}
		if rapid.Bool().Draw(t, "denied") {
			options = plan.Options{Select: []string{"-" + spell("rule")}}
		}
		s := planPeople(t, options, nil, "id", spell("first"), spell("second"), spell("copy")+".1")
		require.Equal(t, []string{"id"}, plainColumns(s))
	})
}

func TestG7AColumnThatTheSourceNoLongerSeesIsAbsent(t *testing.T) {
	s := planPeople(t, plan.Options{Hash: []string{"email"}}, map[string]protocol.ColumnNote{"Email": {Unseen: true}}, "id", "Email", "mail")
	assert.Equal(t, []string{"email"}, s.Absent)
	assert.Equal(t, []string{"id", "mail"}, plainColumns(s))
}

func TestADestinationGetsNoNotesOnColumns(t *testing.T) {
	s := planPeople(t, plan.Options{}, map[string]protocol.ColumnNote{"a_2": {Repeats: "a", Unseen: true}}, "a", "a_2")
	assert.Equal(t, string(table("", "", "a", "a_2").JSONSchema), string(s.ForDestination().Stream.JSONSchema))
}

func TestG8ASourceGetsAKeyOfItsOwnAndNotTheHashKey(t *testing.T) {
	const hashKey = "a long and lasting key"
	s := planPeople(t, plan.Options{Cursor: "id", Hash: []string{"DOB"}, Select: []string{"-ssn"}}, nil, "id", "dob", "ssn")
	p := s.ForSource(ours, hashKey).Lighter.Protection
	assert.Equal(t, []string{"DOB", "ssn"}, p.Names)
	assert.Equal(t, []string{"dob"}, p.Hashed)
	assert.Len(t, p.Key, 32)
	assert.NotContains(t, string(p.Key), hashKey)
	assert.Equal(t, p.Key, s.ForSource(ours, hashKey).Lighter.Protection.Key)
	assert.NotEqual(t, p.Key, s.ForSource(ours, hashKey+"2").Lighter.Protection.Key)
	assert.Nil(t, s.ForSource(&protocol.Spec{}, hashKey).Lighter, "a third-party source gets nothing")
}
