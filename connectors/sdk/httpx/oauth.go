package httpx

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// SavedTokens is where the runner hands back rotated tokens. A config that uses
// [OAuth2] must embed it.
type SavedTokens struct {
	OAuthTokens string `json:"oauth_tokens,omitempty" secret:"true" hidden:"true" doc:"Kept by the runner when a refresh token is rotated."`
}

const tokensVersion = 1

type tokens struct {
	Version int `json:"version"`
	// From is a digest of the credentials that these descend from, so that new ones win.
	From  string        `json:"from"`
	Token *oauth2.Token `json:"token"`
}

// OAuth2 gets access tokens with a refresh token or, without one, with the
// client's credentials. A rotated refresh token goes to the runner before
// anything else is done, with its access token, which spares the next process
// a rotation of its own.
type OAuth2 struct {
	TokenURL, ClientID, ClientSecret, RefreshToken string
	Scopes                                         []string
	Saved                                          SavedTokens

	mu       sync.Mutex
	token    *oauth2.Token
	obtained time.Time
	config   oauth2.Config // remembers how the server wants the client's secret
}

// Apply implements [Auth].
func (o *OAuth2) Apply(ctx context.Context, client *http.Client, r *http.Request) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.token == nil {
		if err := o.restore(); err != nil {
			return err
		}
	}
	if !o.token.Valid() {
		if err := o.renew(ctx, client); err != nil {
			return fmt.Errorf("get an OAuth token: %w", err)
		}
	}
	o.token.SetAuthHeader(r)
	return nil
}

func (o *OAuth2) origin() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", o.TokenURL, o.ClientID, o.RefreshToken)))
}

func (o *OAuth2) restore() error {
	var saved tokens
	if text := o.Saved.OAuthTokens; text != "" && (json.Unmarshal([]byte(text), &saved) != nil || saved.Version > tokensVersion) {
		return protocol.CodeNewerFormat.Refusef("the saved OAuth tokens are of a newer format").WithHint("upgrade the connector, or give it a new refresh token")
	}
	o.config = oauth2.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: o.TokenURL}}
	if o.token = saved.Token; saved.From != o.origin() || o.token == nil {
		o.token = &oauth2.Token{RefreshToken: o.RefreshToken}
	}
	return nil
}

func (o *OAuth2) renew(ctx context.Context, client *http.Client) (err error) {
	// The old token may be spent as soon as the server has it, so the answer is awaited.
	exchange := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	var token *oauth2.Token
	if o.RefreshToken != "" {
		token, err = o.config.TokenSource(exchange, o.token).Token()
	} else {
		token, err = (&clientcredentials.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: o.TokenURL, Scopes: o.Scopes}).Token(exchange)
	}
	if err != nil {
		return o.failure(err)
	}
	o.token, o.obtained = token, time.Now()
	if o.RefreshToken == "" || token.RefreshToken == o.RefreshToken {
		return nil
	}
	saved, err := json.Marshal(tokens{tokensVersion, o.origin(), token})
	if err != nil {
		return err
	}
	return sdk.UpdateConfig(ctx, map[string]any{"oauth_tokens": string(saved)})
}

// failure leaves out the response's body, which the library's errors quote.
func (o *OAuth2) failure(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return transportFailure(err)
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return protocol.Configf("the answer holds no token").WithHint("check token_url")
	}
	f := statusFailure(&Response{Status: refusal.Response.StatusCode}, fmt.Sprintf("%.60s", scrub(refusal.ErrorCode, o.known())), true)
	// As text, so that it is not taken for the API's own status.
	f.Message, f.Err = f.Err.Error(), nil
	if f.Kind == protocol.ConfigError {
		f.Hint = "check token_url, client_id and client_secret; a refresh token that has expired or was used elsewhere must be replaced"
	}
	return f
}

// expire drops the access token, unless it is newer than the request that was refused.
func (o *OAuth2) expire(sent time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.obtained.Before(sent) {
		o.token = &oauth2.Token{RefreshToken: o.token.RefreshToken}
	}
}

func (o *OAuth2) known() []string {
	token := cmp.Or(o.token, &oauth2.Token{})
	return []string{o.ClientSecret, o.RefreshToken, token.RefreshToken, token.AccessToken}
}

func (o *OAuth2) secrets() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.known()
}
