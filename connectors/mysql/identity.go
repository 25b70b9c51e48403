package mysql

import (
	"context"
	"regexp"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// Each server has a server_uuid of its own, so that changes with a failover. What
// a primary and its replicas have in common is the servers whose transactions they hold.

var uuidForm = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// writers returns, in order, the server_uuid of each server whose transactions this one holds. Only GTIDs say so.
func (s *session) writers(ctx context.Context) ([]string, error) {
	if s.mariaDB {
		return nil, nil
	}
	var executed string
	err := s.QueryRowContext(ctx, "SELECT @@global.gtid_executed").Scan(&executed)
	if errorNumber(err) == errUnknownVariable { // of a server that only speaks the protocol
		return nil, nil
	}
	return slices.Sorted(slices.Values(uuidForm.FindAllString(executed, -1))), classify(err)
}

const errUnknownVariable = 1193

// Identity names a writer rather than the server, which may be a replica that no other has heard of.
func (s *source) Identity(ctx context.Context) (protocol.Identity, error) {
	id, err := s.session.identify(ctx)
	if err != nil {
		return id, err
	}
	writers, err := s.session.writers(ctx)
	if len(writers) > 0 {
		id.Instance = writers[0]
	}
	if id.Instance == "" && s.config.Tunneled() { // nothing else tells apart two servers that have one private address
		id.Instance = "through " + s.config.SSH.Address()
	}
	return id, err
}

// Predecessors implements [sdk.Successor]. The cursor's own checks then find what a replica had not yet received, as they do after a restore.
func (s *source) Predecessors(ctx context.Context) ([]string, error) {
	own, err := s.session.identify(ctx)
	if err != nil || own.Instance == "" {
		return nil, err
	}
	writers, err := s.session.writers(ctx)
	return append(writers, own.Instance), err
}
