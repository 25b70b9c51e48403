package schema

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestEveryFieldKeepsItsOwnColumn(t *testing.T) {
	rules := NameRules{MaxName: 16, FoldColumns: true, Legal: func(string, bool) bool { return true }}
	testenv.Check(t, func(t *rapid.T) {
		var existing []string
		var renamed map[string]string
		owners := map[string]string{}
		for range 4 {
			fields := rapid.SliceOfDistinct(rapid.StringMatching(`(_lighter_|é{7})?[aAéÉ]{0,2}`), rapid.ID).Draw(t, "fields")
			renamed = rules.ColumnNames(fields, existing, renamed, false)
			for _, f := range fields {
				name, found := renamed[f]
				if !found {
					name = f
				}
				require.True(t, name != "" && len(name) <= rules.MaxName && utf8.ValidString(name) && !strings.HasPrefix(name, Prefix), name)
				if owner, taken := owners[strings.ToLower(name)]; taken {
					require.Equal(t, owner, f)
				} else {
					require.NotContains(t, existing, name)
					owners[strings.ToLower(name)], existing = f, append(existing, name)
				}
			}
		}
		seen := map[string]bool{}
		for _, f := range owners {
			require.False(t, seen[f], "field %q has had two columns", f)
			seen[f] = true
		}
	})
}
