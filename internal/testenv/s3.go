package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// A Bucket is an empty folder of a test's own in an object store.
type Bucket struct {
	// URL is like s3://lighter/t1.
	URL string
	// Settings are the config keys that reach it: an endpoint and static credentials.
	Settings map[string]any
}

const (
	bucketName = "lighter"
	s3Key      = "test-key-id"
	s3Secret   = "test-secret-key"
)

var bucketFolders atomic.Int64

func bucketURL(scheme string) string {
	return fmt.Sprintf("%s://%s/t%d", scheme, bucketName, bucketFolders.Add(1))
}

// S3 returns a folder on a SeaweedFS server that the test binary shares.
func S3(t testing.TB) *Bucket {
	t.Helper()
	return &Bucket{URL: bucketURL("s3"), Settings: map[string]any{
		"endpoint": sharedServer(t, "weed", startS3), "region": "us-east-1", "access_key_id": s3Key, "secret_access_key": s3Secret,
	}}
}

// weedPorts has those of the shared server, by the names of their flags, once it has started.
var weedPorts = map[string]int{}

func weedAddress(flag string) string { return fmt.Sprintf("127.0.0.1:%d", weedPorts[flag]) }

func startS3(weed string) (endpoint string, err error) {
	cmd := exec.Command(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=100",
		"-s3")
	if cmd.Dir, err = TempDir("s3"); err != nil {
		return "", err
	}
	flags := []string{"s3.port.iceberg"}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		flags = append(flags, part+".port", part+".port.grpc")
	}
	for _, flag := range flags {
		weedPorts[flag], err = FreePort()
		if err != nil {
			return "", err
		}
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, weedPorts[flag]))
	}
	endpoint = "http://" + weedAddress("s3.port")
	cmd.Args = append(cmd.Args,
		"-filer.localSocket="+filepath.Join(cmd.Dir, "filer.sock"), "-s3.localSocket="+filepath.Join(cmd.Dir, "s3.sock"))
	cmd.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Secret)
	client := s3Client(endpoint)
	return endpoint, Serve(cmd, os.Kill, func() error {
		ctx, bucket := context.Background(), new(bucketName)
		_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}) // an earlier try may have made it
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: new("ready"), Body: strings.NewReader(strings.Repeat("x", 4096))})
		return err
	})
}

func s3Client(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(s3Key, s3Secret, ""),
	})
}
