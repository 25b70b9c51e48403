package sqlite

import (
	"testing"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
)

func TestG8TheLookbackKeysItsDigests(t *testing.T) { readtest.G8(sourceDB(t)) }

func TestSourceOpensAStateWithKeyedDigests(t *testing.T) {
	readtest.KeyedStates(sourceDB(t), `{"version":2,"cursor":"at","kind":"timestamp","order":["at"],"seen":"AAkA9v/stcbXw+rov0QBAAD//w==","digest":{"key_id":"65031ead"}}`)
}
