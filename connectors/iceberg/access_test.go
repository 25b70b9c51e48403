package iceberg

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestCheckSaysWhatIsWrong(t *testing.T) {
	l := newLake(t)
	require.NoError(t, l.harness().Check())
	assert.Empty(t, l.python(`result = [n for n in catalog.list_namespaces() if n == (namespace,)]`), "it writes nothing")
	check := func(changes map[string]any) error {
		l.config = maps.Clone(l.Settings)
		maps.Copy(l.config, changes)
		return l.harness().Check()
	}
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	refuses(t, check(map[string]any{"catalog_url": "lake:8181"}), "catalog_url", "not an http or https address")
	refuses(t, check(map[string]any{"catalog_url": l.CatalogURL + "/v1"}), "no such catalog", "ends before /v1")
	refuses(t, check(map[string]any{"catalog_url": page.URL}), "HTML where JSON was expected")
	refuses(t, check(map[string]any{"prefix": "pond"}), "no such catalog or warehouse", "pond")
	refuses(t, check(map[string]any{"warehouse": "s3://pond/"}), "the bucket does not exist")
	refuses(t, check(map[string]any{"secret_access_key": "wrong"}), "access is denied")
	refuses(t, check(map[string]any{"namespace": "My Shop"}), "does not take the namespace's name", "lower-case")
	refuses(t, check(map[string]any{"location": "/srv/lake"}), `"location" is neither in S3`)
	refuses(t, check(map[string]any{"token": "a", "signing_name": "glue"}), "one kind of credentials")

	page.Close()
	down := protocol.AsFailure(check(map[string]any{"catalog_url": page.URL}))
	assert.Equal(t, protocol.TransientError, down.Kind)
	assert.Contains(t, down.Message+down.Hint, "connection refused")

	require.NoError(t, check(nil))
	l.load(newFeed("users", "append"))
	refuses(t, check(map[string]any{"warehouse": "named", "secret_access_key": "wrong"}), "access is denied")
}

// guard has the proxy pass on only the requests that admit does.
func (p *proxy) guard(admit func(*http.Request) bool) {
	p.set(func(w http.ResponseWriter, r *http.Request) {
		if !admit(r) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		p.forward.ServeHTTP(w, r)
	})
}

func (l *lake) loadsAndReads() {
	l.t.Helper()
	users := newFeed("users", "upsert")
	l.load(users, numbered(1, 9, "a")...)
	l.load(users, numbered(1, 1, "b")...)
	assert.Len(l.t, l.readBack(users).Records("users"), 9)
}

func TestAToken(t *testing.T) {
	l := newLake(t)
	l.behindProxy().guard(func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer right" })
	l.config["token"] = "wrong"
	refuses(t, l.harness().Check(), "401", "credentials")
	l.config["token"] = "right"
	l.loadsAndReads()
}

func TestOAuthClientCredentials(t *testing.T) {
	l := newLake(t)
	p := l.behindProxy()
	var requests atomic.Int64
	token := func() string { return fmt.Sprint("token", requests.Load()/7) } // each is soon revoked
	p.guard(func(r *http.Request) bool {
		isValid := r.Header.Get("Authorization") == "Bearer "+token()
		if isValid {
			requests.Add(1)
		}
		return isValid
	})
	guarded := p.handle
	p.set(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/v1/oauth/tokens":
			guarded(w, r)
		case r.FormValue("grant_type")+r.FormValue("scope")+r.FormValue("client_secret") == "client_credentialsPRINCIPAL_ROLE:ALLright":
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, token())
		default:
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		}
	})
	maps.Copy(l.config, map[string]any{"client_id": "lighter", "client_secret": "wrong", "scope": "PRINCIPAL_ROLE:ALL"})
	refuses(t, l.harness().Check(), "OAuth token", "client_secret")
	l.config["client_secret"] = "right"
	l.loadsAndReads()
}

// isSigned checks a request as it arrived, by signing it again.
func isSigned(r *http.Request, credentials aws.Credentials) bool {
	signed := r.Clone(r.Context())
	signed.URL.Host, signed.Header = r.Host, http.Header{}
	_, names, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" && name != "content-length" {
			signed.Header.Set(name, r.Header.Get(name))
		}
	}
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	err := v4.NewSigner().SignHTTP(r.Context(), credentials, signed, fmt.Sprintf("%x", sha256.Sum256(bodyOf(r))), "s3tables", "us-east-1", at)
	return err == nil && signed.Header.Get("Authorization") == r.Header.Get("Authorization")
}

// The catalog is laid out as that of S3 Tables, which gives an escaped ARN as the prefix.
func TestSigV4(t *testing.T) {
	const arn, prefix = "arn:aws:s3tables:us-east-1:1:bucket/lake", "arn%3Aaws%3As3tables%3Aus-east-1%3A1%3Abucket%2Flake"
	l := newLake(t)
	p := l.behindProxy()
	credentials := aws.Credentials{AccessKeyID: l.Settings["access_key_id"].(string), SecretAccessKey: l.Settings["secret_access_key"].(string)}
	p.set(func(w http.ResponseWriter, r *http.Request) {
		rest, hasPrefix := strings.CutPrefix(r.URL.EscapedPath(), "/v1/"+prefix)
		switch {
		case !isSigned(r, credentials):
			refuse(w, r)
		case hasPrefix:
			r.Header.Del("Authorization")
			r.URL.Path, r.URL.RawPath = "/v1/lake"+rest, ""
			p.forward.ServeHTTP(w, r)
		case r.URL.Query().Get("warehouse") == arn:
			fmt.Fprintf(w, `{"defaults":{"prefix":%q},"overrides":{}}`, prefix)
		default:
			http.NotFound(w, r)
		}
	})
	maps.Copy(l.config, map[string]any{"signing_name": "glue", "prefix": "", "warehouse": arn + "s"})
	refuses(t, l.harness().Check(), "403", "credentials")
	l.config["signing_name"] = "s3tables"
	refuses(t, l.harness().Check(), "no such catalog or warehouse")
	l.config["warehouse"] = arn
	l.loadsAndReads()
}

// editAnswers has the proxy change each answer that has a table's metadata.
func (p *proxy) editAnswers(edit func(r *http.Request, answer map[string]any)) {
	p.set(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		p.forward.ServeHTTP(recorded, r)
		body := recorded.Body.Bytes()
		var answer map[string]any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		if decoder.Decode(&answer) == nil && answer["metadata"] != nil {
			edit(r, answer)
			body = []byte(encode(answer))
		}
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(body)
	})
}

func TestCredentialsThatTheCatalogHandsOutAreUsed(t *testing.T) {
	for _, form := range []string{"config", "storage-credentials"} {
		t.Run(form, func(t *testing.T) {
			l := newLake(t)
			right := map[string]any{"s3.access-key-id": l.Settings["access_key_id"], "s3.secret-access-key": l.Settings["secret_access_key"]}
			wrong := map[string]any{"s3.access-key-id": "other", "s3.secret-access-key": "other"}
			l.behindProxy().editAnswers(func(r *http.Request, answer map[string]any) {
				answer["config"] = map[string]any{"s3.endpoint": l.Settings["endpoint"]}
				switch {
				case r.Header.Get("X-Iceberg-Access-Delegation") != "vended-credentials":
				case form == "config":
					maps.Copy(answer["config"].(map[string]any), right)
				default:
					answer[form] = []map[string]any{{"prefix": "s3://", "config": wrong}, {"prefix": "s3://lake/", "config": right}, {"prefix": "s3://lake/other/", "config": wrong}}
				}
			})
			l.config["secret_access_key"] = "wrong"
			l.loadsAndReads()
			l.config["vended_credentials"] = false
			refuses(t, l.try(newFeed("users", "upsert")).Err(), "access is denied")
		})
	}
}

// SeaweedFS keeps tables only in itself, so the proxy moves them.
func TestFilesInGoogleCloudStorage(t *testing.T) {
	l, gcs := newLake(t), testenv.GCS(t)
	storage := newProxy(t, gcs.Settings["endpoint"].(string))
	storage.guard(func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer vended" })
	l.behindProxy().editAnswers(func(_ *http.Request, answer map[string]any) {
		metadata := answer["metadata"].(map[string]any)
		metadata["location"] = gcs.URL + "/" + keyOf(metadata["location"].(string))
		answer["config"] = map[string]any{"gcs.oauth2.token": "vended"}
	})
	l.config["endpoint"] = storage.URL
	l.loadsAndReads()
	assert.Empty(t, l.Files("users"))
}

func TestANamespaceFollowsItsStreamUnlessOneIsSet(t *testing.T) {
	d := &destination{}
	assert.Equal(t, "public.orders", d.tableName(protocol.StreamID{Namespace: "Public", Name: "Orders"}).String())
	assert.Equal(t, "lighter.orders", d.tableName(protocol.StreamID{Name: "orders"}).String())
	d.cfg.Namespace = "raw.Shop"
	assert.Equal(t, "raw.Shop.orders", d.tableName(protocol.StreamID{Namespace: "public", Name: "orders"}).String())
}

func TestANamespaceOfSeveralLevels(t *testing.T) {
	l := newLake(t)
	l.config["namespace"] = l.Namespace + ".raw.shop"
	require.NoError(t, l.harness().Check())
	l.loadsAndReads()
}

func TestACatalogThatChoosesNoLocation(t *testing.T) {
	l := newLake(t)
	p := l.behindProxy()
	p.set(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables") && !bytes.Contains(bodyOf(r), []byte(`"location"`)) {
			http.Error(w, `{"error":{"message":"Location information cannot be null"}}`, http.StatusBadRequest)
			return
		}
		p.forward.ServeHTTP(w, r)
	})
	refuses(t, l.try(newFeed("users", "append")).Err(), `set "location"`)
	folder := testenv.S3(t).URL
	l.config["location"] = folder
	l.loadsAndReads()
	assert.Contains(t, l.Metadata("users").File, folder+"/"+l.Namespace+"/users/")
}
