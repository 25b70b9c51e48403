package file

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/internal/localfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// Inspect implements [sdk.Inspector]. It reads the manifest and lists names, and opens no data file.
func (d *destination) Inspect(ctx context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	m, err := d.root.Load(ctx)
	if err != nil {
		return nil, err
	}
	outputs := d.newOutputs(load, now())
	groups := namesakes(outputs)
	inspections := make([]protocol.Inspection, len(outputs))
	for i, o := range outputs {
		found := &inspections[i]
		*found = protocol.Inspection{Stream: o.ID, Label: "file " + d.root.URL(o.family.Name(1)), Owner: protocol.OwnerNone}
		obstacle := o.checkName()
		if obstacle == nil {
			obstacle = d.inspect(ctx, m, load.Connection, o, found)
		}
		if obstacle != nil && !ownTrouble(obstacle) {
			return nil, obstacle
		}
		// Of two streams with one name, the one that has been writing it goes on.
		if group := groups[o.foldedName()]; len(group) > 1 && found.Owner != protocol.OwnerSelf {
			obstacle = d.clash(group[0], group[1])
		}
		if obstacle != nil {
			found.Obstacle = protocol.AsFailure(obstacle).Trace()
		}
	}
	return inspections, nil
}

// inspect fills in the output's place, its owner and its rows.
func (d *destination) inspect(ctx context.Context, m *manifest.Manifest, connection string, o *output, found *protocol.Inspection) (err error) {
	if found.Place, err = d.placeOf(d.root.Key(o.claim.Name(1)), d.root.Key(o.family.Name(1))); err != nil {
		return err
	}
	own := m.Connection(connection).Stream(o.ID)
	if own == nil {
		own = &manifest.Stream{}
	}
	writers := []*manifest.Stream{own}
	for _, name := range slices.Sorted(maps.Keys(m.Connections)) {
		for _, other := range m.Connections[name].Streams {
			if other != own && o.rivals(other, name == connection) {
				writers = append(writers, other)
				found.Writer = keeper.Owner{Connection: name, Stream: other.StreamID}.String()
			}
		}
	}
	unowned, err := d.unownedParts(ctx, o.family, writers...)
	if err != nil {
		return err
	}

	switch {
	case len(unowned) > 0:
		found.Owner, found.Label = protocol.OwnerOther, "file "+d.root.URL(o.family.Name(unowned[0]))
		if len(unowned) > 1 {
			found.Label += " (and the parts up to " + o.family.Name(unowned[len(unowned)-1]) + ")"
		}
	case len(writers) > 1:
		found.Owner, found.Rows = protocol.OwnerOther, rowsIn(o.family, writers)
	case len(own.Series) > 0:
		found.Owner = protocol.OwnerSelf
		if o.Count {
			found.Rows, err = d.rowsOf(ctx, own)
		}
	}
	return err
}

// rowsIn counts what the streams have written to a family.
func rowsIn(f manifest.Family, streams []*manifest.Stream) *int64 {
	var all []manifest.Series
	for _, s := range streams {
		all = append(all, s.Series...)
	}
	return manifest.Rows(slices.DeleteFunc(all, func(series manifest.Series) bool { return series.Family != f }))
}

func (d *destination) rowsOf(ctx context.Context, s *manifest.Stream) (*int64, error) {
	gone, err := d.gone(ctx, s)
	if gone {
		return new(int64), err
	}
	return manifest.Rows(s.Series), err
}

// placeOf names an output's first file. key may have {date} in it, and firstKey has today's. On a disk,
// the system is the nearest folder that exists, which a source in another container can know by its inode.
func (p place) placeOf(key, firstKey string) (protocol.Place, error) {
	if !objstore.IsLocal(p.store) {
		actual, err := objstore.RealKey(p.store, key)
		return protocol.Place{System: remoteSystem(p.store), Path: strings.Split(actual, "/")}, err
	}
	name := p.store.URL(key)
	folder, rest, err := localfile.NearestFolder(filepath.Dir(name))
	if err != nil {
		return protocol.Place{}, objstore.LocalFailure(name, err)
	}
	first, err := localfile.Identify(p.store.URL(firstKey))
	if err != nil {
		return protocol.Place{}, objstore.LocalFailure(name, err)
	}
	return protocol.Place{System: localfile.Output{Folder: folder, FirstInode: first.Inode}.System(), Path: append(rest, filepath.Base(name))}, nil
}
