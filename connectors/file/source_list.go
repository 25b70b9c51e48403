package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// maxFiles bounds the listing and the state.
const maxFiles = 100_000

// A listing is what a folder or a glob selects.
type listing struct {
	*source
	// folder is the key before the first wildcard. pattern is the rest, if any.
	folder, pattern string
	objects         map[string]objstore.Object
	// roots are the folders that may have a manifest.
	roots []string
}

func (s *source) fileSets(ctx context.Context) ([]*fileSet, error) {
	if s.found != nil {
		return s.found, nil
	}
	sets, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		for _, f := range set.files {
			f.fresh = s.isIncremental(set) && f.origin == "" && s.isFresh(f.Object)
			f.needsChecksum = f.WeakVersion && !s.cfg.TrustSizeAndTime
		}
	}
	s.found = sets
	return sets, nil
}

func (s *source) list(ctx context.Context) ([]*fileSet, error) {
	if s.key != "" {
		o, err := s.store.Stat(ctx, s.key)
		if err == nil {
			return s.single(ctx, o)
		}
		// A bucket may deny the name of a folder and still list it.
		if !errors.Is(err, fs.ErrNotExist) && (objstore.IsLocal(s.store) || protocol.AsFailure(err).Kind != protocol.ConfigError) {
			return nil, err
		}
	}
	l := &listing{source: s, folder: s.key, objects: map[string]objstore.Object{}}
	err := l.gather(ctx)
	if err == nil && len(l.objects) == 0 && strings.ContainsAny(s.key, "*?[{") {
		if l.folder, l.pattern = doublestar.SplitPattern(s.key); l.folder == "." {
			l.folder = ""
		}
		if !doublestar.ValidatePattern(l.pattern) {
			return nil, protocol.Configf("%s is not a valid glob", s.url()).WithHint("close each bracket and brace")
		}
		err = l.gather(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.isFolder = l.pattern == ""
	sets, err := l.managedSets(ctx)
	if err != nil {
		return nil, err
	}
	return l.addLooseSets(ctx, sets)
}

func (s *source) single(ctx context.Context, o objstore.Object) ([]*fileSet, error) {
	if s.cfg.Path == datafile.Standard {
		if err := s.checkStandardInput(ctx, o); err != nil {
			return nil, err
		}
		inputs, err := s.inputsOf(ctx, o, standardInputStream)
		return s.addApart(nil, standardInputStream, inputs), err
	}
	inputs, err := s.inputsOf(ctx, o, path.Base(o.Key))
	if err != nil {
		return nil, err
	}
	if len(inputs) == 0 {
		return nil, protocol.CodeEmptyInput.Refusef("there is nothing to read in %s", s.url()).
			WithHint(`set "format" to read the .txt files of an archive, or "sheet" to read a hidden sheet`)
	}
	stem, _ := splitName(o.Key)
	family := manifest.Family{Stem: stem, Ext: path.Base(o.Key)[len(stem):]}
	if _, err := s.store.Stat(ctx, path.Join(path.Dir(o.Key), family.Name(2))); err == nil {
		sdk.Warnf(ctx, "%s has further parts, such as %s; give their folder as the path to read them all", s.url(), family.Name(2))
	}
	return s.addApart(nil, streamNameOf(path.Base(o.Key)), inputs), nil
}

// printable makes a name fit for JSON, which would otherwise change it on its way into the state.
func printable(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return url.PathEscape(name)
}

func (l *listing) gather(ctx context.Context) error {
	deep := l.pattern == "" || strings.Contains(l.pattern, "/") || strings.Contains(l.pattern, "**")
	prefix := objstore.Join(l.folder, "")
	if i := strings.IndexAny(l.pattern, `*?[{\`); i > 0 {
		prefix += l.pattern[:i]
	}
	return l.store.List(ctx, prefix, deep, func(o objstore.Object) error {
		if root, found := strings.CutSuffix(o.Key, "/"+manifest.Name); found {
			l.roots = append(l.roots, root)
		}
		if l.selects(o.Key) && !l.hidden(o.Key) {
			l.objects[o.Key] = o
		}
		if len(l.objects) > maxFiles {
			return l.tooManyFiles()
		}
		return nil
	})
}

func (l *listing) tooManyFiles() error {
	return protocol.Configf("%s holds more than the limit of %d files", l.url(), maxFiles).WithHint("select fewer with a glob")
}

func (l *listing) name(key string) string {
	return strings.TrimPrefix(key, objstore.Join(l.folder, ""))
}

func (l *listing) selects(key string) bool {
	return strings.HasPrefix(key, objstore.Join(l.folder, "")) && (l.pattern == "" || doublestar.MatchUnvalidated(l.pattern, l.name(key)))
}

func (l *listing) hidden(key string) bool { return isHiddenName(l.name(key)) }

// isHiddenName is true of what programs keep beside the data: dot files, lock files, _SUCCESS and _temporary/.
func isHiddenName(name string) bool {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		_, ext := splitName(part)
		if strings.HasPrefix(part, ".") || strings.HasPrefix(part, "~$") || strings.HasPrefix(part, "_") && (i < len(parts)-1 || formats[ext] == "") {
			return true
		}
	}
	return false
}

// wanted reports whether a file is data. A glob says so by itself; in a folder the extension tells.
func (l *listing) wanted(key string) bool {
	_, ext := splitName(key)
	_, extBeforeRotation := splitName(unrotated(key))
	if formats[extBeforeRotation] != "" && !l.cfg.StreamPerFile {
		ext = extBeforeRotation
	}
	return l.pattern != "" || ext == extZip || l.takesExtension(ext)
}

// addLooseSets adds the files that no manifest has accounted for.
func (l *listing) addLooseSets(ctx context.Context, sets []*fileSet) ([]*fileSet, error) {
	var skipped []string
	count := 0
	for _, key := range slices.Sorted(maps.Keys(l.objects)) {
		if !l.wanted(key) {
			skipped = append(skipped, l.name(key))
			continue
		}
		inputs, err := l.inputsOf(ctx, l.objects[key], l.name(key))
		if l.mayOpenLater(l.objects[key], err) {
			l.unopened = append(l.unopened, unopened{printable(l.name(key)), err})
			continue
		}
		if err != nil {
			return nil, err
		}
		count += len(inputs)
		if count > maxFiles {
			return nil, l.tooManyFiles()
		}
		sets = l.addInputs(sets, key, inputs)
	}
	if len(sets) == 0 && l.unopened != nil {
		return nil, l.unopened[0].err
	}
	if len(sets) == 0 {
		return nil, noFileAt(l.url())
	}
	if len(skipped) > 0 {
		sdk.Warnf(ctx, "%s; a glob selects exactly", describeSkipped(skipped, l.url()))
	}
	if len(sets) == 1 && l.cfg.Stream != "" {
		sets[0].id = protocol.StreamID{Name: l.cfg.Stream}
	}
	return sets, nil
}

// addInputs adds those of one file. Sheets of one name are one stream, as all other files are.
func (l *listing) addInputs(sets []*fileSet, key string, inputs []*input) []*fileSet {
	if l.cfg.StreamPerFile {
		return l.addApart(sets, streamNameOf(printable(l.name(key))), inputs)
	}
	for _, f := range inputs {
		name := l.streamName()
		if f.sheet != nil {
			name = cmp.Or(l.cfg.Sheet, f.sheet.Name)
		}
		sets = addInput(sets, protocol.StreamID{Name: printable(cmp.Or(l.cfg.Stream, name))}, f, false)
	}
	return sets
}

// streamName is the folder's, or the start of a glob such as orders_*.csv.
func (l *listing) streamName() string {
	if i := strings.IndexAny(l.pattern, "*?[{."); i > 0 && !strings.Contains(l.pattern, "/") {
		if name := strings.TrimRight(l.pattern[:i], "-_ 0123456789"); name != "" {
			return name
		}
	}
	return path.Base(strings.TrimSuffix(strings.ReplaceAll(l.store.URL(l.folder), `\`, "/"), "/"))
}

func addInput(sets []*fileSet, id protocol.StreamID, f *input, whole bool) []*fileSet {
	for _, set := range slices.Backward(sets) {
		if set.id == id {
			f.spellings = set.spellings
			set.files, set.whole = append(set.files, f), set.whole || whole
			return sets
		}
	}
	f.spellings = colname.Spellings{}
	return append(sets, &fileSet{id: id, files: []*input{f}, whole: whole, spellings: f.spellings})
}

// describeSkipped says which files of a folder or an archive are not read.
func describeSkipped(names []string, place string) string {
	if len(names) == 1 {
		return fmt.Sprintf("%s in %s is not read because of its extension", names[0], place)
	}
	return fmt.Sprintf("%d files in %s, such as %s, are not read because of their extensions", len(names), place, names[0])
}

func noFileAt(url string) error {
	check := "check the path"
	if strings.HasPrefix(url, "sftp://") {
		check += ", which starts at the server's root, or with /~/ in the user's home folder"
	}
	return protocol.CodeEmptyInput.Refusef("there is no file to read at %s", url).
		WithHint("%s; in a folder, files that end in .csv, .tsv, .json, .jsonl, .parquet, .xlsx or .zip are read, and a glob selects any", check)
}
