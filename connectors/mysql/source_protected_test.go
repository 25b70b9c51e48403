package mysql

import (
	"testing"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
)

func TestG8TheLookbackKeysItsDigests(t *testing.T) { eachSource(t, readtest.G8) }
