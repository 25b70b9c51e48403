package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// This file has what a one-line copy leaves unsaid.

// A oneLineCopy is a sync whose ends are known. Each location is nil unless that end was written as a URL or a path.
type oneLineCopy struct {
	*engine.Connection
	from, to *location
	flags    *syncFlags
}

func (c oneLineCopy) fillIn() error {
	if c.from != nil && c.from.system == files && c.flags.cursors != nil {
		return protocol.Configf("files are not read by a cursor column, so --cursor would have no effect").
			WithHint("leave it out; to keep the rows of earlier runs, add --mode append, or --mode upsert with --key")
	}
	if c.to.isStandard() && c.to.device == "" && c.from != nil && isStandardOutput(c.from.value) {
		return protocol.Configf("standard output leads into %s, and a connection never writes to what it reads", c.from.value).WithHint("redirect it to another file")
	}
	c.chooseMode()
	if err := c.nameStream(); err != nil {
		return err
	}
	c.shareTableAmongFiles()
	if c.to.isStandard() {
		c.Variant = state.Digest(state.SettingsDigest(c.Streams), c.flags.where, c.flags.sql, c.to.device)
		c.MayOverlap = c.Streams.Defaults.Mode == plan.Overwrite
	}
	return nil
}

// chooseMode gives one file all rows each time, as a shell's > would, unless the user asks for increments.
func (c oneLineCopy) chooseMode() {
	if c.to.isOneFile() && c.flags.catalog == "" && c.Streams.Defaults.Mode == plan.Auto && c.flags.cursors == nil {
		c.Streams.Defaults.Mode = plan.Overwrite
	}
}

// nameStream makes each name that --as gives a connection of its own, with its own state.
func (c oneLineCopy) nameStream() error {
	as := c.flags.as
	if c.flags.sql != "" && as == "" && !c.to.isOneFile() {
		return protocol.Configf("the rows of --sql need a name in the destination").WithHint("add --as NAME")
	}
	c.Variant = as
	hasSchemas := slices.Contains([]string{"destination-postgres", "destination-mysql"}, c.Dest.Ref.Name())
	if namespace, name, isQualified := strings.Cut(as, "."); isQualified && hasSchemas {
		c.Streams.Defaults.Namespace, c.Streams.Defaults.As = &namespace, name
	}
	return nil
}

// anyFile is the source's address in a connection that loads one file after another.
const anyFile = "files named on the command line"

// rowsOfOneFile names their stream if the destination is one file, which needs no --as.
const rowsOfOneFile = "rows"

// shareTableAmongFiles lets jan.csv and then feb.csv add to one table, as one source would. An
// overwrite is left out, so that no file replaces another's rows without a question.
func (c oneLineCopy) shareTableAmongFiles() {
	mode := c.Streams.Defaults.Mode
	if !c.from.isOneFile() || mode == plan.Auto || mode == plan.Overwrite || c.flags.catalog != "" {
		return
	}
	defaults := map[string]any{}
	if mode.Incremental() && mode != plan.History { // to a history, each file is the whole table
		defaults["incremental"], defaults["finished"] = true, true
	}
	as := c.flags.as
	if as == "" && c.to.isOneFile() && !c.to.isStandard() {
		as = rowsOfOneFile
	}
	if as != "" && !strings.Contains(as, "{") {
		c.SourceAlias = anyFile
		if c.flags.streams == nil && !c.mayHoldSeveralTables() {
			defaults["stream"] = as
		}
	}
	c.Source.Config = settingsOf(defaults).With(c.Source.Config)
}

func (c oneLineCopy) mayHoldSeveralTables() bool {
	format, _ := c.Source.Config.Get("format").Text()
	return format == "xlsx" || slices.Contains([]string{".xlsx", ".xlsm", ".zip"}, strings.ToLower(path.Ext(c.from.value)))
}

// giveFormat applies --format to each end that is standard input or output. If
// neither is, it goes to a file or folder, and first to one whose name does not tell its format.
func giveFormat(format string, source, dest *connectorAt) error {
	if format == "" {
		return nil
	}
	isFiles := func(end *connectorAt) bool { return strings.HasSuffix(end.Ref.Name(), "-file") }
	isStandard := func(end *connectorAt) bool { return end.at.isStandard() }
	isUnnamed := func(end *connectorAt) bool {
		location := pathOf(end.Endpoint)
		return isFiles(end) && (!datafile.IsNamed(location) || strings.EqualFold(path.Ext(location), ".txt"))
	}
	var ends []*connectorAt
	switch {
	case isStandard(source) && isStandard(dest):
		ends = append(ends, source, dest)
	case isStandard(source):
		ends = append(ends, source)
	case isStandard(dest), isUnnamed(dest):
		ends = append(ends, dest)
	case isUnnamed(source):
		ends = append(ends, source)
	case isFiles(dest):
		ends = append(ends, dest)
	case isFiles(source):
		ends = append(ends, source)
	default:
		return protocol.Configf("--format is for a file, a folder or -, and neither end is one").WithHint("leave it out")
	}
	for _, end := range ends {
		end.Config = formatSetting(format).With(end.Config)
	}
	return nil
}

func formatSetting(format string) *config.Value {
	format = strings.ToLower(format)
	if format == "ndjson" {
		format = "jsonl"
	}
	return settingsOf(map[string]any{"format": format})
}

// hashKeyName is the store's key for the secret that --hash uses if the user has given none.
const hashKeyName = "the key of --hash"

// lastingHashKey returns "" if the environment has a key, and else one that the store keeps.
func (a *app) lastingHashKey(ctx context.Context) (string, error) {
	if os.Getenv(secretKeyEnv) != "" {
		return "", nil
	}
	st, err := a.openStore(ctx)
	if err != nil {
		return "", err
	}
	key, isNew, err := storedHashKey(ctx, st)
	if isNew {
		a.console.println("made a key for --hash, which the store keeps; to get the same hashes on any machine, set " + secretKeyEnv)
	}
	return key, err
}

// storedHashKey returns the store's key for hashed columns, which it makes if there is none.
func storedHashKey(ctx context.Context, st store.Store) (key string, isNew bool, err error) {
	saved, err := st.Secret(ctx, hashKeyName)
	if !errors.Is(err, store.ErrNotFound) {
		return string(saved), false, err
	}
	key = rand.Text()
	return key, true, st.SaveSecret(ctx, hashKeyName, []byte(key))
}

// noteSlot tells the user of a copy with no name that it has left something which grows.
func (a *app) noteSlot(r *engine.Result) {
	if _, hasSlot := r.Metrics["retained_wal_bytes"]; hasSlot && !r.DryRun && engine.IsDerivedName(r.Connection) {
		a.console.advise(fmt.Sprintf("the source keeps its log for the next run, which fills its disk if none comes; "+
			"after the last, run `runner release %s`", r.Connection))
	}
}
