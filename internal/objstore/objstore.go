// Package objstore reads and writes files in a local folder, in S3, in
// Google Cloud Storage and over SFTP, behind one interface.
//
// A write is atomic: a reader sees the old object or the new one, whole.
// Start at [Open].
package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/sshconn"
	"github.com/lighterdata/lighter/protocol"
)

// Config says how to reach a bucket or an SFTP server. What it leaves out comes from the
// vendor's usual environment, so the zero value is often enough.
type Config struct {
	Cloud
	SSH sshconn.Login `json:"ssh,omitzero" group:"ssh" title:"SFTP login" doc:"For an sftp:// path: user, private_key, password and host_key."`
}

// Cloud is the part of a [Config] that is about buckets.
type Cloud struct {
	Endpoint        string `json:"endpoint" group:"cloud" title:"Endpoint" doc:"URL of a service that stands in for S3 or Google Cloud Storage." example:"https://s3.example.com"`
	Region          string `json:"region" group:"cloud" title:"S3 region" doc:"The bucket's region. Default: the AWS environment, else us-east-1."`
	AccessKeyID     string `json:"access_key_id" group:"cloud" secret:"true" title:"S3 access key ID" doc:"Default: the AWS environment, shared files or role."`
	SecretAccessKey string `json:"secret_access_key" group:"cloud" secret:"true" title:"S3 secret access key" doc:"The secret of access_key_id."`
	SessionToken    string `json:"session_token" group:"cloud" secret:"true" title:"S3 session token" doc:"For temporary credentials."`
	CredentialsJSON string `json:"credentials_json" group:"cloud" secret:"true" multiline:"true" title:"Google service account key" doc:"The content of a service account's JSON key. Default: Application Default Credentials."`
	AccessToken     string `json:"access_token" group:"cloud" secret:"true" title:"Google access token" doc:"An OAuth 2 token to use in place of a key."`
	Anonymous       bool   `json:"anonymous" group:"cloud" title:"Anonymous" doc:"Send no credentials, as for a public bucket or an emulator."`
}

// An Object is one version of a file.
type Object struct {
	Key  string
	Size int64
	// Version is opaque, and differs once the object has been written again.
	Version string
	// WeakVersion says that a write which keeps the size and the time may leave Version and Inode as they were.
	WeakVersion bool
	// Digested says that Version may be a digest of the content.
	Digested bool
	// Written is the time of the last write. A local file keeps it when it is moved.
	Written time.Time
	// Inode is set for a local file. It differs also after a write that restores the file's size
	// and time, which Version misses. It differs too after a copy or a change of permissions.
	Inode string
	// MayGrow is for the caller to set. [Store.Read] then also takes a local file that has become longer,
	// and the caller must make sure that its first Size bytes are still the same.
	MayGrow bool
}

// ErrChanged says that an object is no longer at the version that a call named.
var ErrChanged = errors.New("it was changed or removed while in use")

// A Store is a bucket, an SFTP server, or the local file system. Keys are separated by slashes.
// A missing object is [fs.ErrNotExist]; errors name the object and are a [protocol.Failure].
type Store interface {
	// URL returns the key as a user would write it.
	URL(key string) string
	// List visits, in no fixed order, the objects whose keys start with prefix.
	// Unless deep, it leaves out those with a further slash.
	List(ctx context.Context, prefix string, deep bool, visit func(Object) error) error
	Stat(ctx context.Context, key string) (Object, error)
	// Read returns length bytes from offset of that version, or [ErrChanged].
	Read(ctx context.Context, o Object, offset, length int64) (io.ReadCloser, error)

	// Get returns a small object, with a tag for Swap.
	Get(ctx context.Context, key string) (data []byte, tag string, err error)
	// Swap writes a small object if it still has the tag, or is missing and the
	// tag is empty. Otherwise it returns [ErrChanged].
	Swap(ctx context.Context, key string, data []byte, tag string) (newTag string, err error)
	// Put writes a small object.
	Put(ctx context.Context, key string, data []byte) error

	// Upload turns a local file into an object, and removes the file. S3 takes up
	// to 5 GiB in its one request. For a local store both must be on one file system.
	Upload(ctx context.Context, key, file string) error
	// Move gives an object another key, replacing what was there.
	Move(ctx context.Context, from, to string) error
	// Delete succeeds for a missing object too.
	Delete(ctx context.Context, key string) error
}

const (
	// MaxSmall is the most that [Store.Get] returns.
	MaxSmall = 64 << 20

	// responseTimeout allows for the copy of a large object.
	responseTimeout = 10 * time.Minute
)

// Open returns the store of a location, which is a local path, s3://bucket/key,
// gs://bucket/key or sftp://user@host/path, and the key in it, with no slash at either end.
// It sends no request to a bucket and writes nothing. The caller must [Close] the store.
func Open(ctx context.Context, location string, cfg Config) (store Store, key string, err error) {
	scheme, rest, remote := strings.Cut(location, "://")
	if !remote {
		abs, err := filepath.Abs(location)
		root := filepath.VolumeName(abs) + string(filepath.Separator)
		return local{root}, filepath.ToSlash(strings.TrimPrefix(abs, root)), err
	}
	if scheme == "sftp" {
		return openSFTP(ctx, rest, cfg.SSH)
	}
	bucket, key, _ := strings.Cut(rest, "/")
	switch {
	case bucket == "" || strings.ContainsAny(bucket, "@:"), scheme != "s3" && scheme != "gs":
		err = protocol.Configf("the path is not a place that can be reached").
			WithHint("write a local path, s3://bucket/key, gs://bucket/key or sftp://user@host/path")
	case scheme == "s3":
		store, err = openS3(ctx, bucket, cfg)
	default:
		store, err = openGCS(ctx, bucket, cfg)
	}
	return store, strings.Trim(key, "/"), err
}

// Close ends the store's connection, if it keeps one.
func Close(s Store) error {
	if closer, ok := s.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// CheckWrites fails for a service on which [Store.Swap] of the key would not be safe. It leaves nothing behind.
func CheckWrites(ctx context.Context, s Store, key string) error {
	switch s := s.(type) {
	case *s3Bucket:
		return s.checkWrites(ctx, key)
	case *sftpServer:
		return s.checkWrites(ctx, key)
	}
	return nil
}

// Send writes an object of a bucket from content, which need not be a file with a name.
func Send(ctx context.Context, s Store, key string, content *io.SectionReader) error {
	switch b := s.(type) {
	case *s3Bucket:
		return b.put(ctx, key, content)
	case *gcsBucket:
		_, err := b.insert(ctx, key, content, content.Size(), nil)
		return err
	}
	return fmt.Errorf("%s is not in a bucket", s.URL(key))
}

// IsLocal reports whether the store's URLs are paths of this machine.
func IsLocal(s Store) bool {
	_, ok := s.(local)
	return ok
}

// Bucket returns a store's bucket and the URL of the service that has it, wherever
// that was set. Both are empty for the local file system.
func Bucket(s Store) (name, endpoint string) {
	switch b := s.(type) {
	case *s3Bucket:
		if custom := b.client.Options().BaseEndpoint; custom != nil {
			return *b.name, *custom
		}
		return *b.name, "https://s3.amazonaws.com"
	case *gcsBucket:
		return b.name, b.endpoint
	}
	return "", ""
}

// Join returns the key of name inside the folder, which may be empty.
func Join(folder, name string) string {
	if folder == "" {
		return name
	}
	return folder + "/" + name
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxSmall>>20)

func readSmall(r io.ReadCloser) ([]byte, error) {
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, MaxSmall+1))
	if len(data) > MaxSmall {
		return nil, errTooLarge
	}
	return data, err
}

func byteRange(offset, length int64) string {
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}

// changedIfGone is for calls that name a version.
func changedIfGone(url string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return Changed(url)
	}
	return err
}

// Changed returns the failure for [ErrChanged].
func Changed(url string) error {
	return &protocol.Failure{Kind: protocol.TransientError, Message: url, Err: ErrChanged, Hint: "run again once it has been written"}
}

func noBucket(url string) error {
	return protocol.Configf("%s: the bucket does not exist", url).WithHint("create the bucket, or correct the path")
}

// httpFailure describes a request that failed with the status, or with 0 before it had one.
func httpFailure(url string, status int, err error) error {
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: url, Err: err}
	switch {
	case status == http.StatusNotFound:
		f.Err = fs.ErrNotExist
	case status == http.StatusPreconditionFailed:
		return Changed(url)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.Message += ": access is denied"
		f.Hint = "check the credentials, and that they may list, read and, for a destination, write and delete there"
	case status < http.StatusMultipleChoices:
		f.Kind, f.Hint = protocol.TransientError, "check the endpoint, and that credentials are in the config or the environment"
	case status == http.StatusNotImplemented:
		f.Hint = "the service lacks a part of the API that is needed; check the endpoint"
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		f.Kind = protocol.TransientError
	default:
		f.Hint = "check the bucket's name, region and endpoint"
	}
	return f
}
