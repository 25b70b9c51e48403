package mysql

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
)

const systemScheme = "mysql:"

// system returns the System of a [protocol.Place] on this server. The place's
// Path is a database and a table.
//
// A copy of the data folder has the same server_uuid, and MariaDB has none. So the
// running process is named, by where it is and by the second in which it started.
func (s *session) system(ctx context.Context) (string, error) {
	var where string
	err := s.QueryRowContext(ctx, "SELECT concat_ws(' ', hex(@@hostname), @@port, hex(@@datadir), @@server_id)").Scan(&where)
	if err != nil {
		return "", classify(err)
	}
	// The low 24 bits are a counter. Some servers that only speak the protocol lack the function.
	var started uint64
	err = classify(s.QueryRowContext(ctx, "SELECT uuid_short() >> 24").Scan(&started))
	if err != nil && protocol.AsFailure(err).Kind != protocol.ConfigError {
		return "", err
	}
	return fmt.Sprintf("%s%x/%d", systemScheme, sha256.Sum256([]byte(where)), started), nil
}
