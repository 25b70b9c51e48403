package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
)

// A logState is the shared part of a checkpoint.
type logState struct {
	Version int `json:"version"`
	// Serial is the last value of [cdc.FieldLSN] that was given out.
	Serial uint64 `json:"serial"`
	// Shift is added to a position's number, so that the field still rises on a server whose files have lower numbers.
	Shift uint64 `json:"shift,omitempty"`
}

// A tableState says that the destination has all of a table's changes before a position.
type tableState struct {
	cdc.Progress
	logPlace
	// shape is that at the position. The log does not name a row's columns.
	shape
	// HashedKeys is as in [sqltext.Definition], at the end of the last read. The log may still have rows with their hidden columns.
	HashedKeys int `json:"hashed_keys,omitempty"`
	// Held says what the destination has under each name that it was sent.
	Held    map[string]holding `json:"held"`
	Parents []parentKey        `json:"parents,omitempty"`
	// Lost, if set, says why the log no longer gives the table's rows, which have to be replaced.
	Lost string `json:"lost,omitempty"`
	// ReadsOn, beside Lost, says that Columns are still known, so that a history gets the later changes as versions.
	ReadsOn bool `json:"reads_on,omitempty"`
	// Unread, beside Lost, says why a logged change could not be made a version. The history takes no later ones, and stops.
	Unread string `json:"unread,omitempty"`
	// Shadows are the tables that may take its name. NameIsFree says that no table has that at the position.
	Shadows    []shadow `json:"shadows,omitempty"`
	NameIsFree bool     `json:"name_is_free,omitempty"`
	// DatabaseCharset is the default one of a table that is created beside it, if that is known.
	DatabaseCharset string `json:"database_charset,omitempty"`
	// Uncopied says that the first copy is still to be made.
	Uncopied bool `json:"uncopied,omitempty"`
}

// A logPlace is a position in the log of a server.
type logPlace struct {
	Server   string          `json:"server"`
	Position binlog.Position `json:"position"`
}

// A gap is the reason why the log does not reach back to a position.
type gap string

func (g gap) Error() string { return string(g) }

const (
	errPurged   gap = "the server has purged the part of its binary log that has them, or never logged them"
	errRestored gap = "the server has been restored or replaced since the last run, or its binary log was reset"
	errBehind   gap = "this is another server than at the last run, and it lacks transactions that were read from that one"
	errNoGTIDs  gap = "this is another server than at the last run, and only with GTIDs could the read go on there"
)

// Resume implements [cdc.Log].
func (c *capture) Resume(ctx context.Context) (err error) {
	if err := c.Global.Resume(&c.state); err != nil {
		return err
	}
	c.settings, err = c.logSettings(ctx)
	if err != nil {
		return err
	}
	if err := c.checkLog(ctx, c.settings); err != nil {
		return err
	}
	if err := c.connectLog(ctx); err != nil {
		return err
	}
	if err := c.CheckEach(ctx, (*captured).loadState); err != nil {
		return err
	}
	if slices.ContainsFunc(c.Tables, (*captured).Follows) {
		if err := cdc.CheckVersion(c.state.Version, "run "+c.RefreshAll()); err != nil {
			return err
		}
	}
	if err := c.locateTables(ctx); err != nil {
		return err
	}
	present, err := c.Present(ctx)
	if err != nil {
		return err
	}
	c.Serial, c.state.Version = c.state.Serial, cdc.Version
	c.state.Shift += c.Serial - min(c.Serial, c.floorAt(present))
	return c.CheckEach(ctx, func(t *captured) error {
		if err := t.prepare(ctx, c.copier); err != nil {
			return err
		}
		return c.checkReloaded(ctx, t, present)
	})
}

// locateTables stops the tables whose changes the log no longer has, or fails if those are all that have a state.
func (c *capture) locateTables(ctx context.Context) error {
	located, gaps := map[logPlace]binlog.Position{}, map[logPlace]gap{}
	var lastGap gap
	for _, t := range c.Tables {
		saved := t.state.logPlace
		if _, isLocated := located[saved]; !t.Follows() || isLocated || gaps[saved] != "" {
			continue
		}
		at, err := c.locate(ctx, saved)
		switch {
		case errors.As(err, &lastGap):
			gaps[saved] = lastGap
		case err != nil:
			return err
		default:
			located[saved] = at
		}
	}
	if len(gaps) > 0 && len(located) == 0 {
		return c.Missing("%s", lastGap)
	}
	return c.CheckEach(ctx, func(t *captured) error {
		if why := gaps[t.state.logPlace]; why != "" {
			return t.Missing("%s", why)
		}
		t.state.logPlace = logPlace{c.log.ID, located[t.state.logPlace]}
		return nil
	})
}

// locate returns where this server's log goes on from a saved place, or a [gap].
func (c *capture) locate(ctx context.Context, saved logPlace) (binlog.Position, error) {
	at := saved.Position
	files, err := c.logFiles(ctx)
	if err != nil {
		return at, err
	}
	first := binlog.Position{File: files[0].File, Offset: binlog.FirstOffset}
	isKept, err := c.keepsFile(ctx, at, files)
	if err != nil || isKept && (c.session.mariaDB || !at.HasGTIDs) {
		return at, err
	}
	isSameServer := saved.Server == c.log.ID && at.File != ""
	switch {
	case !isKept && isSameServer && at.Compare(first) >= 0:
		return at, errRestored
	case !isKept && isSameServer && !at.HasGTIDs:
		return at, errPurged
	case !isKept && !isSameServer:
		if err := c.checkSucceeds(ctx, at); err != nil {
			return at, err
		}
	}
	purged, err := c.purgedGTIDs(ctx, first.File)
	if err != nil {
		return at, err
	}
	if err := c.checkHasRead(at.GTIDs, purged); err != nil {
		return at, err
	}
	switch {
	case isKept:
		return at, nil
	case !isSameServer:
		return binlog.Position{HasGTIDs: true, GTIDs: at.GTIDs}, nil
	}
	// A restored server gives the numbers of its lost transactions to new ones. So all that was read must have been purged with the file.
	first.HasGTIDs, first.GTIDs = true, at.GTIDs
	return first, c.checkContains(purged, at.GTIDs, errRestored)
}

// keepsFile reports whether the server has the very file in which a position was reached.
func (c *capture) keepsFile(ctx context.Context, at binlog.Position, files []binlog.Position) (bool, error) {
	if !slices.ContainsFunc(files, func(end binlog.Position) bool { return end.File == at.File && end.Offset >= at.Offset }) {
		return false, nil
	}
	now, err := c.log.Identify(ctx, at)
	if errorNumber(err) == errLogUnreadable || now.FileID != at.FileID { // in another file, no event need start at the offset
		return false, nil
	}
	return now == at, err
}

// checkSucceeds fails unless the server has all transactions that were read from another.
func (c *capture) checkSucceeds(ctx context.Context, at binlog.Position) error {
	if at.GTIDs == "" || !c.settings.usesGTIDs {
		return errNoGTIDs
	}
	executed, err := c.executedGTIDs(ctx)
	if err != nil {
		return err
	}
	return c.checkContains(executed, at.GTIDs, errBehind)
}

func (c *capture) checkContains(whole, part string, otherwise gap) error {
	contains, err := c.log.Contains(whole, part)
	if err == nil && !contains {
		return otherwise
	}
	return err
}

func (c *capture) checkHasRead(read, purged string) error {
	hasRead, err := c.log.HasPassed(read, purged)
	if err == nil && !hasRead {
		return errPurged
	}
	return err
}
