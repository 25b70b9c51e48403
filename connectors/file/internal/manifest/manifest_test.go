package manifest

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A crowded store refuses some writes, after each of which a rival's may have changed the tag.
type crowded struct {
	objstore.Store
	refusal                error
	refusals, rivals, sent int
}

func (*crowded) URL(key string) string { return key }

func (c *crowded) Get(context.Context, string) ([]byte, string, error) {
	return []byte(`{"version":1}`), strconv.Itoa(min(c.sent, c.rivals)), nil
}

func (c *crowded) Swap(context.Context, string, []byte, string) (string, error) {
	if c.sent++; c.sent <= c.refusals {
		return "", c.refusal
	}
	return "ours", nil
}

func TestUpdateWaitsOnlyWhileOthersGetAhead(t *testing.T) {
	busy, denied := &protocol.Failure{Kind: protocol.TransientError, Message: "too many requests"}, protocol.Configf("access is denied")
	for name, tt := range map[string]struct {
		store crowded
		sent  int
		err   error
	}{
		"a long queue":          {crowded{refusal: busy, refusals: 100, rivals: 100}, 101, nil},
		"nobody gets through":   {crowded{refusal: busy, refusals: 100}, maxStalls, busy},
		"waiting will not help": {crowded{refusal: denied, refusals: 100, rivals: 100}, 1, denied},
	} {
		_, err := (&Root{Store: &tt.store}).Update(t.Context(), func(*Manifest) error { return nil })
		assert.Equal(t, tt.err, err, name)
		assert.Equal(t, tt.sent, tt.store.sent, name)
	}
}
