package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Destination is destination-sqlite.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-sqlite",
	Title:       "SQLite",
	Description: "Loads each stream into a typed table of its name, and commits its checkpoint with its rows.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	Features:    append(slices.Clip(sqlload.Features), protocol.FeatureOneWriter),
}, openDestination)

// DestinationConfig is the config of [Destination].
type DestinationConfig struct {
	Connection
	sqlload.Options
}

type destination struct {
	*sqlload.Stager
	*sqlload.Reader
	dialect *destDialect
}

// openDestination leaves the file alone; the first write creates it.
func openDestination(_ context.Context, config DestinationConfig) (*destination, error) {
	d := &destDialect{Connection: config.Connection, locks: map[string]*session{}}
	stager := sqlload.NewStager(d, "", config.Options)
	asSource := func(ctx context.Context) (sqlload.Source, error) {
		return openSource(ctx, SourceConfig{Connection: config.Connection})
	}
	return &destination{stager, sqlload.NewReader(stager.Destination, asSource, config.classify), d}, nil
}

func (d *destination) Close() error {
	if d.dialect.db == nil {
		return nil
	}
	return errors.Join(d.Reader.Close(), d.dialect.db.Close())
}

func (d *destination) Identity(context.Context) (protocol.Identity, error) {
	return d.dialect.identify()
}

func (d *destination) Check(ctx context.Context) error {
	// Missing folders are created later, so it is the nearest one that must be a folder.
	path := filepath.Clean(d.dialect.Path)
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		info, err := os.Stat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: `check "path", and the permissions of its folders`}
		case at == path && info.IsDir():
			return protocol.Configf("%s is a folder", path).WithHint(`set "path" to a file, such as %s`, filepath.Join(path, "data.db"))
		}
		break
	}
	return d.CheckLedger(ctx)
}
