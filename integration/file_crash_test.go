package integration

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
)

// The destination is killed at its first copy inside the bucket, which follows the commit of the manifest.
func TestARetryPutsInPlaceTheFilesOfACommitThatWasCut(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it finds a runner's children through /proc")
	}
	t.Parallel()
	for _, tt := range []struct{ name, mode, source, want string }{
		{"overwrite", "overwrite", "{path: in}", "id\n3\n4\n"},
		{"overwrite in splits", "overwrite", "{path: in, split_bytes: 1}", "id\n3\n4\n"},
		{"full-append", "full-append", "{path: in}", "id\n1\n2\nid\n3\n4\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			bucket := testenv.S3(t)
			server, err := url.Parse(bucket.Settings["endpoint"].(string))
			require.NoError(t, err)
			var isArmed atomic.Bool
			proxy := httputil.NewSingleHostReverseProxy(server)
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Amz-Copy-Source") != "" && isArmed.Swap(false) {
					<-r.Context().Done()
					return
				}
				proxy.ServeHTTP(w, r)
			}))
			t.Cleanup(front.Close)
			dest := maps.Clone(bucket.Settings)
			maps.Copy(dest, map[string]any{"path": bucket.URL, "format": "csv", "endpoint": front.URL})
			config, err := json.Marshal(dest)
			require.NoError(t, err)

			w := newWorkspace(t)
			sync := with(fileSync(w, tt.source, string(config)), "--mode", tt.mode, "--retries", "1")
			w.write("in/a.csv", "id\n1\n")
			w.write("in/b.csv", "id\n2\n")
			w.ok(sync...)
			w.write("in/a.csv", "id\n3\n")
			w.write("in/b.csv", "id\n4\n")
			isArmed.Store(true)
			c := w.start(sync...)
			eventually(t, "the first copy", func() bool { return !isArmed.Load() })
			for pid, args := range c.children() {
				if strings.Contains(args, "destination-file") {
					process, err := os.FindProcess(pid)
					require.NoError(t, err)
					require.NoError(t, process.Kill())
				}
			}
			s := c.wait().exits(0).summary()
			assert.Equal(t, []int64{2, 2}, []int64{int64(s.Attempts), s.Committed})
			assert.Equal(t, tt.want, csvIn(t, bucket))
		})
	}
}

// csvIn returns what a reader that ignores the manifest finds in a bucket.
func csvIn(t *testing.T, bucket *testenv.Bucket) string {
	t.Helper()
	var config objstore.Config
	settings, _ := json.Marshal(bucket.Settings)
	require.NoError(t, json.Unmarshal(settings, &config))
	store, folder, err := objstore.Open(t.Context(), bucket.URL, config)
	require.NoError(t, err)
	var all strings.Builder
	require.NoError(t, store.List(t.Context(), folder+"/", false, func(o objstore.Object) error {
		data, _, err := store.Get(t.Context(), o.Key)
		all.Write(data)
		return err
	}))
	return all.String()
}
