package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/receipt"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A singleFile is a destination that is exactly one file, which each load replaces in one step.
type singleFile struct {
	keeper.Keeper
	noStages
	place
	cfg      DestinationConfig
	receipts *receipt.Keeper
}

func openSingleFile(p place, cfg DestinationConfig) (*singleFile, error) {
	if err := cfg.followName(p); err != nil {
		return nil, err
	}
	if objstore.IsLocal(p.store) {
		p.key = filepath.ToSlash(followLinks(p.url()))[1:] // so that a link stays one
	}
	d := &singleFile{place: p, cfg: cfg, receipts: receipt.ForFile(p.store, p.key, p.address())}
	d.Keeper = keeper.New(d)
	return d, nil
}

// mostLinks is how many symbolic links Linux follows in one path.
const mostLinks = 40

// followLinks returns where an absolute path leads, also if nothing is there yet. So a file has one path before and after its first load.
func followLinks(path string) string {
	for range mostLinks {
		target, err := filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(target, path)
		}
		folder := followLinks(filepath.Dir(path))
		target, err = os.Readlink(path)
		switch {
		case err != nil:
			return filepath.Join(folder, filepath.Base(path))
		case filepath.IsAbs(target):
			path = target
		default:
			path = filepath.Join(folder, target)
		}
	}
	return path
}

// Check implements [sdk.Checker].
func (d *singleFile) Check(ctx context.Context) error {
	if !objstore.IsLocal(d.store) { // only a listing tells a missing bucket from a missing file
		err := d.store.List(ctx, d.key, false, func(objstore.Object) error { return nil })
		if err != nil {
			return err
		}
	}
	_, err := d.receipts.Find(ctx)
	return err
}

// ReadCheckpoints implements [keeper.Store].
func (d *singleFile) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	found, err := d.receipts.Find(ctx)
	if err != nil {
		return nil, err
	}
	var stored []keeper.Stored
	for _, c := range found.CheckpointsOf(connection) {
		stored = append(stored, keeper.Stored{Checkpoint: c, Covered: c.Stream == found.Stream, Intact: found.Intact})
	}
	return stored, nil
}

// UpdateCheckpoints implements [keeper.Store].
func (d *singleFile) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	return d.receipts.UpdateCheckpoints(ctx, connection, update)
}

// describe says whose the file is.
func (d *singleFile) describe(found *receipt.Found) keeper.Place {
	p := keeper.Place{Label: "file " + d.url(), Exists: found.File != nil, Elsewhere: "name another file"}
	switch {
	case found.Intact:
		p.Owner = keeper.Owner{Connection: found.Connection, Stream: found.Stream}
	case found.File != nil && found.Connection != "":
		p.Label += ", which has changed since it was loaded,"
	}
	return p
}

// Inspect implements [sdk.Inspector].
func (d *singleFile) Inspect(ctx context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	found, err := d.receipts.Find(ctx)
	if err != nil {
		return nil, err
	}
	at, err := d.placeOf(d.key, d.key)
	if err != nil {
		return nil, err
	}
	file := d.describe(found)
	var inspections []protocol.Inspection
	for _, t := range load.Streams {
		inspection := file.Inspect(load.Connection, t)
		inspection.Place, inspection.OneFile = at, true
		if found.Intact {
			inspection.Rows = found.Rows
		}
		if obstacle := d.checkMode(t); obstacle != nil {
			inspection.Obstacle = obstacle.Trace()
		}
		inspections = append(inspections, inspection)
	}
	refuseSeveral(inspections, load, d.url())
	return inspections, nil
}

func (d *singleFile) checkMode(t *sdk.Target) *protocol.Failure {
	isAppendable := d.cfg.Format != formatJSON && d.cfg.Format != formatParquet
	if isAppendable || t.Replace {
		return nil
	}
	return protocol.CodeModeNotPossible.Refusef("rows cannot be added to one %s file", d.cfg.Format).
		WithHint("use mode overwrite, name a .csv or .jsonl file, or name a folder such as ./out/")
}

// checkOneStream refuses a load of several streams into one place.
func checkOneStream(load *sdk.Load, place string) *protocol.Failure {
	if len(load.Streams) == 1 {
		return nil
	}
	var names []string
	for _, t := range load.Streams {
		names = append(names, t.ID.String())
	}
	return protocol.Configf("%s takes one stream, and %d are selected: %s", place, len(names), suggest.List(names)).
		WithHint("choose one with --stream NAME (streams: in a file); or name a folder, such as ./out/, for a file each")
}

// refuseSeveral puts that refusal in the way of the first stream that the place does not hold.
func refuseSeveral(inspections []protocol.Inspection, load *sdk.Load, place string) {
	refusal := checkOneStream(load, place)
	i := slices.IndexFunc(inspections, func(found protocol.Inspection) bool { return found.Owner != protocol.OwnerSelf })
	if refusal != nil && i >= 0 {
		inspections[i].Obstacle = refusal.Trace()
	}
}

// Stored implements [sdk.Reader].
func (d *singleFile) Stored(ctx context.Context, load *sdk.Load) ([]sdk.Stream, error) {
	found, err := d.receipts.Find(ctx)
	if err != nil {
		return nil, err
	}
	var streams []sdk.Stream
	for _, t := range load.Streams {
		read := func(ctx context.Context, _ *sdk.Request, out *sdk.Emitter) error {
			if !found.Intact || found.Stream != t.ID {
				return nil
			}
			return d.readBack(ctx, t, found, out)
		}
		streams = append(streams, sdk.Stream{Name: t.ID.Name, Namespace: t.ID.Namespace, Read: read})
	}
	return streams, nil
}

func (d *singleFile) readBack(ctx context.Context, t *sdk.Target, found *receipt.Found, out *sdk.Emitter) error {
	reader := &source{place: d.place}
	columns := protocol.Columns(found.JSONSchema)
	f := &input{Object: *found.File, format: formats[d.cfg.Format]}
	f.layout = &layout{columns: columns, csv: csvfile.Exact(columns, d.cfg.csvEncoder())}
	return reader.about(f, reader.eachRecord(ctx, f, newRestorer(t, columns, out).emit))
}

// noStages is the [sdk.Stager] of a destination whose inspections say that it takes no splits.
type noStages struct{}

var errNoStages = protocol.Configf("one file cannot be loaded in splits").WithHint("upgrade the runner, or name a folder")

func (noStages) Stages(context.Context, string) ([]protocol.Stage, error) { return nil, nil }

func (noStages) DropStage(context.Context, string, protocol.StreamID) error { return nil }

func (noStages) OpenStage(context.Context, *sdk.Load, protocol.Stage) ([]protocol.Split, error) {
	return nil, errNoStages
}

func (noStages) BeginSplit(context.Context, *sdk.Load, protocol.Stage, int) (sdk.SplitWriter, error) {
	return nil, errNoStages
}

func (noStages) Publish(context.Context, *sdk.Load, protocol.Stage, *sdk.Commit) error {
	return errNoStages
}
