package testenv

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

const tableBucket = "lake"

// A Lake is an empty namespace of a test's own in an Iceberg REST catalog.
type Lake struct {
	t          testing.TB
	CatalogURL string
	Namespace  string
	// Settings are the config of destination-iceberg.
	Settings map[string]any
}

// Iceberg returns a namespace in the catalog of the SeaweedFS server that the test binary shares.
func Iceberg(t testing.TB) *Lake {
	t.Helper()
	l := &Lake{t: t, Settings: S3(t).Settings, Namespace: fmt.Sprintf("t%d", bucketFolders.Add(1))}
	weed := Program(t, "weed", "/opt/lighter-*/bin")
	l.CatalogURL = once(t, "table bucket", func() (string, error) { return createTableBucket(weed) })
	l.Settings["catalog_url"], l.Settings["namespace"] = l.CatalogURL, l.Namespace
	l.Settings["warehouse"], l.Settings["prefix"] = "s3://"+tableBucket+"/", tableBucket
	return l
}

func createTableBucket(weed string) (catalogURL string, err error) {
	catalogURL = "http://" + weedAddress("s3.port.iceberg")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		shell := exec.Command(weed, "shell", fmt.Sprintf("-master=%s.%d", weedAddress("master.port"), weedPorts["master.port.grpc"]))
		shell.Stdin = strings.NewReader("s3tables.bucket -create -account 000000000000 -name " + tableBucket + "\n")
		output, _ := shell.CombinedOutput() // the catalog says whether it worked
		resp, err := http.Get(catalogURL + "/v1/" + tableBucket + "/namespaces")
		if err == nil {
			_ = resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return catalogURL, nil
			}
		}
		if time.Now().After(deadline) {
			return "", fmt.Errorf("the Iceberg catalog did not start: %s", output)
		}
	}
}

// Folder returns the URL under which a table has its files.
func (l *Lake) Folder(table string) string {
	return fmt.Sprintf("s3://%s/%s/%s", tableBucket, l.Namespace, table)
}

// TableURL returns a table's address in the catalog.
func (l *Lake) TableURL(table string) string {
	return fmt.Sprintf("%s/v1/%s/namespaces/%s/tables/%s", l.CatalogURL, tableBucket, l.Namespace, table)
}

// TableMetadata is a part of what the catalog says about a table.
type TableMetadata struct {
	Properties map[string]string
	Current    int64 `json:"current-snapshot-id"`
	Snapshots  []struct {
		ID      int64 `json:"snapshot-id"`
		Summary map[string]string
	}
	// File is where all of it is kept.
	File string `json:"-"`
}

// Metadata returns nil if there is no such table.
func (l *Lake) Metadata(table string) *TableMetadata {
	l.t.Helper()
	resp, err := http.Get(l.TableURL(table))
	require.NoError(l.t, err)
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return nil
	}
	var answer struct {
		Location string `json:"metadata-location"`
		Metadata *TableMetadata
	}
	require.NoError(l.t, json.NewDecoder(resp.Body).Decode(&answer))
	answer.Metadata.File = answer.Location
	return answer.Metadata
}

// Files returns the URLs in a table's folder, but for the catalog's own.
func (l *Lake) Files(table string) (urls []string) {
	l.t.Helper()
	input := &s3.ListObjectsV2Input{Bucket: new(tableBucket), Prefix: new(l.Namespace + "/" + table + "/")}
	for pages := s3.NewListObjectsV2Paginator(s3Client(l.Settings["endpoint"].(string)), input); pages.HasMorePages(); {
		page, err := pages.NextPage(l.t.Context())
		require.NoError(l.t, err)
		for _, o := range page.Contents {
			if !strings.HasSuffix(*o.Key, ".metadata.json") && !strings.HasSuffix(*o.Key, "/") {
				urls = append(urls, "s3://"+tableBucket+"/"+*o.Key)
			}
		}
	}
	return urls
}

// UsedFiles returns the URLs that a table's snapshots refer to, as pyiceberg finds them.
func (l *Lake) UsedFiles(table string) []string {
	l.t.Helper()
	return l.PyIceberg(fmt.Sprintf("result = used_files(%q)", table))
}

var (
	//go:embed iceberg_reader.py
	pythonReader string
	//go:embed iceberg_reader.js
	nodeReader string
)

// PyIceberg runs Python statements, and returns what they leave in `result`, as texts. They have pyarrow as `pa`,
// `catalog`, `namespace`, `table(name)`, and `rows(name, columns, filter)`, whose rows are like "1|a|NULL".
func (l *Lake) PyIceberg(code string) []string {
	l.t.Helper()
	python := installed(l.t, "/opt/lighter-pyiceberg/bin/python")
	return askReader(l.t, exec.Command(python, "-c", pythonReader), map[string]any{"settings": l.Settings, "code": code})
}

// ClickHouse answers a query in which TABLE stands for the table, with rows like "1|a|NULL".
func (l *Lake) ClickHouse(table, query string) []string {
	l.t.Helper()
	folder := strings.Replace(l.Folder(table), "s3:/", l.Settings["endpoint"].(string), 1)
	metadata := strings.TrimPrefix(l.Metadata(table).File, l.Folder(table)+"/")
	function := fmt.Sprintf("icebergS3('%s', '%s', '%s', SETTINGS iceberg_metadata_file_path = '%s')", folder, s3Key, s3Secret, metadata)
	node := exec.Command(Program(l.t, "node"), "-e", nodeReader)
	node.Env = []string{"NODE_PATH=" + installed(l.t, "/opt/lighter-chdb/node_modules")}
	return askReader(l.t, node, map[string]any{"query": strings.ReplaceAll(query, "TABLE", function)})
}

func installed(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(t, path)
	}
	return path
}

// A reader is a program that answers each line of JSON with one. It is slow to start, so the test binary shares it.
type reader struct {
	requests io.Writer
	answers  *json.Decoder
}

var (
	readersMu sync.Mutex
	readers   = map[string]*reader{}
)

// askReader starts cmd unless that program is running.
func askReader(t testing.TB, cmd *exec.Cmd, request any) []string {
	t.Helper()
	readersMu.Lock()
	defer readersMu.Unlock()
	if readers[cmd.Path] == nil {
		readers[cmd.Path] = startReader(t, cmd)
	}
	r := readers[cmd.Path]
	require.NoError(t, json.NewEncoder(r.requests).Encode(request))
	var answer struct {
		Result []string
		Error  string
	}
	require.NoError(t, r.answers.Decode(&answer))
	if answer.Error != "" {
		t.Fatalf("%s: %s", cmd.Path, answer.Error)
	}
	return answer.Result
}

func startReader(t testing.TB, cmd *exec.Cmd) *reader {
	t.Helper()
	dir, err := TempDir("reader")
	require.NoError(t, err)
	// With these, no AWS library looks for credentials or a region anywhere else.
	cmd.Env = append(cmd.Env, "HOME="+dir, "TMPDIR="+dir, "TZ=UTC", "AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Secret)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	requests, err := cmd.StdinPipe()
	require.NoError(t, err)
	answers, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	AtExit(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &reader{requests, json.NewDecoder(bufio.NewReader(answers))}
}
