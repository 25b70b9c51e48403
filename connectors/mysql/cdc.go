package mysql

import (
	"context"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A capture is one read of the tables that follow the binary log. It is the [cdc.Log] of its own Capture.
type capture struct {
	*source
	*cdc.Capture[*captured, binlog.Position]
	// copier is the session that holds snapshots, so that the source's own always sees the present.
	copier   *source
	settings logSettings
	log      *binlog.Server
	charsets map[string]*charset

	state logState
	// reached is where the last read ended.
	reached binlog.Position
	// transactions rises between any two that are read.
	transactions uint64
	// follower is nil while the log is not being read.
	follower *follower
	// snapshot is nil unless one is open.
	snapshot *snapshot
}

func (s *source) captures() bool { return s.config.Replication == "cdc" }

// ReadGlobal implements [sdk.GlobalReader].
func (s *source) ReadGlobal(ctx context.Context, read *sdk.GlobalRead) (err error) {
	if err := s.endSnapshot(ctx); err != nil { // that of the streams which were read in full
		return classify(err)
	}
	c := &capture{source: s, charsets: map[string]*charset{}}
	c.Capture = cdc.New(c, read, s.config.CheckpointRows)
	c.copier, err = openSource(ctx, s.config)
	if err != nil {
		return err
	}
	defer c.copier.Close()
	for _, stream := range read.Streams {
		t := &captured{relation: s.offered[stream.ID]}
		t.Stream = cdc.NewStream(stream, &t.state, &t.state.Progress)
		c.Tables = append(c.Tables, t)
	}
	defer c.detach()
	return classify(c.Run(ctx))
}

// Present implements [cdc.Log].
func (c *capture) Present(ctx context.Context) (binlog.Position, error) {
	status, err := c.logStatus(ctx, c.settings)
	return status.end, err
}

// State implements [cdc.Log]. The positions are in the tables' own states, since a table may be left out of some runs.
func (c *capture) State() (any, binlog.Position) {
	if c.follower != nil {
		c.follower.notePosition()
	}
	c.state.Serial = c.Serial
	return &c.state, c.reached
}

// Confirm does nothing, since the server drops its log by age, whoever has read it.
func (c *capture) Confirm(binlog.Position) {}

// Floor implements [cdc.Log].
func (c *capture) Floor() uint64 { return c.floorAt(c.reached) }

func (c *capture) floorAt(at binlog.Position) uint64 { return c.state.Shift + at.Number() }

// Isolate implements [cdc.Log].
func (c *capture) Isolate(_ context.Context, _ *captured, err error) *protocol.Failure {
	failure := protocol.AsFailure(classify(err))
	if failure.Kind == protocol.ConfigError || failure.Kind == protocol.SystemError && errorNumber(err) != 0 {
		return failure
	}
	return nil
}

// logServer returns the way to the log, which is that of the session.
func (s *source) logServer(ctx context.Context) (_ *binlog.Server, err error) {
	cfg := s.session.config
	server := &binlog.Server{Dial: s.config.DialFunc(), Address: cfg.Addr, User: cfg.User, Password: cfg.Passwd, TLS: cfg.TLS, MariaDB: s.session.mariaDB}
	server.Files = func(ctx context.Context) (names []string, err error) {
		files, err := s.logFiles(ctx)
		for _, file := range files {
			names = append(names, file.File)
		}
		return names, err
	}
	server.ID, err = s.serverID(ctx)
	if err != nil || !cfg.AllowFallbackToPlaintext {
		return server, err
	}
	cipher, err := s.variables(ctx, "SESSION STATUS", "Ssl_cipher")
	if cipher["ssl_cipher"] == "" {
		server.TLS = nil
	}
	return server, err
}

func (s *source) serverID(ctx context.Context) (id string, err error) {
	err = s.session.QueryRowContext(ctx, binlog.IDSQL(s.session.mariaDB)).Scan(&id)
	return id, err
}

// connectLog finds the way to the log, and makes sure that the copier is on the same server.
func (c *capture) connectLog(ctx context.Context) (err error) {
	c.log, err = c.logServer(ctx)
	if err != nil {
		return err
	}
	id, err := c.copier.serverID(ctx)
	if err == nil && id != c.log.ID {
		return binlog.ErrOtherServer
	}
	return err
}

// nameOf returns a table's name as the server compares it.
func (s logSettings) nameOf(database, table string) binlog.Name {
	if s.foldsNames {
		return binlog.Name{Database: strings.ToLower(database), Table: strings.ToLower(table)}
	}
	return binlog.Name{Database: database, Table: table}
}
