package testenv

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// GCS returns a folder on a fake-gcs-server that the test binary shares. The
// emulator accepts any token.
func GCS(t testing.TB) *Bucket {
	t.Helper()
	endpoint := sharedServer(t, "fake-gcs-server", startGCS)
	return &Bucket{URL: bucketURL("gs"), Settings: map[string]any{"endpoint": endpoint, "access_token": "test-access-token"}}
}

func startGCS(program string) (string, error) {
	port, err := FreePort()
	if err != nil {
		return "", err
	}
	endpoint := fmt.Sprintf("http://127.0.0.1:%d", port)
	cmd := exec.Command(program, "-scheme=http", "-host=127.0.0.1", "-port="+strconv.Itoa(port),
		"-external-url="+endpoint, "-backend=memory", "-log-level=error")
	if cmd.Dir, err = TempDir("gcs"); err != nil {
		return "", err
	}
	return endpoint, Serve(cmd, os.Kill, func() error {
		response, err := http.Post(endpoint+"/storage/v1/b?project=test", "application/json", strings.NewReader(`{"name":"`+bucketName+`"}`))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("create a bucket: %s", response.Status)
		}
		return nil
	})
}

// EachStore runs test in a local folder, in S3, in Google Cloud Storage and over SFTP.
func EachStore(t *testing.T, test func(*testing.T, *Bucket)) {
	t.Helper()
	t.Run("local", func(t *testing.T) { test(t, &Bucket{URL: t.TempDir(), Settings: map[string]any{}}) })
	t.Run("s3", func(t *testing.T) { test(t, S3(t)) })
	t.Run("gcs", func(t *testing.T) { test(t, GCS(t)) })
	t.Run("sftp", func(t *testing.T) { test(t, SFTP(t)) })
}
