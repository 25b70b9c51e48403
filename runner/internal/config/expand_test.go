package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/config"
)

func expanded(text string) (string, error) {
	variables := map[string]string{"SET": "value", "EMPTY": "", "TRICKY": "${SET}}"}
	v, err := config.Parse("c.yaml", []byte("key: '"+text+"'"), func(name string) (string, bool) {
		value, isSet := variables[name]
		return value, isSet
	})
	got, _ := v.Get("key").Text()
	return got, err
}

func TestADefaultStandsForAVariableThatIsUnsetOrEmpty(t *testing.T) {
	for text, want := range map[string]string{
		"${SET:-other}":                   "value",
		"${UNSET:-other}":                 "other",
		"${EMPTY:-other}":                 "other",
		"a${UNSET:-}b":                    "ab",
		"${UNSET:-postgres://h:1/d?a=$b}": "postgres://h:1/d?a=$b",
		"${UNSET:-dev_${SET}}_x":          "dev_value_x",
		"${SET:-${UNSET}}":                "value",
		"${UNSET:-{namespace}_{stream}}":  "{namespace}_{stream}",
		"${UNSET:-${TRICKY}}":             "${SET}}",
		"$${SET:-other}":                  "${SET:-other}",
	} {
		got, err := expanded(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestAWrongDefaultIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"${UNSET:-open":      "${VAR:-DEFAULT}",
		"${UNSET-other}":     "${VAR:-DEFAULT}",
		"${UNSET:-${OTHER}}": "OTHER is not set",
		strings.Repeat("${UNSET:-", 70) + strings.Repeat("}", 70): "over the limit of 64 levels",
	} {
		_, err := expanded(text)
		assert.ErrorContains(t, err, want, text)
	}
}
