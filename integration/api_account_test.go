package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAPIsTokenMayBeRotatedButNotSwappedForAnotherAccounts(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		year := 2024
		if strings.Contains(r.Header.Get("Authorization"), "other") {
			year = 2023
		}
		fmt.Fprintf(w, `[{"id":1,"at":"%d-01-01T00:00:00Z"},{"id":2,"at":"%[1]d-02-01T00:00:00Z"}]`, year)
	}))
	t.Cleanup(api.Close)
	withToken := func(token string) string {
		return fmt.Sprintf(`{use: "builtin:source-http", config: {base_url: %q, auth: {type: bearer, token: %s}, `+
			`streams: [{name: people, path: /people, key: id, incremental: {cursor: at}}]}}`, api.URL, token)
	}
	withHashKey, withStoresKey := newGuarded(t, ""), &guarded{workspace: newWorkspace(t), stream: "people"}
	for _, g := range []*guarded{withHashKey, withStoresKey} {
		for _, token := range []string{"first-token", "rotated-token"} {
			g.source = withToken(token)
			g.sync("mode: append").exits(0)
			assert.Equal(t, "2", g.rows())
		}
		g.source = withToken("other-token")
		g.stops("mode: append", "as with another account")
		g.run("run", "--refresh=people", "--keep-history").exits(0)
		assert.Equal(t, "4", g.rows())
	}
}
