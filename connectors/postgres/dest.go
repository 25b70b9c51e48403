package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Destination is destination-postgres.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-postgres",
	Title:       "PostgreSQL",
	Description: "Loads each stream into a typed table, and commits its checkpoint with its rows.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	Features:    append(slices.Clip(sqlload.Features), protocol.FeatureDigest),
}, openDestination)

// DestinationConfig is the config of [Destination].
type DestinationConfig struct {
	Connection
	Schema string `json:"schema,omitempty" title:"Schema" doc:"The schema for all tables. The default is each stream's namespace, or public if it has none."`
	sqlload.Options
}

type destination struct {
	*sqlload.Stager
	*sqlload.Reader
	dialect *destDialect
}

// destSettings suit merges: one-off statements over many rows.
const destSettings = `SELECT set_config('jit', 'off', false), set_config('work_mem', greatest(setting::int, 32768)::text, false),
	current_setting('server_encoding'), has_database_privilege(current_database(), 'TEMPORARY')
FROM pg_catalog.pg_settings WHERE name = 'work_mem'`

func openDestination(ctx context.Context, config DestinationConfig) (*destination, error) {
	conn, err := config.dial(ctx)
	if err != nil {
		return nil, err
	}
	if err := claimSession(ctx, conn, "a destination"); err != nil { // for its locks and temporary tables
		_ = conn.Close(ctx)
		return nil, err
	}
	d := &destDialect{config: config.Connection, conn: conn, tr: destTraits}
	rows, err := d.Query(ctx, destSettings)
	if err == nil && rows[0][2] != "UTF8" && rows[0][2] != "SQL_ASCII" {
		err = protocol.Configf("the database's encoding is %s, which cannot hold all text", rows[0][2]).
			WithHint("load into a database created with ENCODING 'UTF8'")
	}
	if err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	if rows[0][3] != "t" {
		d.tr.TempSchema = ""
	}
	stager := sqlload.NewStager(d, config.Schema, config.Options)
	asSource := func(ctx context.Context) (sqlload.Source, error) {
		return openSource(ctx, SourceConfig{Connection: config.Connection})
	}
	return &destination{stager, sqlload.NewReader(stager.Destination, asSource, classifyRead), d}, nil
}

func (d *destination) Close() error {
	return errors.Join(d.Reader.Close(), disconnect(d.dialect.conn))
}

func (d *destination) Identity(ctx context.Context) (protocol.Identity, error) {
	id, err := d.dialect.config.identify(ctx, d.dialect.conn)
	id.Instance += "/" + d.Home() // each schema has its own checkpoints
	return id, err
}

func (d *destination) Check(ctx context.Context) error {
	rows, err := d.dialect.Query(ctx, `SELECT current_setting('transaction_read_only'), coalesce(
		(SELECT has_schema_privilege(oid, 'CREATE') FROM pg_catalog.pg_namespace WHERE nspname = $1),
		has_database_privilege(current_database(), 'CREATE'))`, d.Home())
	switch {
	case err != nil:
		return err
	case rows[0][0] == "on":
		return protocol.Configf("the database is read-only").WithHint("connect to the primary server, as a user that may write")
	case rows[0][1] != "t":
		return protocol.Configf("the user may not create tables in schema %q, where checkpoints are kept", d.Home()).
			WithHint(`grant it CREATE there, or set "schema" to a place where it may`)
	}
	return d.CheckLedger(ctx)
}
