package file

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// managedSets returns the streams that destination-file has committed, and takes
// their files, current or not, out of the listing.
//
// Manifests are read after the listing, and each file is opened at the version
// listed, so a commit in between fails the read and cannot mix two exports.
func (l *listing) managedSets(ctx context.Context) (sets []*fileSet, err error) {
	for folder := l.folder; ; folder = folder[:max(strings.LastIndexByte(folder, '/'), 0)] {
		_, err := l.store.Stat(ctx, objstore.Join(folder, manifest.Name))
		if err == nil {
			l.roots = append(l.roots, folder)
		} else if protocol.AsFailure(err).Kind != protocol.ConfigError { // the folders above may be out of bounds
			return nil, err
		}
		if folder == "" {
			break
		}
	}
	slices.Sort(l.roots)
	for _, folder := range slices.Compact(l.roots) {
		root := &manifest.Root{Store: l.store, Folder: folder}
		m, err := root.Load(ctx)
		if err != nil {
			return nil, err
		}
		dated := map[manifest.Family]bool{}
		for _, connection := range slices.Sorted(maps.Keys(m.Connections)) {
			for _, s := range m.Connections[connection].Streams {
				files, expired, err := l.currentParts(ctx, root, s)
				if err != nil {
					return nil, err
				}
				for _, f := range files {
					sets = addInput(sets, s.StreamID, f, s.Snapshot)
				}
				for _, set := range sets {
					if set.id == s.StreamID {
						set.expired = append(set.expired, expired...)
					}
				}
				if len(files) > 0 && s.Snapshot && strings.Contains(s.Claim.Stem, manifest.DateField) {
					dated[s.Claim] = true
				}
			}
		}
		l.dropOlderSnapshots(root, dated)
	}
	return sets, nil
}

// currentParts returns a stream's parts, and the names of those that have been deleted.
func (l *listing) currentParts(ctx context.Context, root *manifest.Root, s *manifest.Stream) (files []*input, expired []string, err error) {
	for _, name := range s.Obsolete {
		delete(l.objects, root.Key(name))
	}
	var gone []string
	for name, series := range s.Parts() {
		key := root.Key(name)
		if !l.selects(key) || !l.wanted(key) {
			continue
		}
		o, err := l.locate(ctx, root, s, name)
		if errors.Is(err, fs.ErrNotExist) {
			gone = append(gone, name)
			expired = append(expired, l.name(key))
			continue
		} else if err != nil {
			return nil, nil, err
		}
		delete(l.objects, key)
		_, ext := splitName(name)
		f := &input{Object: o, name: l.name(key), origin: series.Origin, format: formats[ext]}
		if series.Schema != "" {
			f.root, f.schema = root, series.Schema
		}
		files = append(files, f)
	}
	switch {
	case len(gone) > 0 && len(files) > 0 && s.Snapshot:
		return nil, nil, protocol.Configf("%s is a part of stream %q, and is missing", root.URL(gone[0]), s.StreamID).
			WithHint("export the stream again, or copy the other parts elsewhere to read them")
	case len(gone) == 1:
		sdk.Warnf(ctx, "a file of stream %q, %s, no longer exists", s.StreamID, root.URL(gone[0]))
	case len(gone) > 1:
		sdk.Warnf(ctx, "%d files of stream %q, such as %s, no longer exist", len(gone), s.StreamID, root.URL(gone[0]))
	}
	return files, expired, nil
}

// locate finds a current part, whose name may still be that of the part it replaces.
func (l *listing) locate(ctx context.Context, root *manifest.Root, s *manifest.Stream, name string) (objstore.Object, error) {
	if staged := s.Pending[name]; staged != "" {
		if o, err := l.store.Stat(ctx, root.Key(staged)); !errors.Is(err, fs.ErrNotExist) {
			return o, err
		}
	} else if o, listed := l.objects[root.Key(name)]; listed {
		return o, nil
	}
	return l.store.Stat(ctx, root.Key(name))
}

// dropOlderSnapshots leaves out the files that those claims had on other days.
func (l *listing) dropOlderSnapshots(root *manifest.Root, claims map[manifest.Family]bool) {
	if len(claims) == 0 {
		return
	}
	for key := range l.objects {
		if name, inside := strings.CutPrefix(key, root.Key("")); inside && slices.ContainsFunc(manifest.Claims(name), func(f manifest.Family) bool { return claims[f] }) {
			delete(l.objects, key)
		}
	}
}
