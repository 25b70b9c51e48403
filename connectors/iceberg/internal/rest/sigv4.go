package rest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/lighterdata/lighter/protocol"
)

// SigV4 signs requests as AWS does. It is an [httpx.Auth].
type SigV4 struct {
	// Service is the signing name, such as "glue".
	Service     string
	Region      string
	Credentials aws.CredentialsProvider
}

// Apply signs the request with its body.
func (s SigV4) Apply(ctx context.Context, _ *http.Client, r *http.Request) error {
	credentials, err := s.Credentials.Retrieve(ctx)
	if err != nil {
		return &protocol.Failure{
			Kind: protocol.ConfigError, MayPass: true, Message: "there are no AWS credentials to sign the request with", Err: err,
			Hint: `set "access_key_id" and "secret_access_key", or give the machine a role`,
		}
	}
	body, err := r.GetBody()
	if err != nil {
		return err
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, body); err != nil {
		return err
	}
	payload := hex.EncodeToString(digest.Sum(nil))
	r.Header.Set("X-Amz-Content-Sha256", payload)
	return v4.NewSigner().SignHTTP(ctx, credentials, r, payload, s.Service, s.Region, time.Now())
}
