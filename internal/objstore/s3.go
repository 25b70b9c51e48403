package objstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/aws/smithy-go/logging"

	"github.com/lighterdata/lighter/internal/dialer"
	"github.com/lighterdata/lighter/protocol"
)

type s3Bucket struct {
	client *s3.Client
	name   *string
	// These say that the service has turned out to want tags without quotes.
	bareTagsInReads, bareTagsInWrites atomic.Bool
}

// AWS returns the region and the credentials that cfg gives, or else the environment.
func AWS(ctx context.Context, cfg Cloud) (aws.Config, error) {
	if (cfg.AccessKeyID == "") != (cfg.SecretAccessKey == "") {
		return aws.Config{}, protocol.Configf("access_key_id and secret_access_key must be given together")
	}
	options := []func(*config.LoadOptions) error{
		config.WithRegion(cfg.Region), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.ResponseHeaderTimeout = responseTimeout
			if cfg.AccessKeyID != "" || cfg.Anonymous { // otherwise this client also fetches the machine's role
				t.DialContext = dialer.Guarded.DialContext
			}
		})),
	}
	if cfg.Anonymous {
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	} else if cfg.AccessKeyID != "" {
		options = append(options, config.WithCredentialsProvider(
			credentials.NewStaticCredentialsProvider(cfg.AccessKeyID, cfg.SecretAccessKey, cfg.SessionToken)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, &protocol.Failure{Kind: protocol.ConfigError, Message: "the AWS settings cannot be read", Err: err}
	}
	return loaded, nil
}

func openS3(ctx context.Context, bucket string, cfg Config) (Store, error) {
	loaded, err := AWS(ctx, cfg.Cloud)
	if err != nil {
		return nil, err
	}
	return &s3Bucket{name: &bucket, client: s3.NewFromConfig(loaded, func(o *s3.Options) {
		if cfg.Endpoint != "" {
			o.BaseEndpoint = &cfg.Endpoint
		}
		if o.BaseEndpoint != nil { // other services lack bucket host names and the headers for checksums
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})}, nil
}

func (b *s3Bucket) URL(key string) string { return "s3://" + *b.name + "/" + key }

func (b *s3Bucket) failure(key string, err error) error {
	if err == nil {
		return nil
	}
	status := statusOf(err)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		switch api.ErrorCode() {
		case "NoSuchBucket":
			return noBucket(b.URL(key))
		case "ConditionalRequestConflict":
			return Changed(b.URL(key))
		}
		err = fmt.Errorf("%s: %s", api.ErrorCode(), api.ErrorMessage())
	}
	return httpFailure(b.URL(key), status, err)
}

func (b *s3Bucket) List(ctx context.Context, prefix string, deep bool, visit func(Object) error) error {
	input := &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix}
	if !deep {
		input.Delimiter = new("/")
	}
	for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return b.failure(prefix, err)
		}
		for _, o := range page.Contents {
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") {
				if err := visit(s3Object(key, o.Size, o.ETag, o.LastModified)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func s3Object(key string, size *int64, tag *string, written *time.Time) Object {
	return Object{Key: key, Size: aws.ToInt64(size), Version: etag(tag), Digested: true, Written: aws.ToTime(written)}
}

func etag(quoted *string) string { return strings.Trim(aws.ToString(quoted), `"`) }

func (b *s3Bucket) Stat(ctx context.Context, key string) (Object, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &key})
	if err != nil {
		return Object{}, b.failure(key, err)
	}
	if strings.Contains(aws.ToString(head.ContentType), "directory") { // some services show their folders
		return Object{}, httpFailure(b.URL(key), http.StatusNotFound, fs.ErrNotExist)
	}
	return s3Object(key, head.ContentLength, head.ETag, head.LastModified), nil
}

func (b *s3Bucket) Read(ctx context.Context, o Object, offset, length int64) (io.ReadCloser, error) {
	input := &s3.GetObjectInput{Bucket: b.name, Key: &o.Key}
	if length < o.Size {
		input.Range = new(byteRange(offset, length))
	}
	var got *s3.GetObjectOutput
	err := b.ifMatch(ctx, o.Key, o.Version, &b.bareTagsInReads, func(header *string) (err error) {
		input.IfMatch = header
		got, err = b.client.GetObject(ctx, input)
		return err
	})
	if err != nil {
		return nil, changedIfGone(b.URL(o.Key), b.failure(o.Key, err))
	}
	return got.Body, nil
}

func (b *s3Bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	got, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key})
	if err != nil {
		return nil, "", b.failure(key, err)
	}
	data, err := readSmall(got.Body)
	return data, etag(got.ETag), b.failure(key, err)
}

func (b *s3Bucket) Swap(ctx context.Context, key string, data []byte, tag string) (string, error) {
	var put *s3.PutObjectOutput
	send := func(ifMatch, ifNoneMatch *string) (err error) {
		input := &s3.PutObjectInput{Bucket: b.name, Key: &key, Body: bytes.NewReader(data), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch}
		put, err = b.client.PutObject(ctx, input)
		return err
	}
	var err error
	if tag == "" {
		err = send(nil, new("*"))
	} else {
		err = b.ifMatch(ctx, key, tag, &b.bareTagsInWrites, func(header *string) error { return send(header, nil) })
	}
	if statusOf(err) == http.StatusNotImplemented {
		return "", noConditionalWrites(b.URL(key))
	}
	if err != nil {
		return "", changedIfGone(b.URL(key), b.failure(key, err))
	}
	return etag(put.ETag), nil
}

func (b *s3Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.put(ctx, key, bytes.NewReader(data))
}

func (b *s3Bucket) put(ctx context.Context, key string, body io.ReadSeeker) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: b.name, Key: &key, Body: body})
	return b.failure(key, err)
}

// Upload streams the file in one request, which leaves no parts behind if it is cut off.
func (b *s3Bucket) Upload(ctx context.Context, key, file string) error {
	return upload(file, func(f *os.File, _ int64) error { return b.put(ctx, key, f) })
}

func upload(file string, send func(f *os.File, size int64) error) error {
	f, err := os.Open(file)
	if err != nil {
		return LocalFailure(file, err)
	}
	defer os.Remove(file)
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return LocalFailure(file, err)
	}
	return send(f, info.Size())
}

func (b *s3Bucket) Move(ctx context.Context, from, to string) error {
	source := httpbinding.EscapePath(*b.name+"/"+from, false)
	if _, err := b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: b.name, Key: &to, CopySource: &source}); err != nil {
		if _, gone := b.Stat(ctx, from); errors.Is(gone, fs.ErrNotExist) { // services differ in how they say so
			return gone
		}
		return b.failure(to, err)
	}
	return b.Delete(ctx, from)
}

func (b *s3Bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key})
	return b.failure(key, err)
}
