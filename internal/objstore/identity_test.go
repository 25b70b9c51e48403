package objstore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestS3TakesTheCredentialsOfEKSPodIdentity(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": "key-for-%s", "SecretAccessKey": "secret", "Token": "session"}`, r.Header.Get("Authorization"))
	}))
	defer agent.Close()
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("this-pod"), 0o600))
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", tokenFile)

	bucket, err := openS3(t.Context(), "lake", Config{Cloud: Cloud{Endpoint: agent.URL}})
	require.NoError(t, err)
	credentials, err := bucket.(*s3Bucket).client.Options().Credentials.Retrieve(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "key-for-this-pod", credentials.AccessKeyID)
}

func TestGCSTakesTheTokenOfGKEsMetadataServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token": "token-of-this-pod", "token_type": "Bearer", "expires_in": 3600}`)
	}))
	defer server.Close()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())

	tokens, err := gcsTokens(t.Context(), Config{}, nil)
	require.NoError(t, err)
	token, err := tokens.Token()
	require.NoError(t, err)
	assert.Equal(t, "token-of-this-pod", token.AccessToken)
}
