package bench

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
)

const (
	serveToken = "a-token-for-the-benchmark"
	// pageBar is what counts as "as quick", for pages that take a millisecond or two.
	pageBar     = 1.5
	jobsForEach = 200
)

type served struct {
	*testing.B
	cmd    *exec.Cmd
	client http.Client
	url    string
	stop   func()
}

// serve starts a server in dir, and signs in.
func serve(b *testing.B, dir string) *served {
	s := &served{B: b, cmd: exec.Command(installed(b), "serve", "--listen", "127.0.0.1:0")}
	s.cmd.Dir, s.cmd.Env = dir, append(os.Environ(), "LIGHTER_TOKEN="+serveToken)
	stderr, err := s.cmd.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, s.cmd.Start())
	s.stop = sync.OnceFunc(func() {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		_ = s.cmd.Wait()
	})
	b.Cleanup(s.stop)
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	s.url = regexp.MustCompile(`http\S+`).FindString(line)
	require.NotEmpty(b, s.url, line)
	s.client.Jar, _ = cookiejar.New(nil)
	s.do("POST", "/login", "token="+serveToken) // which leads to the overview
	return s
}

func (s *served) do(method, path, body string) {
	req, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	require.NoError(s, err)
	req.Header = http.Header{"Authorization": {"Bearer " + serveToken}, "Content-Type": {"application/x-www-form-urlencoded"}}
	resp, err := s.client.Do(req)
	require.NoError(s, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(s, err)
	require.Less(s, resp.StatusCode, 300, "%s", answer)
}

// resident returns the MiB that the server holds now.
func (s *served) resident() float64 {
	mib := memoryOf(strconv.Itoa(s.cmd.Process.Pid), "VmRSS")
	require.NotZero(s, mib)
	return mib
}

// populated returns a folder whose store has scheduled connections, each with a past.
func populated(b *testing.B, connections int) string {
	dir := b.TempDir()
	s := serve(b, dir)
	s.do("POST", "/api/v1/endpoints", `{"name":"a","role":"source","use":"builtin:source-faker"}`)
	s.do("POST", "/api/v1/endpoints", `{"name":"b","role":"destination","use":"builtin:destination-sqlite","config":{"path":"b.db"}}`)
	for i := range connections {
		s.do("POST", "/api/v1/connections", fmt.Sprintf(`{"name":"c%d","source":"a","dest":"b","schedule":"@every 24h"}`, i))
	}
	s.stop()
	db, err := sql.Open("sqlite", dir+"/.lighter/store.db")
	require.NoError(b, err)
	defer db.Close()
	_, err = db.Exec(`WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $1 * $2)
		INSERT INTO jobs (connection, kind, started_by, status, started_at, finished_at, attempts, records_read, records_committed, bytes, error, summary)
		SELECT 'c' || (i % $1), 'sync', 'schedule', iif(i % 17, 'succeeded', 'failed'), $3, $3 + i, 1, i, i, i, '',
			CAST('{"streams":[{"name":"users","mode":"upsert","status":"complete"}]}' AS BLOB) FROM n`, connections, jobsForEach, time.Now().Add(-time.Hour).UnixMicro())
	require.NoError(b, err)
	return dir
}

// BenchmarkServe has 500 connections and 100,000 jobs. A page's baseline is the same page with ten connections.
func BenchmarkServe(b *testing.B) {
	few, dir := serve(b, populated(b, 10)), populated(b, 500)
	start := time.Now()
	many := serve(b, dir)
	ready := time.Since(start)
	time.Sleep(5 * time.Second)
	idle := many.resident()
	b.Run("ReadyAndIdle", func(b *testing.B) {
		r := result{sample: sample{took: ready, peak: idle}}
		r.missIf(ready > time.Second, "not ready in 1s")
		r.record(b)
	})
	for _, page := range [][2]string{{"Overview", "/"}, {"Connection", "/connections/c7"}, {"History", "/connections/c7/runs"}, {"AllRuns", "/jobs"}, {"Run", "/jobs/8"}} {
		load := func(s *served) func() sample {
			return func() sample {
				start := time.Now()
				for range 100 {
					s.do("GET", page[1], "")
				}
				return sample{took: time.Since(start), peak: s.resident()}
			}
		}
		b.Run(page[0]+"x100", func(b *testing.B) { compare(b, pageBar, load(few), load(many)) })
	}
}
