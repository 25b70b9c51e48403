package file

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/internal/localfile"
	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A written is a place of the destination's that is in the source's system.
type written struct {
	position int
	// Output has, for a bucket, the root "/" as its folder.
	localfile.Output
	// names lead from the folder to files that a run would write today.
	names []string
	// claim has the full path of all files of a file destination's stream, on any day.
	// It is zero for a database.
	claim manifest.Family
}

// Overlaps implements [sdk.Overlapper].
func (s *source) Overlaps(ctx context.Context, streams []protocol.ConfiguredStream, places []protocol.Place) ([]protocol.Overlap, error) {
	here := s.placesHere(places)
	if len(here) == 0 || len(streams) == 0 || s.cfg.Path == datafile.Standard {
		return nil, nil
	}
	sets, err := s.fileSets(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.newReach(sets)
	if err != nil {
		return nil, err
	}
	readers := map[int]protocol.StreamID{}
	claims := map[manifest.Family]int{}
	for _, w := range here {
		claims[w.claim] = w.position
		if r.wouldRead(w) {
			readers[w.position] = streams[0].Stream.ID()
		}
	}
	// A file that is read today may be a later part of a stream, or one of another day.
	for _, set := range sets {
		for _, f := range set.files {
			name := r.fullPath(f.Key)
			for _, claim := range append(manifest.Claims(name), manifest.FamilyOf(name)) {
				if position, claimed := claims[claim]; claimed {
					readers[position] = set.id
				}
			}
		}
	}
	var overlaps []protocol.Overlap
	for _, position := range slices.Sorted(maps.Keys(readers)) {
		overlaps = append(overlaps, protocol.Overlap{Place: position, Stream: readers[position]})
	}
	return overlaps, nil
}

// placesHere returns those of the places that are on the source's disk, or in its bucket.
func (s *source) placesHere(places []protocol.Place) (here []written) {
	isLocal := objstore.IsLocal(s.store)
	for i, place := range places {
		output, isFolder := localfile.ParseOutput(place.System)
		database, isDatabase := localfile.ParseSystem(localfile.Database, place.System)
		switch {
		case isLocal && isDatabase:
			here = append(here, writtenDatabase(i, database))
		case isLocal && isFolder:
			here = append(here, writtenFiles(i, output, place.Path))
		case !isLocal && isRemoteSystem(s.store, place.System):
			here = append(here, writtenFiles(i, localfile.Output{Folder: localfile.Name{Path: "/"}}, place.Path))
		}
	}
	return here
}

func writtenDatabase(position int, database localfile.Name) written {
	name := path.Base(database.Path)
	output := localfile.Output{Folder: localfile.Name{Path: path.Dir(database.Path)}, FirstInode: database.Inode}
	return written{position: position, Output: output, names: []string{name, name + "-wal", name + "-journal"}}
}

func writtenFiles(position int, output localfile.Output, first []string) written {
	claim := manifest.FamilyOf(strings.Join(first, "/"))
	today := claim.On(now().Format(time.DateOnly))
	claim.Stem = path.Join(output.Folder.Path, claim.Stem)
	return written{position: position, Output: output, names: []string{today.Name(1), today.Name(2)}, claim: claim}
}

// A reach is all that the source's path leads to.
type reach struct {
	// listing has, for a single file, that file as its folder.
	listing
	single bool
	// linked has the entries below which keys and full paths run alike. byInode has all.
	linked  []localfile.Entry
	byInode map[string][]localfile.Entry
	byRoute map[string]localfile.Entry
}

func (s *source) newReach(sets []*fileSet) (*reach, error) {
	first := sets[0].files[0].Key
	r := &reach{
		listing: listing{source: s, folder: s.key}, single: first == s.key,
		byInode: map[string][]localfile.Entry{}, byRoute: map[string]localfile.Entry{},
	}
	if !r.single && strings.ContainsAny(s.key, "*?[{") && !strings.HasPrefix(first, s.key+"/") {
		r.folder, r.pattern = doublestar.SplitPattern(s.key)
		if r.folder == "." {
			r.folder = ""
		}
	}
	if !objstore.IsLocal(s.store) {
		actual, err := objstore.RealKey(s.store, r.folder)
		r.add(localfile.Entry{Name: localfile.Name{Path: "/" + actual}, Linked: true})
		return r, err
	}
	root, err := localfile.Identify(s.store.URL(r.folder))
	if err != nil {
		return nil, objstore.LocalFailure(s.url(), err)
	}
	deep := r.pattern == "" || strings.Contains(r.pattern, "/") || strings.Contains(r.pattern, "**")
	localfile.Walk(root, deep, r.add)
	return r, nil
}

func (r *reach) add(e localfile.Entry) {
	if e.Inode != "" {
		r.byInode[e.Inode] = append(r.byInode[e.Inode], e)
	}
	if e.Linked {
		r.linked, r.byRoute[e.Route] = append(r.linked, e), e
	}
}

// fullPath returns where a key that the source reads really is.
func (r *reach) fullPath(key string) string {
	if r.single {
		return r.byRoute[""].Path
	}
	route := r.name(key)
	for above := route; above != "."; above = path.Dir(above) {
		if e, isLink := r.byRoute[above]; isLink {
			return e.Path + route[len(above):]
		}
	}
	return path.Join(r.byRoute[""].Path, route)
}

// wouldRead reports whether the source would read a file of the place, once that is written.
func (r *reach) wouldRead(w written) bool {
	// The one file may have another name there: by a mount, a hard link, or a disk that ignores case.
	if r.single && w.FirstInode != "" && w.FirstInode == r.byRoute[""].Inode {
		return true
	}
	for _, name := range w.names {
		if slices.ContainsFunc(r.routes(w.Folder, name), func(route string) bool { return r.reads(route, w) }) {
			return true
		}
	}
	return false
}

// routes returns each way from the source's folder to the file of that name in folder.
func (r *reach) routes(folder localfile.Name, name string) (routes []string) {
	full := path.Join(folder.Path, name)
	for _, e := range r.byInode[folder.Inode] {
		routes = append(routes, path.Join(e.Route, name))
	}
	for _, e := range r.linked {
		if rest, within := strings.CutPrefix(full+"/", strings.TrimSuffix(e.Path, "/")+"/"); within {
			routes = append(routes, path.Join(e.Route, rest))
		}
	}
	return routes
}

func (r *reach) reads(route string, w written) bool {
	if r.single {
		return route == ""
	}
	key := objstore.Join(r.folder, route)
	// A file destination's manifest has the source read its files even in a folder that is hidden.
	isDatabase := w.claim == manifest.Family{}
	return r.selects(key) && (!isDatabase || r.wanted(key) && !r.hidden(key))
}
