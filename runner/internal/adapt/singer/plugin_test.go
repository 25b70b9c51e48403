package singer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func TestEveryTapOnTheSDKTakesBatchConfig(t *testing.T) {
	const rest = `"capabilities": ["discover"], "settings": {"properties": {"files": {}}}}`
	for _, tt := range []struct {
		role  protocol.Role
		about string
		takes bool
	}{
		{protocol.RoleSource, `{"sdk_version": "0.54.5", ` + rest, true},
		{protocol.RoleSource, `{` + rest, false},
		{protocol.RoleDestination, `{"sdk_version": "0.54.5", ` + rest, false},
	} {
		label := DescribeImage(tt.role, nil, nil, []byte(tt.about))
		p, err := (&session{descriptor: &descriptor{carried: parseObject(label)}}).probe()
		require.NoError(t, err)
		assert.True(t, p.hasSetting("files"))
		assert.Equal(t, tt.takes, p.hasSetting("batch_config"), "%s %s", tt.role, tt.about)
	}
}
