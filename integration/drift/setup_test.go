package drift

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// A setup is how a sequence starts.
type setup struct {
	source, dest, mode string
	options            []string
}

// The modes.
const (
	overwrite  = "overwrite"
	fullAppend = "full-append"
	appendMode = "append"
	upsert     = "upsert"
	history    = "history"
	// fullHistory is mode history with no cursor.
	fullHistory = "full-history"
)

// The incremental modes are listed more often, since more can go wrong in them.
var modes = []string{upsert, upsert, upsert, upsert, appendMode, appendMode, appendMode, history, history, fullHistory, overwrite, fullAppend}

func isIncremental(mode string) bool { return mode == upsert || mode == appendMode || mode == history }
func keepsVersions(mode string) bool { return mode == history || mode == fullHistory }
func isByKey(mode string) bool       { return mode == upsert || keepsVersions(mode) }

var sources = map[string]func(*world) source{
	"postgres":     newPostgresSource,
	"postgres-cdc": newPostgresSource,
	"mysql":        newMySQLSource,
	"mariadb":      newMySQLSource,
	"mysql-cdc":    newMySQLSource,
	"mariadb-cdc":  newMySQLSource,
	"sqlite":       newSQLiteSource,
	"api":          newAPISource,
	"folder":       newFolderSource,
}

var destinations = map[string]func(w *world, name string) destination{
	"postgres": newPostgresDestination,
	"mysql":    newMySQLDestination,
	"mariadb":  newMySQLDestination,
	"sqlite":   newSQLiteDestination,
	"jsonl":    newFileDestination,
	"csv":      newFileDestination,
}

// A condition says which setups an option or an event is for.
type condition func(setup) bool

func always(setup) bool           { return true }
func fromTable(s setup) bool      { return !fromFolder(s) }
func fromSQL(s setup) bool        { return fromTable(s) && !fromAPI(s) }
func fromPostgres(s setup) bool   { return strings.HasPrefix(s.source, "postgres") }
func fromLog(s setup) bool        { return strings.HasSuffix(s.source, "-cdc") }
func fromBinlog(s setup) bool     { return fromLog(s) && !fromPostgres(s) }
func fromAPI(s setup) bool        { return s.source == "api" }
func fromFolder(s setup) bool     { return s.source == "folder" }
func fromSQLCursor(s setup) bool  { return fromSQL(s) && !fromLog(s) }
func intoSQL(s setup) bool        { return s.dest != "jsonl" && s.dest != "csv" }
func with(name string) condition  { return func(s setup) bool { return s.has(name) } }
func not(c condition) condition   { return func(s setup) bool { return !c(s) } }
func (s setup) has(o string) bool { return slices.Contains(s.options, o) }

func all(conditions ...condition) condition {
	return func(s setup) bool {
		return !slices.ContainsFunc(conditions, func(c condition) bool { return !c(s) })
	}
}

// allows reports whether the two ends can be synced in a mode.
func (s setup) allows(mode string) bool {
	if mode == fullHistory && !fromSQLCursor(s) { // the others have a cursor of their own
		return false
	}
	return !isByKey(mode) || intoSQL(s) && !s.has("keyless")
}

// An option varies a setup. Its condition may depend on the options above it.
type option struct {
	name    string
	percent int
	fits    condition
}

var options = []option{
	// The cursor is the serial key, a date, or a timestamp with a zone. Otherwise it is one without.
	{"serial", 25, fromSQLCursor},
	{"date", 15, all(fromSQLCursor, not(with("serial")))},
	{"zoned", 40, all(fromSQL, not(with("date")))},
	// lookback_rows is small, so that rows can fall behind it.
	{"narrow", 60, fromSQLCursor},
	{"keyless", 20, func(s setup) bool { return fromSQLCursor(s) && !isByKey(s.mode) }},
	{"partitioned", 30, fromPostgres},
	// The stream is a query, which has no transaction ids even on Postgres.
	{"query", 12, fromSQLCursor},
	{"where", 30, fromSQL},
	// The table is loaded in splits, or with a checkpoint after every other row.
	{"splits", 10, func(s setup) bool { return s.source != "sqlite" && !fromAPI(s) }},
	{"checkpoints", 20, fromSQL},
	// The API pages by offset, and not by a token. It cannot filter by the cursor.
	{"offset", 50, fromAPI},
	{"unfiltered", 25, fromAPI},
	{"json-lines", 35, fromFolder},
	// The files' names have no numbers, so only their times say which is newer.
	{"unnumbered", 35, fromFolder},
	{"detect-deletes", 25, func(s setup) bool { return isByKey(s.mode) && !fromLog(s) }},
	{"soft", 35, func(s setup) bool { return isByKey(s.mode) && (fromLog(s) || s.has("detect-deletes")) }},
	{"follow", 50, fromLog},
	// A second connection reads what the first has written.
	{"chain", 15, func(s setup) bool {
		hasOneRowPerKey := s.mode == upsert || s.mode == overwrite && fromTable(s) && !s.has("keyless")
		return !fromLog(s) && !s.has("soft") && (hasOneRowPerKey || !intoSQL(s))
	}},
}

func drawSetup(random *rand.Rand) setup {
	s := setup{source: oneOf(random, sortedKeys(sources)), dest: "postgres"} // which takes every mode
	s.mode = oneOf(random, where(modes, s.allows))
	s.dest = oneOf(random, where(sortedKeys(destinations), func(dest string) bool {
		return setup{source: s.source, dest: dest}.allows(s.mode)
	}))
	for _, o := range options {
		if o.fits(s) && random.IntN(100) < o.percent {
			s.options = append(s.options, o.name)
		}
	}
	return s
}
