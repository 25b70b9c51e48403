package file

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/lighterdata/lighter/connectors/file/internal/receipt"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const standardOutputName = "standard output"

// A standardOutput is a destination that writes one stream to the runner's standard output.
type standardOutput struct {
	keeper.Keeper
	noStages
	cfg DestinationConfig
	// file is nil unless the runner has handed it over, which it does only for a load.
	file *os.File
}

func newStandardOutput(cfg DestinationConfig) *standardOutput {
	d := &standardOutput{cfg: cfg, file: runnersOutput()}
	d.Keeper = keeper.New(d)
	return d
}

// runnersOutput is opened only once, since a second file that was collected would close the descriptor.
var runnersOutput = sync.OnceValue(func() *os.File {
	descriptor, err := strconv.Atoi(os.Getenv(protocol.EnvOutput))
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(descriptor), standardOutputName)
})

// Check implements [sdk.Checker].
func (d *standardOutput) Check(context.Context) error { return nil }

// Identity implements [sdk.Identifier].
func (d *standardOutput) Identity(context.Context) (protocol.Identity, error) {
	return protocol.Identity{Address: standardOutputName}, nil
}

// ReadCheckpoints implements [keeper.Store].
func (d *standardOutput) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	found, err := receipt.ForOutput(connection).Find(ctx)
	if err != nil {
		return nil, err
	}
	var stored []keeper.Stored
	for _, c := range found.CheckpointsOf(connection) {
		stored = append(stored, keeper.Stored{Checkpoint: c})
	}
	return stored, nil
}

// UpdateCheckpoints implements [keeper.Store].
func (d *standardOutput) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	if !receipt.HasStoreFolder() { // so the load is not incremental
		return nil
	}
	return receipt.ForOutput(connection).UpdateCheckpoints(ctx, connection, update)
}

// Inspect implements [sdk.Inspector].
func (d *standardOutput) Inspect(_ context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	var inspections []protocol.Inspection
	for _, t := range load.Streams {
		inspection := protocol.Inspection{Stream: t.ID, Label: standardOutputName, Owner: protocol.OwnerNone, OneFile: true}
		if t.Incremental && !receipt.HasStoreFolder() {
			inspection.Obstacle = protocol.Configf("its cursor is kept in the store's folder, and there is none").WithHint("add --state-dir").Trace()
		}
		inspections = append(inspections, inspection)
	}
	refuseSeveral(inspections, load, standardOutputName)
	return inspections, nil
}

// Stored implements [sdk.Reader].
func (d *standardOutput) Stored(context.Context, *sdk.Load) ([]sdk.Stream, error) {
	return nil, protocol.Configf("what was written to %s cannot be read back", standardOutputName).
		WithHint("save it to a file, and compare that with `runner verify SOURCE FILE`")
}

// Begin implements [sdk.Destination].
func (d *standardOutput) Begin(_ context.Context, load *sdk.Load) (sdk.Writer, error) {
	if d.file == nil {
		return nil, protocol.Configf("only the builtin can write to %s, and only when a command runs this one connection", standardOutputName).
			WithHint("use `runner sync SOURCE -`, or give a file as the path")
	}
	if refusal := checkOneStream(load, standardOutputName); refusal != nil {
		return nil, refusal
	}
	t := load.Streams[0]
	w := &outputWriter{dest: d, connection: load.Connection}
	if d.cfg.Format == formatJSONL && !d.cfg.compresses() {
		w.draft = newDraft(&d.cfg, t, d.file, "", standardOutputName)
		return w, nil
	}
	// A header or a footer needs all the rows first.
	t.Staged = true
	spool, err := os.CreateTemp("", "lighter-output-")
	if err != nil {
		return nil, objstore.LocalFailure(os.TempDir(), err)
	}
	w.draft = newDraft(&d.cfg, t, spool, spool.Name(), filepath.Dir(spool.Name()))
	return w, os.Remove(spool.Name())
}

// An outputWriter has as the spool of its draft either standard output itself, or a file with no name.
type outputWriter struct {
	*draft
	dest       *standardOutput
	connection string
}

// Write implements [sdk.Writer].
func (w *outputWriter) Write(ctx context.Context, r *sdk.Record) error {
	return explainOutput(w.draft.Write(ctx, r))
}

// Commit implements [sdk.Writer]. The rows go out before their checkpoint is kept.
func (w *outputWriter) Commit(ctx context.Context, commit *sdk.Commit) error {
	if len(commit.Streams) > 0 {
		if err := w.send(ctx); err != nil {
			return explainOutput(err)
		}
	}
	return w.dest.SetCheckpoints(ctx, w.connection, commit.Checkpoints)
}

func (w *outputWriter) send(ctx context.Context) error {
	if w.spool == w.dest.file {
		return w.flush()
	}
	if err := w.end(); err != nil {
		return err
	}
	err := compress(w.cfg, w.dest.file, func(to io.Writer) error { return w.finish(ctx, to) })
	return objstore.LocalFailure(standardOutputName, err)
}

func explainOutput(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return protocol.Configf(protocol.OutputClosed)
	}
	return err
}

// Discard implements [sdk.Writer]. No commit follows it, since there is no other stream.
func (w *outputWriter) Discard(context.Context, []*sdk.Target) error { return nil }

// Close implements [sdk.Writer].
func (w *outputWriter) Close(context.Context) error {
	if w.spool == w.dest.file {
		return nil
	}
	return w.spool.Close()
}
