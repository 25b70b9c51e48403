package objstore_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(t *testing.T, b *testenv.Bucket) (objstore.Store, string) {
	t.Helper()
	var cfg objstore.Config
	raw, _ := json.Marshal(b.Settings)
	require.NoError(t, json.Unmarshal(raw, &cfg))
	store, key, err := objstore.Open(t.Context(), b.URL, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, objstore.Close(store)) })
	return store, key + "/"
}

func list(t *testing.T, s objstore.Store, prefix string, deep bool) (keys []string, err error) {
	err = s.List(t.Context(), prefix, deep, func(o objstore.Object) error {
		keys = append(keys, strings.TrimPrefix(o.Key, prefix))
		return nil
	})
	return keys, err
}

func TestListMoveAndDelete(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, b *testenv.Bucket) {
		s, dir := open(t, b)
		ctx := t.Context()
		for _, name := range []string{"a.csv", "ab/é +%.csv", "b.csv"} {
			require.NoError(t, s.Put(ctx, dir+name, []byte(name)))
		}
		keys, err := list(t, s, dir+"a", true)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{".csv", "b/é +%.csv"}, keys)
		_, err = s.Stat(ctx, dir+"ab")
		assert.ErrorIs(t, err, fs.ErrNotExist, "a folder is no object")

		require.NoError(t, s.Move(ctx, dir+"ab/é +%.csv", dir+"a.csv"))
		assert.ErrorIs(t, s.Move(ctx, dir+"ab/é +%.csv", dir+"a.csv"), fs.ErrNotExist)
		data, _, err := s.Get(ctx, dir+"a.csv")
		require.NoError(t, err)
		assert.Equal(t, "ab/é +%.csv", string(data))

		require.NoError(t, s.Delete(ctx, dir+"b.csv"))
		require.NoError(t, s.Delete(ctx, dir+"b.csv"))
		keys, err = list(t, s, dir, false)
		require.NoError(t, err)
		assert.Equal(t, []string{"a.csv"}, keys)
	})
}

func TestReadIsOfOneVersion(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, b *testenv.Bucket) {
		s, dir := open(t, b)
		file, content := filepath.Join(t.TempDir(), "large"), bytes.Repeat([]byte("0123456789"), 1<<20)
		require.NoError(t, os.WriteFile(file, content, 0o600))
		require.NoError(t, s.Upload(t.Context(), dir+"x", file))
		assert.NoFileExists(t, file)
		o, err := s.Stat(t.Context(), dir+"x")
		require.NoError(t, err)
		require.EqualValues(t, len(content), o.Size)

		r, err := s.Read(t.Context(), o, 9_000_003, 4)
		require.NoError(t, err)
		defer r.Close()
		got, err := io.ReadAll(r)
		require.NoError(t, err)
		assert.Equal(t, "3456", string(got))

		require.NoError(t, s.Put(t.Context(), dir+"x", []byte("new")))
		_, err = s.Read(t.Context(), o, 0, o.Size)
		assert.ErrorIs(t, err, objstore.ErrChanged)
	})
}

func TestAFileWrittenInPlaceFailsAReadOfJustItsLength(t *testing.T) {
	s, dir := open(t, &testenv.Bucket{URL: t.TempDir()})
	require.NoError(t, s.Put(t.Context(), dir+"x", []byte("old")))
	o, err := s.Stat(t.Context(), dir+"x")
	require.NoError(t, err)
	r, err := s.Read(t.Context(), o, 0, 2)
	require.NoError(t, err)
	defer r.Close()

	require.NoError(t, os.WriteFile(s.URL(o.Key), []byte("newer"), 0o600))
	_, err = io.ReadFull(r, make([]byte, 2))
	assert.ErrorIs(t, err, objstore.ErrChanged)
}

func TestOneOfRacingSwapsWins(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, b *testenv.Bucket) {
		s, dir := open(t, b)
		require.NoError(t, objstore.CheckWrites(t.Context(), s, dir+"m"))
		first, err := s.Swap(t.Context(), dir+"m", []byte("first"), "")
		require.NoError(t, err)
		_, err = s.Swap(t.Context(), dir+"m", []byte("again"), "")
		require.ErrorIs(t, err, objstore.ErrChanged)
		_, tag, err := s.Get(t.Context(), dir+"m")
		require.NoError(t, err)
		require.Equal(t, first, tag)

		var wins atomic.Int32
		var racers sync.WaitGroup
		for i := range 4 {
			racers.Go(func() {
				if _, err := s.Swap(t.Context(), dir+"m", []byte(strconv.Itoa(i)), tag); err == nil {
					wins.Add(1)
				} else {
					assert.ErrorIs(t, err, objstore.ErrChanged)
				}
			})
		}
		racers.Wait()
		assert.EqualValues(t, 1, wins.Load())
	})
}

func TestMissingBucketAndDeniedAccessAreNamed(t *testing.T) {
	for _, bucket := range []func(testing.TB) *testenv.Bucket{testenv.S3, testenv.GCS} {
		b := bucket(t)
		b.URL = strings.Replace(b.URL, "lighter", "absent", 1)
		s, dir := open(t, b)
		_, err := list(t, s, dir, true)
		assert.EqualError(t, err, b.URL+"/: the bucket does not exist")
	}
	b := testenv.S3(t)
	b.Settings["secret_access_key"] = "wrong"
	s, dir := open(t, b)
	_, err := list(t, s, dir, true)
	require.ErrorContains(t, err, b.URL+"/: access is denied")
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
}

func TestServiceAccountSignsInAndBusyCallsAreRepeated(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"access_token":"granted","token_type":"Bearer"}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.WriteHeader(http.StatusUnauthorized)
		case calls.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			_, _ = io.WriteString(w, `{"name":"k","size":"3","generation":"7"}`)
		}
	}))
	defer server.Close()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	account, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "sync@example.com", "token_uri": server.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	s, _, err := objstore.Open(t.Context(), "gs://b", objstore.Config{Cloud: objstore.Cloud{Endpoint: server.URL, CredentialsJSON: string(account)}})
	require.NoError(t, err)
	o, err := s.Stat(t.Context(), "k")
	require.NoError(t, err)
	assert.Equal(t, objstore.Object{Key: "k", Size: 3, Version: "7"}, o)
}

func TestAnonymousSendsNoCredentials(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	for _, location := range []string{"s3://b", "gs://b"} {
		s, _, err := objstore.Open(t.Context(), location, objstore.Config{Cloud: objstore.Cloud{
			Endpoint: server.URL, Region: "us-east-1", AccessKeyID: "id", SecretAccessKey: "secret", AccessToken: "token", Anonymous: true,
		}})
		require.NoError(t, err)
		_, err = s.Stat(t.Context(), "k")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestUnknownLocationsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, location := range []string{"ftp://host/x", "s3://", "s3://id:hunter2@bucket/x"} {
		_, _, err := objstore.Open(t.Context(), location, objstore.Config{})
		assert.EqualError(t, err, "the path is not a place that can be reached")
	}
}
