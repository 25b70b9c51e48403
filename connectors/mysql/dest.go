package mysql

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Destination is destination-mysql.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-mysql",
	Title:       "MySQL and MariaDB",
	Description: "Loads each stream into a typed table, and commits its checkpoint with its rows.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	Features:    sqlload.Features,
}, openDestination)

// DestinationConfig is the config of [Destination].
type DestinationConfig struct {
	Connection
	Schema string `json:"schema,omitempty" title:"Schema" doc:"The database for all tables. The default is the connection's database, unless a stream's namespace is set."`
	sqlload.Options
}

type destination struct {
	*sqlload.Stager
	*sqlload.Reader
	dialect *destDialect
}

func openDestination(ctx context.Context, config DestinationConfig) (*destination, error) {
	db, err := config.connect(ctx)
	if err != nil {
		return nil, err
	}
	d := &destDialect{db: db, tr: destTraits, collation: "utf8mb4_0900_bin"}
	if err := d.setUp(ctx, cmp.Or(db.config.DBName, config.Schema)); err != nil {
		_ = db.Close()
		return nil, err
	}
	stager := sqlload.NewStager(d, config.Schema, config.Options)
	asSource := func(ctx context.Context) (sqlload.Source, error) {
		return openSource(ctx, SourceConfig{Connection: config.Connection})
	}
	return &destination{stager, sqlload.NewReader(stager.Destination, asSource, classify), d}, nil
}

// setUp fits the dialect to the server.
func (d *destDialect) setUp(ctx context.Context, database string) error {
	if database == "" {
		return protocol.Configf("the config names no database").WithHint(`set "database", or end "url" with its name`)
	}
	// Keys are compared whole, and a note is not taken for a warning.
	if err := d.run(ctx, "SET max_sort_length = 16384, sort_buffer_size = 4194304, sql_notes = 0, sql_safe_updates = 0"); err != nil {
		return err
	}
	// Strict InnoDB refuses a wide table for the rows that it might get. Not every user may change that.
	if err := d.run(ctx, "SET innodb_strict_mode = 0"); err != nil && errorNumber(err) != 1227 {
		return err
	}
	rows, err := d.Query(ctx, "SELECT @@lower_case_table_names + 0, @@local_infile + 0, @@max_allowed_packet")
	if err != nil {
		return err
	}
	d.needsKeys, err = d.requiresPrimaryKeys(ctx)
	if err != nil {
		return err
	}
	if d.db.mariaDB {
		d.collation = "utf8mb4_nopad_bin"
	}
	d.tr.Schema, d.tr.FoldTables, d.infile = database, rows[0][0] != "0", rows[0][1] == "1"
	d.maxPacket, err = strconv.Atoi(rows[0][2])
	return err
}

func (d *destination) Close() error { return errors.Join(d.Reader.Close(), d.dialect.db.Close()) }

func (d *destination) Identity(ctx context.Context) (protocol.Identity, error) {
	id, err := d.dialect.db.identify(ctx)
	id.Instance += "/" + d.Home() // each schema has its own checkpoints
	return id, err
}

func (d *destination) Check(ctx context.Context) error {
	rows, err := d.dialect.Query(ctx, "SELECT @@read_only + 0")
	if err != nil {
		return err
	}
	if rows[0][0] != "0" {
		return protocol.Configf("the server is read-only").WithHint("connect to the primary server")
	}
	return d.CheckLedger(ctx)
}
