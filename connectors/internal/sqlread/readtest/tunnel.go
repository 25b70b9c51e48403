package readtest

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// SameIdentity checks that two configs report one identity.
func SameIdentity(a, b Database) {
	identify := func(db Database) *protocol.Identity {
		out, reply := db.Harness().Request(protocol.Request{Command: protocol.CommandCheck})
		require.NoError(db.T, out.Err())
		require.NotNil(db.T, reply.Identity)
		return reply.Identity
	}
	assert.Equal(a.T, identify(a), identify(b))
}

// ThroughATunnelThatIsCut reads the table "large", which must have 3 MB or more.
func ThroughATunnelThatIsCut(db Database) {
	bastion, proxy := testenv.SSH(db.T).Proxy(db.T)
	s := db.With("ssh", bastion.Tunnel()).Sync("large", "")
	proxy.CutAt.Store(proxy.Received.Load() + 1<<20)
	failure := s.Try()
	require.NotNil(db.T, failure)
	assert.Equal(db.T, protocol.TransientError, failure.Kind, failure)
	assert.Equal(db.T, db.Sync("large", "").Run(), s.Run())

	// The name is the SSH server's to resolve, so it is the one that this refusal quotes.
	tunnel := testenv.StartSSH(db.T, "PermitOpen none").Tunnel()
	assert.ErrorContains(db.T, db.With("ssh", tunnel).With("host", "localhost").Harness().Check(), "open a tunnel to localhost:")
}
