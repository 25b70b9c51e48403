package connector

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// settings is a config with the updates that the connector has made to it.
//
// An update is saved twice. All of it is kept under the config that the user
// wrote, and so ends with any edit. Its secrets are also kept under the secrets
// that the user wrote, so that a rotated token outlives an edit of anything
// else, and ends when the user gives a new one.
type settings struct {
	connector             *Connector
	filled                json.RawMessage
	configKey, secretsKey string
	mu                    sync.Mutex
}

const updateVersion = 1

// An update is the stored form of what a connector changed.
type update struct {
	Version int                 `json:"version"`
	Keys    map[string]any      `json:"keys,omitempty"`
	Secrets []configspec.Secret `json:"secrets,omitempty"`
}

func newSettings(c *Connector, written, filled json.RawMessage) *settings {
	ref := c.Endpoint.Ref
	name := ref.Name()
	// Or an image could rewrite the config of one of ours, just by taking its name.
	if ref.Kind == launch.Image && !strings.HasPrefix(ref.Target, launch.LocalRegistry) {
		name = "image " + name
	}
	s := &settings{connector: c, filled: filled, configKey: fmt.Sprintf("config %s %s", name, written)}
	if secrets := markedSecrets(c.Schema, written); len(secrets) > 0 {
		s.secretsKey = fmt.Sprintf("secrets %s %q", name, secrets)
	}
	return s
}

// markedSecrets returns the secrets that are whole values, in a fixed order.
func markedSecrets(schema *configspec.Schema, config json.RawMessage) []configspec.Secret {
	all := schema.Secrets(config)
	var whole []configspec.Secret
	for path, value := range jsontree.Leaves(jsontree.Decode(config)) {
		if i := slices.IndexFunc(all, func(s configspec.Secret) bool {
			return s.Value != "" && s.Value == value && slices.Equal(s.Path, path)
		}); i >= 0 {
			whole = append(whole, all[i])
		}
	}
	return whole
}

func (s *settings) load(ctx context.Context, key string) (update, error) {
	u := update{Keys: map[string]any{}}
	if key == "" {
		return u, nil
	}
	raw, err := s.connector.runtime.Cache.Secret(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return u, nil
	} else if err != nil {
		return u, err
	}
	dec := json.NewDecoder(strings.NewReader(string(raw)))
	dec.UseNumber()
	if err := dec.Decode(&u); err != nil || u.Version > updateVersion {
		return u, protocol.CodeNewerFormat.Refusef("the saved config update of %s is of a newer format", s.connector).WithHint("upgrade the runner")
	}
	return u, nil
}

// current returns the config to start a command with. It reads the store each
// time, since another job may have rotated a token.
func (s *settings) current(ctx context.Context) (json.RawMessage, error) {
	all, err := s.load(ctx, s.configKey)
	if err != nil {
		return nil, err
	}
	rotated, err := s.load(ctx, s.secretsKey)
	if err != nil {
		return nil, err
	}
	config, err := s.merge(all.Keys, rotated.Secrets)
	s.mask(config, all.Keys)
	return config, err
}

func (s *settings) merge(keys map[string]any, secrets []configspec.Secret) (json.RawMessage, error) {
	tree, _ := jsontree.Decode(s.filled).(map[string]any)
	maps.Copy(tree, keys)
	for _, secret := range secrets {
		jsontree.Set(tree, secret.Path, secret.Value)
	}
	return protocol.Marshal(tree)
}

// mask hides the marked secrets, and updated values that merely look like one.
func (s *settings) mask(config json.RawMessage, updated map[string]any) {
	s.connector.mask(config)
	for path, value := range jsontree.Leaves(updated) {
		if text, ok := value.(string); ok && len(text) >= 12 && configspec.LooksSecret(path[len(path)-1]) {
			s.connector.runtime.Masker.Add(text)
		}
	}
}

// save keeps a CONTROL message's config. Nothing may stop it: the token that it
// replaces is already spent.
func (s *settings) save(ctx context.Context, changed json.RawMessage) error {
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, _ := jsontree.Decode(changed).(map[string]any)
	s.mask(changed, keys)
	all, err := s.load(ctx, s.configKey)
	if err != nil {
		return err
	}
	before, err := s.current(ctx)
	if err != nil {
		return err
	}
	tree, _ := jsontree.Decode(before).(map[string]any)
	maps.Copy(tree, keys)
	maps.Copy(all.Keys, keys)
	after, err := protocol.Marshal(tree)
	if err != nil {
		return err
	}
	s.connector.mask(after)
	rotated := update{Secrets: markedSecrets(s.connector.Schema, after)}
	return errors.Join(s.store(ctx, s.secretsKey, rotated), s.store(ctx, s.configKey, all))
}

func (s *settings) store(ctx context.Context, key string, u update) error {
	if key == "" {
		return nil
	}
	u.Version = updateVersion
	raw, err := protocol.Marshal(u)
	if err != nil {
		return err
	}
	return s.connector.runtime.Cache.SaveSecret(ctx, key, raw)
}

var refreshTokenKey = regexp.MustCompile(`(?i)refresh[_-]?token$`)

// HasRefreshToken reports whether the config holds an OAuth refresh token. Some servers replace that each time it is used.
func (e Endpoint) HasRefreshToken() bool {
	for path, value := range jsontree.Leaves(jsontree.Decode(e.Config.JSON())) {
		text, _ := value.(string)
		if text != "" && len(path) > 0 && refreshTokenKey.MatchString(path[len(path)-1]) {
			return true
		}
	}
	return false
}

var passwordLike = regexp.MustCompile(`(?i)pass(word|phrase|wd)?$`)

// ConfigDigest stands in for the identity of a connector that reports none. It
// leaves out passwords, which only prove who a named user is, and covers other
// secrets, since a token may be all that tells two accounts apart.
func (c *Connector) ConfigDigest() string {
	h := sha256.New()
	for path, value := range jsontree.Leaves(jsontree.Decode(c.Endpoint.Config.JSON())) {
		if len(path) == 0 || passwordLike.MatchString(path[len(path)-1]) {
			continue
		}
		text := fmt.Sprint(value)
		if u, err := url.Parse(text); err == nil && u.User != nil {
			u.User = url.User(u.User.Username())
			text = u.String()
		}
		fmt.Fprintf(h, "%q=%q\n", path, text)
	}
	return fmt.Sprintf("config:%x", h.Sum(nil)[:12])
}
