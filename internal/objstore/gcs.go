package objstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/lighterdata/lighter/internal/dialer"
	"github.com/lighterdata/lighter/protocol"
)

const (
	gcsChunkSize = 8 << 20
	gcsAttempts  = 6
	gcsFirstWait = 200 * time.Millisecond
)

type gcsBucket struct {
	objects  *storage.ObjectsService
	name     string
	endpoint string
}

func openGCS(ctx context.Context, bucket string, cfg Config) (Store, error) {
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" && cfg.Endpoint == "" {
		cfg.Endpoint = host
		if !strings.Contains(host, "://") {
			cfg.Endpoint = "http://" + host
		}
	}
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.ResponseHeaderTimeout, base.DialContext = responseTimeout, dialer.Guarded.DialContext
	client := &http.Client{Transport: base}
	// The machine's own credentials are never sent unencrypted.
	if !cfg.Anonymous && (cfg.AccessToken != "" || cfg.CredentialsJSON != "" || !strings.HasPrefix(cfg.Endpoint, "http://")) {
		tokens, err := gcsTokens(ctx, cfg, base)
		if err != nil {
			return nil, err
		}
		client.Transport = &oauth2.Transport{Source: tokens, Base: base}
	}
	endpoint := strings.TrimSuffix(cmp.Or(cfg.Endpoint, "https://storage.googleapis.com"), "/")
	service, err := storage.NewService(ctx, option.WithEndpoint(endpoint+"/storage/v1/"), option.WithHTTPClient(client))
	if err != nil {
		return nil, err
	}
	return &gcsBucket{objects: service.Objects, name: bucket, endpoint: endpoint}, nil
}

func gcsTokens(ctx context.Context, cfg Config, guarded http.RoundTripper) (oauth2.TokenSource, error) {
	ctx = context.WithoutCancel(ctx) // a clean-up needs tokens too
	switch {
	case cfg.AccessToken != "":
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: cfg.AccessToken}), nil
	case cfg.CredentialsJSON != "":
		key, err := google.JWTConfigFromJSON([]byte(cfg.CredentialsJSON), storage.DevstorageReadWriteScope)
		if err != nil { // it may quote the key
			return nil, protocol.Configf("credentials_json is not the JSON key of a service account").
				WithHint("give the content of the key file, not its name")
		}
		// The key names the address to sign in at.
		return key.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: guarded, Timeout: time.Minute})), nil
	}
	tokens, err := google.DefaultTokenSource(ctx, storage.DevstorageReadWriteScope)
	if err != nil {
		return nil, &protocol.Failure{
			Kind: protocol.ConfigError, Message: "there are no Google credentials", Err: err,
			Hint: "set credentials_json, or GOOGLE_APPLICATION_CREDENTIALS",
		}
	}
	return tokens, nil
}

func (b *gcsBucket) URL(key string) string { return "gs://" + b.name + "/" + key }

// do makes a call about key. It repeats one that was refused for the moment,
// as the second write of an object within a second may be.
func (b *gcsBucket) do(ctx context.Context, key string, call func() error) error {
	for attempt := 1; ; attempt++ {
		err := call()
		if err == nil {
			return nil
		}
		var status int
		if api, ok := errors.AsType[*googleapi.Error](err); ok {
			status, err = api.Code, errors.New(cmp.Or(api.Message, http.StatusText(api.Code)))
		} else if token, ok := errors.AsType[*oauth2.RetrieveError](err); ok && token.Response.StatusCode < http.StatusInternalServerError {
			status, err = http.StatusUnauthorized, errors.New("no token was granted for the credentials")
		}
		if attempt == gcsAttempts || status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
			return httpFailure(b.URL(key), status, err)
		}
		select {
		case <-time.After(gcsFirstWait << (attempt - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func gcsObject(o *storage.Object) Object {
	written, _ := time.Parse(time.RFC3339, o.TimeCreated) // of this generation; an emulator may give none
	return Object{Key: o.Name, Size: int64(o.Size), Version: strconv.FormatInt(o.Generation, 10), Written: written}
}

// generation is 0, which stands for a missing object, for an empty tag.
func generation(tag string) int64 {
	n, _ := strconv.ParseInt(tag, 10, 64)
	return n
}

func (b *gcsBucket) List(ctx context.Context, prefix string, deep bool, visit func(Object) error) error {
	call := b.objects.List(b.name).Prefix(prefix).Fields("nextPageToken", "items(name,size,generation,timeCreated)").Context(ctx)
	if !deep {
		call.Delimiter("/")
	}
	for {
		var page *storage.Objects
		err := b.do(ctx, prefix, func() (err error) {
			page, err = call.Do()
			return err
		})
		if errors.Is(err, fs.ErrNotExist) {
			return noBucket(b.URL(prefix))
		} else if err != nil {
			return err
		}
		for _, o := range page.Items {
			if !strings.HasSuffix(o.Name, "/") {
				if err := visit(gcsObject(o)); err != nil {
					return err
				}
			}
		}
		if page.NextPageToken == "" {
			return nil
		}
		call.PageToken(page.NextPageToken)
	}
}

func (b *gcsBucket) Stat(ctx context.Context, key string) (o Object, err error) {
	err = b.do(ctx, key, func() error {
		got, err := b.objects.Get(b.name, key).Context(ctx).Do()
		if err == nil {
			o = gcsObject(got)
		}
		return err
	})
	return o, err
}

func (b *gcsBucket) download(ctx context.Context, key string, call *storage.ObjectsGetCall) (response *http.Response, err error) {
	err = b.do(ctx, key, func() (err error) {
		response, err = call.Context(ctx).Download() //nolint:bodyclose // the caller does
		return err
	})
	return response, err
}

func (b *gcsBucket) Read(ctx context.Context, o Object, offset, length int64) (io.ReadCloser, error) {
	call := b.objects.Get(b.name, o.Key).Generation(generation(o.Version))
	if length < o.Size {
		call.Header().Set("Range", byteRange(offset, length))
	}
	response, err := b.download(ctx, o.Key, call)
	if err != nil {
		return nil, changedIfGone(b.URL(o.Key), err)
	}
	return response.Body, nil
}

func (b *gcsBucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	response, err := b.download(ctx, key, b.objects.Get(b.name, key)) //nolint:bodyclose // readSmall does
	if err != nil {
		return nil, "", err
	}
	data, err := readSmall(response.Body)
	if err != nil {
		return nil, "", httpFailure(b.URL(key), 0, err)
	}
	return data, response.Header.Get("X-Goog-Generation"), nil
}

// insert writes an object. Unless tag is nil, it must be the object's.
func (b *gcsBucket) insert(ctx context.Context, key string, body io.ReaderAt, size int64, tag *string) (newTag string, err error) {
	chunk := gcsChunkSize
	if size < gcsChunkSize {
		chunk = 0 // one request, and no buffer
	}
	err = b.do(ctx, key, func() error {
		call := b.objects.Insert(b.name, &storage.Object{Name: key, CacheControl: "no-cache"}).Context(ctx).
			Media(io.NewSectionReader(body, 0, size), googleapi.ChunkSize(chunk), googleapi.ContentType("application/octet-stream"))
		if tag != nil {
			call.IfGenerationMatch(generation(*tag))
		}
		written, err := call.Do()
		if err == nil {
			newTag = gcsObject(written).Version
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return "", noBucket(b.URL(key))
	}
	return newTag, err
}

func (b *gcsBucket) Swap(ctx context.Context, key string, data []byte, tag string) (string, error) {
	return b.insert(ctx, key, bytes.NewReader(data), int64(len(data)), &tag)
}

func (b *gcsBucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.insert(ctx, key, bytes.NewReader(data), int64(len(data)), nil)
	return err
}

func (b *gcsBucket) Upload(ctx context.Context, key, file string) error {
	return upload(file, func(f *os.File, size int64) error {
		_, err := b.insert(ctx, key, f, size, nil)
		return err
	})
}

func (b *gcsBucket) Move(ctx context.Context, from, to string) error {
	call := b.objects.Rewrite(b.name, from, b.name, to, &storage.Object{}).Context(ctx)
	for done := false; !done; {
		err := b.do(ctx, to, func() error {
			step, err := call.Do()
			if err == nil {
				done = step.Done
				call.RewriteToken(step.RewriteToken)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return b.Delete(ctx, from)
}

func (b *gcsBucket) Delete(ctx context.Context, key string) error {
	err := b.do(ctx, key, func() error { return b.objects.Delete(b.name, key).Context(ctx).Do() })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
