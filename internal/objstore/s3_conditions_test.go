package objstore_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A quirkyS3 stands in for services that cannot be run here. It keeps objects, and leaves conditions to judge.
type quirkyS3 struct {
	mu      sync.Mutex
	objects map[string][]byte
	// judge returns the status that refuses a request, or 0. tag is empty for a missing object.
	judge func(r *http.Request, tag string) int
}

func (s *quirkyS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tag := func() string {
		if s.objects[r.URL.Path] == nil {
			return ""
		}
		return fmt.Sprintf("%.16x", sha256.Sum256(s.objects[r.URL.Path]))
	}
	body, _ := io.ReadAll(r.Body)
	switch status := s.judge(r, tag()); {
	case status != 0:
		w.WriteHeader(status)
	case r.Method == http.MethodPut:
		s.objects[r.URL.Path] = body
		w.Header().Set("ETag", `"`+tag()+`"`)
	case r.Method == http.MethodDelete:
		delete(s.objects, r.URL.Path)
	case tag() == "":
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("ETag", `"`+tag()+`"`)
		_, _ = w.Write(s.objects[r.URL.Path])
	}
}

func openQuirky(t *testing.T, judge func(*http.Request, string) int) (*quirkyS3, objstore.Store) {
	service := &quirkyS3{objects: map[string][]byte{}, judge: judge}
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	store, _, err := objstore.Open(t.Context(), "s3://b", objstore.Config{Cloud: objstore.Cloud{Endpoint: server.URL, Region: "us-east-1", AccessKeyID: "id", SecretAccessKey: "secret"}})
	require.NoError(t, err)
	return service, store
}

// comparing judges by If-Match as unquote reads it.
func comparing(unquote func(header string) string) func(*http.Request, string) int {
	return func(r *http.Request, tag string) int {
		match := r.Header.Get("If-Match")
		if match != "" && unquote(match) != tag || r.Header.Get("If-None-Match") == "*" && tag != "" {
			return http.StatusPreconditionFailed
		}
		return 0
	}
}

func TestM3ConditionsHoldHoweverAServiceReadsATag(t *testing.T) {
	standard := comparing(func(header string) string { return strings.Trim(header, `"`) })
	for name, judge := range map[string]func(*http.Request, string) int{
		"Ceph and Spaces keep the quotes": comparing(func(header string) string { return header }),
		"a tag without quotes is ignored": func(r *http.Request, tag string) int {
			if !strings.HasPrefix(r.Header.Get("If-Match"), `"`) {
				r.Header.Del("If-Match")
			}
			return standard(r, tag)
		},
		"only an object that exists is compared": func(r *http.Request, tag string) int {
			if tag == "" {
				return 0
			}
			return standard(r, tag)
		},
	} {
		t.Run(name, func(t *testing.T) {
			service, s := openQuirky(t, judge)
			require.NoError(t, objstore.CheckWrites(t.Context(), s, "m"))
			assert.Empty(t, service.objects)
			tag := ""
			for _, content := range []string{"one", "two", "three"} {
				stale := tag
				var err error
				tag, err = s.Swap(t.Context(), "m", []byte(content), stale)
				require.NoError(t, err)
				_, err = s.Swap(t.Context(), "m", []byte("a rival's"), stale)
				require.ErrorIs(t, err, objstore.ErrChanged)
				r, err := s.Read(t.Context(), objstore.Object{Key: "m", Version: tag}, 0, 0)
				require.NoError(t, err)
				got, _ := io.ReadAll(r)
				require.NoError(t, r.Close())
				assert.Equal(t, content, string(got))
			}
			_, err := s.Read(t.Context(), objstore.Object{Key: "m", Version: "stale"}, 0, 0)
			assert.ErrorIs(t, err, objstore.ErrChanged)
		})
	}
}

func TestM3AServiceWithNoConditionalWritesIsFound(t *testing.T) {
	for name, judge := range map[string]func(*http.Request, string) int{
		"Backblaze refuses them": func(r *http.Request, _ string) int {
			if r.Method == http.MethodPut && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
				return http.StatusNotImplemented
			}
			return 0
		},
		"others ignore them": func(*http.Request, string) int { return 0 },
	} {
		service, s := openQuirky(t, judge)
		err := objstore.CheckWrites(t.Context(), s, "m")
		require.ErrorContains(t, err, "has no conditional writes", name)
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind, name)
		assert.Empty(t, service.objects, name)
	}
}
