package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const readinessSQL = `
SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('server_version_num')::int, pg_is_in_recovery(),
	current_setting('wal_level') = 'logical', current_setting('max_wal_senders')::int, current_setting('max_replication_slots')::int,
	EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
		OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')),
	has_database_privilege(current_database(), 'CREATE') OR EXISTS (SELECT FROM pg_catalog.pg_publication WHERE starts_with(pubname, $1))`

// checkCapture fails with all that the server and the role lack, and warns of
// what concerns only some tables. It writes nothing.
func (s *source) checkCapture(ctx context.Context) error {
	var (
		user, database                          string
		version, senders, slots                 int
		standby, logical, replicates, publishes bool
	)
	err := s.conn.QueryRow(ctx, readinessSQL, slotPrefix).Scan(&user, &database, &version, &standby, &logical, &senders, &slots, &replicates, &publishes)
	switch {
	case err != nil:
		return err
	case version < 13_00_00:
		return protocol.CodeCDCNotSetUp.Refusef("change data capture needs PostgreSQL 13 or later").WithHint(`upgrade the server, or set "replication" to "cursor"`)
	case standby:
		return protocol.CodeCDCNotSetUp.Refusef("change data capture cannot read from a standby").WithHint(`connect to the primary, or set "replication" to "cursor"`)
	}
	var lacks, fixes []string
	need := func(has bool, what, fix string) {
		if !has {
			lacks, fixes = append(lacks, what), append(fixes, fix)
		}
	}
	need(logical, "wal_level = logical", "ALTER SYSTEM SET wal_level = logical;")
	need(senders > 0, "max_wal_senders above 0", "ALTER SYSTEM SET max_wal_senders = 10;")
	need(slots > 0, "max_replication_slots above 0", "ALTER SYSTEM SET max_replication_slots = 10;")
	then := ""
	if lacks != nil {
		then = " and restart the server"
	}
	need(replicates, "a user with REPLICATION", "ALTER ROLE "+user+" REPLICATION;")
	if lacks != nil {
		return protocol.CodeCDCNotSetUp.Refusef("change data capture needs %s", strings.Join(lacks, ", and ")).
			WithHint("as a superuser, run each statement by itself: %s%s", strings.Join(fixes, " "), then)
	}
	if err := s.checkProxyReplicates(ctx); err != nil {
		return err
	}
	if !publishes {
		sdk.Warnf(ctx, "the user may not create a publication. Run GRANT CREATE ON DATABASE %s TO %s; or have an administrator run the SQL that the first sync prints", database, user)
	}
	relations, err := s.relations(ctx)
	if err != nil {
		return err
	}
	if err := s.loadFamilies(ctx, relations); err != nil {
		return err
	}
	for _, rel := range relations {
		rel.warnIfNotCapturable(ctx, user)
	}
	return nil
}

// obstacle says why the relation's changes cannot be captured, and what would help, or nothing if they can.
func (rel *relation) obstacle() string {
	root := rel.family[0]
	switch key := rel.captureKey(); {
	case !root.isTable():
		return "it is not a table"
	case !root.partitioned() && len(rel.family) > 1:
		return "other tables inherit from it, and their changes are not logged as its own"
	case root.secured:
		return "the log would show rows that its row-level security policies hide. Give the user BYPASSRLS"
	case root.deferrable && root.identity == nil:
		return "its primary key is deferrable, so two rows may share a key in the log. Run ALTER TABLE " + root.name + " REPLICA IDENTITY USING INDEX with a unique index"
	case root.partitioned() && key == nil:
		return "it is partitioned and has no primary key, so publishing it would make UPDATE and DELETE fail on a new partition. Add a primary key"
	case root.generatedIdentity:
		return "its replica identity has a generated column, which the log leaves out"
	case slices.ContainsFunc(key, func(name string) bool { return rel.Column(name) == nil }):
		return "the user may not read its key. Run GRANT SELECT ON " + root.name + " to the user"
	case cdc.NameClash(&rel.Table) != "":
		return cdc.NameClash(&rel.Table)
	}
	for _, m := range rel.family {
		switch {
		case m.partitioned():
		case !m.isTable():
			return "its partition " + m.name + " is a foreign table"
		case !m.logged:
			return m.name + " is unlogged. Run ALTER TABLE " + m.name + " SET LOGGED;"
		case m.full:
		case m.identity == nil:
			return "it has no replica identity, so publishing it would make UPDATE and DELETE fail. Add a primary key, or run ALTER TABLE " + m.name + " REPLICA IDENTITY FULL;"
		case !slices.Equal(m.identity, rel.captureKey()):
			return "a partition has another replica identity than the table. Run ALTER TABLE " + m.name + " REPLICA IDENTITY DEFAULT;"
		}
	}
	return ""
}

// captureKey returns the key by which the log names a row, or nil if it gives the whole row and there is none.
func (rel *relation) captureKey() []string {
	if identity := rel.family[0].identity; identity != nil {
		return identity
	}
	return rel.Key
}

// offerCapture turns the stream of a relation that can be captured into one that follows the log.
func (s *source) offerCapture(rel *relation) sdk.Stream {
	if rel.obstacle() != "" {
		return s.stream(rel)
	}
	rel.Key, s.offered[rel.ID] = rel.captureKey(), rel
	return cdc.Offer(s.stream(rel), "write-ahead log")
}

func (rel *relation) warnIfNotCapturable(ctx context.Context, user string) {
	warnIfSelected := func(format string, args ...any) {
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeWarning, Stream: rel.ID, IfSelected: true, Message: fmt.Sprintf(format, args...)})
	}
	switch why, root := rel.obstacle(), rel.family[0]; {
	case !root.isTable():
	case why != "" && root.published:
		sdk.Warnf(ctx, "table %s cannot be captured any longer, and while it is published its UPDATE and DELETE may fail: %s", rel.ID, why)
	case why != "":
		warnIfSelected("table %s is not captured, and can only be read in full or by a cursor: %s", rel.ID, why)
	case !root.owned && !root.published:
		warnIfSelected("only a table's owner may publish it. For those of %s, have an administrator run the SQL that the sync prints, "+
			"or give the user all the owner's rights: GRANT %[1]s TO %s;", root.owner, user)
	}
}
