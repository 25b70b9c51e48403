package cdk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
)

func TestTheCauseIsPreferredOnlyToTheFixedMessage(t *testing.T) {
	const fixed = "Something went wrong in the connector. See the logs for more details."
	for _, tt := range []struct{ message, internal, want string }{
		{"the token has expired", "401", "the token has expired"},
		{fixed, "KeyError: 'id'", "KeyError: 'id'"},
		{fixed, "", fixed},
		{"", "401", "401"},
	} {
		assert.Equal(t, tt.want, cdk.Cause(&protocol.ErrorTrace{Message: tt.message, InternalMessage: tt.internal}))
	}
}

func TestAttemptsAreCountedFromZeroForTheKits(t *testing.T) {
	assert.Subset(t, cdk.Environment("a/b:1", 7, 2), []string{"WORKER_CONNECTOR_IMAGE=a/b:1", "WORKER_JOB_ID=7", "WORKER_JOB_ATTEMPT=1"})
	assert.Contains(t, cdk.Environment("a/b:1", 0, 0), "WORKER_JOB_ATTEMPT=0")
}
