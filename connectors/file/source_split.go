package file

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// A split is a range of a stream's files, and the state that a plan fixes is this process's listing.
// Each file is opened at the version that was listed, so a read gives that version or fails.
// Another process has a listing of its own, and its split counts only if the two versions agree.

// mostHashers is how many files are read at once for their hashes or checksums.
const mostHashers = 4

// SplitsStandAlone implements [sdk.StandaloneSplitter], so that a worker opens only the files of its splits.
func (*source) SplitsStandAlone() {}

func (s *source) fileSet(ctx context.Context, id protocol.StreamID) (*fileSet, error) {
	sets, err := s.fileSets(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(sets, func(set *fileSet) bool { return set.id == id })
	if i < 0 {
		return &fileSet{id: id, spellings: colname.Spellings{}}, nil
	}
	return sets[i], nil
}

// Size implements [sdk.Splitter]. It needs only the listing.
func (s *source) Size(ctx context.Context, req *sdk.Request) (sdk.Size, error) {
	set, err := s.fileSet(ctx, req.Stream())
	if err != nil {
		return sdk.Size{}, err
	}
	bytes := totalSize(set.files)
	switch {
	case len(set.files) < 2, bytes < s.cfg.SplitBytes:
	case set.failure != nil, s.unopened != nil: // only a whole read deals with those
	case req.Dedup: // a key may be in several files, of which the last must win
	case req.Incremental && !s.isIncremental(set):
	case s.protectsFileNames(req): // ranges are made of them
	case set.hiddenFolderKey(func(column string) bool { return hides(req, column) }) != "":
	default:
		return sdk.Size{Bytes: bytes}, nil
	}
	return sdk.Size{}, nil
}

func (s *source) protectsFileNames(req *sdk.Request) bool {
	name := s.cfg.FileColumn
	return name != "" && (isLeftOut(req, name) || slices.Contains(req.Protection.Hashed, name))
}

// isLeftOut reports whether the runner removes the column from every record.
func isLeftOut(req *sdk.Request, column string) bool {
	return req.Protection.Hides() && !slices.ContainsFunc(req.Columns, func(c protocol.Column) bool { return c.Name == column })
}

// Plan implements [sdk.Splitter]. It refuses all that a whole read would.
func (s *source) Plan(ctx context.Context, req *sdk.Request, count int, staged []json.RawMessage) (*sdk.Plan, error) {
	set, err := s.fileSet(ctx, req.Stream())
	if err != nil {
		return nil, err
	}
	if !req.Incremental {
		takeAsWhole(set.files)
	}
	declared, err := s.examineAll(ctx, set)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(set.files, (*input).isUnfinished) {
		return nil, nil // only a whole read can leave the rest for later
	}
	takeAsWhole(set.files)
	r := newReading(s, set, slices.Concat(declared, req.Columns), req, nil)
	protected, err := r.checkProtection(ctx, &state{}, set.files)
	if err != nil {
		return nil, err
	}
	index := newFileIndex(set.files)
	plan := &sdk.Plan{
		Ranges: index.divide(count, staged),
		Version: func(ctx context.Context, splitRange json.RawMessage) (string, error) {
			files, err := index.filesOf(splitRange)
			if err != nil {
				return "", err
			}
			return r.splitVersion(ctx, files)
		},
		Close: func(context.Context) { s.planned = nil },
	}
	if req.Incremental {
		plan.State, err = r.finalState(ctx, protected)
		if err != nil {
			return nil, err
		}
	}
	s.planned = r
	return plan, nil
}

// examineAll gives each of the set's files its layout, and returns the stream's columns.
func (s *source) examineAll(ctx context.Context, set *fileSet) ([]protocol.Column, error) {
	if !set.inferred {
		if err := s.inferColumns(ctx, set, state{}); err != nil {
			return nil, err
		}
	}
	for _, f := range set.files { // inference may have skipped those that a saved state covers
		if err := s.examine(ctx, f); err != nil {
			return nil, err
		}
	}
	return s.declare(set)
}

// finalState returns the checkpoint that a whole read would end with. That has
// the hash of each file's rows, so it takes a pass over the files.
func (r *reading) finalState(ctx context.Context, protected protectedCount) (state, error) {
	digester, err := seen.NewDigester(r.req)
	if err != nil {
		return state{}, err
	}
	if err := r.takeStateChecksums(ctx, r.set.files); err != nil {
		return state{}, err
	}
	final := r.newState()
	final.Protected = protected
	scheme := final.addScheme(digester.Scheme)
	var finalLock sync.Mutex
	hashers, ctx := errgroup.WithContext(ctx)
	hashers.SetLimit(min(runtime.GOMAXPROCS(0), mostHashers))
	for i, f := range r.set.files {
		hashers.Go(func() error {
			hashed, err := r.hashFile(ctx, f)
			if err != nil {
				return r.about(f, err)
			}
			hashed.Digest = scheme
			hashed.Order = int64(i + 1)
			finalLock.Lock()
			defer finalLock.Unlock()
			final.put(f.name, hashed)
			return nil
		})
	}
	if err := hashers.Wait(); err != nil {
		return state{}, err
	}
	return final.tidied(), nil
}

// hashFile is safe for concurrent use.
func (r *reading) hashFile(ctx context.Context, f *input) (fileState, error) {
	if err := ctx.Err(); err != nil {
		return fileState{}, err
	}
	digester, err := seen.NewDigester(r.req)
	if err != nil {
		return fileState{}, err
	}
	summary := r.newRowsSummary(digester, f)
	err = r.withRows(ctx, f, r.text, func(rows rowReader) error {
		for {
			raw, err := rows.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			summary.add(rows, raw)
		}
	})
	return r.stateOf(f, summary), err
}

// ReadSplit implements [sdk.Splitter]. Without the plan, the catalog
// says which columns the stream's other files have made text.
func (s *source) ReadSplit(ctx context.Context, req *sdk.Request, split sdk.Split, out *sdk.Emitter) (string, error) {
	set, err := s.fileSet(ctx, req.Stream())
	if err != nil {
		return "", err
	}
	files, err := newFileIndex(set.files).filesOf(split.Range)
	if err != nil {
		return "", err
	}
	takeAsWhole(files)
	r := newReading(s, set, req.Columns, req, out)
	if split.Planned {
		r.text = s.planned.text
	}
	if err := r.checkSplit(ctx, files); err != nil {
		return "", err
	}
	for _, f := range files {
		if f.hasHeader() || f.folders != nil { // the others are read without a layout
			if err := s.examine(ctx, f); err != nil {
				return "", err
			}
		}
	}
	version, err := r.splitVersion(ctx, files)
	if err != nil {
		return "", err
	}
	for _, f := range files {
		if _, err := r.sendFile(ctx, f, 0); err != nil {
			return "", s.about(f, err)
		}
	}
	return version, nil
}

// splitVersion stands for all that decides the records of the files. Those with a header or with key=value folders must have been examined.
func (r *reading) splitVersion(ctx context.Context, files []*input) (string, error) {
	identity, err := r.Identity(ctx)
	if err != nil {
		return "", err
	}
	if r.mayStoreDigests() {
		if err := r.takeChecksums(ctx, files); err != nil {
			return "", err
		}
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %s\n", identity.Address, r.cfg.rowSettings())
	kinds := map[*layout][]protocol.Kind{}
	for _, f := range files {
		fmt.Fprintf(sum, "%q %d %q %q %q\n", f.name, f.Size, r.contentVersion(f), f.Inode, f.schema)
		if f.folders != nil {
			fmt.Fprintf(sum, "%s\n", r.addedFields(f))
		}
		if !f.hasHeader() {
			continue
		}
		if kinds[f.layout] == nil {
			kinds[f.layout] = r.kindsAsRead(f.layout)
		}
		fmt.Fprintf(sum, "%q\n", kinds[f.layout])
	}
	return string(sum.Sum(nil)), nil
}

// kindsAsRead returns what the columns of a CSV file or a sheet are read as, which also depends on the stream's other files.
func (r *reading) kindsAsRead(l *layout) (kinds []protocol.Kind) {
	for _, c := range l.columns {
		switch {
		case isLeftOut(r.req, c.Name):
		case r.text[c.Name]:
			kinds = append(kinds, protocol.KindString)
		default:
			kinds = append(kinds, c.Type.Kind)
		}
	}
	return kinds
}

// mayStoreDigests reports whether a split's version may depend on a digest of the content, against which
// values of a column that is left out could be tried. The SDK keys a version only if a column is hashed.
func (r *reading) mayStoreDigests() bool {
	return !r.req.Protection.Hides() || len(r.req.Protection.Hashed) > 0
}

// contentVersion differs once the file has been written again. Where no digest may be stored, the time stands in for an S3 ETag.
func (r *reading) contentVersion(f *input) string {
	switch {
	case f.needsChecksum && r.mayStoreDigests():
		return f.checkedVersion()
	case f.needsChecksum:
		return rand.Text() // nothing else shows that two reads of it are the same
	case !f.Digested || r.mayStoreDigests():
		return f.Version
	}
	if stamp := f.sizeAndTime(r.opened); stamp != "" {
		return stamp
	}
	return rand.Text() // nothing shows that two reads of so new a file are the same
}
