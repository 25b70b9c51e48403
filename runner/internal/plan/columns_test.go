package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
