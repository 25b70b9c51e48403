package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

var haveSling = func() bool {
	_, err := exec.LookPath("sling")
	return err == nil
}()

// compareWithSling is [compare], and then one run of Sling, which must be the slower.
func compareWithSling(b *testing.B, bar float64, baseline, product, sling func() sample) {
	b.Helper()
	timePairs(b, bar, baseline, product).recordWithSling(b, sling)
}

func (r result) recordWithSling(b *testing.B, sling func() sample) {
	b.Helper()
	defer func() { r.record(b) }() // also if Sling fails
	if haveSling {
		r.sling = sling()
		r.missIf(r.took > r.sling.took, "slower than Sling")
	}
}

// sling times `sling run`. Its check for updates has no switch, so it gets a proxy that refuses everything.
func sling(b *testing.B, home string, args ...[]string) sample {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	sqlite, _ := exec.LookPath("sqlite3") // which it would otherwise download
	cmd := exec.Command("sling", append([]string{"run"}, slices.Concat(args...)...)...)
	cmd.Dir, cmd.Env = home, append(os.Environ(), "SLING_DISABLE_TELEMETRY=true", "SLING_HOME_DIR="+home, "SQLITE_PATH="+sqlite,
		"HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	return timed(b, cmd)
}

// slingTable names the orders of a database as Sling's "src" or "tgt".
func slingTable(end string, db *testenv.PostgresDB) []string {
	return []string{"--" + end + "-conn", db.URL + "?sslmode=disable", map[string]string{"src": "--src-stream", "tgt": "--tgt-object"}[end], "public.orders"}
}

var slingFullRefresh = []string{"--mode", "full-refresh"}

// slingIntoPostgres has Sling replace the table in the baseline's database.
func (r *route) slingIntoPostgres(source []string) func() sample {
	return func() sample {
		r.raw.Must("CHECKPOINT")
		defer r.raw.Must("DROP TABLE IF EXISTS orders")
		s := sling(r.B, r.dir, source, slingTable("tgt", r.raw), slingFullRefresh)
		require.Equal(r, []string{fmt.Sprint(rows)}, r.raw.Rows("SELECT count(*) FROM orders"))
		return s
	}
}
