package postgres

import (
	"testing"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
)

func TestG8TheLookbackKeysItsDigests(t *testing.T) { readtest.G8(sourceDB(t)) }
