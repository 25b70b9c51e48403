package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// credentialLife is how long handed-out credentials are used. AWS gives none for less than 15 minutes.
	credentialLife = 5 * time.Minute
	maxBuckets     = 64
	// smallFile is the most bytes of a file that are fetched in one request, into memory.
	smallFile = 1 << 20
	// fewColumns are fetched by their ranges. For more, the whole file is.
	fewColumns = 6
)

// schemes gives, for each that a table's location may have, the one that [objstore.Open] knows.
var schemes = map[string]string{"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"}

// IsInBucket reports whether a table may have its files at the URL.
func IsInBucket(url string) bool {
	scheme, path, _ := strings.Cut(url, "://")
	return schemes[scheme] != "" && path != ""
}

// storageConfig lets credentials that the catalog has handed out take the place of the user's.
func storageConfig(own objstore.Cloud, scheme string, settings map[string]string) objstore.Cloud {
	cfg := own
	if scheme == "gs" {
		if token := settings["gcs.oauth2.token"]; token != "" { // only this token may go to a host that the catalog names
			cfg = objstore.Cloud{AccessToken: token, Endpoint: cmp.Or(own.Endpoint, settings["gcs.service.host"])}
		}
		return cfg
	}
	if id := settings["s3.access-key-id"]; id != "" {
		cfg = objstore.Cloud{AccessKeyID: id, SecretAccessKey: settings["s3.secret-access-key"], SessionToken: settings["s3.session-token"]}
	}
	cfg.Endpoint = cmp.Or(own.Endpoint, settings["s3.endpoint"])
	cfg.Region = cmp.Or(settings["client.region"], settings["s3.region"], own.Region)
	return cfg
}

// open returns the bucket of one of the table's files, and its key there.
func (t *Table) open(ctx context.Context, url string) (objstore.Store, string, error) {
	scheme, path, _ := strings.Cut(url, "://")
	bucket, key, _ := strings.Cut(path, "/")
	if !IsInBucket(url) {
		return nil, "", protocol.Configf("table %q has its files at %s, which is neither in S3 nor in Google Cloud Storage", t.Name, url).
			WithHint("use a warehouse whose location starts with s3:// or gs://")
	}
	settings, err := t.storageSettings(ctx, url)
	if err != nil {
		return nil, "", err
	}
	store, err := t.catalog.bucket(ctx, schemes[scheme]+"://"+bucket, storageConfig(t.catalog.Storage, schemes[scheme], settings))
	return store, key, err
}

func (t *Table) storageSettings(ctx context.Context, url string) (map[string]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.loaded) > credentialLife && len(t.answer.Config)+len(t.answer.Credentials) > 0 {
		answer, err := t.catalog.Client.Load(ctx, t.Name)
		if answer == nil || err != nil {
			return nil, cmp.Or(err, errDropped(t.Name))
		}
		t.answer, t.loaded = answer, time.Now()
	}
	return t.answer.StorageSettings(url), nil
}

func (c *Catalog) bucket(ctx context.Context, url string, cfg objstore.Cloud) (objstore.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := fmt.Sprint(url, cfg)
	if store := c.buckets[id]; store != nil {
		return store, nil
	}
	store, _, err := objstore.Open(ctx, url, objstore.Config{Cloud: cfg})
	if err != nil {
		return nil, err
	}
	if c.buckets == nil || len(c.buckets) == maxBuckets {
		c.buckets = map[string]objstore.Store{}
	}
	c.buckets[id] = store
	return store, nil
}

// Get returns a small file.
func (t *Table) Get(ctx context.Context, url string) ([]byte, error) {
	store, key, err := t.open(ctx, url)
	if err != nil {
		return nil, err
	}
	data, _, err := store.Get(ctx, key)
	return data, err
}

// Stat fails with [fs.ErrNotExist] for a file that is gone.
func (t *Table) Stat(ctx context.Context, url string) error {
	store, key, err := t.open(ctx, url)
	if err == nil {
		_, err = store.Stat(ctx, key)
	}
	return err
}

// CheckStorage reads the table's metadata file, as a test of the way to its bucket.
func (t *Table) CheckStorage(ctx context.Context) error {
	_, err := t.Get(ctx, t.answer.MetadataLocation)
	return err
}

func (t *Table) put(ctx context.Context, url string, data []byte) error {
	store, key, err := t.open(ctx, url)
	if err != nil {
		return err
	}
	return store.Put(ctx, key, data)
}

// List returns the URLs in one folder that start with prefix.
func (t *Table) List(ctx context.Context, prefix string) (urls []string, err error) {
	store, key, err := t.open(ctx, prefix)
	if err != nil {
		return nil, err
	}
	err = store.List(ctx, key, false, func(o objstore.Object) error {
		urls = append(urls, prefix+strings.TrimPrefix(o.Key, key))
		return nil
	})
	return urls, err
}

// remove deletes those of the files that are ours.
func (t *Table) remove(ctx context.Context, urls []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * transfers)
	for _, url := range urls {
		if !t.isOurs(url) {
			continue
		}
		group.Go(func() error {
			store, key, err := t.open(ctx, url)
			if err != nil {
				return err
			}
			return store.Delete(ctx, key)
		})
	}
	return group.Wait()
}

// ReadFile is [rowfile.Read] for one of the table's files. It applies no deletes.
func (t *Table) ReadFile(ctx context.Context, url string, size int64, columns []rowfile.Column, visit func(int64, []row.Value) error) error {
	var content io.ReaderAt
	switch {
	case size <= smallFile:
		data, err := t.Get(ctx, url)
		if err != nil {
			return err
		}
		content, size = bytes.NewReader(data), int64(len(data))
	default:
		remote, err := t.openRemote(ctx, url)
		if err != nil {
			return err
		}
		content, size = remote, remote.object.Size
		if len(columns) > fewColumns {
			local, err := spill.TempFile()
			if err != nil {
				return err
			}
			defer local.Close()
			if err := remote.copyTo(local); err != nil {
				return err
			}
			content = local
		}
	}
	names, err := t.nameMapping()
	if err != nil {
		return err
	}
	var visitErr error
	err = rowfile.Read(content, size, columns, names, func(position int64, values []row.Value) error {
		visitErr = visit(position, values)
		return visitErr
	})
	if err != nil && visitErr == nil {
		return fmt.Errorf("read %s: %w", url, err)
	}
	return err
}

// A remoteFile is read by ranges.
type remoteFile struct {
	ctx    context.Context
	store  objstore.Store
	object objstore.Object
}

func (t *Table) openRemote(ctx context.Context, url string) (*remoteFile, error) {
	store, key, err := t.open(ctx, url)
	if err != nil {
		return nil, err
	}
	object, err := store.Stat(ctx, key)
	return &remoteFile{ctx, store, object}, err
}

func (f *remoteFile) ReadAt(b []byte, offset int64) (int, error) {
	body, err := f.store.Read(f.ctx, f.object, offset, int64(len(b)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	return io.ReadFull(body, b)
}

func (f *remoteFile) copyTo(w io.Writer) error {
	body, err := f.store.Read(f.ctx, f.object, 0, f.object.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}
